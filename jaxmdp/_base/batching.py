"""Control flow that stays cheap under `vmap`."""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from jaxmdp._base.pytrees import Array

T = TypeVar("T")
_SMALLEST_GROUP = 8


@jax.custom_batching.custom_vmap
def any_in_batch(flag: Array) -> Array:
    """`flag`, or under `vmap` whether it is set in any member of the batch.

    The result is unbatched, so a `cond` on it really branches, and a `while_loop` on it
    does not copy its whole carry on every pass.
    """
    return flag


@any_in_batch.def_vmap
def _any_over_axis(size: int, batched: list[bool], flag: Array) -> tuple[Array, bool]:
    return any_in_batch(jnp.any(flag)), False


def select(flag: Array, if_true: T, if_false: T) -> T:
    """`jnp.where` over whole pytrees."""
    return jax.tree.map(lambda a, b: a if a is b else jnp.where(flag, a, b), if_true, if_false)


def only_if(flag: Array, change: Callable[[T], T], value: T) -> T:
    """`change(value)` if `flag` else `value`; a batch pays only when a member needs it."""
    return jax.lax.cond(
        any_in_batch(flag), lambda old: select(flag, change(old), old), lambda old: old, value
    )


def seldom(flag: Array, function: Callable[[Any], T], inputs: Any, otherwise: T) -> T:
    """`function(inputs)` if `flag`; a batch pays only for the members that need it.

    `function` may not close over traced values.
    """

    @jax.custom_batching.custom_vmap
    def call(flag: Array, inputs: Any, otherwise: T) -> T:
        return jax.lax.cond(flag, lambda: function(inputs), lambda: otherwise)

    @call.def_vmap
    def in_groups(
        size: int, batched: list[Any], flag: Array, inputs: Any, otherwise: T
    ) -> tuple[T, Any]:
        group = min(size, max(_SMALLEST_GROUP, size // 32))

        def spread(has_axis: bool, leaf: Array) -> Array:
            return leaf if has_axis else jnp.broadcast_to(leaf, (size, *jnp.shape(leaf)))

        def serve(carry: tuple[Array, T]) -> tuple[Array, T]:
            waiting, results = carry
            # Spare places repeat the first member.
            members = jnp.flatnonzero(waiting, size=group, fill_value=jnp.argmax(waiting))
            some = jax.tree.map(
                lambda has, leaf: leaf[members] if has else leaf, batched[1], inputs
            )
            axes = jax.tree.map(lambda has: 0 if has else None, batched[1])
            found = jax.vmap(function, (axes,), axis_size=group)(some)
            results = jax.tree.map(lambda old, new: old.at[members].set(new), results, found)
            return waiting.at[members].set(False), results

        start = jax.tree.map(spread, (batched[0], batched[2]), (flag, otherwise))
        results = jax.lax.while_loop(lambda carry: carry[0].any(), serve, start)[1]
        return results, jax.tree.map(lambda _: True, results)

    return call(flag, inputs, otherwise)


def map_tiles(
    function: Callable[[Any], Any], tile: int, size: int, batched: Any, values: Any
) -> Any:
    """Apply a batched `function` to `size` rows, `tile` at a time, inside a `custom_vmap` rule.

    `batched` says which leaves of `values` have the rows' axis. The last tile overlaps the one
    before it, so nothing is padded or compiled twice.
    """
    tile = min(tile, size)

    def at(first: Array) -> Any:
        def rows(has_axis: bool, leaf: Array) -> Array:
            if has_axis:
                return jax.lax.dynamic_slice_in_dim(leaf, first, tile)
            return jnp.broadcast_to(leaf, (tile, *jnp.shape(leaf)))

        return function(jax.tree.map(rows, batched, values))

    def fill(index: Array, outputs: Any) -> Any:
        first = jnp.minimum(index * tile, size - tile)
        return jax.tree.map(
            lambda whole, part: jax.lax.dynamic_update_slice_in_dim(whole, part, first, 0),
            outputs,
            at(first),
        )

    if tile == size:
        return at(0)
    empty = jax.tree.map(
        lambda part: jnp.zeros((size, *part.shape[1:]), part.dtype), jax.eval_shape(at, 0)
    )
    return jax.lax.fori_loop(0, -(-size // tile), fill, empty)


def map_in_batches(function: Callable[..., Any], size: int, *arrays: Array) -> Any:
    """Call a batched `function` on host arrays `size` rows at a time, so it compiles once."""
    length = len(arrays[0])
    parts = []
    for first in range(0, length, size):
        rows = np.minimum(np.arange(first, first + size), length - 1)
        parts.append(function(*(array[rows] for array in arrays)))
    return jax.tree.map(lambda *leaves: np.concatenate(leaves)[:length], *parts)
