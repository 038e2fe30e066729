"""Array operations whose JAX defaults are too slow or too loose."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.xla_metadata import set_xla_metadata

from jaxmdp._base.pytrees import Array

_MOST_UNROLLED, _MOST_CHOSEN = 16, 24


def take(table: Array, index: Array) -> Array:
    """`table[index]`, unchecked: an index out of range gives an arbitrary entry."""
    indexer = jnp.asarray(table).at[index]
    return indexer.get(mode="promise_in_bounds", wrap_negative_indices=False)


def add_at(values: Array, index: Array, terms: Array) -> Array:
    """`values` with `terms` added at an `index` known to be in range."""
    return values.at[index].add(terms, mode="promise_in_bounds", wrap_negative_indices=False)


def flat_index(shape: tuple[int, ...], *indices: Array) -> Array:
    """The position of `indices` in a flattened array. An axis of length 1 broadcasts."""
    position = jnp.int32(0)
    for length, index in zip(shape, indices, strict=True):
        if length > 1:
            position = position * length + index
    return position


def entry(table: Array, *indices: Array) -> Array:
    """`table[indices]`, in range, as one flat lookup. An axis of length 1 broadcasts."""
    return _look_up(table.reshape(-1), flat_index(table.shape, *indices))


def _look_up(vector: Array, index: Array) -> Array:
    """`take` from a vector. In a short one it chooses bit by bit, which XLA can vectorise."""
    if len(vector) > _MOST_CHOSEN:
        return take(vector, index)
    choices, bit = [jnp.broadcast_to(value, jnp.shape(index)) for value in vector], 1
    while len(choices) > 1:
        pairs = zip(choices[::2], choices[1::2], strict=False)
        choices = [jnp.where(index & bit > 0, odd, even) for even, odd in pairs] + choices[
            len(choices) // 2 * 2 :
        ]
        bit *= 2
    return choices[0]


def bisect(table: Array, first: Array, length: int, value: Array) -> Array:
    """How many of the `length` sorted entries of `table` from `first` on are at most `value`."""
    position, remaining = jnp.asarray(first, jnp.int32), length + 1
    while remaining > 1:
        half = remaining // 2
        beyond = _look_up(table, position + (half - 1)) <= value
        position, remaining = position + half * beyond.astype(jnp.int32), remaining - half
    return position - first


def sum_rows(term: Callable[..., Array], *tables: Array) -> Array:
    """`term(*tables).sum(-1)`, for an elementwise `term`.

    A short sum is written out, which XLA runs in one pass with no array of terms.
    """
    width = tables[0].shape[-1]
    if not 0 < width <= _MOST_UNROLLED:
        terms = term(*tables)
        return matmul(terms, jnp.ones(width, terms.dtype))
    first, *rest = (term(*(table[..., k, None] for table in tables)) for k in range(width))
    return sum(rest, first)[..., 0]


def apart(value: Array) -> Array:
    """`value`, computed once. XLA would else compute it again, unvectorised, inside each lookup."""
    if jax.default_backend() != "cpu":
        return value
    # Fusion stops at a call, as it does not at `lax.optimization_barrier`.
    return set_xla_metadata(_identity(value), inlineable="false")


@jax.jit
def _identity(value: Array) -> Array:
    return value


def matmul(left: Array, right: Array) -> Array:
    """A matrix product at full precision; GPUs default to TF32."""
    return jnp.matmul(left, right, precision="highest")


def as_float(*arrays: Array) -> list[Array]:
    """The arrays in their widest float type, and never less than float32."""
    converted = [jnp.asarray(array) for array in arrays]
    floats = [array.dtype for array in converted if jnp.issubdtype(array.dtype, jnp.floating)]
    wide = any(dtype == np.float64 for dtype in floats or [jnp.result_type(float)])
    return [array.astype(np.float64 if wide else np.float32) for array in converted]


def first_index(mask: Array) -> tuple[int, ...]:
    """Where the first true entry of a concrete mask is."""
    return tuple(int(i) for i in np.unravel_index(np.argmax(mask), np.shape(mask)))
