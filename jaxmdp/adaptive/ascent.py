"""Climbing a likelihood within a box, by Fisher scoring with a line search."""

from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp

from jaxmdp._base import Array, matmul
from jaxmdp.exact.tiles import invert
from jaxmdp.models import Family

_BACKTRACKS = 5


def ascend(
    objective: Callable[[Array], Array],
    curvature: Callable[[Array], Array],
    bounds: Sequence[Array],
    theta: Array,
    iterations: int,
    damping: Array = 1.0,
) -> tuple[Array, Array]:
    """Where some `iterations` from `theta` lead, and the `objective` there.

    `curvature` `[D, D]` stands in for the negated Hessian. `damping` is added to it in units of
    the box, and limits the steps in directions that the data leave free.
    """
    # Optax takes longer to import than the rest of the package.
    import optax

    lower, upper = bounds
    search = optax.scale_by_backtracking_linesearch(
        _BACKTRACKS, decrease_factor=0.3, slope_rtol=0.0
    )

    def inside(theta: Array) -> Array:
        return optax.projections.projection_box(theta, lower, upper)

    def loss(theta: Array) -> Array:
        return -objective(inside(theta))

    def iterate(carry: tuple[Array, Array], _: None) -> tuple[tuple[Array, Array], None]:
        theta = carry[0]
        value, slope = jax.value_and_grad(objective)(theta)
        slope = jnp.nan_to_num(slope, posinf=0, neginf=0)
        free = jnp.where(slope > 0, theta < upper, theta > lower)
        step = matmul(covariance(curvature(theta), (upper - lower) * free, damping), slope)
        # A step that seems to lose no more than rounding is taken: near the top it is right.
        allowed = -value + jnp.finfo(value.dtype).eps * abs(value)
        step, state = search.update(
            step, search.init(theta), theta, value=allowed, grad=-slope, value_fn=loss
        )
        better = state.value <= allowed
        return (
            jnp.where(better, inside(theta + step), theta),
            jnp.where(better, -state.value, value),
        ), None

    start = inside(theta), jnp.zeros((), theta.dtype)
    return jax.lax.scan(iterate, start, length=iterations)[0]


def covariance(information: Array, width: Array, damping: Array = 1.0) -> Array:
    """The inverse of `information`, damped in units of `width`; 0 along an axis with none."""
    scale = jnp.outer(width, width)
    scaled = information * scale
    ridge = damping + 16 * jnp.finfo(scaled.dtype).eps * jnp.diag(scaled)
    return invert((scaled + jnp.diag(ridge))[..., None])[..., 0] * scale


def box(family: Family, dtype: jnp.dtype) -> tuple[Array, Array]:
    return jnp.asarray(family.lower, dtype).reshape(-1), jnp.asarray(family.upper, dtype).reshape(
        -1
    )
