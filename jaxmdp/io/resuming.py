"""Checkpoints of long runs, in a folder."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import jax

from jaxmdp.io.saved import load, save
from jaxmdp.runner.saving import keeping

# Saving takes at most about one part in this many of the time.
_WORK_PER_SAVE = 20


class _Folder:
    def __init__(self, path: Path, seconds: float, before_saving: Callable[[], None]) -> None:
        self._path, self._seconds, self._before_saving = path, seconds, before_saving
        self._next = time.monotonic() + seconds

    def due(self) -> bool:
        return time.monotonic() >= self._next

    def save(self, name: str, value: Any) -> None:
        begun = time.monotonic()
        self._path.mkdir(parents=True, exist_ok=True)
        self._before_saving()
        save(self._file(name), value)
        taken = time.monotonic() - begun
        self._next = time.monotonic() + max(
            self._seconds, _WORK_PER_SAVE * taken * bool(self._seconds)
        )

    def load(self, name: str) -> Any:
        return load(self._file(name)) if self._file(name).exists() else None

    def _file(self, name: str) -> Path:
        return self._path / f"{name}-{jax.process_index()}-of-{jax.process_count()}.npz"


@contextmanager
def resumable(
    folder: str | PathLike[str],
    seconds: float = 2.0,
    before_saving: Callable[[], None] = lambda: None,
) -> Iterator[None]:
    """Checkpoint every `simulate`, `sweep` and `psr.learn` in this block, about every `seconds`.

    If the program is stopped at any moment, running it again takes up from the last checkpoint
    and ends as an unbroken run would. A checkpoint is named by the arrays, settings and key of its
    run, but not by code: after changing an agent's or a simulator's functions, or the values that
    they close over, use a new folder. `before_saving` is called before each write.
    """
    with keeping(_Folder(Path(folder), seconds, before_saving)):
        yield
