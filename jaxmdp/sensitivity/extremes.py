"""The worst and the best θ in a family's box."""

import jax
import jax.numpy as jnp
import numpy as np

from jaxmdp._base import Array, check_count, program, pytree
from jaxmdp.models import Family
from jaxmdp.sensitivity.local import checked, cost_at

_SCATTERED, _STARTS = 256, 8


@pytree
class Extreme:
    """A `theta` `[D]` and the `cost` there."""

    theta: Array
    cost: Array


def worst_theta(
    family: Family, policy: Array | None = None, *, discount: Array | None = None, steps: int = 300
) -> Extreme:
    """The θ at which J(`policy`, θ), or with no policy J*(θ), is highest.

    Projected Adam climbs from the best 8 of 256 scattered points. The cost returned is attained,
    but a narrow peak can be missed. For a smaller box, pass a `Family` with narrower bounds.
    """
    return _extreme(family, policy, discount, steps, -1.0)


def best_theta(
    family: Family, policy: Array | None = None, *, discount: Array | None = None, steps: int = 300
) -> Extreme:
    """The θ at which that cost is lowest: the design problem. See `worst_theta`."""
    return _extreme(family, policy, discount, steps, 1.0)


def _extreme(
    family: Family, policy: Array | None, discount: Array | None, steps: int, sign: float
) -> Extreme:
    family.check()
    lower, upper = family.bounds()
    _, policy = checked(family, lower, policy, discount)
    scattered = np.random.default_rng(0).random((_SCATTERED, len(lower)))
    if family.finite:
        scattered = family.survey() / np.maximum(upper, 1)
    found = _descend(family, policy, discount, sign, scattered, check_count("steps", steps))
    if np.isnan(found.cost):
        raise RuntimeError("the cost could not be computed anywhere in the box; try float64")
    return jax.device_get(found)


@program("steps")
def _descend(
    family: Family,
    policy: Array | None,
    discount: Array | None,
    sign: Array,
    scattered: Array,
    steps: int,
) -> Extreme:
    """Work in the unit cube, so that one step size suits every parameter."""
    # Optax takes longer to import than the rest of the package.
    import optax

    def theta_of(point: Array) -> Array:
        theta = (1 - point) * family.lower + point * family.upper
        return theta.round() if family.finite else theta

    def loss(point: Array) -> Array:
        return sign * cost_at(family, theta_of(point), policy, discount=discount)

    losses = jax.lax.map(loss, scattered)
    spread = jnp.nanmax(losses) - jnp.nanmin(losses)
    adam = optax.adam(optax.exponential_decay(0.1, steps, 1e-4), b1=0.5, b2=0.9)

    def descent(point: Array) -> tuple[Array, Array]:
        def step(carry: tuple[Array, Array], _: None) -> tuple[tuple, tuple[Array, Array]]:
            point, state = carry
            value, slope = jax.value_and_grad(loss)(point)
            change, state = adam.update(slope / jnp.where(spread > 0, spread, 1), state)
            return (jnp.clip(point + change, 0, 1), state), (point, value)

        return jax.lax.scan(step, (point, adam.init(point)), length=steps)[1]

    points, values = jax.lax.map(descent, scattered[jnp.argsort(losses)[:_STARTS]])
    best = jnp.unravel_index(jnp.nanargmin(values), values.shape)
    return Extreme(theta_of(points[best]), sign * values[best])
