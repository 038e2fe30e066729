"""Which roots of an inexact elimination stand for a closed class."""

import jax
import jax.numpy as jnp

from jaxmdp._base import Array, take
from jaxmdp.exact.sparse.chain import Chain


def homes(chain: Chain, is_root: Array) -> Array:
    """For each state, a root that it can reach in a closed class; one root serves each class.

    Every closed class must hold a root. It takes a sweep for each step of the longest way.
    """
    states = jnp.arange(len(chain), dtype=jnp.int32)
    successor = jnp.where(chain.probability > 0, chain.successor, states[:, None])

    def spread(carry: tuple[Array, Array]) -> tuple[Array, Array]:
        labels = jnp.maximum(carry[0], take(carry[0], successor).max(-1))
        return labels, (labels != carry[0]).any()

    def highest_reachable(labels: Array, _: None) -> tuple[Array, None]:
        return -jax.lax.while_loop(lambda carry: carry[1], spread, (labels, True))[0], None

    # The highest root within reach only falls along a path, so its least is in a closed class.
    return jax.lax.scan(highest_reachable, jnp.where(is_root, states, -1), length=2)[0]
