"""Average-cost optimal control by multichain policy iteration."""

import jax
import jax.numpy as jnp

from jaxmdp._base import Array, matmul, pytree
from jaxmdp.exact.derivatives import with_derivatives
from jaxmdp.exact.elimination import Differences, differences, eliminate
from jaxmdp.exact.evaluation import centred_cost, checked_policy, follow, from_start
from jaxmdp.models import MDP

_ROUNDINGS = 8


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


def solve(mdp: MDP, *, initial: Array | None = None, max_iterations: int | None = None) -> Solution:
    """Minimise the long-run average cost from every state, by Howard's policy iteration.

    Periodic, multichain and nearly decomposable models need no option. Derivatives of the
    gain and bias are those of the returned policy, which by the envelope theorem are those
    of the optimum; at a switch of policy they are one-sided.

    Args:
        mdp: the model. Under a JAX transform an invalid one gives NaN and is not `converged`.
        initial: an int `[S]` policy to start from, such as that of a nearby model.
        max_iterations: by default 100 + 4 S.

    >>> stay_or_cycle = MDP([[[1, 0], [0, 1]], [[1, 0], [1, 0]]], [[2.5, 1], [3, 3]])
    >>> solution = solve(stay_or_cycle)
    >>> int(solution.policy[0]), solution.gain.tolist()
    (1, [2.0, 2.0])
    """
    mdp.check()
    if initial is not None:
        initial = checked_policy(MDP(mdp.transition, mdp.cost), initial)
        if initial.ndim != 1:
            raise ValueError("initial must be a deterministic policy, of shape [states]")
    limit = 100 + 4 * mdp.num_states if max_iterations is None else max_iterations
    return _solve(mdp, initial, limit)


def optimal_cost(mdp: MDP) -> Array:
    """J*(θ), the scalar least average cost from `mdp.start`; NaN if `solve` did not converge."""
    return solved_cost(mdp, solve(mdp))


def solved_cost(mdp: MDP, solution: Solution) -> Array:
    """J* from a solution already at hand."""
    return from_start(mdp, solution.gain) * jnp.where(solution.converged, 1, jnp.nan)


def action_gaps(mdp: MDP, solution: Solution | None = None) -> Array:
    """g(i, u) = c(i, u) + Σ p(i, j, u) h(j) - h(i) - J*, as `[S, A]` (Li and Hu, eq. 10).

    It is what taking an action once loses against the optimum; infinite if forbidden.
    """
    solution = solve(mdp) if solution is None else solution
    mdp, bias = mdp.canonical(), solution.bias
    excess = mdp.expected_cost() - solved_cost(mdp, solution)
    gaps = excess + _expect(mdp.transition, bias - bias[:, None])
    return jnp.where(jnp.asarray(mdp.allowed), gaps, jnp.inf)


def _expect(transition: Array, pairs: Array) -> Array:
    return matmul(transition, pairs[:, :, None])[..., 0]


@jax.jit
def _solve(mdp: MDP, initial: Array | None, limit: Array) -> Solution:
    mdp = mdp.canonical()
    costs, offset = centred_cost(mdp)
    allowed = jnp.asarray(mdp.allowed)
    policy = jnp.argmin(jnp.where(allowed, costs, jnp.inf), -1).astype(jnp.int32)
    if initial is not None:
        initial = jnp.clip(initial.astype(jnp.int32), 0, mdp.num_actions - 1)
        policy = jnp.where(follow(initial, allowed), initial, policy)
    fixed = jax.lax.stop_gradient(MDP(mdp.transition, costs, allowed))
    found = _iterate(fixed, policy, limit)
    chain, cost = follow(found.policy, mdp.transition), follow(found.policy, costs)
    gain, bias = with_derivatives(chain, cost, found.gain, found.bias)
    valid = mdp.is_finite() & jnp.isfinite(found.bias).all()
    poison = jnp.where(valid, 1, jnp.nan)
    return Solution(
        found.policy,
        (gain + offset) * poison,
        bias * poison,
        found.converged & valid,
        found.residual * poison,
    )


def _iterate(mdp: MDP, policy: Array, limit: Array) -> Solution:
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
    merit = jnp.where(
        lower_gain.any(-1, keepdims=True),
        jnp.where(lower_gain, drift, 0),
        jnp.where(lower_bias, excess, 0),
    )
    switch = (lower_gain | lower_bias).any(-1)
    residual = jnp.maximum(jnp.where(rivals, -drift, 0), jnp.where(same_gain, -excess, 0)).max()
    improved = jnp.where(switch, jnp.argmin(merit, -1).astype(jnp.int32), policy)
    return Solution(policy, gain, bias, ~switch.any(), residual), improved
