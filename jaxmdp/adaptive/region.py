"""The maximum of a likelihood over a box, and the θ that come near it."""

import jax
import jax.numpy as jnp
import numpy as np

from jaxmdp._base import Array, program
from jaxmdp.adaptive.ascent import ascend, box
from jaxmdp.adaptive.likelihood import Likelihood
from jaxmdp.adaptive.tally import Tally

_BEST_STARTS, _OTHER_STARTS = 8, 24
_ITERATIONS, _HALVINGS, _PROFILE_ITERATIONS = 40, 24, 4
_DAMPING = 1e-2


@program()
def scores(likelihood: Likelihood, tally: Tally, thetas: Array) -> Array:
    """The log-likelihood at each θ, up to a constant."""
    batch = int(np.clip(2**20 // np.prod(likelihood.shape), 1, len(thetas)))
    return jax.lax.map(
        lambda at: likelihood.score(likelihood.predict(at), tally), thetas, batch_size=batch
    )


@program()
def summits(likelihood: Likelihood, tally: Tally, points: Array) -> tuple[Array, Array]:
    """Local maxima and their scores, climbed to from the best of the `points` and from others."""
    best = jnp.argsort(-scores(likelihood, tally, points))[:_BEST_STARTS]
    starts = jnp.vstack([points[best], points[-_OTHER_STARTS:]])
    return jax.lax.map(lambda start: _climb(likelihood, tally, start, _ITERATIONS), starts)


@program()
def edges(likelihood: Likelihood, tally: Tally, inside: Array, floor: Array) -> Array:
    """`[2, D, D]`: the θ that are lowest and highest in each parameter with a score above `floor`.

    The search bisects outwards from the furthest of the points `inside`, along the profile.
    """
    ends = jnp.stack(box(likelihood.family, inside.dtype))

    def edge(task: tuple[Array, Array]) -> Array:
        side, axis = task
        held = jnp.arange(inside.shape[1]) == axis

        def halve(step: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
            theta, beyond = carry
            value = jnp.where(step == 0, beyond, (theta[axis] + beyond) / 2)
            found, score = _climb(
                likelihood, tally, jnp.where(held, value, theta), _PROFILE_ITERATIONS, held
            )
            return jnp.where(score >= floor, found, theta), jnp.where(score >= floor, beyond, value)

        start = inside[jnp.argmax((2 * side - 1) * inside[:, axis])]
        return jax.lax.fori_loop(0, _HALVINGS, halve, (start, ends[side, axis]))[0]

    sides, axes = np.indices(ends.shape).reshape(2, -1)
    return jax.lax.map(edge, (sides, axes)).reshape(*ends.shape, -1)


def _climb(
    likelihood: Likelihood, tally: Tally, theta: Array, iterations: int, held: Array = False
) -> tuple[Array, Array]:
    bounds = [jnp.where(held, theta, end) for end in box(likelihood.family, theta.dtype)]
    return ascend(
        lambda at: likelihood.score(likelihood.predict(at), tally).astype(at.dtype),
        lambda at: likelihood.curvature(at, tally).astype(at.dtype),
        bounds,
        theta,
        iterations,
        _DAMPING,
    )
