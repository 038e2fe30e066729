"""Average-cost optimal control."""

import jax
import jax.numpy as jnp

from jaxmdp._base import Array, check_count, check_range, program
from jaxmdp.exact.evaluation import evaluate, from_start
from jaxmdp.exact.methods import default_limit, optimise, stays_sparse
from jaxmdp.exact.policies import checked_policy, follow
from jaxmdp.exact.problem import Problem, Solution
from jaxmdp.models import Process

_ROUNDINGS = 64


def solve(
    mdp: Process,
    *,
    initial: Array | None = None,
    max_iterations: int | None = None,
    tolerance: Array = 0.0,
) -> Solution:
    """Minimise the long-run average cost from every state, by Howard's policy iteration.

    Periodic, multichain and nearly decomposable models need no option. Derivatives of the
    gain and bias are those of the returned policy, which by the envelope theorem are those
    of the optimum; at a switch of policy they are one-sided.

    Args:
        mdp: the model. Under a JAX transform an invalid one gives NaN and is not `converged`.
        initial: an int `[S]` policy to start from, such as that of a nearby model.
        max_iterations: by default 100 + 4 S.
        tolerance: a residual, in cost units, at which a large sparse solve may stop. The gain
            is then off by no more. By default it goes on to rounding.

    >>> from jaxmdp import MDP
    >>> stay_or_cycle = MDP([[[1, 0], [0, 1]], [[1, 0], [1, 0]]], [[2.5, 1], [3, 3]])
    >>> solution = solve(stay_or_cycle)
    >>> int(solution.policy[0]), solution.gain.tolist()
    (1, [2.0, 2.0])
    """
    return optimise(checked_problem(mdp, initial, max_iterations, tolerance))


def checked_problem(
    mdp: Process,
    initial: Array | None,
    max_iterations: int | None,
    tolerance: Array,
    ending: Array | None = None,
) -> Problem:
    """A request to solve, refused if it is malformed."""
    # A large model is searched for its fault only once the solver has found that it has one.
    mdp.check_shapes() if stays_sparse(mdp) else mdp.check()
    check_range("tolerance", tolerance, 0, float("inf"), "[)")
    if initial is not None:
        initial = checked_policy(mdp.replace(allowed=None), initial)
        if initial.ndim != 1:
            raise ValueError("initial must be a deterministic policy, of shape [states]")
    limit = default_limit(mdp) if max_iterations is None else max_iterations
    return Problem(mdp, initial, check_count("max_iterations", limit), ending, tolerance)


def optimal_cost(mdp: Process) -> Array:
    """J*(θ), the scalar least average cost from `mdp.start`; NaN if `solve` did not converge."""
    return solved_cost(mdp, solve(mdp))


@program()
def solved_cost(mdp: Process, solution: Solution) -> Array:
    """J* from a solution already at hand."""
    return from_start(mdp, solution.gain) * jnp.where(solution.converged, 1, jnp.nan)


def action_gaps(mdp: Process, solution: Solution | None = None) -> Array:
    """g(i, u) = c(i, u) + Σ p(i, j, u) h(j) - h(i) - J*, as `[S, A]` (Li and Hu, eq. 10).

    It is what taking an action once loses against the optimum. That is infinite if the action
    is forbidden, or leads on average to states with a higher gain.
    """
    solution = solve(mdp) if solution is None else solution
    mdp, gain = mdp.canonical(), solution.gain
    # A gain is rounded in proportion to the costs that make it up.
    sizes = jax.lax.stop_gradient(mdp.replace(cost=abs(mdp.expected_cost())))
    noise = _ROUNDINGS * jnp.finfo(gain.dtype).eps * evaluate(sizes, solution.policy).gain.max()
    rise = mdp.at_outcomes(gain) - gain[:, None, None]
    drift = (mdp.probability * jnp.where(abs(rise) > noise, rise - noise, 0)).sum(-1)
    rival = jnp.arange(mdp.num_actions) != solution.policy[:, None]
    return jnp.where(rival & (drift > 0), jnp.inf, _bias_gaps(mdp, solution))


def regret_terms(mdp: Process, solution: Solution) -> Array:
    """What each action `[S, A]` adds to the regret: its gap, if all states have one gain."""
    mdp = mdp.canonical()
    return _bias_gaps(mdp, solution) + (solution.gain - solved_cost(mdp, solution))[:, None]


def _bias_gaps(mdp: Process, solution: Solution) -> Array:
    costs = mdp.expected_cost() + mdp.expect_change(solution.bias)
    # Measured from the optimal action, whose gap is then exactly 0 and cannot pile up in a regret.
    gaps = costs - follow(solution.policy, costs)[:, None]
    return jnp.where(jnp.asarray(mdp.allowed), gaps, jnp.inf)
