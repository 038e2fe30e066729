"""Running log-likelihoods at fixed points of θ, and the choice among them."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np

from jaxmdp._base import Array, check_count, map_in_batches, program, pytree, take
from jaxmdp.adaptive.likelihood import IMPOSSIBLE, Likelihood, Prediction
from jaxmdp.adaptive.tally import Tally
from jaxmdp.models import Family

MAX_GRID_POINTS = 2**16
# The default grid's points, by the number of parameters that vary. With more, no grid fits.
_DEFAULT_POINTS = {0: 2, 1: 256, 2: 1024, 3: 1000}
_MAX_TABLE_ENTRIES = 2**27
_UNROLL = 32


@pytree
class Grid:
    """Each transition's log-probability at the points `theta` `[G, D]`, less its largest.

    Transitions with the same curve over θ share a row, which keeps the table in cache. It is
    float32 whatever the model's precision, so sums of it are renewed from counts.

    Attributes:
        table: `[rows, G]`.
        row: int `[S A K]`.
        ceiling: `[U]`, the largest probability on each of the likelihood's curves.
        costs: the mean costs, with the points as a last axis, if costs are learned.
    """

    theta: Array
    table: Array
    row: Array
    ceiling: Array
    costs: Array | None

    @classmethod
    def of(cls, likelihood: Likelihood, thetas: np.ndarray) -> "Grid":
        entries = len(likelihood.varying) + np.size(likelihood.reference)
        if entries * len(thetas) > _MAX_TABLE_ENTRIES:
            raise ValueError(
                f"{entries:,} transitions and costs that depend on theta, at {len(thetas):,} grid "
                f"points, exceed the limit of {_MAX_TABLE_ENTRIES:,} entries; use a smaller grid"
            )
        batch = int(np.clip(2**20 // np.prod(likelihood.shape), 1, 256))
        predicted = map_in_batches(lambda part: _predict(likelihood, part), batch, thetas)
        curves = np.concatenate([np.ones((1, len(thetas))), predicted.probability.T])
        ceiling = np.where(curves.max(1) > 0, curves.max(1), 1)
        ratio = curves / ceiling[:, None]
        logs = np.log(ratio, where=ratio > 0, out=np.full_like(ratio, IMPOSSIBLE))
        table, shared = np.unique(logs.astype(np.float32), axis=0, return_inverse=True)
        row = np.full(np.prod(likelihood.shape), shared[0], np.int32)
        row[likelihood.varying] = shared[1:][likelihood.curve]
        costs = None if predicted.cost is None else np.moveaxis(predicted.cost, 0, -1).copy()
        return cls(thetas, table, row, ceiling[1:], costs)

    def add(self, scores: Array, outcome: Array, listed: Array | None) -> Array:
        """`scores` `[G]` after the transitions with flat indices `outcome` `[n]`."""
        rows = take(self.row, outcome)
        if listed is not None:
            rows = jnp.where(listed, rows, jnp.argmax(self.table.min(1)).astype(jnp.int32))
        return add_rows(scores, self.table, rows)

    def relative_to(self, point: Array, likelihood: Likelihood, tally: Tally) -> Array:
        """The log-likelihood `[G]` of `tally` less that at `point`, free of any drift."""
        per_row = jax.ops.segment_sum(tally.counts.reshape(-1), self.row, len(self.table))

        def add_row(total: Array, row: tuple[Array, Array]) -> tuple[Array, None]:
            count, logs = row
            return total + count.astype(logs.dtype) * (logs - take(logs, point)), None

        scores = jax.lax.scan(add_row, jnp.zeros_like(self.table[0]), (per_row, self.table))[0]
        if self.costs is None:
            return scores
        number, mean = (x[..., None] for x in tally.costs())
        observed = mean + jnp.asarray(likelihood.reference)[..., None]
        used = (number > 0) & likelihood.priced[..., None]
        logs = likelihood.of_cost(observed, self.costs, used).reshape(-1, len(scores))
        return scores + (number.reshape(-1, 1) * (logs - logs[:, point, None])).sum(0).astype(
            scores.dtype
        )


@program()
def _predict(likelihood: Likelihood, thetas: Array) -> Prediction:
    return jax.vmap(likelihood.predict)(thetas)


def add_rows(total: Array, table: Array, rows: Array) -> Array:
    # Unrolled, the rows are summed in one pass; a gather and a sum take 3× as long.
    return jax.lax.scan(
        lambda total, row: (total + take(table, row), None), total, rows, unroll=_UNROLL
    )[0]


def grid_shape(family: Family, grid: int | Sequence[int] | None) -> tuple[int, ...] | None:
    """Points per axis, from a total or from a count for each axis; None if no grid fits."""
    if grid is None:
        grid = _DEFAULT_POINTS.get(family.num_free)
    if grid is None or family.finite:
        return None
    if np.ndim(grid) == 0:
        shape = family.grid_shape(check_count("grid", grid, 2, MAX_GRID_POINTS))
    else:
        shape = tuple(check_count("grid", n, 2, MAX_GRID_POINTS) for n in np.ravel(grid))
    if len(shape) != family.num_parameters:
        raise ValueError(f"grid needs a total, or {family.num_parameters} count(s); it is {grid}")
    check_count("the number of grid points", np.prod(shape, dtype=float), 1, MAX_GRID_POINTS)
    return shape


def draw_point(scores: Array, uniform: Array) -> Array:
    """An index drawn with probability proportional to exp(`scores`)."""
    block = 1 << (len(scores).bit_length() // 2)
    weight = jnp.pad(jnp.exp(scores - scores.max()), (0, -len(scores) % block)).reshape(-1, block)

    def pick(weights: Array, target: Array) -> tuple[Array, Array]:
        total = jnp.cumsum(weights)
        # Rounding must not carry the draw past the last point that has any weight.
        index = ((total <= target) & (total < total[-1])).sum(dtype=jnp.int32)
        return index, target - take(total - weights, index)

    # A block first and then a point in it, since long running sums are slow.
    blocks = weight.sum(1)
    coarse, rest = pick(blocks, uniform * blocks.sum())
    return coarse * block + pick(take(weight, coarse), rest)[0]


def best_point(objective: Array, favourite: Array) -> Array:
    """The index of the maximum. Ties go to `favourite`, or an index that shares its high bits.

    Ties are common, since data may say nothing about a parameter. Giving them to the first
    index would quietly lean every run towards the lower bound.

    The index rides in the last log₂ G bits of each float32, so that one fast `max` does the
    work of a slow `argmax`. Values within a factor of 1 + G 2⁻²³ may therefore tie.
    """
    low = (1 << (len(objective) - 1).bit_length()) - 1

    def flip(bits: Array) -> Array:
        return favourite ^ ~(bits >> 31)

    # An index in the last bits of zero would be a subnormal, which is flushed.
    bits = (objective - np.float32(2**-100)).view(jnp.int32)
    tags = (jnp.arange(len(objective), dtype=jnp.int32) ^ flip(bits)) & low
    best = (bits & ~low | tags).view(jnp.float32).max().view(jnp.int32)
    return (best ^ flip(best)) & low
