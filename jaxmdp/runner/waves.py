"""Seeds a wave at a time, shared among processes, so that only their results must fit in memory."""

from collections.abc import Callable
from typing import Any, TypeAlias

import jax
import numpy as np

from jaxmdp.runner.saving import Entry, plain_leaves, tree_like

Progress: TypeAlias = Callable[[int, int], None] | None


def part_of(progress: Progress, index: int, parts: int) -> Progress:
    """The progress of one of several equal `parts`, reported as that of the whole."""
    return progress and (lambda done, total: progress(index * total + done, parts * total))


class Waves:
    """Results for `count` seeds, of which this process computes its share, `size` at a time."""

    def __init__(self, count: int, size: int, entry: Entry) -> None:
        self._count, self._size, self._entry = count, size, entry
        share = seeds_per_process(count)
        # A process with nothing to do repeats the last seed, to learn the results' shapes.
        self._first = min(share * jax.process_index(), count - 1)
        self._last = min(self._first + share, count)
        saved: tuple[int, tuple, Any] = entry.load() or (0, (), None)
        self._done, self._results, self.midway = saved

    def run(self, wave: Callable[[np.ndarray], Any]) -> Any:
        """Join what `wave(seeds)` gives for each, whose leaves have an axis of seeds.

        A wave that was cut short finds in `midway` what it last passed to `keep`.
        """
        total, results = self._last - self._first, None
        while True:
            seeds = self._first + self._done + np.arange(self._size, dtype=np.int32)
            tree, used = (
                wave(np.minimum(seeds, self._last - 1)),
                min(self._size, total - self._done),
            )
            parts = plain_leaves(tree)
            results = self._results = results or self._room_for(total, parts)
            for whole, part in zip(results, parts, strict=True):
                whole[self._done : self._done + used] = part[:used]
            self._done, self.midway = self._done + used, None
            if self._done == total:
                return tree_like(tree, tuple(map(self._from_all, results)))
            self.keep(lambda: None)

    def progress(self, progress: Progress) -> Progress:
        """`progress`, for the wave in hand to report to."""
        waves = -(-(self._last - self._first) // self._size)
        return part_of(progress, self._done // self._size, waves)

    def keep(self, midway: Callable[[], Any]) -> None:
        """Save the results so far and the `midway` state of the wave in hand, if it is time."""
        if self._entry.due():
            results = tuple(whole[: self._done] for whole in self._results)
            self._entry.save((self._done, results, midway()))

    def _room_for(self, total: int, parts: tuple[np.ndarray, ...]) -> tuple[np.ndarray, ...]:
        room = tuple(np.empty((total, *part.shape[1:]), part.dtype) for part in parts)
        for whole, earlier in zip(room, self._results, strict=False):
            whole[: self._done] = earlier
        return room

    def _from_all(self, own: np.ndarray) -> np.ndarray:
        if jax.process_count() == 1 or own.size == 0:
            return (
                own
                if len(own) == self._count
                else np.empty((self._count, *own.shape[1:]), own.dtype)
            )
        from jax.experimental.multihost_utils import process_allgather

        # As bytes, which no precision setting narrows.
        rows = np.ascontiguousarray(own).reshape(len(own), -1).view(np.uint8)
        rows = np.pad(rows, ((0, seeds_per_process(self._count) - len(own)), (0, 0)))
        joined = np.array(process_allgather(rows, tiled=True)[: self._count])
        return joined.view(own.dtype).reshape(self._count, *own.shape[1:])


def seeds_per_process(count: int) -> int:
    return -(-count // jax.process_count())
