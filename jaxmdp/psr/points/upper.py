"""The upper bound for a known model: the value if the state were seen, lowered at the points."""

import time

import numpy as np

from jaxmdp.psr.points.beliefs import Beliefs, Block
from jaxmdp.psr.points.dynamics import Known

# The work is in entries of the tables that a sweep reads.
_MOST_SWEEPS, _INFORMED_WORK, _SWEEP_WORK = 2000, 10**7, 10**7
# The norm that stands in for a maximum, and the range that keeps its powers finite.
_POWER, _LEAST = 16, 1e-9


class Upper:
    """Bounds on the optimal value.

    Attributes:
        seen: `[A, S]`, the action values if the state were seen a step late.
        worth: the bound at each successor.
        value, action: `[N]`, the bound at each point, and the action that attains it.
    """

    def __init__(
        self, beliefs: Beliefs, known: Known, discount: float, tolerance: float, deadline: float
    ) -> None:
        self._beliefs, self._discount, self._tolerance = beliefs, discount, tolerance
        self.seen = _informed(known, discount, tolerance, deadline)
        self.corners, self.worth = self.seen.max(0), np.zeros(0)
        self._back_up(self._extended())

    def improve(self) -> None:
        """Lower the bound between points by their sawtooth interpolation, and back it up.

        The optimal value is convex. So if a belief b holds a share s of a point p, it lies
        under the plane through the corners by at least s times as much as p does.
        """
        beliefs = self._beliefs
        self._back_up(self._extended())
        certain = beliefs.dense.max(1) == 1
        np.minimum.at(self.corners, beliefs.dense[certain].argmax(1), self.value[certain])
        plane, successor_plane = (
            beliefs.dense @ self.corners,
            beliefs.successors.times(self.corners),
        )
        point, share = self._interpolation(np.maximum(plane - self.value, 0))
        same, linked = beliefs.same, np.flatnonzero(beliefs.same >= 0)
        for _ in range(
            int(np.clip(_SWEEP_WORK / beliefs.chance.size, 10, 3 / (1 - self._discount) + 10))
        ):
            before = self.value
            worth = successor_plane - share * np.maximum(plane - before, 0)[point]
            worth[linked] = np.minimum(worth[linked], before[same[linked]])
            self._back_up(np.minimum(self.worth, worth))
            if (before - self.value).max() <= self._tolerance * (1 - self._discount):
                break

    def _extended(self) -> np.ndarray:
        """The bounds of the successors, those of new ones being from the MDP."""
        worth = self._beliefs.successors.map(
            lambda block: (block.values @ self.seen.T[block.columns]).max(1)
        )
        worth[: len(self.worth)] = self.worth
        return worth

    def _back_up(self, worth: np.ndarray) -> None:
        values = self._beliefs.action_values(worth, self._discount)
        self.worth, self.action = worth, values.argmax(1)
        self.value = values[np.arange(len(values)), self.action]

    def _interpolation(self, depth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each successor, the point that lowers it most, and the share of it that it holds."""
        dense, successors = self._beliefs.dense, self._beliefs.successors
        scaled = dense / np.maximum(depth / (depth.max() or 1), _LEAST)[:, None]
        powers, support = (
            (np.maximum(scaled, _LEAST) ** _POWER * (dense > 0)).T.copy(),
            (dense > 0).T.copy(),
        )
        sizes = support.sum(0)
        point, share = np.zeros(successors.size, int), np.zeros(successors.size)

        def interpolate(block: Block) -> None:
            (inside,) = np.nonzero(support[block.columns].sum(0) == sizes)
            if len(inside):
                # The share is 1 / max(p / b). A high norm makes the search a matrix product.
                inverse = np.maximum(block.values, _LEAST) ** -_POWER
                chosen = inside[(inverse @ powers[block.columns][:, inside]).argmin(1)]
                held = dense[chosen][:, block.columns]
                ratio = np.divide(
                    block.values, held, np.full(held.shape, np.inf), where=held > 1e-300
                )
                point[block.rows], share[block.rows] = chosen, ratio.min(1)

        for block in successors.blocks:
            interpolate(block)
        return point, share


def _informed(known: Known, discount: float, tolerance: float, deadline: float) -> np.ndarray:
    """The MDP's action values, lowered toward Hauskrecht's fast informed bound while that is
    cheap. Both are upper bounds wherever they are stopped."""
    values, cost = np.zeros_like(known.reward), known.predictor.size * len(known.reward)
    for ahead, sweeps in (
        (known.ahead_if_seen, _MOST_SWEEPS),
        (known.ahead_if_seen_late, min(_MOST_SWEEPS, _INFORMED_WORK // cost)),
    ):
        for _ in range(sweeps):
            last, values = values, known.reward + discount * ahead(values)
            if (
                np.ptp(values - last) <= tolerance * (1 - discount)
                or time.perf_counter() > deadline
            ):
                break
        if sweeps:
            values = values + (values - last).max() * discount / (1 - discount)
    return values
