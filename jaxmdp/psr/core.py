"""The rank of a noisy system-dynamics matrix, and its core tests and core histories."""

import jax
import jax.numpy as jnp

from jaxmdp._base import Array, matmul, take

_NOISE_MARGIN = 1.5


def signal(halves: Array, rollouts: int) -> tuple[Array, Array]:
    """Separate a matrix from its noise, given two independent estimates `[2, N, T]` of it.

    Half their difference is pure noise, of the very kind that their mean carries, so its
    norm is where the mean's singular values stop meaning anything.

    Returns:
        The rank, and the matrix cut to that rank.
    """
    matrix, noise = halves.mean(0), (halves[0] - halves[1]) / 2
    scale = jnp.sqrt(((matrix * (1 - matrix)).max(0) + 16 / rollouts) / rollouts)
    left, values, _ = jnp.linalg.svd(matrix / scale, full_matrices=False)
    values = values / (_NOISE_MARGIN * jnp.maximum(jnp.linalg.norm(noise / scale, 2), 3))
    # Every system has rank 1 at least, however thin the data.
    real = (values > 1).at[0].set(True)
    kept = jnp.where(real, left, 0)
    return real.sum(dtype=jnp.int32), matmul(kept, matmul(kept.T, matrix))


def independent_rows(matrix: Array, count: Array, capacity: int) -> Array:
    """Indices `[capacity]` whose first `count` pick well-conditioned rows, by pivoted QR."""

    def pick(step: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
        residual, chosen = carry
        norms = (residual**2).sum(1)
        best = jnp.argmax(norms).astype(jnp.int32)
        direction = take(residual, best) * jax.lax.rsqrt(jnp.maximum(take(norms, best), 1e-30))
        return residual - jnp.outer(matmul(residual, direction), direction), chosen.at[step].set(
            best
        )

    return jax.lax.fori_loop(jnp.int32(0), count, pick, (matrix, jnp.zeros(capacity, jnp.int32)))[1]


def extended_tests(tests: Array, columns: Array, count: Array, events: int) -> Array:
    """Spell out the first `count` `columns` of a flattened `[1 + K, 1 + E]` table of tests e t."""
    suffix, first = jnp.divmod(columns, 1 + events)
    suffix = jnp.concatenate([jnp.full_like(tests[:1], -1), tests])[suffix]
    extended = jnp.concatenate([first[:, None] - 1, suffix[:, :-1]], 1)
    spelled = jnp.where(first[:, None] > 0, extended, suffix)
    return jnp.where(jnp.arange(len(columns))[:, None] < count, spelled, -1)
