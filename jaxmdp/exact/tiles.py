"""Linear algebra on a tile of small models, which is the *last* axis of every array."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import jax
import jax.numpy as jnp

from jaxmdp._base import Array, apart, matmul, pytree
from jaxmdp.exact.policies import follow

# Up to this many states, sums are written out and LAPACK is not worth its call.
SMALL = 24

Linear = Callable[[Array], Array]


def solvers(system: Array) -> tuple[Linear, Linear]:
    """Solvers for `system` `[S, S, B]` and for its transpose."""
    if len(system) > SMALL:
        return _factor(system)
    inverse = invert(system)
    return lambda b: times(inverse, b), lambda b: times(inverse.swapaxes(0, 1), b)


def invert(system: Array) -> Array:
    """By Gauss and Jordan. No row is swapped, so no leading minor may be 0."""

    def sweep(k: Array, table: Array) -> Array:
        is_k = (jnp.arange(len(table), dtype=jnp.int32) == k)[:, None]
        row = jnp.where(is_k, 1, table[k]) / table[k, k]
        column = jnp.where(is_k, -1, table[:, k])
        return jnp.where(is_k[:, None] | is_k, 0, table) - column[:, None] * row

    return jax.lax.fori_loop(jnp.int32(0), jnp.int32(len(system)), sweep, system)


def _factor(system: Array) -> tuple[Linear, Linear]:
    # Factoring the transpose spares LAPACK, which stores by column, a copy.
    factors, swaps, _ = jax.lax.linalg.lu(system.T)
    order = jax.vmap(_permutation)(swaps)

    def through(b: Array, lower: bool, transposed: bool) -> Array:
        return jax.lax.linalg.triangular_solve(
            factors, b, left_side=True, lower=lower, transpose_a=transposed, unit_diagonal=lower
        )

    def solve(b: Array) -> Array:
        permuted = through(through(b.T[..., None], False, True), True, True)[..., 0]
        return jnp.put_along_axis(permuted, order, permuted, 1, inplace=False, mode="clip").T

    def solve_transposed(b: Array) -> Array:
        permuted = jnp.take_along_axis(b.T, order, 1, mode="clip")[..., None]
        return through(through(permuted, True, False), False, False)[..., 0].T

    return solve, solve_transposed


def _permutation(swaps: Array) -> Array:
    """The order that LAPACK's row swaps leave. JAX's own loop takes longer than the factoring."""
    places = jnp.arange(len(swaps), dtype=jnp.int32)

    def undo(k: Array, source: Array) -> Array:
        k = len(swaps) - 1 - k
        other = jax.lax.dynamic_index_in_dim(swaps, k, keepdims=False)
        return jnp.where(source == k, other, jnp.where(source == other, k, source))

    return jax.lax.fori_loop(jnp.int32(0), jnp.int32(len(swaps)), undo, places)


@pytree
class Kernels:
    """Transitions `[S, A, S, B]`. Large ones stay `[B, S, A, S]`, which spares a slow copy."""

    table: Array

    @classmethod
    def of(cls, transition: Array) -> "Kernels":
        return cls(
            apart(jnp.moveaxis(transition, 0, -1) if transition.shape[1] <= SMALL else transition)
        )

    def times(self, vector: Array) -> Array:
        """The mean `[S, A, B]` of `vector` `[S, B]` at the next state."""
        if len(vector) <= SMALL:
            return times(self.table, vector)
        rows = self.table.reshape(len(self.table), -1, len(vector))
        return jax.vmap(matmul)(rows, vector.T).T.reshape(len(vector), -1, len(rows))

    def pick(self, policy: Array) -> Array:
        """The chains `[S, S, B]` of `policy` `[S, B]`."""
        if len(policy) <= SMALL:
            return pick(self.table, policy)
        return jnp.moveaxis(jax.vmap(follow)(policy.T, self.table), 0, -1)


def times(matrix: Array, vector: Array) -> Array:
    """`matrix` `[..., S, B]` times `vector` `[S, B]`."""
    if len(vector) > SMALL:
        return matmul(jnp.moveaxis(matrix, -1, 0), vector.T[..., None])[..., 0].T
    return apart(sum(matrix[..., j, :] * vector[j] for j in range(len(vector))))


def fold(combine: Any, values: Array) -> Array:
    """Reduce `values` `[S, B]` over the states. Written out, it is vectorised across the tile."""
    return apart(reduce(combine, list(values))) if len(values) <= SMALL else combine.reduce(values)


def pick(table: Array, policy: Array) -> Array:
    """The entries of `table` `[S, A, ..., B]` that `policy` `[S, B]` takes."""
    policy = jnp.expand_dims(policy, range(1, table.ndim - 2))
    if table.shape[1] > SMALL:
        return jnp.take_along_axis(table, policy[:, None], 1, mode="clip")[:, 0]
    picked = table[:, 0]
    for action in range(1, table.shape[1]):
        picked = jnp.where(policy == action, table[:, action], picked)
    return picked


def least_of(values: Array) -> tuple[Array, Array]:
    """The minimum of `values` `[S, A, B]` over actions, and the first action that attains it."""
    if values.shape[1] > SMALL:
        return values.min(1), values.argmin(1).astype(jnp.int32)
    least, choice = values[:, 0], jnp.zeros(values[:, 0].shape, jnp.int32)
    for action in range(1, values.shape[1]):
        lower = values[:, action] < least
        least, choice = jnp.where(lower, values[:, action], least), jnp.where(lower, action, choice)
    return least, choice
