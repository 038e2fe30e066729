"""Modified policy iteration, the quickest way through a sparse model that mixes fast.

Its answer is certified by its residuals, so a model that it does not suit only wastes its budget.
"""

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np

from jaxmdp._base import Array, pytree, sum_rows, take
from jaxmdp.exact.lookahead import greedy
from jaxmdp.exact.policies import follow
from jaxmdp.exact.problem import Problem, Solution, Start
from jaxmdp.exact.sparse.chain import Chain, Wide, continuing
from jaxmdp.exact.sparse.line import is_line
from jaxmdp.models import SparseMDP

MOST_SWEEPS, _FEW_SWEEPS = 4096, 16
_ROUNDINGS = 8
# Each sweep stays put this often, so that a periodic chain settles too.
_LAZINESS = 1 / 16
_BETWEEN_CHECKS, _LONGEST_RUN = 3, 32


@pytree
class _Progress:
    found: Solution
    values: Array
    anchor: Array
    backups: Array
    sweeps: Array


def lazily(old: Array, new: Array) -> Array:
    return new + _LAZINESS * (old - new)


def attempt(problem: Problem, start: Start) -> Solution:
    """Solve a model, or give a good first policy for another method. Ties go to `start.policy`.

    The bias is `Wide`. Backups read the rows as they were given, since copying them would
    take as long as solving.
    """
    given, ending, allowed = problem.mdp, problem.ending, start.mdp.allowed
    costs = jnp.where(allowed, start.mdp.cost, jnp.inf)
    rounding = _ROUNDINGS * jnp.finfo(costs.dtype).eps
    rows = SparseMDP(given.successor.astype(jnp.int32), given.probability.astype(costs.dtype), None)
    scale = continuing(ending) / sum_rows(lambda p: p, rows.probability)
    # Lines and paths are solved so quickly that it is not worth waiting for sweeps.
    direct = rows.successor.shape[2] == 1 or is_line(Chain.of(rows, greedy(costs)[1], None))
    budget = jnp.where(direct, _FEW_SWEEPS, MOST_SWEEPS)

    def chain_of(policy: Array) -> Chain:
        chain = Chain.of(rows, policy, None)
        return Chain(chain.successor, chain.probability * follow(policy, scale)[:, None], ending)

    def unfinished(p: _Progress) -> Array:
        return start.valid & ~p.found.converged & (p.sweeps < budget) & (p.backups < problem.limit)

    def improve(p: _Progress) -> _Progress:
        backed_up = jnp.where(allowed, costs + scale * rows.expect(p.values), jnp.inf)
        least, policy = greedy(backed_up)
        if start.policy is not None:
            loss = follow(start.policy, backed_up) - least
            policy = jnp.where(
                loss <= rounding * (abs(least) + abs(p.values)), start.policy, policy
            )
        chain, cost, gain = chain_of(policy), follow(policy, costs), take(least, p.anchor)
        error = abs(least - p.values - gain)
        terms = abs(cost) + abs(gain) + abs(p.values) + chain.expect(abs(p.values))
        converged = (error <= rounding * terms + problem.tolerance).all()
        found = Solution(policy, gain, p.values, converged, error.max())

        # The fewer actions have just changed, the further it pays to follow this policy.
        changed = (policy != p.found.policy).astype(costs.dtype).mean()
        enough = jnp.maximum(found.residual * changed**2 / 8, rounding * abs(gain))
        enough = jnp.maximum(enough, problem.tolerance)
        longest = jnp.where(converged, 0, jnp.minimum(_LONGEST_RUN, budget))
        values, run, _ = _sweep_until(
            chain,
            cost - gain,
            least - gain,
            jnp.where(p.backups == 0, found.residual / 8, enough),
            longest,
        )
        anchor = _next_anchor(chain, p.anchor, p.sweeps, values, gain)
        sweeps = p.sweeps + run + given.num_actions
        return _Progress(found, values - take(values, anchor), anchor, p.backups + 1, sweeps)

    (values, policy), zero = greedy(costs), jnp.int32(0)
    nothing = Solution(policy, values[0], values, jnp.array(False), values[0])
    first = _Progress(nothing, values - values[0], zero, zero, zero)
    found = jax.lax.while_loop(unfinished, improve, first).found
    if ending is not None:
        value = Wide.of(found.bias) + Wide.of(found.gain / ending)
        return replace(found, gain=jnp.zeros_like(values), bias=value)
    slack = rounding * abs(found.bias).max() + problem.tolerance
    mean, _, settled = settle(
        chain_of(found.policy), found.bias, slack, MOST_SWEEPS * found.converged
    )
    gain = jnp.full_like(values, found.gain)
    bias = Wide.of(found.bias) + Wide.of(-mean)
    return Solution(found.policy, gain, bias, found.converged & settled, found.residual)


def _next_anchor(chain: Chain, anchor: Array, time: Array, values: Array, gain: Array) -> Array:
    """The state to measure values from. Rounding follows the distance from it."""
    if chain.ending is not None:
        return jnp.argmin(abs(values + gain / chain.ending)).astype(jnp.int32)

    # A walker ends up among likely states, and not in a rare and costly one.
    def walk(step: Array, state: Array) -> Array:
        draw = (step.astype(jnp.uint32) * np.uint32(0x9E3779B9) >> 8).astype(values.dtype) / 2**24
        shares = jnp.cumsum(take(chain.probability, state))
        return take(chain.successor, state)[jnp.argmax(shares > draw * shares[-1])]

    return jax.lax.fori_loop(time, time + _LONGEST_RUN, walk, anchor)


def settle(chain: Chain, values: Array, tolerance: Array, budget: Array) -> tuple[Array, ...]:
    """The level that `values` settle at under the chain, the sweeps taken, and if they did."""
    values, sweeps, settled = _sweep_until(chain, None, values, tolerance, budget)
    return values[0], sweeps, settled


def _sweep_until(
    chain: Chain, cost: Array | None, values: Array, tolerance: Array, budget: Array
) -> tuple[Array, ...]:
    """Sweep until all `values` move alike or, with no `cost`, until they are alike."""

    def sweep(values: Array) -> Array:
        return lazily(values, chain.expect(values) + (0 if cost is None else cost))

    def run(carry: tuple[Array, ...]) -> tuple[Array, ...]:
        before = jax.lax.fori_loop(1, _BETWEEN_CHECKS, lambda _, values: sweep(values), carry[0])
        after = sweep(before)
        spread = jnp.ptp(after if cost is None else after - before)
        return after, carry[1] + _BETWEEN_CHECKS, spread <= tolerance

    start = values, jnp.int32(0), jnp.array(False)
    return jax.lax.while_loop(lambda carry: ~carry[2] & (carry[1] < budget), run, start)
