"""The commonest histories and tests of a trace, and the steps at which each occurs."""

import jax
import jax.numpy as jnp

from jaxmdp._base import Array, add_at, pytree, take
from jaxmdp.psr.alphabet import Alphabet
from jaxmdp.psr.propensity import propensities
from jaxmdp.psr.trace import Trace


@pytree
class Features:
    """At each step, the histories that end just before it and the tests that begin with it.

    There are `N` of each. Index 0 is the empty one, and `N` stands for one that is not listed.

    Attributes:
        history, test: int `[T, 1 + L]`, by length.
        weight: `[T, 1 + L]`, the reciprocal of the chance that the test's actions were taken.
        whole: `[T]`, whether the log goes on long enough to see every test after this step.
        spelling: int `[N, L]`, each test's events, padded with -1.
    """

    history: Array
    test: Array
    weight: Array
    whole: Array
    spelling: Array


def features(trace: Trace, alphabet: Alphabet, size: int, length: int) -> Features:
    """The `size` commonest histories and tests of at most `length` events."""
    event, events = jnp.asarray(trace.event), alphabet.size
    before = jnp.stack([_shifted(event, -lag, -1) for lag in range(1, length + 1)])
    began = jnp.stack([_shifted(trace.fresh, -lag, True) for lag in range(length)])
    # An episode's start is a symbol of its own, and no history reaches past it.
    before = jnp.where(jnp.cumsum(began, 0) > began, -1, jnp.where(began, events, before))

    # Where the log stops an episode that would have gone on, what follows is unknown.
    ended = take(alphabet.done, jnp.maximum(event, 0))
    cut = _shifted(event < 0, 1, True) | (_shifted(trace.fresh, 1, True) & ~ended)
    whole = jnp.cumsum(jnp.stack([_shifted(cut, lag, True) for lag in range(length)]), 0) == 0
    # Short episodes allow only short tests.
    reach = jnp.maximum((2 * whole.sum(1) >= trace.length).sum(), 1)
    ahead = jnp.stack([_shifted(event, lag, -1) for lag in range(length)])
    ahead = jnp.where(jnp.arange(length)[:, None] < reach, ahead, -1)

    symbols = jnp.where(event >= 0, jnp.stack([before, ahead]), -1)
    (history, test), spelling = jax.lax.map(lambda s: _commonest(s, events + 1, size), symbols)
    inverse = 1 / propensities(trace, alphabet)
    factors = [jnp.ones_like(inverse), *(_shifted(inverse, lag, 1) for lag in range(length))]
    return Features(
        history, test, jnp.cumprod(jnp.stack(factors, 1), 1), whole[reach - 1], spelling[1]
    )


def _shifted(values: Array, lag: int, fill: Array) -> Array:
    """`values[t + lag]`."""
    padded = jnp.pad(values, abs(lag), constant_values=fill)
    return padded[abs(lag) + lag : abs(lag) + lag + len(values)]


def _commonest(symbols: Array, kinds: int, size: int) -> tuple[Array, Array]:
    """Each step's index `[T, 1 + L]` among the commonest prefixes of `symbols` `[L, T]`, and their
    spelling. A symbol of -1 ends a sequence."""
    length, steps = symbols.shape
    slots = jnp.arange(size, dtype=jnp.int32)

    def ranked(counts: Array) -> tuple[Array, Array, Array]:
        """The largest `counts`, where they stand, and the rank of every entry and one more."""
        top, places = jax.lax.top_k(counts, size)
        ranks = jnp.full(len(counts) + 1, size, jnp.int32)
        return top, places, ranks.at[places].set(jnp.where(top > 0, slots, size))

    def extend(carry: tuple[Array, Array], step: tuple[Array, Array]) -> tuple[tuple, tuple]:
        (index, spelling), (symbol, position) = carry, step
        longer = jnp.where((index < size) & (symbol >= 0), index * kinds + symbol, size * kinds)
        counts = add_at(jnp.zeros(size * kinds + 1, jnp.int32), longer, 1)[:-1]
        top, places, ranks = ranked(counts.astype(jnp.float32))
        spelling = take(spelling, places // kinds).at[:, position].set(places % kinds)
        return (take(ranks, longer), spelling), (take(ranks, longer), spelling, top)

    empty = jnp.zeros(steps, jnp.int32), jnp.full((size, length), -1, jnp.int32)
    index, spelling, counts = jax.lax.scan(extend, empty, (symbols, jnp.arange(length)))[1]
    _, places, ranks = ranked(jnp.append(jnp.float32(jnp.inf), counts))
    flat = jnp.where(index < size, 1 + index + size * jnp.arange(length)[:, None], len(ranks) - 1)
    spelling = jnp.vstack([empty[1][:1], spelling.reshape(-1, length)])
    return jnp.vstack([empty[0], take(ranks, flat)]).T, take(spelling, places)
