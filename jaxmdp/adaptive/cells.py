"""The ε-partition of a family's parameter box."""

import itertools
from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np

from jaxmdp._base import Array, check_count, check_range, pytree, take
from jaxmdp.adaptive.optimum import centred, default_epsilon, solve_at
from jaxmdp.exact import average_cost
from jaxmdp.models import Family
from jaxmdp.models.family import describe

MAX_FREE_PARAMETERS = 6
# The bounds are checked at points, so they are held with room for what lies between.
_MARGIN = 0.95
_NARROWEST = 2.0**-20


@pytree
class Partition:
    """Boxes that cover Θ, each with a representative θⱼ and its optimal policy Φⱼ.

    Attributes:
        lower, upper, theta: `[cells, D]`.
        policy: int `[cells, S]`.
        optimal_cost: `[cells]`, J*(θⱼ).
        epsilon: the accuracy, in cost units.
        axis, cut, child: the tree of bisections. Node n sends θ on to `child[n]`, or to the
            node after it if `theta[axis[n]] >= cut[n]`. At a leaf, `child` is -1 - cell.
    """

    lower: Array
    upper: Array
    theta: Array
    policy: Array
    optimal_cost: Array
    epsilon: Array
    axis: Array
    cut: Array
    child: Array

    def __len__(self) -> int:
        return len(self.theta)

    def locate(self, theta: Array) -> Array:
        """The index of the cell that holds `theta`."""
        theta = jnp.atleast_1d(jnp.asarray(theta))

        def descend(node: Array) -> Array:
            above = take(theta, take(self.axis, node)) >= take(self.cut, node)
            return take(self.child, node) + above.astype(jnp.int32)

        leaf = jax.lax.while_loop(lambda node: take(self.child, node) >= 0, descend, jnp.int32(0))
        return -1 - take(self.child, leaf)


def partition(family: Family, epsilon: float | None = None, *, capacity: int = 32_768) -> Partition:
    """Bisect the box until, throughout each cell j (Li and Hu, eqs. 2 and 3),

        |J*(θ) - J*(θⱼ)| < ε/2   and   |J(Φⱼ, θ) - J(Φⱼ, θⱼ)| < ε/2.

    Φⱼ then loses less than ε anywhere in its cell. The bounds are checked, not proved: at
    each cell's corners and midpoints, and at the family's `survey`.

    Args:
        family: with at most six parameters that vary.
        epsilon: in cost units; by default 5% of the span of J*.
        capacity: the most cells to allow.

    >>> from jaxmdp import zoo
    >>> cells = partition(zoo.trap(), epsilon=0.1)
    >>> cells.policy[cells.locate(0.8)].tolist()
    [1, 0]
    """
    capacity = check_count("capacity", capacity)
    if epsilon is not None:
        check_range("epsilon", epsilon, 0, np.inf, "()")
    family, offset = centred(family)
    if (free := np.less(*family.bounds()).sum()) > MAX_FREE_PARAMETERS:
        raise ValueError(f"a partition takes up to {MAX_FREE_PARAMETERS} parameters, not {free}")
    points = family.survey()
    optima = solve_at(family, points)[0]
    epsilon = default_epsilon(family, optima) if epsilon is None else float(epsilon)
    cells = _bisect(family, epsilon, capacity, points, optima)
    return replace(cells, optimal_cost=cells.optimal_cost.astype(float) + offset)


