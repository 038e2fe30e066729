"""State elimination without subtraction, on rows of fixed width.

States wait in a queue and are visited a chunk at a time. A visit replaces one removed successor
by that state's own exits. A state with no removed successor is itself removed once it is left
sooner than all of them, so the states that remain, the *roots*, are likely ones.

Queues, cycles, trees and narrow bands are reduced exactly. Where a row outgrows its width its
smallest entries are dropped, and the result is a preconditioner.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from jaxmdp._base import Array, pytree, take
from jaxmdp._base.checks import MAX_COUNT
from jaxmdp.exact.sparse.chain import Chain

# A removed state's rank is this less its step: above every living one, and the oldest highest.
_REMOVED = 2**24
_LIVING = 2**12
# Rates within this many octaves count as alike, and chance decides between them.
_JITTER = 3
_VISITS_PER_SLOT = 4
_UNROLL = 16

T = TypeVar("T")


@pytree
class Reduction:
    """The elimination so far. Each array over states has a spare last entry, for padding.

    Attributes:
        column, weight: `[S + 1, W]`, each state's exits, largest first.
        duration: the mean steps from a state until it next reaches one that remains.
        rank: who goes first: the log of the rate of leaving, jittered.
        queue: the state of each visit, past and to come; `queued` of them.
        source, share: for each visit, the removed state that it took in, and how much of it.
        order: the states in the order of removal.
        visited, removed: how far into `queue` and `order` each of the `steps` began.
        dropped, underflowed: whether an entry was lost to the width, or to the float's range.
    """

    column: Array
    weight: Array
    duration: Array
    rank: Array
    queue: Array
    queued: Array
    source: Array
    share: Array
    order: Array
    visited: Array
    removed: Array
    steps: Array
    dropped: Array
    underflowed: Array

    @property
    def states(self) -> int:
        return len(self.rank) - 1

    @property
    def chunk(self) -> int:
        return chunk_for(self.states)

    @property
    def finished(self) -> Array:
        return self.visited[self.steps] == self.queued

    @property
    def is_root(self) -> Array:
        return self.rank[:-1] < _LIVING

    def visits(self, step: Array, end: Array) -> Array:
        """The states `[chunk]` that `step` visits, up to position `end` of the queue."""
        return self._window(self.queue, self.visited[step], end, self.chunk)

    def replay(self, visit: Callable[[Array, T], T], carry: T, backwards: bool) -> T:
        """Pass `carry` through `visit(states, carry)` for the removed states, a few at a time."""
        size = max(self.chunk // 16, 8)

        def one_step(number: Array, carry: T) -> T:
            step = self.steps - 1 - number if backwards else number
            first, end = self.removed[step], self.removed[step + 1]

            def some(part: Array, carry: T) -> T:
                return visit(self._window(self.order, first + part * size, end, size), carry)

            return jax.lax.fori_loop(0, -(-(end - first) // size), some, carry)

        return jax.lax.fori_loop(0, self.steps, one_step, carry)

    def _window(self, states: Array, first: Array, end: Array, size: int) -> Array:
        inside = jnp.arange(size, dtype=jnp.int32) < end - first
        return jnp.where(inside, jax.lax.dynamic_slice_in_dim(states, first, size), self.states)


def chunk_for(states: int) -> int:
    return int(np.clip(states // 512 * 16, 64, 512))


def begin(chain: Chain) -> Reduction:
    """Every state queued, with self-loops left out and repeated successors merged."""
    states, outcomes = chain.successor.shape
    width, chunk, dtype = 2 * outcomes + 6, chunk_for(states), chain.probability.dtype
    capacity = min(_VISITS_PER_SLOT * width * (states + chunk), MAX_COUNT)
    steps = min(capacity // chunk + 256 * width, _REMOVED - 2 * _LIVING)
    column, weight = jax.lax.sort_key_val(chain.successor, chain.probability)
    slot = jnp.cumsum(column != jnp.roll(column, 1, 1).at[:, 0].set(-1), 1, jnp.int32) - 1
    own = jnp.arange(states, dtype=jnp.int32)[:, None]
    weight = jnp.where(column == own, 0, weight)
    zero, no = jnp.int32(0), jnp.array(False)
    return Reduction(
        column=jnp.full((states + 1, width), states, jnp.int32).at[own, slot].set(column),
        weight=jnp.zeros((states + 1, width), dtype).at[own, slot].add(weight),
        duration=jnp.ones(states + 1, dtype),
        rank=jnp.append(_rank(weight.sum(-1), own[:, 0]), -jnp.inf),
        queue=jnp.minimum(jnp.arange(capacity, dtype=jnp.int32), states),
        queued=jnp.int32(states),
        source=jnp.zeros(capacity, jnp.int32),
        share=jnp.zeros(capacity, dtype),
        order=jnp.zeros(states + chunk, jnp.int32),
        visited=jnp.zeros(steps + 1, jnp.int32),
        removed=jnp.zeros(steps + 1, jnp.int32),
        steps=zero,
        dropped=no,
        underflowed=no,
    )


def finish(reduction: Reduction, ending: Array | None) -> Reduction:
    """Visit states until only roots remain, or there is no room for more visits."""

    def unfinished(r: Reduction) -> Array:
        room = (r.queued + 2 * r.chunk <= len(r.queue)) & (r.steps < len(r.visited) - 1)
        return room & ~r.finished

    return jax.lax.while_loop(unfinished, lambda r: _step(r, ending), reduction)


def _step(r: Reduction, ending: Array | None) -> Reduction:
    first = r.visited[r.steps]
    states = r.visits(r.steps, r.queued)
    column, weight = take(r.column, states), take(r.weight, states)
    rivals = jnp.where(weight > 0, take(r.rank, column), -jnp.inf)
    highest = rivals.max(-1)
    stale = highest > _LIVING
    source = jnp.where(rivals == highest[:, None], column, -1).max(-1)
    source = jnp.where(stale, source, r.states)

    exits, waiting = take(r.weight, source), take(r.duration, source)
    leaving = exits.sum(-1) + (0 if ending is None else ending * waiting)
    through = column == source[:, None]
    share = jnp.where(stale, jnp.where(through, weight, 0).sum(-1) / leaving, 0)
    onward = take(r.column, source)
    added = jnp.where(onward == states[:, None], 0, share[:, None] * exits)
    duration = take(r.duration, states) + share * waiting
    floats = jnp.finfo(weight.dtype)
    # A state slower than this would have a bias that overflows.
    slowest = floats.tiny / floats.eps * duration[:, None]
    faint = (exits > 0) & (onward != states[:, None]) & (added < slowest)
    column, weight, dropped = _merge(
        column, jnp.where(through, 0, weight), onward, jnp.where(faint, 0, added)
    )
    rate = weight.sum(-1) / duration

    chosen = ~stale & (rate > 0) & (take(r.rank, states) > highest)
    removed_now = (_REMOVED - r.steps).astype(jnp.float32)
    rank = _rank(rate, first + r.states + jnp.arange(r.chunk, dtype=jnp.int32))
    ranks = r.rank.at[states].set(jnp.where(chosen, removed_now, rank))
    # Neighbours are not removed together, so that a step can be replayed all at once.
    chosen &= ~((weight > 0) & (take(ranks, column) == removed_now)).any(-1)
    order, removed = _append(r.order, r.removed[r.steps], states, chosen)
    queue, queued = _append(r.queue, r.queued, states, ~chosen & (rate > 0))
    return replace(
        r,
        column=r.column.at[states].set(column),
        weight=r.weight.at[states].set(weight),
        duration=r.duration.at[states].set(duration),
        rank=ranks.at[states].set(jnp.where(chosen, removed_now, rank)),
        queue=queue,
        queued=queued,
        source=jax.lax.dynamic_update_slice_in_dim(r.source, source, first, 0),
        share=jax.lax.dynamic_update_slice_in_dim(r.share, share, first, 0),
        order=order,
        visited=r.visited.at[r.steps + 1].set(jnp.minimum(first + r.chunk, r.queued)),
        removed=r.removed.at[r.steps + 1].set(removed),
        steps=r.steps + 1,
        dropped=r.dropped | dropped,
        underflowed=r.underflowed | faint.any(),
    )


def _merge(column: Array, weight: Array, onward: Array, added: Array) -> tuple[Array, ...]:
    """The largest entries of the sum of two sparse rows, scaled up to its total."""
    width = column.shape[1]

    def take_in(carry: tuple[Array, Array], entry: tuple) -> tuple[tuple, None]:
        (total, fresh), (next_state, more, own, held) = carry, (x[:, None] for x in entry)
        fresh = jnp.where((onward == own) & (held > 0), 0, fresh)
        return (total + jnp.where((column == next_state) & (weight > 0), more, 0), fresh), None

    entries = onward.T, added.T, column.T, weight.T
    weights = jnp.hstack(jax.lax.scan(take_in, (weight, added), entries, unroll=_UNROLL)[0])
    # Only float32 has a fast top_k, and in it the faintest entry must still beat an empty slot.
    sizes = jnp.maximum(weights.astype(jnp.float32), np.finfo(np.float32).tiny)
    _, slots = jax.lax.top_k(jnp.where(weights > 0, sizes, 0), width)
    kept = jnp.take_along_axis(weights, slots, 1)
    dropped = (weights > 0).sum(-1) > width
    scale = jnp.where(dropped, weights.sum(-1) / kept.sum(-1), 1)
    columns = jnp.take_along_axis(jnp.hstack([column, onward]), slots, 1)
    return columns, kept * scale[:, None], dropped.any()


def _rank(rate: Array, counter: Array) -> Array:
    mixed = counter.astype(jnp.uint32) * np.uint32(0x9E3779B9)
    mixed = (mixed ^ (mixed >> 15)) * np.uint32(0x85EBCA6B)
    return jnp.log2(rate).astype(jnp.float32) + mixed.astype(jnp.float32) * (_JITTER / 2**32)


def _append(items: Array, length: Array, new: Array, wanted: Array) -> tuple[Array, Array]:
    ends = length + jnp.cumsum(wanted, dtype=jnp.int32)
    return items.at[jnp.where(wanted, ends - 1, len(items))].set(new, mode="drop"), ends[-1]
