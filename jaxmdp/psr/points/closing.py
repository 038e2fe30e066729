"""Closing a search into a finite controller whose value is known.

One node for each vector would not do: a vector serves many beliefs, and they may need different
edges. So each point is a node, and nodes that behave alike are then merged.
"""

import time
from dataclasses import dataclass

import numpy as np

from jaxmdp.psr.points.beliefs import Beliefs
from jaxmdp.psr.points.dynamics import advance, by_action
from jaxmdp.psr.points.lower import Lower, distinct_plans

_MOST_SWEEPS, _MOST_STAND_INS = 20_000, 256


@dataclass(frozen=True)
class Closed:
    """Each node's `action`, `successor` `[V, O]` and one `point` that it serves; 0 is the start."""

    action: np.ndarray
    successor: np.ndarray
    point: np.ndarray

    @classmethod
    def of(cls, beliefs: Beliefs, lower: Lower) -> "Closed":
        dynamics, owner = beliefs.dynamics, beliefs.points.best(lower.vectors)[0]
        best, action = beliefs.successors.best(lower.vectors)[0], lower.action[owner]
        following, stand_in = beliefs.successor[np.arange(len(action)), action], beliefs.same.copy()
        roots = np.sqrt(beliefs.dense, dtype=np.float32)

        def place(points: np.ndarray) -> None:
            """Give each successor that is no point the likest point with the same best vector."""
            rows, first = np.unique(following[points], return_index=True)
            rows, first = rows[stand_in[rows] < 0], first[stand_in[rows] < 0]
            parent, outcome = points[first // following.shape[1]], first % following.shape[1]
            after = dynamics.typical[action[parent], outcome]
            if (real := beliefs.chance[parent, action[parent], outcome] > 1e-200).any():
                after[real] = advance(
                    dynamics, beliefs.dense[parent[real]], action[parent[real]], outcome[real]
                )
            for vector in np.unique(best[rows]):
                own, (owned,) = best[rows] == vector, np.nonzero(owner == vector)
                owned = owned[:_MOST_STAND_INS] if len(owned) else lower.witness[[vector]]
                stand_in[rows[own]] = owned[(np.sqrt(after[own]) @ roots[owned].T).argmax(1)]

        points = new = np.zeros(1, int)
        while len(new):
            place(new)
            new = np.setdiff1d(stand_in[following[new]], points)
            points = np.union1d(points, new)
        action, successor = action[points], np.searchsorted(points, stand_in[following[points]])

        kind, known = action, 0
        while (count := len(np.unique(kind))) > known:
            (first, kind), known = distinct_plans(kind, kind[successor]), count
        order = np.argsort(first)
        return cls(
            action[first[order]],
            np.argsort(order)[kind[successor[first[order]]]],
            points[first[order]],
        )

    def values(
        self, beliefs: Beliefs, lower: Lower, accuracy: float, deadline: float
    ) -> np.ndarray:
        """A lower bound `[V, S]` on each node's value, within `accuracy` if time allows."""
        vectors = lower.vectors[(beliefs.dense[self.point] @ lower.vectors.T).argmax(1)]
        for _ in range(_MOST_SWEEPS):
            last, vectors = vectors, lower.back_up(vectors, self.action, self.successor)
            if np.ptp(vectors - last) <= accuracy or time.perf_counter() > deadline:
                break
        return lower.with_the_rest(vectors, last)

    def average_reward(self, beliefs: Beliefs, deadline: float) -> tuple[float, bool]:
        """The reward per step in the long run, and True; or a lower bound on it, and False."""
        dynamics = beliefs.dynamics
        reward = dynamics.reward[self.action]
        reward, level = reward - np.median(reward), np.median(reward)
        rounding = 1e-13 * np.ptp(reward)

        def step_later(now: np.ndarray) -> np.ndarray:
            return by_action(
                self.action, lambda one, own: dynamics.back(now, one, self.successor[own])
            )

        for _ in range(10 * _MOST_SWEEPS):
            # Half a step at a time, so that a periodic chain settles too.
            change = (step_later(reward) - reward) / 2
            reward = reward + change
            if abs(change).max() <= rounding:
                return level + reward[0] @ dynamics.start, True
            if time.perf_counter() > deadline:
                break
        return level + reward.min(), False
