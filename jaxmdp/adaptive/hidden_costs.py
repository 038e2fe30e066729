"""Refusing a family whose costs the bias could lower with nothing to contradict it."""

import jax
import jax.numpy as jnp
import numpy as np

from jaxmdp._base import Array, matmul, program
from jaxmdp.adaptive.grid import Grid
from jaxmdp.adaptive.landscape import Landscape
from jaxmdp.adaptive.likelihood import costs
from jaxmdp.exact import stationary_distribution
from jaxmdp.exact.policies import follow
from jaxmdp.models import Family, Process
from jaxmdp.models.family import describe
from jaxmdp.sensitivity import unidentified_directions

_POINTS = 32
_ADVICE = (
    "give the family a cost_likelihood, such as jaxmdp.gaussian_costs(scale), so that the "
    "observed costs count too"
)


def check_costs(family: Family, landscape: Landscape, grid: Grid) -> None:
    if family.cost_likelihood is not None:
        _check_linear(family, np.asarray(grid.costs))
    elif family.changes(costs, landscape.points).any():
        _check_twins(landscape.family, grid)
        if not family.finite:
            _check_directions(landscape)


def check_seen(family: Family, theta: np.ndarray, blind: np.ndarray, visits: np.ndarray) -> None:
    """Refuse a fit if a `blind` direction of θ moves the cost of what the log `visits`."""
    slopes, cost = np.asarray(_slopes(family, theta)), np.asarray(_expected_costs(family(theta)))
    for direction in blind:
        length = _reach(family, direction)
        if (abs(slopes @ direction)[visits > 0] * length).max() > 1e-2 * np.ptp(cost):
            raise ValueError(
                f"a change of theta along {describe(direction, 3)} alters the log's costs but not "
                f"its transitions; {_ADVICE}"
            )


def _check_linear(family: Family, means: np.ndarray) -> None:
    """Costs are kept as sums, so the likelihood of two must be that of their mean."""
    means = means.reshape(-1, means.shape[-1])
    low, high = np.quantile(means[np.ptp(means, axis=1).argmax()], [0.25, 0.75])
    observed = jnp.linspace(low, high, 4)[:, None]
    logs = np.asarray(family.cost_likelihood(observed, jnp.array([low, high])))  # type: ignore[misc]
    ratio = logs[:, 1] - logs[:, 0] if logs.shape == (4, 2) else np.full(4, np.nan)
    ends = np.asarray(family.cost_likelihood(jnp.array([[2 * high - low]]), jnp.array([low, high])))  # type: ignore[misc]
    ratio = np.append(ratio, np.diff(ends).sum())
    line = ratio[0] + (ratio[3] - ratio[0]) * np.array([0, 1 / 3, 2 / 3, 1, 2])
    if not (abs(ratio - line) <= 1e-2 * abs(ratio).max() + 1e-5 * abs(logs).max()).all():
        raise ValueError(
            "cost_likelihood(observed, mean) must work elementwise, for any real `observed`, and "
            "be linear in it apart from terms without `mean`, as the normal and Poisson laws are"
        )


def _check_twins(family: Family, grid: Grid) -> None:
    columns = grid.table.T.round(6) + 0
    _, first, group = np.unique(columns, axis=0, return_index=True, return_inverse=True)
    twins = np.flatnonzero(first[group] != np.arange(len(columns)))
    if len(twins) == 0:
        return
    pairs = grid.theta[first[group[twins]]], grid.theta[twins]
    one, other = (family.map(_expected_costs, side) for side in pairs)
    if (differ := abs(one - other).max((1, 2)) > 1e-4 * abs(one).max()).any():
        raise ValueError(
            f"theta = {' and '.join(describe(side[differ][0]) for side in pairs)} differ in their "
            f"costs but not in their transitions; {_ADVICE}"
        )


def _check_directions(landscape: Landscape) -> None:
    """Under each of some optimal policies, no unseen change of θ may change the cost."""
    family = landscape.family
    for theta, policy in zip(
        landscape.points[-_POINTS:], landscape.policies[-_POINTS:], strict=True
    ):
        for direction in unidentified_directions(family, theta, policy):
            length = _reach(family, direction)
            if abs(_cost_slope(family, theta, policy) @ direction) * length > landscape.epsilon:
                raise ValueError(
                    f"at theta = {describe(theta, 3)}, a change along {describe(direction, 3)} "
                    f"alters the optimal policy's costs but not its transitions; {_ADVICE}"
                )


def _reach(family: Family, direction: np.ndarray) -> float:
    """How far the box extends along `direction`."""
    width = np.ptp(family.bounds(), axis=0)
    return 1 / np.max(abs(direction) / np.where(width > 0, width, 1))


@program()
def _slopes(family: Family, theta: Array) -> Array:
    return jax.jacfwd(lambda at: _expected_costs(family(at)))(theta)


@program()
def _cost_slope(family: Family, theta: Array, policy: Array) -> Array:
    share = stationary_distribution(family(theta), policy=policy)
    return matmul(share, follow(policy, _slopes(family, theta)))


def _expected_costs(mdp: Process) -> Array:
    return mdp.canonical().expected_cost()
