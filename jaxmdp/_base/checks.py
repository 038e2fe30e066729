"""Checks on settings, with messages that name them."""

import numbers
from collections.abc import Collection
from typing import Any

import jax
import numpy as np

from jaxmdp._base.pytrees import Array

MAX_COUNT = 2**31 - 2**20


def is_concrete(*trees: Any) -> bool:
    """Whether the values can be read, as they cannot under `jit`, `vmap` or `grad`."""
    return not any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(trees))


def check_count(name: str, value: Any, least: int = 1, most: int = MAX_COUNT) -> int:
    """`value` as an int. A float such as 1e6 is accepted when it is whole."""
    if not (isinstance(value, numbers.Real) and least <= float(value) <= most and value % 1 == 0):
        raise ValueError(f"{name} must be a whole number from {least} to {most:,}, not {value}")
    return int(float(value))


def check_range(name: str, value: Array, low: float, high: float, ends: str = "[]") -> None:
    """Refuse a concrete `value` outside an interval whose `ends` are open "()" or closed "[]"."""
    if not is_concrete(value):
        return
    number = np.asarray(value)
    if number.dtype.kind not in "fiu" or isinstance(value, tuple):
        raise ValueError(f"{name} must be a number, not {value!r}")
    above = number >= low if ends[0] == "[" else number > low
    below = number <= high if ends[1] == "]" else number < high
    if (outside := ~(above & below)).any():
        interval = f"{ends[0]}{low:g}, {high:g}{ends[1]}"
        raise ValueError(f"{name} must lie in {interval}, not {number[outside].flat[0]:g}")


def check_leaves(name: str, tree: Any, advice: str) -> None:
    """Refuse a pytree that holds anything but arrays and numbers."""
    for path, leaf in jax.tree.leaves_with_path(tree):
        if not isinstance(leaf, jax.Array | np.ndarray | np.generic | numbers.Number):
            place = name + jax.tree_util.keystr(path)
            raise ValueError(f"{place} is a {type(leaf).__name__}, not an array; {advice}")


def check_choice(kind: str, name: str, known: Collection[str]) -> None:
    """Refuse a `name` that is not among the `known` ones."""
    if name not in known:
        raise ValueError(f"unknown {kind} {name!r}; choose from: {', '.join(known) or 'none'}")
