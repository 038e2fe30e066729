"""How beliefs move forward and values move back, in a POMDP or in a PSR."""

from collections.abc import Callable
from dataclasses import replace
from typing import Protocol

import jax
import numpy as np

from jaxmdp.models import POMDP
from jaxmdp.models._rows import rescaled
from jaxmdp.psr.model import PSR

# A gather costs about as much as this many entries of a dense product.
_SPARSE_BEYOND = 32
# A learned model gives every event some chance. Those under this are not planned for.
_UNLIKELY = 5e-4


class Dynamics(Protocol):
    """A linear model with `A` actions that each have `O` outcomes.

    Attributes:
        actions, observation: `[A]` and `[A, O]`, the model's own index for each.
        start: `[S]`.
        reward: `[A, S]`.
        predictor: `[A, O, S]`; with a belief it gives the chance of each outcome.
        typical: `[A, O, S]`, a belief after each outcome, for where it is thought impossible.
        unit: `[S]`, the vector whose product with every belief is 1.
        negligible: outcomes at most this likely get no belief of their own.
        positive: whether the coordinates are the probabilities of states.
    """

    actions: np.ndarray
    observation: np.ndarray
    positive: bool
    start: np.ndarray
    reward: np.ndarray
    predictor: np.ndarray
    typical: np.ndarray
    unit: np.ndarray
    negligible: float

    def after(self, beliefs: np.ndarray, action: int, outcome: np.ndarray) -> np.ndarray:
        """Each of the `beliefs` `[B, S]` after `action` and its own `outcome` `[B]`."""

    def back(self, vectors: np.ndarray, action: int, choice: np.ndarray) -> np.ndarray:
        """The values `[B, S]` after `action`, if outcome o leads to `vectors[choice[b, o]]`."""

    def back_blindly(self, vectors: np.ndarray, action: int) -> np.ndarray:
        """The values `[B, S]` that follow `action`, if every outcome leads to `vectors[b]`."""


def by_action(action: np.ndarray, function: Callable[[int, np.ndarray], np.ndarray]) -> np.ndarray:
    """Rows from `function(one action, where it stands in action)`, in the order of `action`."""
    result = None
    for one in np.flatnonzero(np.bincount(action)).tolist():
        (own,) = np.nonzero(action == one)
        part = function(one, own)
        result = np.empty((len(action), part.shape[1])) if result is None else result
        result[own] = part
    assert result is not None
    return result


def advance(
    dynamics: Dynamics, beliefs: np.ndarray, action: np.ndarray, outcome: np.ndarray
) -> np.ndarray:
    """Each belief after its own action and outcome."""
    return by_action(action, lambda one, own: dynamics.after(beliefs[own], one, outcome[own]))


class Moves:
    """One action's transition matrix, held dense or by successors, whichever is quicker."""

    def __init__(self, probability: np.ndarray, successor: np.ndarray) -> None:
        states, width = len(probability), int((probability > 0).sum(1).max())
        self._dense = None
        if width * _SPARSE_BEYOND > states:
            self._dense = np.zeros((states, states))
            np.add.at(self._dense, (np.arange(states)[:, None], successor), probability)
        else:
            used = np.argsort(probability == 0, 1, stable=True)[:, :width]
            self._probability = np.take_along_axis(probability, used, 1)
            self._successor = np.take_along_axis(successor, used, 1)

    def push(self, beliefs: np.ndarray) -> np.ndarray:
        """The distribution of the next state, for each row."""
        if self._dense is not None:
            return beliefs @ self._dense
        row, state = np.divmod(np.flatnonzero(beliefs != 0), beliefs.shape[1])
        cell = row[:, None] * beliefs.shape[1] + self._successor[state]
        mass = beliefs[row, state, None] * self._probability[state]
        return np.bincount(cell.ravel(), mass.ravel(), beliefs.size).reshape(beliefs.shape)

    def pull(self, values: np.ndarray) -> np.ndarray:
        """The expected value of the next state, for each row."""
        if self._dense is not None:
            return values @ self._dense.T
        return np.einsum("sk,skb->bs", self._probability, values.T.copy()[self._successor])


