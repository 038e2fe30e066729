"""Multichain policy iteration on a sparse model, with a long look ahead."""

import jax
import jax.numpy as jnp

from jaxmdp._base import Array, pytree, select
from jaxmdp.exact.multichain import Solution
from jaxmdp.exact.policies import follow
from jaxmdp.exact.sparse import linear
from jaxmdp.exact.sparse.chain import Chain, Wide, continuing
from jaxmdp.exact.sparse.factors import factorise
from jaxmdp.exact.sparse.linear import Solved
from jaxmdp.exact.sparse.sweeps import greedy
from jaxmdp.models import SparseMDP

_ROUNDINGS = 8
_MOST_CAUTION = 256
_MOST_FAILURES = 24
_FIRST_LOOK, _LONGEST_LOOK = 4, 1024


@pytree
class _Progress:
    solution: Solution
    policy: Array
    iteration: Array
    failures: Array
    moving: Array


def iterate(mdp: SparseMDP, ending: Array | None, policy: Array, limit: Array) -> Solution:
    """Improve `policy` at most `limit` times on a canonical model with `[S, A]` costs.

    With a chance of `ending`, the bias is the discounted value.
    """

    def unfinished(p: _Progress) -> Array:
        return p.moving & (p.iteration < limit) & (p.failures < _MOST_FAILURES)

    def improve(p: _Progress) -> _Progress:
        found, cheap = _evaluate(Chain.of(mdp, p.policy, ending), follow(p.policy, mdp.cost))
        gain, bias, accurate = found.gain, found.bias, found.accurate
        merit, residual, resolved = _compare(mdp, ending, p.policy, gain, bias, p.iteration)
        sweeps = jnp.where(cheap, _FIRST_LOOK << jnp.minimum(p.iteration, 8), _LONGEST_LOOK)
        improved = _look_ahead(mdp.replace(cost=merit), ending, p.policy, sweeps)
        moving = (improved != p.policy).any()
        solution = Solution(p.policy, gain, bias.rounded, accurate & resolved & ~moving, residual)
        return _Progress(solution, improved, p.iteration + 1, p.failures + ~accurate, moving)

    unknown, zero = jnp.full(mdp.num_states, jnp.nan, mdp.cost.dtype), jnp.int32(0)
    nothing = Solution(policy, unknown, unknown, jnp.array(False), unknown[0])
    start = _Progress(nothing, policy, zero, zero, jnp.array(True))
    return jax.lax.while_loop(unfinished, improve, start).solution


def _evaluate(chain: Chain, cost: Array) -> tuple[Solved, Array]:
    """The gain and the bias with long-run mean zero, and whether they came cheaply."""
    if chain.successor.shape[1] == 1:
        return linear.solve_paths(chain, cost), jnp.array(True)
    found = linear.solve_line(chain, cost)
    return jax.lax.cond(
        found.accurate, lambda: found, lambda: _eliminate(chain, cost)
    ), found.accurate


def _eliminate(chain: Chain, cost: Array) -> Solved:
    factors = factorise(chain)
    if chain.ending is not None:
        return linear.solve(chain, factors, cost)

    # Each class's gain; what transient states' gains differ from their home's; and what that
    # does to the bias. Then the first two again, to take the long-run mean off the bias.
    def stage(carry: tuple[Array, Wide], number: Array) -> tuple[tuple[Array, Wide], Solved]:
        right, bias = carry
        found = linear.solve(chain, factors, right)
        bias += select(number % 2 == 0, found.bias, Wide.of(jnp.where(number == 3, found.gain, 0)))
        following = jnp.where(number == 1, -found.bias.rounded, chain.change(Wide.of(found.gain)))
        return (jnp.where(number == 2, -bias.rounded, following), bias), found

    start = cost, Wide.of(jnp.zeros_like(cost))
    (_, bias), stages = jax.lax.scan(stage, start, jnp.arange(5))
    return Solved(stages.gain[0] + stages.bias.rounded[1], bias, stages.accurate.all())


def _compare(
    mdp: SparseMDP, ending: Array | None, policy: Array, gain: Array, bias: Wide, iteration: Array
) -> tuple[Array, Array, Array]:
    """What each action gains over `policy`, the residual, and whether rounding spared them."""
    eps, allowed = jnp.finfo(gain.dtype).eps, jnp.asarray(mdp.allowed)
    if mdp.num_actions == 1:
        return 0 * mdp.cost, jnp.zeros((), gain.dtype), jnp.array(True)
    # Ties that rounding keeps flipping are given up in the end.
    rounding = (
        _ROUNDINGS * eps * jnp.minimum(2 ** (iteration.astype(gain.dtype) / 2), _MOST_CAUTION)
    )
    drift = Wide.of(gain).over_steps(mdp)
    drift_noise = rounding * Wide.of(gain).over_steps(
        mdp, lambda step: jnp.where(step == 0, 0, abs(step) + 2 * abs(gain)[:, None, None])
    )
    level = gain if ending is None else ending * bias.rounded
    excess = mdp.cost - level[:, None] + continuing(ending) * bias.over_steps(mdp)
    terms = abs(mdp.cost) + abs(level)[:, None] + continuing(ending) * bias.over_steps(mdp, abs)
    noise = rounding * (terms + eps * abs(bias.high)[:, None])
    noise += rounding / (_ROUNDINGS * eps) * abs(follow(policy, excess))[:, None]

    own = jnp.arange(mdp.num_actions) == policy[:, None]
    rivals = allowed & ~own
    same_gain = rivals & (drift <= drift_noise)
    by_gain = (rivals & (drift < -drift_noise)).any()
    merit, doubt = jnp.where(by_gain, drift, excess), jnp.where(by_gain, drift_noise, noise)
    merit = jnp.where(merit < -doubt, merit, jnp.maximum(merit, doubt))
    merit = jnp.where(own, 0, jnp.where(jnp.where(by_gain, rivals, same_gain), merit, jnp.inf))
    residual = jnp.maximum(jnp.where(rivals, -drift, 0), jnp.where(same_gain, -excess, 0)).max()
    typical = abs(mdp.cost).mean()
    resolved = ~(same_gain & (excess < noise) & (noise > eps**0.25 * (terms + typical))).any()
    return merit, residual, resolved


def _look_ahead(mdp: SparseMDP, ending: Array | None, policy: Array, sweeps: Array) -> Array:
    """Value iteration on what each action gains over `policy`.

    One improvement alone carries news one step along a corridor, for the price of an evaluation.
    """
    eps, tiny = jnp.finfo(mdp.cost.dtype).eps, jnp.finfo(mdp.cost.dtype).tiny

    def sweep(carry: tuple[Array, ...]) -> tuple[Array, ...]:
        values, policy, count, _ = carry
        costs = mdp.cost + continuing(ending) * mdp.expect(values)
        # Values are at most 0, so this favours the action in force.
        held = jnp.arange(mdp.num_actions) == policy[:, None]
        least, best = greedy(jnp.where(held, costs, costs * (1 - _ROUNDINGS * eps) + tiny))
        moving = (least < values * (1 + _ROUNDINGS * eps)).any()
        return least, best, count + 1, moving

    start = jnp.zeros_like(mdp.cost[:, 0]), policy, jnp.int32(0), jnp.array(True)
    return jax.lax.while_loop(lambda carry: carry[3] & (carry[2] < sweeps), sweep, start)[1]
