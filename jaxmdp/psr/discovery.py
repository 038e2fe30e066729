"""Finding state histories: one history for each predictive state, the likeliest first."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

import jax
import jax.numpy as jnp

from jaxmdp._base import Array, matmul, pytree, select, take
from jaxmdp.psr.alphabet import Alphabet

C = TypeVar("C")

# Two rows differ when an entry differs by this many standard errors. Millions of entries
# are compared, so the usual 2 would split states by chance.
_STANDARD_ERRORS = 4.5
# With fewer state histories than this, the tolerance shrinks in proportion. Predictions that
# move by small steps would otherwise never leave the first group.
_FEW = 32
_SCOUTING_STEPS, _SCOUTING_DEPTH = 96, 8


@pytree
class Row:
    """A history's row of the system-dynamics matrix.

    Attributes:
        table: `[1 + K, 1 + E]`, p(e t | h) for each core test t and event e. Index 0 leaves
            out the test or the event.
        noise: the reciprocal of the sample size behind it; 0 if it is exact.
    """

    table: Array
    noise: Array

    @property
    def events(self) -> Array:
        return self.table[..., 0, 1:]

    @property
    def tests(self) -> Array:
        return self.table[..., 1:, 0]


@pytree
class Groups:
    """Histories grouped by their predictions, in `N` slots of which `count` are used.

    Attributes:
        handle, row: of each group's state history.
        parent, event: `[N]`, the state history that it extends and by what; -1 for the
            empty history, and for one that the scout found.
        pending: `[N, E]`, the probability of each extension not yet looked at.
        members, shift, scatter: the size of each group, and the sum and the summed outer
            product of its members' `tests` less those of its state history.
    """

    handle: Any
    row: Row
    parent: Array
    event: Array
    pending: Array
    members: Array
    shift: Array
    scatter: Array
    count: Array

    def handle_of(self, group: Array) -> Any:
        return jax.tree.map(lambda leaf: take(leaf, group), self.handle)


@pytree
class _Scout:
    """A random history, and the chance of each next event."""

    handle: Any
    events: Array
    steps: Array

    def next_step(self, key: Array, groups: Groups) -> tuple[Any, Array]:
        """The history to extend, which now and then is a state history afresh, and the event."""
        where, what = jax.random.uniform(jax.random.fold_in(key, self.steps), (2,), jnp.float32)
        home = (where * groups.count).astype(jnp.int32)
        fresh = groups.handle_of(home), groups.row.table[home, 0, 1:]
        handle, events = select(
            self.steps % _SCOUTING_DEPTH == 0, fresh, (self.handle, self.events)
        )
        cumulative = jnp.cumsum(events)
        return handle, jnp.argmax(cumulative > what * cumulative[-1]).astype(jnp.int32)


def discover(
    key: Array,
    context: C,
    handle: Any,
    row: Row,
    extend: Callable[[C, Any, Array], tuple[C, Any, Row]],
    affordable: Callable[[C, Array], Array],
    *,
    alphabet: Alphabet,
    tolerance: Array,
    capacity: int,
) -> tuple[C, Groups]:
    """Extend state histories by one event at a time until no extension predicts anything new.

    Extensions are taken in order of their probability under random actions, so each group's
    state history is its most frequent member and a full table holds the likeliest states.

    Two histories can match and yet lead to futures that do not. So when no extension is left,
    a scout walks on through matching histories at random, and keeps any that is new.

    Args:
        key: for the scout.
        context: whatever `extend` must carry along.
        handle, row: the empty history, in whatever form `extend` takes, and its predictions.
        extend: `(context, handle, event)` to the context, handle and row one event later.
        affordable: `(context, count)` to whether to go on.
        alphabet: the events.
        tolerance: predictions closer than this count as equal, however little their noise.
        capacity: the most state histories to keep.
    """

    def unfinished(carry: tuple[C, Groups, _Scout]) -> Array:
        context, groups, scout = carry
        more = (groups.pending.max() > 0) | (scout.steps < _SCOUTING_STEPS)
        return more & (groups.count < capacity) & affordable(context, groups.count)

    def next_extension(carry: tuple[C, Groups, _Scout]) -> tuple[C, Groups, _Scout]:
        context, groups, scout = carry
        parent = jnp.argmax(groups.pending.max(1)).astype(jnp.int32)
        event = jnp.argmax(take(groups.pending, parent)).astype(jnp.int32)
        weight = groups.pending[parent, event]
        groups = replace(groups, pending=groups.pending.at[parent, event].set(0))

        scouting = weight == 0
        source, event = select(
            scouting, scout.next_step(key, groups), (groups.handle_of(parent), event)
        )
        context, handle, row = extend(context, source, event)
        # Infinite noise means that the event never came again, so the row says nothing.
        sampled, nowhere = jnp.isfinite(row.noise), capacity
        group = _match(groups, row, alphabet, tolerance * jnp.minimum(groups.count / _FEW, 1))
        origin = jnp.where(scouting, -1, parent), jnp.where(scouting, -1, event)
        novel, weight = sampled & (group == nowhere), weight / alphabet.num_actions
        groups = _found(groups, novel, handle, row, *origin, weight)
        scout = select(scouting, _Scout(handle, row.events, scout.steps + 1), scout)
        return context, _join(groups, jnp.where(sampled, group, nowhere), row), scout

    groups = _found(
        _empty(handle, row, capacity), True, handle, row, -1, -1, 1 / alphabet.num_actions
    )
    start = context, groups, _Scout(handle, row.events, jnp.int32(0))
    return jax.lax.while_loop(unfinished, next_extension, start)[:2]


def _empty(handle: Any, row: Row, capacity: int) -> Groups:
    handles, rows = jax.tree.map(
        lambda leaf: jnp.zeros_like(leaf, shape=(capacity, *leaf.shape)), (handle, row)
    )
    nowhere, shift = jnp.full(capacity, -1, jnp.int32), jnp.zeros_like(rows.tests)
    pending, members = jnp.zeros_like(rows.events), jnp.ones(capacity, shift.dtype)
    scatter = shift[:, :, None] * shift[:, None]
    return Groups(handles, rows, nowhere, nowhere, pending, members, shift, scatter, jnp.int32(0))


def _match(groups: Groups, row: Row, alphabet: Alphabet, tolerance: Array) -> Array:
    """A group that `row` equals, within noise or `tolerance`; one past the end if there is none."""
    capacity = len(groups.parent)
    # Columns by the action that they begin with; the first has none.
    by_action = jax.nn.one_hot(
        jnp.append(0, 1 + alphabet.action), 1 + alphabet.num_actions, dtype=row.table.dtype
    )

    def distance(theirs: Array, ours: Array, noise: Array) -> Array:
        gap, mean = theirs - ours, (theirs + ours) / 2
        significant = (gap**2 > _STANDARD_ERRORS**2 * mean * (1 - mean) * (noise + row.noise)).any()
        # Total variation, so that splitting an outcome into many does not hide a difference.
        variation = (matmul(abs(gap), by_action) + abs(matmul(gap, by_action))).max() / 2
        return jnp.minimum(variation / tolerance, jnp.where(significant, jnp.inf, 1))

    def try_nearest(carry: tuple[Array, Array]) -> tuple[Array, Array]:
        bounds, _ = carry
        group = jnp.argmin(bounds).astype(jnp.int32)
        equal = (
            distance(take(groups.row.table, group), row.table, take(groups.row.noise, group)) <= 1
        )
        return bounds.at[group].set(jnp.inf), jnp.where(equal, group, capacity)

    # The one-step tests alone rule out most groups, at a small part of the cost.
    bounds = jax.vmap(distance, (0, None, 0))(
        groups.row.table[:, 0], row.table[0], groups.row.noise
    )
    start = jnp.where(jnp.arange(capacity) < groups.count, bounds, jnp.inf), jnp.int32(capacity)
    return jax.lax.while_loop(
        lambda carry: (carry[1] == capacity) & (carry[0].min() <= 1), try_nearest, start
    )[1]


def _join(groups: Groups, group: Array, row: Row) -> Groups:
    """Count `row` as a member of `group`; a group past the end is no group."""
    shift = row.tests - groups.row.table.at[group, 1:, 0].get(mode="clip")
    return replace(
        groups,
        members=groups.members.at[group].add(1, mode="drop"),
        shift=groups.shift.at[group].add(shift, mode="drop"),
        scatter=groups.scatter.at[group].add(jnp.outer(shift, shift), mode="drop"),
    )


def _found(
    groups: Groups, novel: Array, handle: Any, row: Row, parent: Array, event: Array, weight: Array
) -> Groups:
    """Start a new group if `novel`."""
    slot = jnp.where(novel, groups.count, len(groups.parent))
    # An event seen only once or twice cannot be conditioned on. A deep history's weight may
    # underflow, but it must stay pending.
    likely = row.events > jnp.maximum(row.noise, 1e-4)
    pending = jnp.where(likely, jnp.maximum(weight * row.events, 1e-30), 0)
    old = (groups.handle, groups.row, groups.parent, groups.event, groups.pending)
    new = jax.tree.map(
        lambda table, value: table.at[slot].set(value, mode="drop"),
        old,
        (handle, row, parent, event, pending),
    )
    return Groups(*new, groups.members, groups.shift, groups.scatter, groups.count + novel)  # type: ignore[call-arg]
