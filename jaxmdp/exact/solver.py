"""Average-cost optimal control."""

import jax.numpy as jnp

from jaxmdp._base import Array, check_count
from jaxmdp.exact.evaluation import from_start
from jaxmdp.exact.multichain import Solution, expect
from jaxmdp.exact.policies import checked_policy, follow
from jaxmdp.exact.search import optimise
from jaxmdp.models import MDP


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
    return optimise(mdp, *starting_point(mdp, initial, max_iterations))


def starting_point(
    mdp: MDP, initial: Array | None, max_iterations: int | None
) -> tuple[Array | None, int]:
    """Check a request to solve, and give its first policy and its limit on iterations."""
    mdp.check()
    if initial is not None:
        initial = checked_policy(MDP(mdp.transition, mdp.cost), initial)
        if initial.ndim != 1:
            raise ValueError("initial must be a deterministic policy, of shape [states]")
    if max_iterations is None:
        return initial, 100 + 4 * mdp.num_states
    return initial, check_count("max_iterations", max_iterations)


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
    costs = mdp.expected_cost() + expect(mdp.transition, bias - bias[:, None])
    # Measured from the optimal action, whose gap is then exactly 0 and cannot pile up in a regret.
    above_mean = solution.gain - solved_cost(mdp, solution)
    gaps = costs - follow(solution.policy, costs)[:, None] + above_mean[:, None]
    return jnp.where(jnp.asarray(mdp.allowed), gaps, jnp.inf)
