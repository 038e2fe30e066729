"""Chains with no chance in them, by doubling the length of a jump."""

import jax
import jax.numpy as jnp

from jaxmdp._base import Array, take
from jaxmdp.exact.sparse.chain import Chain, Wide


def solve(chain: Chain, cost: Array) -> tuple[Array, Wide]:
    """The gain and the bias, or 0 and the discounted value, of a chain with one successor."""
    following, doublings = chain.successor[:, 0], len(chain).bit_length()
    states = jnp.arange(len(chain), dtype=jnp.int32)
    decay = 0 if chain.ending is None else jnp.log1p(-chain.ending)

    def discounted(steps: Array) -> Array:
        return jnp.where(steps > 0, jnp.exp(decay * steps), 1)

    def look_on(_: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
        jump, lowest = carry
        return take(jump, jump), jnp.minimum(lowest, take(lowest, jump))

    # Every path ends in a cycle, and its home is the lowest state there.
    far, lowest = jax.lax.fori_loop(0, doublings, look_on, (following, states))
    home = take(lowest, far)
    away = home != states

    def go_on(_: Array, carry: tuple[Array, Array, Wide]) -> tuple[Array, Array, Wide]:
        jump, steps, paid = carry
        later = paid[jump]
        if chain.ending is not None:
            later = jax.tree.map(lambda part: part * discounted(steps), later)
        return take(jump, jump), steps + take(steps, jump), paid + later

    start = jnp.where(away, following, states), away.astype(cost.dtype), Wide.of(away * cost)
    _, steps, paid = jax.lax.fori_loop(0, doublings, go_on, start)
    onward = take(following, home)
    length, lap = 1 + take(steps, onward), take(cost, home) + discounted(1) * paid[onward].rounded
    if chain.ending is not None:
        return 0 * cost, paid + Wide.of(discounted(steps) * lap / -jnp.expm1(decay * length))
    gain = lap / length
    bias = paid + Wide.of(-gain * steps)
    on_cycle = jnp.zeros(len(chain), bool).at[far].set(True)
    total = jax.ops.segment_sum(on_cycle * bias.rounded, home, len(chain))
    return gain, bias + Wide.of(-take(total, home) / length)
