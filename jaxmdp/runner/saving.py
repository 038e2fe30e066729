"""Where long runs keep their progress, if anywhere."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Protocol

import jax
import numpy as np

from jaxmdp._base import Array


class Keeper(Protocol):
    """The callbacks that save and restore progress; `jaxmdp.io.resumable` has them for a folder."""

    def due(self) -> bool:
        """Whether it is time to `save`."""

    def save(self, name: str, value: Any) -> None:
        """Keep nested tuples of arrays and numbers, in place of those under `name`."""

    def load(self, name: str) -> Any:
        """What was last saved under `name`, or None."""


# The keeper, and the different structures that each name has stood for in its block.
_KEEPING: ContextVar[tuple[Keeper, dict[str, list[Any]]] | None] = ContextVar(
    "keeping", default=None
)


@contextmanager
def keeping(keeper: Keeper) -> Iterator[None]:
    """Make every run and learner inside this block report to `keeper`, however deep it is."""
    token = _KEEPING.set((keeper, {}))
    try:
        yield
    finally:
        _KEEPING.reset(token)


class Entry:
    """One computation's progress, named by all its `inputs`.

    Functions of one name can differ in what they close over, so namesakes are numbered.
    """

    _keeper: Keeper | None

    def __init__(self, *inputs: Any) -> None:
        self._keeper, seen = _KEEPING.get() or (None, {})
        name = "" if self._keeper is None else _digest(inputs)
        namesakes, structure = seen.setdefault(name, []), jax.tree.structure(inputs)
        if structure not in namesakes:
            namesakes.append(structure)
        self._name = f"{name}-{namesakes.index(structure)}"

    def due(self) -> bool:
        return self._keeper is not None and self._keeper.due()

    def save(self, value: Any) -> None:
        assert self._keeper is not None
        self._keeper.save(self._name, value)

    def load(self) -> Any:
        return self._keeper and self._keeper.load(self._name)


def _digest(tree: Any) -> str:
    """Of the arrays, classes and static fields, without addresses, which vary by process."""
    digest = hashlib.sha256(re.sub("0x[0-9a-fA-F]+", "", str(jax.tree.structure(tree))).encode())
    for array in plain_leaves(tree):
        digest.update(f"{array.dtype}{array.shape}".encode() + array.tobytes())
    return digest.hexdigest()[:32]


def is_key(leaf: Array) -> bool:
    return hasattr(leaf, "dtype") and jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key)


def plain(leaf: Array) -> np.ndarray:
    """A leaf as a NumPy array; a key as its data."""
    return np.asarray(jax.random.key_data(leaf) if is_key(leaf) else leaf)


def like(template: Array, array: Array) -> Array:
    """The inverse of `plain`, for a leaf of the same type as `template`."""
    if is_key(template):
        return jax.random.wrap_key_data(array, impl=jax.random.key_impl(template))
    return array.astype(template.dtype, copy=False)


def plain_leaves(tree: Any) -> tuple[np.ndarray, ...]:
    return tuple(map(plain, jax.tree.leaves(tree)))


def tree_like(template: Any, arrays: tuple[np.ndarray, ...]) -> Any:
    """The inverse of `plain_leaves`."""
    leaves, structure = jax.tree.flatten(template)
    return jax.tree.unflatten(structure, [like(*pair) for pair in zip(leaves, arrays, strict=True)])
