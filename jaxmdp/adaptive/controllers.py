"""Controllers for a family: they differ in how θ̂ is chosen and how its policy is found."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeAlias

import jax
import jax.numpy as jnp
import numpy as np

from jaxmdp._base import Array, check_count, check_range, program
from jaxmdp.adaptive.bias import Bias
from jaxmdp.adaptive.cells import Partition, partition_of
from jaxmdp.adaptive.controller import Controller
from jaxmdp.adaptive.grid import Grid, grid_shape
from jaxmdp.adaptive.hidden_costs import check_costs
from jaxmdp.adaptive.landscape import Landscape, solve_at
from jaxmdp.adaptive.likelihood import Likelihood
from jaxmdp.adaptive.refinement import Refiner
from jaxmdp.models import Family

Points: TypeAlias = int | Sequence[int] | None

MAX_PERIOD, MAX_PARAMETERS = 2**16, 64
# With no grid, this many scattered points offer first estimates and places to climb from.
_SCATTERED = 128
_SPARE_CELLS = 512
_MOST_PARTITIONED = 3


def partitioned(
    family: Family,
    *,
    cells: Partition | None = None,
    epsilon: float | None = None,
    period: int | None = None,
    growth: Array | None = None,
    grid: Points = None,
    refine: bool = True,
    bias: Array | None = None,
    exponent: Array | None = None,
    concave: bool | None = None,
) -> Controller:
    """Li and Hu's controller: act by the stored policy of the cell that holds θ̂.

    θ̂ maximises log-likelihood(θ) - α(t) J*(θ). Leaning towards cheap θ makes the controller try
    the actions that could refute them, and its average cost ends within ε of J* (theorem 4).

    Args:
        family: the MDPs that the true one is among.
        cells: a ready `partition` of `family`.
        epsilon: the most that a cell's policy may lose. By default that is 5% of the span of J*,
            and the worst cells are split further; past three parameters, or four given an
            `epsilon`, there are no cells, and each estimate is solved for.
        period: steps between estimates; by default the number of states, and at least 4.
        growth: wait also until the steps have grown by this share.
        grid: about how many points to estimate over in all, or the points on each axis. By
            default 256 for one parameter, about 1,000 for two or three, and no grid for more.
        refine: whether to climb from the grid's maximum, to an estimate over the whole box.
        bias, exponent: α(t) is `bias` log t / span(J*) or, given an exponent, `bias` t^`exponent`
            / span(J*). Both are data. The default `bias` is 4; 2.5 if `concave`; 1 for a power.
        concave: whether to reward the square root of J*'s fall from the unbiased estimate, as a
            share of its span, in place of the fall itself. By default so, unless `refine` is
            off or an exponent is given.
    """
    if cells is not None and epsilon is not None:
        raise ValueError("give cells or epsilon, not both")
    landscape = Landscape.of(family)
    controller = _build(family, landscape, period, growth, grid, refine, (bias, exponent, concave))
    most = _MOST_PARTITIONED + (epsilon is not None)
    if cells is None and family.num_free > most:
        return controller
    if cells is None:
        cells = partition_of(landscape, epsilon, "loss", spare=_SPARE_CELLS * (epsilon is None))
    box = np.min(cells.lower, 0), np.max(cells.upper, 0)
    if (
        cells.policy.shape[1] != controller.num_observations
        or np.shape(box) != np.shape(family.bounds())
        or not np.allclose(box, family.bounds(), atol=0)
    ):
        raise ValueError("cells is a partition of another family: its box or its states differ")
    home = np.asarray(_locate_all(cells, controller.grid.theta))
    refiner = controller.refiner and replace(controller.refiner, cells=cells)
    return replace(controller, policies=cells.policy[home], refiner=refiner)


def kumar(
    family: Family,
    *,
    period: int | None = None,
    growth: Array | None = None,
    grid: Points = None,
    refine: bool = True,
    bias: Array | None = None,
    exponent: Array | None = None,
    concave: bool | None = None,
) -> Controller:
    """The paper's baseline: the estimate of `partitioned`, but the MDP is solved at each θ̂.

    Each solve starts from the policy in force.
    """
    controller = _build(
        family, Landscape.of(family), period, growth, grid, refine, (bias, exponent, concave)
    )
    return replace(controller, online=family)


def certainty_equivalent(
    family: Family,
    *,
    period: int | None = None,
    growth: Array | None = None,
    grid: Points = None,
    refine: bool = True,
) -> Controller:
    """Act optimally for the plain maximum-likelihood estimate.

    It can lock in: a wrong estimate may choose a policy whose data never refute it.
    """
    return _build(family, Landscape.of(family), period, growth, grid, refine, (0.0, None, False))


def thompson(
    family: Family, *, period: int | None = None, growth: Array | None = None, grid: Points = None
) -> Controller:
    """Act optimally for a θ drawn each period from the posterior, under a uniform prior.

    The posterior is exact on the grid. With no grid it is the normal law about the maximum.
    """
    refine = grid_shape(family, grid) is None
    return _build(family, Landscape.of(family), period, growth, grid, refine, None)


def _build(
    family: Family,
    landscape: Landscape,
    period: int | None,
    growth: Array | None,
    grid: Points,
    refine: bool,
    schedule: tuple[Array | None, Array | None, bool | None] | None,
) -> Controller:
    """The controller that holds the optimal policy of each grid point."""
    check_count("the number of parameters", family.num_parameters, 1, MAX_PARAMETERS)
    period = max(4, landscape.policies.shape[1]) if period is None else period
    period = check_count("period", period, 1, MAX_PERIOD)
    if growth is not None:
        check_range("growth", growth, 0, np.inf, "[)")
        growth = jnp.float32(growth)
    shape = grid_shape(family, grid)
    if shape is None and not (refine or family.finite):
        raise ValueError(
            f"refine=False needs a grid, and {family.num_free} parameters get none by default"
        )
    if shape is None:
        thetas = landscape.points[0 if family.finite else -_SCATTERED :]
    else:
        thetas = family.grid(shape)
    optima, policies = solve_at(landscape.family, thetas)
    likelihood = Likelihood.of(family)
    table = Grid.of(likelihood, thetas)
    check_costs(family, landscape, table)
    penalty = (optima - landscape.optima.min()) / (landscape.span or np.inf)
    bias = None
    if schedule is not None:
        scale, exponent, concave = schedule
        concave = refine and exponent is None if concave is None else concave
        bias = Bias.of(penalty, scale, exponent, concave)
    refiner = Refiner.of(landscape, likelihood, shape) if refine and not family.finite else None
    return Controller(likelihood, table, policies, bias, refiner, None, growth, period)


@program()
def _locate_all(cells: Partition, thetas: Array) -> Array:
    return jax.vmap(cells.locate)(thetas)
