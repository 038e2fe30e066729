"""A hidden-state model of events, and the two halves of EM for it.

The chance of event e with a move from state i to state j is

    leave[e, i] · move[action of e, i, j] · arrive[e, j].

So an observation or a reward may tell of the state left or of the state reached, and yet each
action has only one matrix.
"""

import jax
import jax.numpy as jnp

from jaxmdp._base import Array, add_at, matmul, only_if, pytree, take
from jaxmdp.psr.alphabet import Alphabet

_TINY = 1e-30


@pytree
class Tables:
    """`move` `[A, n, n]`, `leave` and `arrive` `[E, n]`, and `start` `[n]`.

    They hold either the model's factors, or the expected counts of the same pairs.
    """

    move: Array
    leave: Array
    arrive: Array
    start: Array

    @property
    def visits(self) -> Array:
        """How often each state `[n]` is reached, by these counts."""
        return self.arrive.sum(0)

    def regrouped(self, shares: Array) -> "Tables":
        """The counts if `shares[i, j]` of state i's went to a new state j."""
        move = matmul(shares.T, matmul(self.move, shares))
        return Tables(move, *(matmul(c, shares) for c in (self.leave, self.arrive, self.start)))


@pytree
class Window:
    """`[L, B]` steps: L in a row from each of B lanes. `weight` is 0 for those not learned from."""

    event: Array
    fresh: Array
    weight: Array


@pytree
class Messages:
    """For each step `[L, B, n]`: the belief `before` and `after` it, and how well each state
    would explain the steps `from_here` on, and the `later` ones. `chance` `[L, B, 1]` is that of
    the step's event."""

    before: Array
    after: Array
    chance: Array
    from_here: Array
    later: Array


def smooth(
    model: Tables, alphabet: Alphabet, window: Window, belief: Array, both: Array
) -> Messages:
    """The forward pass from each lane's `belief`, and if `both`, the backward one."""
    actions, states, _ = model.move.shape
    rows = jnp.arange(len(belief), dtype=jnp.int32) * actions + take(alphabet.action, window.event)
    onward = model.move.transpose(1, 0, 2).reshape(states, -1)
    backward = model.move.transpose(2, 0, 1).reshape(states, -1)

    # One product for all actions is quicker than a matrix looked up for each lane.
    def moved(vectors: Array, moves: Array, rows: Array) -> Array:
        return take(matmul(vectors, moves).reshape(-1, states), rows)

    def ahead(belief: Array, step: tuple) -> tuple[Array, tuple[Array, Array]]:
        event, fresh, rows = step
        belief = jnp.where(fresh, model.start, belief)
        joint = moved(belief * take(model.leave, event), onward, rows) * take(model.arrive, event)
        chance = joint.sum(1, keepdims=True) + _TINY
        return joint / chance, (joint / chance, chance)

    def back(later: Array, step: tuple) -> tuple[Array, Array]:
        event, fresh, rows, chance = step
        from_here = moved(later * take(model.arrive, event) / chance, backward, rows)
        from_here = jnp.minimum(from_here * take(model.leave, event), 1e20)
        return jnp.where(fresh, 1, from_here), from_here

    fresh = window.fresh[..., None]
    after, chance = jax.lax.scan(ahead, belief, (window.event, fresh, rows))[1]
    steps = window.event, fresh, rows, chance
    ones = jnp.ones_like(belief)
    from_here = only_if(both, lambda _: jax.lax.scan(back, ones, steps, reverse=True)[1], after)
    before = jnp.where(fresh, model.start, jnp.vstack([belief[None], after[:-1]]))
    later = jnp.vstack([jnp.where(fresh, 1, from_here)[1:], ones[None]])
    return Messages(before, after, chance, from_here, later)


def expected_counts(model: Tables, alphabet: Alphabet, window: Window, seen: Messages) -> Tables:
    """The E step."""
    event, weight = window.event.reshape(-1), window.weight.reshape(-1, 1)
    flat = jax.tree.map(lambda message: message.reshape(len(event), -1), seen)
    leaving = flat.before * take(model.leave, event) * weight
    arriving = flat.later * take(model.arrive, event) / flat.chance
    by_action = jnp.where(take(alphabet.membership, event)[..., None], arriving[:, None], 0)
    # Left to itself, XLA would build the wider of the two transposed, which is slow.
    leaving, by_action = jax.lax.optimization_barrier(
        (leaving.T, by_action.reshape(len(event), -1))
    )
    pairs = matmul(leaving, by_action).reshape(len(leaving), -1, len(leaving)).swapaxes(0, 1)
    left = flat.before * flat.from_here * weight
    return Tables(
        pairs * model.move,
        add_at(jnp.zeros_like(model.leave), event, left),
        add_at(jnp.zeros_like(model.leave), event, flat.after * flat.later * weight),
        matmul(window.fresh.reshape(-1).astype(left.dtype), left),
    )


