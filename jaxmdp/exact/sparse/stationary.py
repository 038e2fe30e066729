"""The long-run distribution of a sparse chain."""

import jax
import jax.numpy as jnp

from jaxmdp._base import Array
from jaxmdp.exact.sparse.chain import Chain
from jaxmdp.exact.sparse.derivatives import values_of
from jaxmdp.exact.sparse.sweeps import MOST_SWEEPS, lazily

_ROUNDINGS = 16


def distribution(chain: Chain, start: Array) -> Array:
    """The long-run distribution from `start`: how the average cost depends on each state's."""
    values = values_of(chain)
    shares = jax.grad(lambda cost: (start * values(cost, 0 * cost)[0]).sum())(0 * start)
    fixed = jax.lax.stop_gradient(shares)
    return _polish(jax.lax.stop_gradient(chain), jnp.maximum(fixed, 0)) + (shares - fixed)


def _polish(chain: Chain, shares: Array) -> Array:
    """An iterative solve leaves rare states with rounding only; flow from the rest corrects it."""
    floats = jnp.finfo(shares.dtype)

    def flow(carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        old, _, sweeps = carry
        new = lazily(old, chain.spread(old))
        moving = (abs(new - old) > _ROUNDINGS * floats.eps * new + floats.tiny / floats.eps).any()
        return new, moving, sweeps + 1

    start = shares, jnp.array(True), jnp.int32(0)
    shares = jax.lax.while_loop(lambda carry: carry[1] & (carry[2] < MOST_SWEEPS), flow, start)[0]
    return shares / shares.sum()
