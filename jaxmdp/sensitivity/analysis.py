"""Everything about one θ at once."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np

from jaxmdp._base import Array, program
from jaxmdp._base.pytrees import summary
from jaxmdp.models import Family
from jaxmdp.sensitivity.extremes import Extreme, best_theta, worst_theta
from jaxmdp.sensitivity.information import fisher_information, unidentified_directions
from jaxmdp.sensitivity.local import Derivatives, cost_at, derivatives, gaps_at, policy_at
from jaxmdp.sensitivity.switches import Switches, policy_switches

_PROFILE_POINTS = 101


@dataclass(frozen=True)
class Profile:
    """Over one parameter's `values`: J*, the cost of keeping the policy, and switches."""

    values: np.ndarray
    optimal_cost: np.ndarray
    kept_cost: np.ndarray
    switches: Switches

    __repr__ = summary


@dataclass(frozen=True)
class Analysis:
    """The optimal `policy` at `theta`, and how it and J* depend on θ.

    Attributes:
        derivatives: of J*.
        gaps: `[S, A]`, from `gaps_at`.
        information, unidentified: what a long run of `policy` says about θ.
        worst: for `policy`, in the whole box.
        best: the lowest J* in the box.
        profiles: one for each parameter, with the others held.
    """

    theta: np.ndarray
    discount: float | None
    policy: np.ndarray
    derivatives: Derivatives
    gaps: np.ndarray
    information: np.ndarray
    unidentified: np.ndarray
    worst: Extreme
    best: Extreme
    profiles: list[Profile]

    __repr__ = summary


def analyse(family: Family, theta: Array, *, discount: float | None = None) -> Analysis:
    """Study the family around `theta`. This is `jaxmdp sensitivity`."""
    family(theta)
    family.check()
    found, theta = (
        jax.device_get(derivatives(family, theta, discount=discount)),
        np.array(theta, float, ndmin=1),
    )
    if np.isnan(found.cost):
        raise RuntimeError("the solver did not converge at this theta; try float64")
    policy = np.asarray(policy_at(family, theta, discount))
    return Analysis(
        theta,
        discount,
        policy,
        found,
        np.asarray(gaps_at(family, theta, discount=discount)),
        np.asarray(fisher_information(family, theta, policy)),
        unidentified_directions(family, theta, policy),
        worst_theta(family, policy, discount=discount),
        best_theta(family, discount=discount),
        [_profile(family, theta, axis, policy, discount) for axis in range(len(theta))],
    )


def _profile(
    family: Family, theta: np.ndarray, axis: int, policy: np.ndarray, discount: float | None
) -> Profile:
    lower, upper = family.bounds()
    values = np.linspace(lower[axis], upper[axis], _PROFILE_POINTS)
    line = np.where(np.arange(len(theta)) == axis, values[:, None], theta)
    optimal, kept = np.asarray(_costs_along(family, line, policy, discount)).T
    return Profile(
        values, optimal, kept, policy_switches(family, line[0], line[-1], discount=discount)
    )


@program()
def _costs_along(family: Family, line: Array, policy: Array, discount: Array | None) -> Array:
    def both(theta: Array) -> Array:
        return jnp.stack(
            [cost_at(family, theta, held, discount=discount) for held in (None, policy)]
        )

    return jax.lax.map(both, line)
