"""How likely each logged action was, given what came before it."""

import jax
import jax.numpy as jnp
import numpy as np

from jaxmdp._base import Array, add_at, take
from jaxmdp.psr.alphabet import Alphabet
from jaxmdp.psr.trace import Trace

_DEPTH = 6
# How many visits a context needs to weigh as much as the estimate before it. The first ignores it.
_DOUBTS = np.array([1e12, 4096, 512, 64, 16, 4, 1], np.float32)


def propensities(trace: Trace, alphabet: Alphabet) -> Array:
    """The logging policy's chance `[T]` of each action that it took.

    The estimate is refined by ever longer contexts, first of observations and then of whole
    events. Each counts as far as it helps to predict actions that are left out, so a uniform
    policy is seen to be one.
    """
    real, event = trace.event >= 0, jnp.maximum(trace.event, 0)
    action, bits = take(alphabet.action, event), max(12, int(4 * len(event)).bit_length())

    def times(names: Array) -> Array:
        slot = (_mixed(names, 0) >> (32 - bits)).astype(jnp.int32)
        return take(add_at(jnp.zeros(2**bits, jnp.int32), slot, real.astype(jnp.int32)), slot)

    def refine(carry: tuple, step: tuple) -> tuple[tuple, None]:
        (context, chance, left_out), (symbols, depth) = carry, step
        earlier = jnp.roll(_mixed(jnp.where(depth == 1, 0, context), symbols), 1)
        context = jnp.where(trace.fresh | (depth == 0), 0, earlier)
        visits, same = (times(c).astype(jnp.float32) for c in (context, _mixed(context, action)))
        same = jnp.minimum(same, visits)

        def blend(doubt: Array, before: Array, own: int) -> Array:
            return (same - own + doubt * before) / (visits - own + doubt)

        logs = jnp.log(jnp.where(real, blend(_DOUBTS[:, None], left_out, 1), 1) / left_out)
        # A context must earn a few nats, which chance alone seldom gives it.
        doubt = take(_DOUBTS, jnp.argmax(jnp.where(real, logs, 0).sum(1).at[0].set(5)))
        return (
            context,
            blend(doubt, chance, 0),
            jnp.where(real, blend(doubt, left_out, 1), 1),
        ), None

    seen = take(alphabet.observation, event)
    depths = np.concatenate([[0], *[np.arange(1, _DEPTH + 1)] * 2])
    symbols = jnp.where((np.arange(len(depths)) <= _DEPTH)[:, None], seen, event)
    even = jnp.full(len(event), 1 / alphabet.num_actions, jnp.float32)
    start = jnp.zeros(len(event), jnp.uint32), even, even
    return jax.lax.scan(refine, start, (symbols, depths))[0][1]


def _mixed(names: Array, symbols: Array) -> Array:
    names = (names + jnp.asarray(symbols + 1).astype(jnp.uint32)) * np.uint32(0x9E3779B1)
    return (names ^ (names >> 15)) * np.uint32(0x85EBCA6B)
