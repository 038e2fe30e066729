"""What a learner with no parametric form is told in advance."""

from dataclasses import KW_ONLY

import jax.numpy as jnp
import numpy as np

from jaxmdp._base import Array, check_count, first_index, pytree
from jaxmdp.adaptive.landscape import check_learnable, possible_costs
from jaxmdp.exact.methods import densified
from jaxmdp.models import Family, Process
from jaxmdp.models._rows import check_finite, check_shape

MAX_ENTRIES = 2**22


@pytree
class Outline:
    """The layout of an MDP without its probabilities. Build one with `outline`.

    Attributes:
        support: bool `[S, A, S]`, the transitions that may happen; none under a forbidden action.
        cost: `[S, A]` or `[S, A, S]`, or None if it is to be learned.
        lowest, highest: the range of a step's cost.
    """

    support: Array
    cost: Array | None
    _: KW_ONLY
    lowest: Array
    highest: Array

    @property
    def allowed(self) -> Array:
        return self.support.any(-1)

    @property
    def signature(self) -> list[Array]:
        """What a saved state's counts and rescaled costs depend on."""
        tables = self.support, 0 if self.cost is None else self.rescaled(self.cost)
        marks = (np.ravel(table) @ np.linspace(1, 2, np.size(table)) for table in tables)
        return [self.lowest, self.highest - self.lowest, *marks]

    def rescaled(self, cost: Array) -> Array:
        """`cost` on a scale from 0 to 1."""
        width = self.highest - self.lowest
        return ((cost - self.lowest) / jnp.where(width > 0, width, 1)).astype(jnp.float32)


def outline(
    states: int,
    actions: int,
    *,
    cost: Array | None = None,
    cost_range: Array = None,
    allowed: Array | None = None,
    support: Array | None = None,
) -> Outline:
    """Describe a system by its sizes, and either its known `cost` or the `cost_range` of a step.

    >>> outline(2, 3, cost_range=(0, 10)).support.shape
    (2, 3, 2)
    """
    shape = check_count("states", states), check_count("actions", actions), int(states)
    _check_size(*shape[:2])
    check_shape("allowed", allowed := np.ones(shape[:2]) if allowed is None else allowed, shape[:2])
    check_shape("support", support := np.ones(shape) if support is None else support, shape)
    support = np.asarray(support, bool) & np.asarray(allowed, bool)[..., None]
    if (stuck := ~support.any((1, 2))).any():
        raise ValueError(f"state {first_index(stuck)[0]} has no allowed action with a next state")
    if (cost is None) == (cost_range is None):
        raise ValueError("give either cost, if it is known, or cost_range")
    if cost is None:
        check_shape("cost_range", cost_range, (2,))
        check_finite("cost_range", cost_range, ("end",))
        return Outline(
            support, None, lowest=float(np.min(cost_range)), highest=float(np.max(cost_range))
        )
    check_shape("cost", cost := np.asarray(cost, float), shape[:2], shape)
    met = support if cost.ndim == 3 else support.any(-1)
    check_finite("cost", cost, ("state", "action", "next state"), met)
    lowest, highest = float(cost[met].min()), float(cost[met].max())
    return Outline(support, np.where(met, cost, lowest), lowest=lowest, highest=highest)


def as_outline(known: Family | Outline, use_support: bool) -> Outline:
    """Of a family, only what holds for every θ."""
    if isinstance(known, Outline):
        return known
    check_learnable(known)
    thetas = known.survey()
    first = known(thetas[0])
    _check_size(first.num_states, first.num_actions)
    dense = densified(first).canonical()
    moves, costs_move = known.changes(_tables, thetas)
    support = moves | np.asarray(dense.transition > 0) if use_support else None
    sizes = first.num_states, first.num_actions
    if not costs_move.any():
        return outline(*sizes, cost=dense.cost, allowed=dense.allowed, support=support)
    ends = [
        f(possible_costs(known(theta)))
        for theta in thetas[:: len(thetas) // 64 + 1]
        for f in (np.nanmin, np.nanmax)
    ]
    return outline(
        *sizes, cost_range=(min(ends), max(ends)), allowed=dense.allowed, support=support
    )


def _tables(mdp: Process) -> tuple[Array, Array]:
    dense = densified(mdp).canonical()
    return dense.transition, dense.cost


def _check_size(states: int, actions: int) -> None:
    if states**2 * actions > MAX_ENTRIES:
        raise ValueError(
            f"a learner with no parametric form counts every transition, and {states:,} states "
            f"with {actions:,} actions exceed the limit of {MAX_ENTRIES:,}"
        )
