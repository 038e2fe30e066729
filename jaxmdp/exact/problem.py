"""A request to solve, and the steps before and after that every method shares."""

import jax.numpy as jnp

from jaxmdp._base import Array, pytree
from jaxmdp.exact.policies import centred, follow


@pytree
class Problem:
    """An `mdp`, a policy to start from, and a `limit` on the iterations.

    Attributes:
        ending: 1 - γ for a discount γ. The solution's bias is then the discounted value.
        tolerance: a residual at which an iterative method may stop.
    """

    mdp: Array
    initial: Array | None
    limit: Array
    ending: Array | None = None
    tolerance: Array = 0.0


@pytree
class Solution:
    """An optimal policy and its value.

    Attributes:
        policy: int `[S]`, optimal from every state at once.
        gain: `[S]`, its average cost from each state.
        bias: `[S]`, its bias, with long-run mean zero.
        converged: whether no action improves on the policy by more than rounding.
        residual: the largest one-step improvement left, in cost units.
    """

    policy: Array
    gain: Array
    bias: Array
    converged: Array
    residual: Array


@pytree
class Start:
    """The canonical `mdp` with `offset` taken off its costs, a usable `policy`, and validity."""

    mdp: Array
    policy: Array | None
    offset: Array
    valid: Array


def prepare(problem: Problem) -> Start:
    mdp, policy = problem.mdp.canonical(), problem.initial
    if policy is not None:
        policy = jnp.clip(policy.astype(jnp.int32), 0, mdp.num_actions - 1)
        policy = jnp.where(follow(policy, mdp.allowed), policy, cheapest(mdp))
    level, offset = centred(mdp)
    valid = mdp.is_finite() & (
        problem.ending is None or (problem.ending > 0) & (problem.ending <= 1)
    )
    return Start(level, policy, offset, valid)


def cheapest(mdp: Array) -> Array:
    """The policy that looks only one step ahead."""
    return jnp.where(mdp.allowed, mdp.expected_cost(), jnp.inf).argmin(-1).astype(jnp.int32)


def finish(found: Solution, start: Start) -> Solution:
    """Put the offset back, and make the values of an invalid model NaN."""
    gain, bias = found.gain + start.offset, found.bias
    valid = start.valid & jnp.isfinite(found.bias).all()
    gain, bias, residual = (jnp.where(valid, x, jnp.nan) for x in (gain, bias, abs(found.residual)))
    return Solution(found.policy, gain, bias, found.converged & valid, residual)
