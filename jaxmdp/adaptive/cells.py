"""The ε-partition of a family's parameter box."""

import jax
import jax.numpy as jnp
import numpy as np

from jaxmdp._base import Array, check_choice, check_count, check_range, pytree, static, take
from jaxmdp.adaptive.bisection import bisect
from jaxmdp.adaptive.landscape import Landscape
from jaxmdp.adaptive.probes import Prober
from jaxmdp.models import Family
from jaxmdp.models._rows import check_shape

MAX_FREE_PARAMETERS = 6
CAPACITY = 32_768


@pytree
class Partition:
    """Boxes that cover Θ, each with a representative θⱼ and its optimal policy Φⱼ.

    Attributes:
        lower, upper, theta: `[cells, D]`.
        policy: int `[cells, S]`.
        optimal_cost: `[cells]`, J*(θⱼ).
        epsilon: the accuracy, in cost units.
        deviation: the worst left side of eqs. 2 and 3, which should be under ε/2.
        loss: the worst J(Φⱼ, θ) - J*(θ).
        proved: whether those two are bounds, and not only the worst at the points tried.
        axis, cut, child: the tree of bisections. Node n sends θ on to `child[n]`, or to the
            node after it if `theta[axis[n]] >= cut[n]`. At a leaf, `child` is -1 - cell.
    """

    lower: Array
    upper: Array
    theta: Array
    policy: Array
    optimal_cost: Array
    epsilon: Array
    deviation: Array
    loss: Array
    axis: Array
    cut: Array
    child: Array
    proved: bool = static()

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


def partition(
    family: Family,
    epsilon: float | None = None,
    *,
    criterion: str = "deviation",
    lipschitz: Array | None = None,
    capacity: int = CAPACITY,
) -> Partition:
    """Bisect the box until the policy Φⱼ of each cell j loses less than ε anywhere in it.

    Args:
        family: with at most six parameters that vary. A finite one gets a cell for each model.
        epsilon: in cost units; by default 5% of the span of J*.
        criterion: "loss" asks for just that. "deviation" is Li and Hu's (eqs. 2 and 3), which
            implies it and needs far more cells:
            |J*(θ) - J*(θⱼ)| < ε/2 and |J(Φⱼ, θ) - J(Φⱼ, θⱼ)| < ε/2.
        lipschitz: a bound on the gradient of every policy's cost: on its length, or `[D]` on each
            entry. With it the criterion is proved. Without, it is checked by values and slopes
            at each cell's corners and midpoints, and by values at the family's `survey`.
        capacity: the most cells to allow. The error for too small an ε names one within reach.

    >>> from jaxmdp import zoo
    >>> cells = partition(zoo.trap(), epsilon=0.1)
    >>> cells.policy[cells.locate(0.8)].tolist()
    [1, 0]
    """
    return partition_of(Landscape.of(family), epsilon, criterion, lipschitz, capacity)


def partition_of(
    landscape: Landscape,
    epsilon: float | None,
    criterion: str,
    lipschitz: Array | None = None,
    capacity: int = CAPACITY,
    spare: int = 0,
) -> Partition:
    """`partition`, with its worst cells split further until there are `spare`."""
    family, epsilon = landscape.family, landscape.epsilon if epsilon is None else epsilon
    check_range("epsilon", epsilon, 0, np.inf, "()")
    check_choice("criterion", criterion, ("deviation", "loss"))
    if lipschitz is not None:
        lipschitz = np.asarray(lipschitz, float)
        check_shape("lipschitz", lipschitz, (), (family.num_parameters,))
        check_range("lipschitz", lipschitz, 0, np.inf, "[)")
    if family.finite:
        return _one_each(landscape, epsilon)
    if family.num_free > MAX_FREE_PARAMETERS:
        raise ValueError(
            f"a partition takes up to {MAX_FREE_PARAMETERS} parameters, not {family.num_free}"
        )
    prober = Prober(landscape, criterion == "loss", lipschitz)
    tree = bisect(prober, float(epsilon), check_count("capacity", capacity), spare)
    boxes = tree.leaves
    return Partition(
        lower=boxes.lower,
        upper=boxes.upper,
        theta=(boxes.lower + boxes.upper) / 2,
        policy=boxes.policy,
        optimal_cost=boxes.optimal_cost.astype(float) + landscape.offset,
        epsilon=float(epsilon),
        deviation=float(boxes.deviation.max()),
        loss=float(boxes.loss.max()),
        axis=tree.axis,
        cut=tree.cut,
        child=tree.child,
        proved=lipschitz is not None,
    )


def _one_each(landscape: Landscape, epsilon: float) -> Partition:
    """Node 2 i of the tree parts model i, at the next node, from the later ones."""
    models, nodes = landscape.points, np.arange(2 * len(landscape.points) - 1, dtype=np.int32)
    is_leaf = (nodes % 2 == 1) | (nodes == nodes[-1])
    costs = landscape.optima.astype(float) + landscape.offset
    tree = 0 * nodes, nodes // 2 + 0.5, np.where(is_leaf, -1 - nodes // 2, nodes + 1)
    return Partition(
        models, models, models, landscape.policies, costs, float(epsilon), 0.0, 0.0, *tree, True
    )
