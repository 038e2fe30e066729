"""Multichain policy iteration on a sparse model, with a long look ahead."""

import jax
import jax.numpy as jnp

from jaxmdp._base import Array, pytree, select, take
from jaxmdp.exact.lookahead import look_ahead, merits
from jaxmdp.exact.policies import follow
from jaxmdp.exact.problem import Solution
from jaxmdp.exact.sparse import linear
from jaxmdp.exact.sparse.chain import Chain, Wide, continuing
from jaxmdp.exact.sparse.factors import factorise
from jaxmdp.exact.sparse.linear import Solved
from jaxmdp.models import SparseMDP

_ROUNDINGS = 8
_MOST_CAUTION = 256
_MOST_FAILURES = 32
_FIRST_LOOK, _LONGEST_LOOK = 4, 1024


@pytree
class _Values:
    """A policy's `gain` and its `bias`, with long-run mean zero; and whether they came `cheap`."""

    gain: Wide
    bias: Wide
    accurate: Array
    cheap: Array

    @classmethod
    def of(cls, found: Solved, cheap: bool) -> "_Values":
        return cls(Wide.of(found.gain), found.bias, found.accurate, jnp.array(cheap))


@pytree
class _Progress:
    solution: Solution
    policy: Array
    iteration: Array
    failures: Array
    moving: Array


def iterate(mdp: SparseMDP, ending: Array | None, policy: Array, limit: Array) -> Solution:
    """Improve `policy` at most `limit` times on a canonical model with `[S, A]` costs.

    The bias is `Wide`. With a chance of `ending`, it is the discounted value.
    """
    eps = jnp.finfo(mdp.cost.dtype).eps

    def unfinished(p: _Progress) -> Array:
        return p.moving & (p.iteration < limit) & (p.failures < _MOST_FAILURES)

    def improve(p: _Progress) -> _Progress:
        before, chain = p.solution.gain, Chain.of(mdp, p.policy, ending)
        found = _evaluate(chain, follow(p.policy, mdp.cost), before)
        merit, residual, resolved = _compare(mdp, ending, p.policy, found, p.iteration)
        sweeps = jnp.where(found.cheap, _FIRST_LOOK << jnp.minimum(p.iteration, 8), _LONGEST_LOOK)
        improved = look_ahead(mdp, merit, p.policy, sweeps, continuing(ending))
        moving, gain = (improved != p.policy).any(), found.gain.rounded
        converged = found.accurate & resolved & ~moving
        failed = ~found.accurate | (gain - before > eps**0.5 * abs(gain).max()).any()
        solution = Solution(p.policy, gain, found.bias, converged, residual)
        return _Progress(solution, improved, p.iteration + 1, p.failures + failed, moving)

    unknown, zero = jnp.full(mdp.num_states, jnp.nan, mdp.cost.dtype), jnp.int32(0)
    nothing = Solution(policy, unknown, Wide.of(unknown), jnp.array(False), unknown[0])
    start = _Progress(nothing, policy, zero, zero, jnp.array(True))
    return jax.lax.while_loop(unfinished, improve, start).solution


def _evaluate(chain: Chain, cost: Array, before: Array) -> _Values:
    if chain.successor.shape[1] == 1:
        return _Values.of(linear.solve_paths(chain, cost), True)
    found = _Values.of(linear.solve_line(chain, cost), True)
    return jax.lax.cond(found.accurate, lambda: found, lambda: _eliminate(chain, cost, before))


def _eliminate(chain: Chain, cost: Array, before: Array) -> _Values:
    factors = factorise(chain)
    if chain.ending is not None:
        return _Values.of(linear.solve(chain, factors, cost), False)
    # A class keeps the gain it had `before` if only rounding differs, so ties cannot keep flipping.
    kept = take(before, factors.home)
    slack = _ROUNDINGS * jnp.finfo(cost.dtype).eps * abs(kept)

    # Each class's gain; what transient states' gains differ from their home's; and what that
    # does to the bias. Then the first two again, to take the long-run mean off the bias.
    def stage(carry: tuple[Array, Wide], number: Array) -> tuple[tuple[Array, Wide], Solved]:
        right, bias = carry
        found = linear.solve(chain, factors, right)
        gain = jnp.where((number == 0) & (abs(found.gain - kept) <= slack), kept, found.gain)
        bias += select(number % 2 == 0, found.bias, Wide.of(jnp.where(number == 3, gain, 0)))
        following = jnp.where(number == 1, -found.bias.rounded, chain.change(Wide.of(gain)))
        following = jnp.where(number == 2, -bias.rounded, following)
        return (following, bias), Solved(gain, found.bias, found.accurate)

    (_, bias), stages = jax.lax.scan(stage, (cost, Wide.of(0 * cost)), jnp.arange(5))
    gain = Wide.of(stages.gain[0]) + stages.bias[1]
    return _Values(gain, bias, stages.accurate.all(), jnp.array(False))


def _compare(
    mdp: SparseMDP, ending: Array | None, policy: Array, found: _Values, iteration: Array
) -> tuple[Array, Array, Array]:
    """What each action gains over `policy`, the residual, and whether rounding spared them."""
    gain, bias, dtype = found.gain, found.bias, mdp.cost.dtype
    eps = jnp.finfo(dtype).eps
    if mdp.num_actions == 1:
        return 0 * mdp.cost, jnp.zeros((), dtype), jnp.array(True)
    # Ties that rounding keeps flipping are given up in the end.
    caution = jnp.minimum(2 ** (iteration.astype(dtype) / 2), _MOST_CAUTION)

    def noise_in(change: Array, terms: Array) -> Array:
        return caution * (_ROUNDINGS * eps * terms + abs(follow(policy, change))[:, None])

    drift, moves = (
        gain.over_steps(mdp),
        gain.over_steps(mdp, lambda step: (step != 0).astype(dtype)),
    )
    drift_noise = noise_in(drift, gain.over_steps(mdp, abs) + eps * moves * abs(gain.high).max())
    level = gain.rounded if ending is None else ending * bias.rounded
    excess = mdp.cost - level[:, None] + continuing(ending) * bias.over_steps(mdp)
    terms = abs(mdp.cost) + abs(level)[:, None] + continuing(ending) * bias.over_steps(mdp, abs)
    noise = noise_in(excess, terms + eps * abs(bias.high)[:, None])

    rivals = jnp.asarray(mdp.allowed) & (jnp.arange(mdp.num_actions) != policy[:, None])
    same_gain = rivals & (drift <= drift_noise)
    residual = jnp.maximum(jnp.where(rivals, -drift, 0), jnp.where(same_gain, -excess, 0)).max()
    blurred = same_gain & (excess < noise) & (noise > eps**0.25 * (terms + abs(mdp.cost).mean()))
    return merits(policy, rivals, drift, drift_noise, excess, noise), residual, ~blurred.any()