def maximise(counts: Tables, alphabet: Alphabet, guess: Tables, cycles: Array) -> Tables:
    """The M step: from a `guess`, scale each factor in turn to match its counts."""
    member = jnp.asarray(alphabet.membership, counts.move.dtype)
    departures = _by_action(counts.leave, alphabet)

    def cycle(_: Array, model: Tables) -> Tables:
        # The factors are free up to scales, which would drift out of range.
        size = model.arrive.sum(1, keepdims=True)
        leave, arrive = model.leave * size, _ratio(model.arrive, size)
        leave, arrive = (_ratio(f, _by_action(f, alphabet)) for f in (leave, arrive))
        move = _ratio(counts.move, matmul(member.T[:, None] * leave.T, arrive))
        arrive = _ratio(counts.arrive, _through(leave, move, alphabet))
        leave = _ratio(counts.leave, _through(arrive, move.swapaxes(1, 2), alphabet))
        return Tables(move, leave, arrive, counts.start)

    model = jax.lax.fori_loop(jnp.int32(0), cycles, cycle, guess)
    return Tables(
        model.move, _ratio(model.leave, departures), model.arrive, model.start / model.start.sum()
    )


def normalised(factors: Tables, alphabet: Alphabet) -> Tables:
    """`factors` scaled so that the chances from each state under each action sum to 1."""
    chance = factors.leave * _through(factors.arrive, factors.move.swapaxes(1, 2), alphabet)
    leave = _ratio(factors.leave, _by_action(chance, alphabet))
    return Tables(factors.move, leave, factors.arrive, factors.start / factors.start.sum())


def gradient(model: Tables, alphabet: Alphabet, counts: Tables) -> Tables:
    """Of the log-likelihood in the factors' logarithms: the counts less those `model` expects."""
    member = jnp.asarray(alphabet.membership, counts.move.dtype)
    leaving = model.leave * _by_action(counts.leave, alphabet)
    expected = Tables(
        model.move * matmul(member.T[:, None] * leaving.T, model.arrive),
        leaving * _through(model.arrive, model.move.swapaxes(1, 2), alphabet),
        model.arrive * _through(leaving, model.move, alphabet),
        model.start * counts.start.sum(),
    )
    return jax.tree.map(jnp.subtract, counts, expected)


def operators(model: Tables, alphabet: Alphabet) -> Array:
    """The chance `[E, n, n]` of each event with each move."""
    return model.leave[:, :, None] * take(model.move, alphabet.action) * model.arrive[:, None]


def merging_losses(window: Window, seen: Messages, visits: Array) -> Array:
    """For each pair `[n, n]`, the log-likelihood lost by confusing the two, a step at a time.

    This is the estimate of Petrov, Barrett, Thibaux and Klein (2006).
    """
    share = _ratio(visits[:, None], visits[:, None] + visits)

    def add(total: Array, step: tuple) -> tuple[Array, None]:
        belief, later = step
        surplus = share.T * belief[:, :, None] - share * belief[:, None]
        lost = (later[:, :, None] - later[:, None]) * surplus
        # Like -log(1 - lost), less a linear term whose mean is zero.
        return total + lost**2 / (2 - 1.8 * jnp.minimum(lost, 1)), None

    belief = seen.after * window.weight[..., None]
    zeros = jnp.zeros((belief.shape[1], *share.shape), share.dtype)
    return jax.lax.scan(add, zeros, (belief, seen.later))[0].sum(0)


def _ratio(top: Array, bottom: Array) -> Array:
    return top / jnp.where(bottom > _TINY, bottom, 1)


def _by_action(by_event: Array, alphabet: Alphabet) -> Array:
    """For each event, the sum over the events of its action."""
    member = jnp.asarray(alphabet.membership, by_event.dtype)
    return take(matmul(member.T, by_event), alphabet.action)


def _through(by_event: Array, move: Array, alphabet: Alphabet) -> Array:
    """Each event's row times its action's matrix."""
    products = matmul(by_event, move.swapaxes(0, 1).reshape(move.shape[-1], -1))
    rows = jnp.arange(alphabet.size, dtype=jnp.int32) * len(move) + alphabet.action
    return take(products.reshape(-1, move.shape[-1]), rows)
