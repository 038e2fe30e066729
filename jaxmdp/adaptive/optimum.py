"""J* over a family, and the scale of cost that defaults are measured in."""

import jax.numpy as jnp
import numpy as np

from jaxmdp._base import Array
from jaxmdp.exact.solver import solve, solved_cost
from jaxmdp.models import MDP, Family
from jaxmdp.models.family import describe

_EPSILON_SHARE = 0.05
_ROUNDINGS = 16


def solve_at(family: Family, thetas: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """J* `[n]` and an optimal policy `[n, S]` at each θ."""
    cost, policy = family.map(_optimum, thetas)
    if (failed := np.isnan(cost)).any():
        family.check(thetas[failed])
        raise RuntimeError(
            f"the solver did not converge at theta = {describe(thetas[failed][0])}; try float64"
        )
    return cost, policy


def span(optimal_costs: np.ndarray) -> float:
    """The range of J*, or 0 if it is no more than rounding."""
    rounding = _ROUNDINGS * np.finfo(optimal_costs.dtype).eps * abs(optimal_costs).max()
    return float(np.ptp(optimal_costs)) if np.ptp(optimal_costs) > rounding else 0.0


def default_epsilon(family: Family, optimal_costs: np.ndarray) -> float:
    """A twentieth of the span of J*. Where J* is flat, of the span of the costs."""
    mdp = family(family.bounds()[0]).canonical()
    costs = np.asarray(mdp.expected_cost())[np.asarray(mdp.allowed)]
    return _EPSILON_SHARE * (span(optimal_costs) or span(costs) or abs(float(costs[0])) or 1.0)


def _optimum(mdp: MDP) -> tuple[Array, Array]:
    solution = solve(mdp)
    return solved_cost(mdp, solution), solution.policy.astype(jnp.int32)
