"""Birth-and-death chains, such as queues, by elimination from both ends to the likeliest state."""

import jax
import jax.numpy as jnp

from jaxmdp._base import Array, matmul, take
from jaxmdp.exact.sparse.chain import Chain, Wide


def is_line(chain: Chain) -> Array:
    """Whether no move goes further than the next state."""
    own = jnp.arange(len(chain), dtype=jnp.int32)[:, None]
    return ~((abs(chain.successor - own) > 1) & (chain.probability > 0)).any()


def solve(chain: Chain, cost: Array) -> tuple[Array, Wide]:
    """The gain and the bias, or 0 and the discounted value.

    They are not finite if some state never reaches the likeliest, or takes too long to.
    """
    states = jnp.arange(len(chain), dtype=jnp.int32)
    down, up = (
        jnp.where(chain.successor == states[:, None] + move, chain.probability, 0).sum(-1)
        for move in (-1, 1)
    )
    ending = 0 if chain.ending is None else chain.ending

    def both_ways(rising: Array, falling: Array) -> Array:
        """The first column counts states upwards, and the second downwards."""
        return jnp.stack([rising, falling[::-1]], 1)

    def gather(behind: tuple[Array, Array], state: tuple[Array, ...]) -> tuple[tuple, tuple]:
        back, forth, cost = state
        steps, paid = (jnp.where(back > 0, back * x, 0) for x in behind)
        leaving = forth + ending * (1 + steps)
        # Past the likeliest state passages are too long for a float. Those are never used.
        long = (1 + steps) / leaving
        passage = long, (cost + paid) * jnp.where(long < jnp.inf, 1 / leaving, 0)
        return passage, (passage, (steps, paid))

    # The steps and cost of a passage to the next state, and of the excursions behind each state.
    zero = jnp.zeros(2, cost.dtype)
    tables = both_ways(down, up), both_ways(up, down), both_ways(cost, cost)
    (steps, paid), behind = jax.lax.scan(gather, (zero, zero), tables)[1]
    away, spent = (x[:, 0] + x[::-1, 1] for x in behind)
    share = jnp.nan_to_num(1 / (1 + away))
    root = jnp.argmax(share).astype(jnp.int32)
    rate = take(share, root) * take(cost + spent, root)
    gain, at_root = (rate, 0) if chain.ending is None else (0, rate / ending)

    def step_out(nearer: Wide, state: tuple[Array, ...]) -> tuple[Wide, Wide]:
        steps, paid = state
        found = nearer + Wide.of(paid - steps * (gain + ending * (at_root + nearer.rounded)))
        return found, found

    outside = both_ways(states < root, states > root)
    passages = jnp.where(outside, steps, 0), jnp.where(outside, paid, 0)
    sides = jax.lax.scan(step_out, Wide.of(zero), passages, reverse=True)[1]
    bias = jax.tree.map(lambda x: x[:, 0] + x[::-1, 1], sides)
    level = -matmul(share, bias.high) / share.sum() if chain.ending is None else at_root
    return jnp.full_like(cost, gain), bias + Wide.of(jnp.full_like(cost, level))
