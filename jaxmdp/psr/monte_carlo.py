"""Monte Carlo estimates of p(test | history).

Replaying a long history until it recurs takes exponential time. So a history is held as
*particles*, the simulator's states on runs that produced it, and rollouts branch from those.
The particles are never looked into.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from jaxmdp._base import Array, entry, flat_index, pytree, take
from jaxmdp.psr.alphabet import Alphabet
from jaxmdp.runner import Simulator
from jaxmdp.runner.sampling import key_of, stream_of, words_at

T = TypeVar("T")

MAX_TRIES = 16


@pytree
class Dice:
    """A key for each particle's next step, and the number of such `sweeps` made so far."""

    stream: tuple[Array, Array]
    sweeps: Array
    words: tuple[Array, Array]

    @classmethod
    def of(cls, key: Array, particles: int) -> "Dice":
        stream = stream_of(key)
        return cls(stream, jnp.int32(0), words_at(stream, jnp.arange(particles)))

    def rolled(self) -> "Dice":
        stream = self.stream[0] + 1, self.stream[1]
        return Dice(stream, self.sweeps + 1, words_at(stream, jnp.arange(len(self.words[0]))))


@pytree
class Bench:
    """A simulator, and the core tests `[K, L]` to try on it, of which `rank` are in use.

    Tests with the same actions share their rollouts. So the bench runs each distinct sequence
    of actions, in `scripts` with their `lengths`, and matches the events against `codes`.
    """

    simulator: Simulator
    alphabet: Alphabet
    tests: Array
    rank: Array
    scripts: Array
    lengths: Array
    codes: Array

    @classmethod
    def of(cls, simulator: Simulator, alphabet: Alphabet, tests: Array) -> "Bench":
        scripts = jnp.where(tests >= 0, jnp.asarray(alphabet.action)[tests], -1)
        repeated = jnp.tril((scripts[:, None] == scripts).all(-1), -1).any(1)
        lengths = jnp.where(repeated, 0, (tests >= 0).sum(1, dtype=jnp.int32))
        order, codes = jnp.argsort(lengths == 0), jnp.zeros(len(tests), jnp.uint32)
        for events in tests.T:
            codes = jnp.where(events >= 0, _spell(codes, events), codes)
        rank = (tests[:, 0] >= 0).sum(dtype=jnp.int32)
        return cls(simulator, alphabet, tests, rank, scripts[order], lengths[order], codes)

    def sweep(self, dice: Dice, particles: Any, action: Array) -> tuple[Dice, Any, Array]:
        """Step every particle once, and name the events."""

        def one(state: Any, words: tuple[Array, Array]) -> tuple[Any, Array]:
            step, _ = self.simulator.advance(state, key_of(words), action)
            return step.state, self.alphabet.event(action, step.observation, step.cost, step.done)

        return dice.rolled(), *jax.vmap(one)(particles, dice.words)

    def condition(self, dice: Dice, particles: Any, event: Array) -> tuple[Dice, Any, Array]:
        """The particles of the history one `event` longer, and how many of them are distinct."""
        size, action = len(dice.words[0]), take(self.alphabet.action, event)

        def attempt(carry: tuple[Dice, Any, Array, Array]) -> tuple[Dice, Any, Array, Array]:
            dice, kept, found, tries = carry
            dice, moved, seen = self.sweep(dice, particles, action)
            position = found + jnp.cumsum(seen == event, dtype=jnp.int32)
            slot = jnp.where(seen == event, position - 1, size)
            kept = jax.tree.map(lambda old, new: old.at[slot].set(new, mode="drop"), kept, moved)
            return dice, kept, jnp.minimum(position[-1], size), tries + 1

        dice, kept, found, _ = jax.lax.while_loop(
            lambda carry: (carry[2] < size) & (carry[3] < MAX_TRIES),
            attempt,
            (dice, particles, jnp.int32(0), jnp.int32(0)),
        )
        repeated = jnp.arange(size, dtype=jnp.int32) % jnp.maximum(found, 1)
        return dice, jax.tree.map(lambda leaf: take(leaf, repeated), kept), found

    def shares(self, dice: Dice, particles: Any) -> tuple[Dice, Array]:
        """Estimates `[1 + K, 1 + E]` of p(e t | h). Index 0 leaves out t or e."""

        def after_action(action: Array, carry: tuple[Dice, Array]) -> tuple[Dice, Array]:
            dice, moved, seen = self.sweep(carry[0], particles, action)
            return self._try_tests(dice, moved, 1 + seen, _tally(carry[1], 0, 1 + seen))

        counts = jnp.zeros((2 + len(self.tests), 1 + self.alphabet.size), jnp.int32)
        carry = self._try_tests(dice, particles, 0, counts)
        dice, counts = _loop(self.simulator.num_actions, after_action, carry)
        return dice, counts[:-1].astype(jnp.float32) / len(dice.words[0])

    def cost(self) -> Array:
        """The sweeps that `shares` takes."""
        actions = self.simulator.num_actions
        return actions + (1 + actions) * self.lengths.sum(dtype=jnp.int32)

    def _try_tests(
        self, dice: Dice, particles: Any, column: Array, counts: Array
    ) -> tuple[Dice, Array]:
        """Count the tests passed, in `column`. The last row of `counts` takes the failures."""
        failed = len(counts) - 1

        def one_script(index: Array, carry: tuple[Dice, Array]) -> tuple[Dice, Array]:
            def one_action(
                position: Array, carry: tuple[Dice, Any, Array]
            ) -> tuple[Dice, Any, Array]:
                dice, moved, seen = self.sweep(*carry[:2], entry(self.scripts, index, position))
                return dice, moved, _spell(carry[2], seen)

            start = carry[0], particles, jnp.zeros(len(dice.words[0]), jnp.uint32)
            after, _, code = _loop(take(self.lengths, index), one_action, start)
            row = jnp.full(len(code), failed, jnp.int32)
            for test in range(len(self.tests)):
                row = jnp.where(code == self.codes[test], 1 + test, row)
            return after, _tally(carry[1], row, column)

        return _loop((self.lengths > 0).sum(), one_script, (dice, counts))


def _spell(code: Array, event: Array) -> Array:
    """Extend a hash of a sequence of events; 0 is the empty sequence."""
    return code * np.uint32(0x9E3779B1) + (event + 1).astype(jnp.uint32)


def _tally(counts: Array, row: Array, column: Array) -> Array:
    cell = counts.reshape(-1).at[flat_index(counts.shape, row, column)]
    return cell.add(1, mode="promise_in_bounds", wrap_negative_indices=False).reshape(counts.shape)


def _loop(times: Array, body: Callable[[Array, T], T], start: T) -> T:
    return jax.lax.fori_loop(jnp.int32(0), jnp.asarray(times, jnp.int32), body, start)
