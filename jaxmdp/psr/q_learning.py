"""Q-learning on a predictive state: a table over state histories, or a CMAC."""

from dataclasses import replace
from functools import reduce
from typing import Any, ClassVar

import jax.numpy as jnp
import numpy as np

from jaxmdp._base import (
    Array,
    add_at,
    apart,
    check_count,
    check_range,
    entry,
    pytree,
    select,
    static,
    take,
)
from jaxmdp.psr.alphabet import Alphabet
from jaxmdp.psr.histories import StateHistories
from jaxmdp.psr.model import PSR
from jaxmdp.runner import Transition
from jaxmdp.runner.sampling import random_words


@pytree
class HistoryTable:
    """Remembers the current state history, and gives it one row of values."""

    successor: Array

    def start(self) -> Array:
        return jnp.int32(0)

    def advance(self, state: Array, event: Array) -> Array:
        return entry(self.successor, state, event)

    def rows(self, state: Array) -> Array:
        return state[None]


@pytree
class Cmac:
    """Remembers the prediction vector, and gives it a row in each of several offset grids.

    A grid has far more cells than are ever visited, so cells are hashed into 2^`bits` rows.
    """

    psr: PSR
    grids: int = static()
    partitions: int = static()
    bits: int = static()

    def start(self) -> Array:
        return jnp.asarray(self.psr.initial)

    def advance(self, vector: Array, event: Array) -> Array:
        return self.psr.update(vector, event)

    def rows(self, vector: Array) -> Array:
        grid, axis = np.ogrid[: self.grids, : len(vector)]
        # Half a notch extra keeps round predictions, which are common, off the cell edges.
        offset = ((2 * axis + 1) * grid % self.grids + 0.5) / self.grids
        cell = (vector * self.partitions + offset.astype(vector.dtype)).astype(jnp.uint32)
        salt = np.random.default_rng(0).integers(2**32, size=offset.shape, dtype=np.uint32)
        return (((cell + 1) * salt).sum(1, dtype=jnp.uint32) >> (32 - self.bits)).astype(jnp.int32)


@pytree
class QState:
    """`values` `[rows, A]`; what the features remember; and the `rows` that it selects."""

    values: Array
    memory: Any
    rows: Array


@pytree
class QLearning:
    """An ε-greedy `Agent` whose Q(s, a) is a sum of rows of `values`, learned by

        Q(s, a) += rate (r + discount max Q(s', ·) - Q(s, a))     (Liu, Li and Liu, eq. 6).

    A `frozen` one acts greedily on its `values` and learns nothing.
    """

    alphabet: Alphabet
    features: HistoryTable | Cmac
    values: Array
    rate: Array
    discount: Array
    exploration: Array
    frozen: bool = static(default=False)
    needs_observation: ClassVar = False

    @property
    def num_actions(self) -> int:
        return self.alphabet.num_actions

    @property
    def num_observations(self) -> int:
        return self.alphabet.num_observations

    @property
    def signature(self) -> list[Array]:
        """Numbers that tell these features from others, for `jaxmdp.io.load`."""
        features = self.features
        table = features.successor if isinstance(features, HistoryTable) else features.psr.operator
        return [np.abs(table).mean(), np.abs(self.alphabet.reward).mean()]

    def greedy(self, values: Array) -> "QLearning":
        """The fixed policy that is greedy in `values`."""
        return replace(self, values=values, frozen=True)

    def init(self, key: Array) -> QState:
        memory = self.features.start()
        return QState(
            None if self.frozen else jnp.asarray(self.values), memory, self.features.rows(memory)
        )

    def act(self, state: QState, key: Array, observation: Array) -> Array:
        values = self.values if self.frozen else state.values
        q = list(take(values, state.rows).sum(0))
        coin, die = random_words(key)
        random = ((die >> 16) * self.num_actions >> 16).astype(jnp.int32)
        # Of tied actions, the next from a random one. Always taking the first would pin an
        # untrained agent against one wall.
        best, choice = q[0], jnp.int32(0)
        for action, value in enumerate(q[1:], 1):
            better = (value > best) | ((value == best) & (choice < random) & (action >= random))
            best, choice = jnp.maximum(value, best), jnp.where(better, action, choice)
        if self.frozen:
            return choice
        return jnp.where((coin >> 8).astype(jnp.float32) < self.exploration * 2**24, random, choice)

    def update(self, state: QState, transition: Transition) -> QState:
        action, cost, done = transition.action, transition.cost, transition.done
        event = self.alphabet.event(action, transition.next_observation, cost, done)
        memory = select(done, self.features.start(), self.features.advance(state.memory, event))
        rows, values = self.features.rows(memory), state.values
        if not self.frozen:
            cell = state.rows * self.num_actions + action
            best = reduce(jnp.maximum, list(apart(take(values, rows)).sum(0)))
            target = jnp.where(done, 0, self.discount * best) - cost.astype(values.dtype)
            error = target - take(values.reshape(-1), cell).sum()
            change = (self.rate * error).astype(values.dtype)
            values = add_at(values.reshape(-1), cell, change).reshape(values.shape)
        return QState(values, memory, rows)


def q_learning(
    psr: PSR,
    histories: StateHistories,
    *,
    rate: Array = 0.125,
    discount: Array = 0.9,
    exploration: Array = 0.01,
    initial: Array | None = None,
) -> QLearning:
    """Liu, Li and Liu's planner: tabular Q-learning over state histories, with their settings.

    With so little exploration a low first Q settles for the first policy that pays. So
    `initial` is by default the optimistic max reward / (1 - discount).
    """
    check_rates(rate=rate, discount=discount, exploration=exploration, initial=initial)
    if initial is None:
        initial = jnp.max(psr.alphabet.reward) / (1 - discount)
    values = jnp.full((len(histories.successor), psr.alphabet.num_actions), initial, float)
    return QLearning(
        psr.alphabet, HistoryTable(histories.successor), values, rate, discount, exploration
    )


def cmac(
    psr: PSR,
    *,
    grids: int = 20,
    partitions: int = 10,
    rate: Array = 1e-4,
    discount: Array = 0.9,
    exploration: Array = 1.0,
    initial: Array | None = None,
    bits: int = 16,
) -> QLearning:
    """The baseline of James, Singh and Littman (2004): Q-learning on a CMAC for each action.

    The defaults are their settings for 4x3 and shuttle; `rate` is per grid. Their first Q is 0.
    Here it is the median reward / (1 - discount), so that shifting the rewards changes nothing.
    """
    check_rates(rate=rate, discount=discount, exploration=exploration, initial=initial)
    sizes = check_count("grids", grids, 1, 1024), check_count("partitions", partitions, 1, 2**16)
    features = Cmac(psr, *sizes, check_count("bits", bits, 1, 24))
    if initial is None:
        initial = jnp.median(psr.alphabet.reward) / (1 - discount)
    values = jnp.full((2**features.bits, psr.alphabet.num_actions), initial / features.grids, float)
    return QLearning(psr.alphabet, features, values, rate, discount, exploration)


def check_rates(
    *, rate: Array = 1, discount: Array = 0, exploration: Array = 0, initial: Array | None = None
) -> None:
    check_range("rate", rate, 0, 1, "(]")
    check_range("discount", discount, 0, 1, "[)")
    check_range("exploration", exploration, 0, 1)
    if initial is not None:
        check_range("initial", initial, -np.inf, np.inf, "()")
