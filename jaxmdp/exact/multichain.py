"""Howard's multichain policy iteration, which is right on every finite MDP."""

import jax
import jax.numpy as jnp

from jaxmdp._base import Array, matmul
from jaxmdp.exact.elimination import Differences, differences, eliminate
from jaxmdp.exact.lookahead import look_ahead, merits
from jaxmdp.exact.policies import follow
from jaxmdp.exact.problem import Solution
from jaxmdp.exact.tiles import SMALL
from jaxmdp.models import MDP

_ROUNDINGS = 8


def _expect(transition: Array, pairs: Array) -> Array:
    """The mean `[S, A]` of `pairs[i, j]` over the next state j."""
    return matmul(transition, pairs[:, :, None])[..., 0]


def iterate(mdp: MDP, policy: Array, limit: Array) -> Solution:
    """Improve `policy` at most `limit` times on a canonical MDP with `[S, A]` costs."""

    def unfinished(carry: tuple[Solution, Array, Array]) -> Array:
        solution, _, iteration = carry
        return ~solution.converged & (iteration < limit)

    def improve(carry: tuple[Solution, Array, Array]) -> tuple[Solution, Array, Array]:
        _, policy, iteration = carry
        return *_improve(mdp, policy, iteration), iteration + 1

    unknown = jnp.full(mdp.num_states, jnp.nan, mdp.cost.dtype)
    nothing = Solution(policy, unknown, unknown, jnp.array(False), unknown[0])
    return jax.lax.while_loop(unfinished, improve, (nothing, policy, jnp.int32(0)))[0]


def _improve(mdp: MDP, policy: Array, iteration: Array) -> tuple[Solution, Array]:
    """Evaluate `policy`, and switch each state to a lower gain or, failing that, a lower bias."""
    cost, dtype = follow(policy, mdp.cost), mdp.cost.dtype
    reduced = eliminate(follow(policy, mdp.transition))
    gain, bias = reduced.gain_and_bias(cost)
    if mdp.num_actions == 1:
        return Solution(policy, gain, bias, jnp.array(True), jnp.zeros((), dtype)), policy
    by_gain, by_bias = differences(reduced, cost)
    rounding = _ROUNDINGS * jnp.finfo(dtype).eps

    # A doubtful switch of bias is worth trying, since it may close a cheaper cycle. Trying
    # it for ever would not end, so the full error bound is phased in.
    caution = jnp.minimum(1, rounding * 4 ** iteration.astype(dtype))
    by_bias = Differences(by_bias.value, abs(by_bias.value) + caution * by_bias.scale)
    drift, drift_scale = (_expect(mdp.transition, m) for m in (by_gain.value, by_gain.scale))
    excess = mdp.cost - gain[:, None] + _expect(mdp.transition, by_bias.value)
    excess_scale = (
        abs(mdp.cost)
        + matmul(reduced.limit, abs(cost))[:, None]
        + _expect(mdp.transition, by_bias.scale)
    )

    rivals = jnp.asarray(mdp.allowed) & (jnp.arange(mdp.num_actions) != policy[:, None])
    lower_gain = rivals & (drift < -rounding * drift_scale)
    same_gain = rivals & (drift <= rounding * drift_scale)
    lower_bias = same_gain & (excess < -rounding * excess_scale)
    switch = (lower_gain | lower_bias).any(-1)
    residual = jnp.maximum(jnp.where(rivals, -drift, 0), jnp.where(same_gain, -excess, 0)).max()
    merit = merits(policy, rivals, drift, rounding * drift_scale, excess, rounding * excess_scale)
    # On a small model an evaluation costs no more than looking ahead.
    improved = jnp.where(merit.min(-1) < 0, merit.argmin(-1).astype(jnp.int32), policy)
    if len(policy) > SMALL:
        improved = look_ahead(mdp, merit, policy, len(policy))
    return Solution(policy, gain, bias, ~switch.any(), residual), improved
