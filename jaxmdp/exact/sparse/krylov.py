"""One cycle of a minimal-residual Krylov method."""

from collections.abc import Callable

import jax
import jax.numpy as jnp

from jaxmdp._base import Array, matmul

_DIRECTIONS = 40
_STALLED = 0.9


def minimise_residual(operator: Callable[[Array], Array], right: Array, reduction: Array) -> Array:
    """An x for which `operator(x)` is near `right`; it stops once the residual has shrunk by
    `reduction`.

    This is the adaptive simpler GMRES of Jiránek and Rozložník. JAX's own GMRES cannot take an
    operator that holds a loop.
    """
    scale = jnp.maximum(abs(right).max(), jnp.finfo(right.dtype).tiny)
    right = right / scale
    goal = reduction * jnp.linalg.norm(right)

    def unfinished(carry: tuple[Array, ...]) -> Array:
        return (carry[0] < _DIRECTIONS) & (jnp.linalg.norm(carry[2]) > goal)

    def extend(carry: tuple[Array, ...]) -> tuple[Array, ...]:
        count, solution, residual, direction, directions, images = carry

        def orthogonalise(k: Array, pair: tuple[Array, Array]) -> tuple[Array, Array]:
            overlap = matmul(images[k], pair[1])
            return pair[0] - overlap * directions[k], pair[1] - overlap * images[k]

        direction, image = jax.lax.fori_loop(
            0, count, orthogonalise, (direction, operator(direction))
        )
        length = jnp.linalg.norm(image)
        direction, image = (jnp.where(length > 0, x / length, 0) for x in (direction, image))
        stride = matmul(image, residual)
        shorter = residual - stride * image
        stalled = jnp.linalg.norm(shorter) > _STALLED * jnp.linalg.norm(residual)
        return (
            count + 1,
            solution + stride * direction,
            shorter,
            jnp.where(stalled, image, shorter),
            directions.at[count].set(direction),
            images.at[count].set(image),
        )

    basis = jnp.zeros((_DIRECTIONS, len(right)), right.dtype)
    start = jnp.int32(0), jnp.zeros_like(right), right, right, basis, basis
    return jax.lax.while_loop(unfinished, extend, start)[1] * scale