def _bisect(
    family: Family, epsilon: float, capacity: int, points: np.ndarray, optima: np.ndarray
) -> Partition:
    """Work down the tree a level at a time. `home` is the open cell of each survey point."""
    lower, upper = (bound[None] for bound in family.bounds())
    full_width = np.where(upper > lower, upper - lower, np.inf)
    home = np.zeros(len(points), int)
    levels, cells, nodes = [], 0, 0
    while len(lower):
        centre, rows = (lower + upper) / 2, np.arange(len(lower))
        cost, policy, deviation, variation = _probe(family, lower, upper)
        if len(points):
            values = np.stack([optima, family.map(average_cost, points, policy[home])])
            np.maximum.at(deviation, home, abs(values - cost[home]).max(0))
        split = ~(deviation < _MARGIN * epsilon / 2)
        width = (upper - lower) / full_width
        # Where the probes see little of what the survey found, they cannot name the axis.
        informed = variation.max(1, keepdims=True) > epsilon / 8
        axis = np.where(informed, variation, width).argmax(1)
        cut = centre[rows, axis]
        if (jumps := split & (width[rows, axis] <= _NARROWEST)).any():
            raise ValueError(
                f"the average cost jumps by {deviation[jumps][0]:.3g} near theta = "
                f"{describe(centre[jumps][0])}, so no cell there meets epsilon = {epsilon:g}; "
                "keep the bounds away from that point, or raise epsilon"
            )
        if cells + len(split) + split.sum() > capacity:
            raise ValueError(
                f"epsilon = {epsilon:g} needs more than {capacity:,} cells; raise the capacity, "
                f"or epsilon to about {2 * deviation.max() / _MARGIN:.2g}"
            )

        nodes, pair = nodes + len(split), 2 * (np.cumsum(split) - 1)
        child = np.where(split, nodes + pair, -cells - np.cumsum(~split))
        settled = [array[~split] for array in (lower, upper, centre, policy, cost)]
        levels.append((*settled, axis.astype(np.int32), cut, child.astype(np.int32)))
        cells += int((~split).sum())

        still_open, above = split[home], points[np.arange(len(points)), axis[home]] >= cut[home]
        points, optima, home = (a[still_open] for a in (points, optima, pair[home] + above))
        lower, upper = _halves(lower[split], upper[split], axis[split])
    *boxes, axis, cut, child = map(np.concatenate, zip(*levels, strict=True))
    return Partition(*boxes, epsilon=epsilon, axis=axis, cut=cut, child=child)  # type: ignore[misc]


def _probe(family: Family, lower: np.ndarray, upper: np.ndarray) -> tuple[np.ndarray, ...]:
    """Try each cell on a lattice of three points per axis.

    Returns J* and the policy at the centre, the worst deviation from it in eqs. 2 and 3, and
    the largest change between neighbouring points along each axis.
    """
    ticks = [(0, 0.5, 1) if varies else (0.5,) for varies in np.less(*family.bounds())]
    lattice = np.array(list(itertools.product(*ticks)))
    thetas = ((1 - lattice) * lower[:, None] + lattice * upper[:, None]).reshape(-1, len(ticks))
    # Neighbouring cells share their faces.
    distinct, back = np.unique(thetas, axis=0, return_inverse=True)
    optimal, policies = solve_at(family, distinct)
    centre = back.reshape(len(lower), -1)[:, len(lattice) // 2]
    held = np.repeat(policies[centre], len(lattice), 0)
    values = np.stack([optimal[back], optimal[back]])
    if (other := (held != policies[back]).any(1)).any():
        values[1, other] = family.map(average_cost, thetas[other], held[other])

    values = values.reshape(2, len(lower), -1) - optimal[centre, None]
    shaped = values.reshape(2, len(lower), *map(len, ticks))
    steps = (abs(np.diff(shaped, axis=2 + d)).reshape(2, len(lower), -1) for d in range(len(ticks)))
    variation = np.stack([step.max((0, 2), initial=0) for step in steps], 1)
    return optimal[centre], policies[centre], abs(values).max((0, 2)), variation


def _halves(lower: np.ndarray, upper: np.ndarray, axis: np.ndarray) -> tuple[np.ndarray, ...]:
    along, middle = np.arange(lower.shape[1]) == axis[:, None], (lower + upper) / 2
    pairs = (lower, np.where(along, middle, lower)), (np.where(along, middle, upper), upper)
    return tuple(np.stack(pair, 1).reshape(-1, lower.shape[1]) for pair in pairs)
