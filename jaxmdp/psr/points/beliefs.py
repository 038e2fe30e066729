"""The beliefs that are planned at, and all that can follow them in one step."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from jaxmdp.psr.points.dynamics import Dynamics, advance

# A block's scores stay in the cache.
_BLOCK_ROWS = 256
_MOST_AT_ONCE = 2**22
_SAME_BELIEF = 1e-10


@dataclass(frozen=True)
class Block:
    """Some `rows` of a table of beliefs, less the `columns` in which all of them are zero."""

    rows: np.ndarray
    columns: np.ndarray | slice
    values: np.ndarray
    narrow: np.ndarray


class Table:
    """Beliefs in blocks, so that sparse ones cost only what they hold."""

    def __init__(self) -> None:
        self.blocks: list[Block] = []
        self.size = 0

    def add(self, beliefs: np.ndarray) -> None:
        used = beliefs != 0
        order = np.argsort(used.argmax(1), stable=True)
        for rows in np.array_split(order, -(-len(order) // _BLOCK_ROWS)):
            held = used[rows].any(0)
            columns = slice(None) if held.all() else np.flatnonzero(held)
            values = beliefs[rows][:, columns]
            self.blocks.append(Block(self.size + rows, columns, values, values.astype(np.float32)))
        self.size += len(beliefs)

    def map(self, function: Callable[[Block], np.ndarray], dtype: type = float) -> np.ndarray:
        """`function` of each block, put in the order of the rows."""
        result: np.ndarray = np.empty(self.size, dtype)
        for block in self.blocks:
            result[block.rows] = function(block)
        return result

    def times(self, vector: np.ndarray) -> np.ndarray:
        return self.map(lambda block: block.values @ vector[block.columns])

    def best(self, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each belief, which of the `vectors` `[V, S]` is worth most, and how much."""
        # With what they share taken off, float32 is enough to choose.
        offsets = vectors - vectors.max(0)
        offsets = np.ascontiguousarray(offsets.T / (-offsets.min() or 1), np.float32)
        index = self.map(lambda block: (block.narrow @ offsets[block.columns]).argmax(1), int)

        def worth(block: Block) -> np.ndarray:
            chosen = index[block.rows]
            if not isinstance(block.columns, slice):
                chosen = chosen[:, None]
            return np.einsum("bs,bs->b", block.values, vectors[chosen, block.columns])

        return index, self.map(worth)


class Beliefs:
    """The `N` points, of which the first is the start.

    Attributes:
        points, successors: tables of the points, and of the beliefs one step after them.
        reward: `[N, A]`.
        chance, successor: `[N, A, O]`, each outcome's probability and its row of `successors`.
        same: for each successor, the point that equals it, or -1.
    """

    def __init__(self, dynamics: Dynamics) -> None:
        self.dynamics, self.points, self.successors = dynamics, Table(), Table()
        actions, outcomes, states = dynamics.predictor.shape
        self._salt = np.random.default_rng(0).random((states, 2)) / _SAME_BELIEF
        self.dense, self.reward = np.zeros((0, states)), np.zeros((0, actions))
        self.chance = np.zeros((0, actions, outcomes))
        self.successor = np.zeros(self.chance.shape, int)
        self._names, self._successor_names = np.zeros(0, int), np.zeros(0, int)
        self._typical = self._rows_for(dynamics.typical.reshape(-1, states)).reshape(actions, -1)
        self.add(dynamics.start[None])

    def __len__(self) -> int:
        return len(self._names)

    def name(self, beliefs: np.ndarray) -> np.ndarray:
        """A number for each belief, equal for those that are equal."""
        return np.rint(beliefs @ self._salt).astype(np.int64) @ [1, 0x1E3779B97F4A7C15]

    def find(self, names: np.ndarray) -> np.ndarray:
        """The point with each of the `names`, or -1."""
        return _find(names, self._names)

    def add_new(self, candidates: np.ndarray, most: int) -> None:
        """Make points of the first `most` of the `candidates` that are new."""
        names, first = np.unique(self.name(candidates), return_index=True)
        if len(chosen := np.sort(first[self.find(names) < 0])[:most]):
            self.add(candidates[chosen])

    def add(self, beliefs: np.ndarray) -> None:
        chance = np.tensordot(beliefs, self.dynamics.predictor, (1, 2))
        row, action, outcome = np.nonzero(chance > max(self.dynamics.negligible, 1e-200))
        successor = np.tile(self._typical, (len(beliefs), 1, 1))
        # A part at a time, since they are dense until they are in the table.
        for part in np.array_split(
            np.arange(len(row)), 1 + len(row) * beliefs.shape[1] // _MOST_AT_ONCE
        ):
            following = advance(self.dynamics, beliefs[row[part]], action[part], outcome[part])
            successor[row[part], action[part], outcome[part]] = self._rows_for(following)
        self.points.add(beliefs)
        self.dense = np.vstack([self.dense, beliefs])
        self._names = np.append(self._names, self.name(beliefs))
        self.reward = np.vstack([self.reward, beliefs @ self.dynamics.reward.T])
        self.chance = np.vstack([self.chance, chance])
        self.successor = np.vstack([self.successor, successor])
        self.same = self.find(self._successor_names)

    def action_values(self, worth: np.ndarray, discount: float) -> np.ndarray:
        """`[N, A]`, given the `worth` of each of the successors."""
        return self.reward + discount * np.einsum("nao,nao->na", self.chance, worth[self.successor])

    def _rows_for(self, beliefs: np.ndarray) -> np.ndarray:
        """Where the `beliefs` stand among the successors, once the new ones are added."""
        names = self.name(beliefs)
        distinct, first = np.unique(names, return_index=True)
        if (new := _find(distinct, self._successor_names) < 0).any():
            self.successors.add(beliefs[first[new]])
            self._successor_names = np.append(self._successor_names, distinct[new])
        return _find(names, self._successor_names)


def _find(names: np.ndarray, known: np.ndarray) -> np.ndarray:
    if not len(known):
        return np.full(len(names), -1)
    order = np.argsort(known)
    place = order[np.minimum(np.searchsorted(known[order], names), len(known) - 1)]
    return np.where(known[place] == names, place, -1)