class Known:
    """The `Dynamics` of a POMDP, whose outcomes are its observations."""

    negligible, positive = 0.0, True

    def __init__(self, pomdp: POMDP) -> None:
        pomdp = jax.device_get(pomdp)
        transition, observation = rescaled(pomdp.transition), rescaled(pomdp.observation)
        states, actions, _ = transition.shape
        successor = np.asarray(pomdp.successors())
        self._moves = [Moves(transition[:, a], successor[:, a]) for a in range(actions)]
        self._seen = np.ascontiguousarray(observation.transpose(1, 2, 0))
        # The stretch of states that can show each observation.
        self._spans = [
            [
                (o, slice(at[0], at[-1] + 1))
                for o, at in enumerate(map(np.flatnonzero, rows))
                if len(at)
            ]
            for rows in self._seen
        ]
        self.unit = np.ones(states)
        self.start = rescaled(self.unit if pomdp.start is None else pomdp.start)
        self.predictor = np.stack([m.pull(z) for m, z in zip(self._moves, self._seen, strict=True)])
        reached = np.stack([move.push(self.unit[None] / states) for move in self._moves])
        self.typical = rescaled(reached * self._seen)

        self.reward = replace(pomdp, transition=transition, observation=observation).mean_reward().T
        self.actions = np.arange(actions)
        self.observation = np.tile(np.arange(pomdp.num_observations), (actions, 1))

    def after(self, beliefs: np.ndarray, action: int, outcome: np.ndarray) -> np.ndarray:
        joint = self._moves[action].push(beliefs) * self._seen[action, outcome]
        return joint / joint.sum(1, keepdims=True)

    def back(self, vectors: np.ndarray, action: int, choice: np.ndarray) -> np.ndarray:
        on_arrival = np.zeros((len(choice), vectors.shape[1]))
        for outcome, span in self._spans[action]:
            on_arrival[:, span] += (
                vectors[choice[:, outcome], span] * self._seen[action, outcome, span]
            )
        return self._moves[action].pull(on_arrival)

    def back_blindly(self, vectors: np.ndarray, action: int) -> np.ndarray:
        return self._moves[action].pull(vectors)

    def ahead_if_seen(self, values: np.ndarray) -> np.ndarray:
        """The value `[A, S]` after a step, for one who sees the state reached."""
        return np.vstack([move.pull(values.max(0)[None]) for move in self._moves])

    def ahead_if_seen_late(self, values: np.ndarray) -> np.ndarray:
        """The value `[A, S]` after a step, for one who sees the state left and the observation."""

        def ahead(move: Moves, seen: np.ndarray) -> np.ndarray:
            pulled = move.pull((values[:, None] * seen).reshape(-1, values.shape[1]))
            return pulled.reshape(len(values), *seen.shape).max(0).sum(0)

        return np.stack(list(map(ahead, self._moves, self._seen)))


class Predictive:
    """The `Dynamics` of a PSR, whose outcomes are its events."""

    def __init__(self, psr: PSR) -> None:
        rank, action = int(psr.rank), np.asarray(psr.alphabet.action)
        self.actions, first, row = np.unique(action, return_index=True, return_inverse=True)
        outcome = np.arange(len(action)) - first[row]

        def tabled(by_event: np.ndarray) -> np.ndarray:
            table = np.zeros((len(first), outcome.max() + 1, *by_event.shape[1:]))
            table[row, outcome] = by_event
            return table

        self.start = np.asarray(psr.initial, float)[:rank]
        self.reward = np.asarray(psr.reward, float)[self.actions, :rank]
        self.predictor = tabled(np.asarray(psr.predictor)[:, :rank])
        self.typical = tabled(np.asarray(psr.recovery)[:, :rank])
        self.unit = self.predictor.sum(1).mean(0)
        self.negligible = _UNLIKELY if psr.floor > 0 else 1e-9
        self.observation = tabled(np.asarray(psr.alphabet.observation)).astype(int)
        self.positive = psr.core_tests is None
        self._operator = tabled(np.asarray(psr.operator)[:, :rank, :rank])
        # Noise lets chances sum to more or less than 1, which a long horizon would compound.
        missing = self.unit - self._operator.sum(1) @ self.unit
        self._operator[:, 0] += missing[:, :, None] * self.start / (self.start @ self.unit)
        # Whatever every step pays would only magnify that noise.
        self.reward = self.reward - np.median(self.reward @ self.start) * self.unit

    def after(self, beliefs: np.ndarray, action: int, outcome: np.ndarray) -> np.ndarray:
        joint = np.empty_like(beliefs)
        for one in np.unique(outcome):
            joint[outcome == one] = beliefs[outcome == one] @ self._operator[action, one]
        chance = (beliefs * self.predictor[action, outcome]).sum(1, keepdims=True)
        return np.clip(joint / np.maximum(chance, self.negligible), 0, 1)

    def back(self, vectors: np.ndarray, action: int, choice: np.ndarray) -> np.ndarray:
        stacked = self._operator[action].swapaxes(1, 2).reshape(-1, vectors.shape[1])
        return vectors[choice].reshape(len(choice), -1) @ stacked

    def back_blindly(self, vectors: np.ndarray, action: int) -> np.ndarray:
        return vectors @ self._operator[action].sum(0).T
