"""J* over a family, and the scale of cost that defaults are measured in."""

import numpy as np

from jaxmdp._base import Array, first_index
from jaxmdp.exact.solver import solve, solved_cost
from jaxmdp.models import Family, Process, SparseMDP
from jaxmdp.models.family import describe

_EPSILON_SHARE = 0.05
_ROUNDINGS = 64


def centred(family: Family) -> tuple[Family, float]:
    """The checked family with a typical cost taken off, and that cost.

    Differences of J* then keep their digits however far the costs are from zero.
    """
    family.check()
    thetas = family.survey()
    if family(thetas[0]).allowed is not None:
        allowed = family.map(_allowed, thetas)
        if (changes := allowed != allowed[0]).any():
            _, state, action = first_index(changes)
            raise ValueError(
                f"whether action {action} is allowed in state {state} depends on theta, "
                "which a controller does not know"
            )
    if isinstance(family(thetas[0]), SparseMDP):
        first, *others = (
            vars(family(theta))["successor"] for theta in thetas[:: len(thetas) // 16]
        )
        if not all(np.array_equal(first, other) for other in others):
            raise ValueError(
                "successor depends on theta; list every next state that any theta can reach, "
                "and let theta set their probabilities"
            )
    cheapest = np.nanmin(_costs(family), 1)
    offset = float(np.clip(0, cheapest.min(), cheapest.max()))
    return Family(_shifted, family.lower, family.upper, (family, offset)), offset


def solve_at(family: Family, thetas: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """J* `[n]` and an optimal policy `[n, S]` at each θ."""
    cost, policy = family.map(_optimum, thetas)
    if (failed := np.isnan(cost)).any():
        family.check(thetas[failed])
        raise RuntimeError(
            f"the solver did not converge at theta = {describe(thetas[failed][0])}; try float64"
        )
    return cost, policy


def span(family: Family, optima: np.ndarray) -> float:
    """The range of a centred family's J*, or 0 if it is no more than rounding."""
    costs = _costs(family)
    cancelled = max(0, min(np.nanmax(costs), -np.nanmin(costs)))
    rounding = _ROUNDINGS * np.finfo(optima.dtype).eps * (abs(optima).max() + cancelled)
    return float(np.ptp(optima)) if np.ptp(optima) > rounding else 0.0


def default_epsilon(family: Family, optima: np.ndarray) -> float:
    """A twentieth of the span of J*. Where J* is flat, of the span of the costs."""
    costs = _costs(family)
    return _EPSILON_SHARE * (
        span(family, optima) or float(np.nanmax(costs) - np.nanmin(costs)) or 1.0
    )


def _costs(family: Family) -> np.ndarray:
    """The costs at one corner, a row for each state, and NaN where they cannot be met."""
    mdp = family(family.bounds()[0])
    costs = np.array(mdp.cost, float, ndmin=2).reshape(mdp.num_states, mdp.num_actions, -1)
    possible = np.asarray(mdp.probability) > 0
    if mdp.allowed is not None:
        possible &= np.asarray(mdp.allowed, bool)[..., None]
    return np.where(possible, costs, np.nan).reshape(mdp.num_states, -1)


def _shifted(theta: Array, family: Family, offset: Array) -> Process:
    mdp = family(theta)
    return mdp.replace(cost=mdp.cost - offset)


def _allowed(mdp: Process) -> Array:
    return mdp.allowed


def _optimum(mdp: Process) -> tuple[Array, Array]:
    solution = solve(mdp)
    return solved_cost(mdp, solution), solution.policy
