"""The likelihood of counted transitions, at one θ and over a grid."""

import jax
import jax.numpy as jnp
import numpy as np

from jaxmdp._base import Array, check_range, flat_index, pytree, take
from jaxmdp.models import Family, Process, SparseMDP
from jaxmdp.models._rows import check_shape
from jaxmdp.runner import Transition

# Stands for log 0. It outweighs any bias, and unlike -inf it can be subtracted from itself.
_IMPOSSIBLE = -1e9
_MAX_TABLE_ENTRIES = 2**27
_UNROLL = 32


def log_likelihood(family: Family, theta: Array, counts: Array) -> Array:
    """Σ n(i, u, j) log p(i, u, j, θ) for `counts` `[S, A, S]`; -inf if they are impossible.

    Differentiable in θ, with no NaN from transitions that have probability 0. For a sparse
    family `counts` is `[S, A, K]`, and a next state is counted at its first outcome.
    """
    mdp = family(theta)
    mdp.check()
    counts, transition = jnp.asarray(counts), _transition(mdp)
    check_shape("counts", counts, transition.shape)
    check_range("counts", counts, 0, np.inf, "[)")
    return (counts.astype(transition.dtype) * jnp.log(jnp.where(counts > 0, transition, 1))).sum()


@pytree
class GridLikelihood:
    """Each transition's log-probability at every grid point, less its largest.

    Transitions with the same curve over θ share a row, which keeps the table in cache. It is
    float32 whatever the model's precision, so sums of it are renewed from counts.

    Attributes:
        table: `[rows, G]`.
        row: int `[S, A, K]`.
        successor: that of a sparse family.
    """

    table: Array
    row: Array
    successor: Array | None

    @classmethod
    def of(cls, family: Family, thetas: np.ndarray) -> "GridLikelihood":
        first = np.asarray(_transition(family(thetas[0])))
        groups = np.array_split(thetas, -(-first.size * len(thetas) // 2**22))
        groups = [group for group in groups if len(group)]
        varies = np.any([(family.map(_transition, g) != first).any(0) for g in groups], 0)
        if varies.sum() * len(thetas) > _MAX_TABLE_ENTRIES:
            raise ValueError(
                f"{varies.sum():,} transitions that depend on theta, at {len(thetas):,} grid "
                f"points, exceed the limit of {_MAX_TABLE_ENTRIES:,} entries; use a smaller grid"
            )
        curves = np.concatenate([family.map(_transition, g)[:, varies] for g in groups]).T
        curves = np.concatenate([np.ones((1, len(thetas))), curves])
        ratio = curves / np.maximum(curves.max(1, keepdims=True), np.finfo(float).tiny)
        logs = np.log(ratio, where=ratio > 0, out=np.full_like(ratio, _IMPOSSIBLE))
        table, shared = np.unique(logs.astype(np.float32), axis=0, return_inverse=True)
        row = np.full(first.shape, shared[0], np.int32)
        row[varies] = shared[1:]
        mdp = family(thetas[0]).canonical()
        return cls(table, row, mdp.successor if isinstance(mdp, SparseMDP) else None)

    def add(self, scores: Array, counts: Array, seen: Transition) -> tuple[Array, Array]:
        """`scores` `[G]` and `counts` `[S, A, S]` after the transitions `seen` `[n]`."""
        outcome = seen.next_observation
        if self.successor is not None:
            outcome = jnp.argmax(
                self.successor[seen.observation, seen.action] == outcome[:, None], -1
            )
        index = flat_index(counts.shape, seen.observation, seen.action, outcome.astype(jnp.int32))
        index = jnp.broadcast_to(index, seen.action.shape)
        tally = counts.reshape(-1).at[index]
        tallied = tally.add(1, mode="promise_in_bounds", wrap_negative_indices=False)
        rows = take(self.row.reshape(-1), index)
        # Unrolled, the rows are summed in one pass; a gather and a sum take 3× as long.
        scores, _ = jax.lax.scan(
            lambda total, row: (total + take(self.table, row), None), scores, rows, unroll=_UNROLL
        )
        return scores, tallied.reshape(counts.shape)

    def relative_to(self, point: Array, counts: Array) -> Array:
        """The log-likelihood `[G]` of `counts` less that at `point`, free of any drift."""
        per_row = jax.ops.segment_sum(counts.reshape(-1), self.row.reshape(-1), len(self.table))

        def add_row(total: Array, row: tuple[Array, Array]) -> tuple[Array, None]:
            count, logs = row
            return total + count.astype(logs.dtype) * (logs - take(logs, point)), None

        return jax.lax.scan(add_row, jnp.zeros_like(self.table[0]), (per_row, self.table))[0]


def _transition(mdp: Process) -> Array:
    return mdp.canonical().merged().probability
