"""J* over a family, and the scale of cost that defaults are measured in."""

from dataclasses import dataclass, replace

import numpy as np

from jaxmdp._base import Array, first_index
from jaxmdp.exact.solver import solve, solved_cost
from jaxmdp.models import Family, Process, SparseMDP
from jaxmdp.models.family import describe

_EPSILON_SHARE = 0.05
_ROUNDINGS = 64


@dataclass(frozen=True)
class Landscape:
    """A checked family, surveyed.

    Attributes:
        family: with `offset`, a typical cost, taken off. Differences of J* then keep their
            digits however far the costs are from zero.
        points, optima, policies: the survey, with J* and an optimal policy at each point.
        span: the range of J*, or 0 if it is no more than rounding.
        epsilon: the default accuracy: a twentieth of `span` or, if that is 0, of the costs'.
    """

    family: Family
    offset: float
    points: np.ndarray
    optima: np.ndarray
    policies: np.ndarray
    span: float
    epsilon: float

    @classmethod
    def of(cls, family: Family) -> "Landscape":
        check_learnable(family)
        points, costs = family.survey(), possible_costs(family(family.bounds()[0]))
        cheapest = np.nanmin(costs.reshape(len(costs), -1), 1)
        offset = float(np.clip(0, cheapest.min(), cheapest.max()))
        level = replace(family, make_mdp=_shifted, args=(family, offset), cost_likelihood=None)
        optima, policies = solve_at(level, points)
        cancelled = max(0, min(np.nanmax(costs) - offset, offset - np.nanmin(costs)))
        rounding = _ROUNDINGS * np.finfo(optima.dtype).eps * (abs(optima).max() + cancelled)
        span = float(np.ptp(optima)) if np.ptp(optima) > rounding else 0.0
        scale = span or float(np.nanmax(costs) - np.nanmin(costs)) or 1.0
        return cls(level, offset, points, optima, policies, span, _EPSILON_SHARE * scale)


def default_epsilon(family: Family) -> float:
    """5% of the span of J* over the family or, where J* is flat, of the span of the costs."""
    return Landscape.of(family).epsilon


def check_learnable(family: Family) -> None:
    """Refuse an invalid family, and one whose layout, which a learner must know, depends on θ."""
    if not isinstance(family, Family):
        raise TypeError(f"expected a Family, not {type(family).__name__}")
    family.check()
    thetas = family.survey()
    first = family(thetas[0])
    if first.allowed is None and not isinstance(first, SparseMDP):
        return
    allowed, successor = family.changes(_layout, thetas)
    if allowed.any():
        state, action = first_index(allowed)
        raise ValueError(
            f"whether action {action} is allowed in state {state} depends on theta, "
            "which a controller does not know"
        )
    if successor.any():
        raise ValueError(
            f"successor{list(first_index(successor))} depends on theta; list every next state "
            "that any theta can reach, and let theta set their probabilities"
        )


def solve_at(family: Family, thetas: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """J* `[n]` and an optimal policy `[n, S]` at each θ."""
    cost, policy = family.map(_optimum, thetas)
    if (failed := np.isnan(cost)).any():
        family.check(thetas[failed])
        raise RuntimeError(
            f"the solver did not converge at theta = {describe(thetas[failed][0])}; try float64"
        )
    return cost, policy


def possible_costs(mdp: Process) -> np.ndarray:
    """The costs `[S, A, K]`, NaN where they cannot be met."""
    costs = np.array(mdp.cost, float).reshape(mdp.num_states, mdp.num_actions, -1)
    possible = np.asarray(mdp.probability) > 0
    if mdp.allowed is not None:
        possible &= np.asarray(mdp.allowed, bool)[..., None]
    return np.where(possible, costs, np.nan)


def _shifted(theta: Array, family: Family, offset: Array) -> Process:
    mdp = family(theta)
    return mdp.replace(cost=mdp.cost - offset)


def _layout(mdp: Process) -> tuple[Array, Array]:
    mdp = mdp.canonical()
    return mdp.allowed, getattr(mdp, "successor", 0)


def _optimum(mdp: Process) -> tuple[Array, Array]:
    solution = solve(mdp)
    return solved_cost(mdp, solution), solution.policy
