"""From lists of transitions to the padded rows of a `SparseMDP`."""

from typing import Any

import numpy as np

from jaxmdp._base import Array, first_index
from jaxmdp.models._rows import check_finite, check_shape

MAX_ENTRIES = 2**29


def pack(
    state: Array, action: Array, next_state: Array, probability: Array, cost: Array
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray | None]:
    """`successor`, `probability` and `cost`; and which pairs are listed, unless all are."""
    probability, cost = np.asarray(probability), np.asarray(cost)
    if probability.ndim != 1 or probability.size == 0:
        raise ValueError("probability must be a vector with an entry for each transition")
    check_finite("probability", probability, ("transition",))
    if cost.ndim != 2:
        check_shape("cost", cost, probability.shape)
    limits = cost.shape if cost.ndim == 2 else (MAX_ENTRIES, MAX_ENTRIES)
    state = _indices("state", state, len(probability), limits[0])
    action = _indices("action", action, len(probability), limits[1])
    next_state = _indices("next_state", next_state, len(probability), limits[0])
    if cost.ndim != 2:
        limits = int(max(state.max(), next_state.max())) + 1, int(action.max()) + 1
    _check_size(limits, 1)

    pair = state.astype(np.int64) * limits[1] + action
    order = np.argsort(pair, kind="stable")
    counts = np.bincount(pair, minlength=limits[0] * limits[1]).reshape(limits)
    _check_size(limits, int(counts.max()))
    filled = np.arange(counts.max()) < counts[..., None]

    def padded(values: np.ndarray) -> np.ndarray:
        table = np.zeros(filled.shape, values.dtype)
        table[filled] = values[order]
        return table

    listed = None if counts.all() else counts > 0
    return padded(next_state), padded(probability), cost if cost.ndim == 2 else padded(cost), listed


def _indices(name: str, values: Array, length: int, limit: int) -> np.ndarray:
    values = np.asarray(values)
    check_shape(name, values, (length,))
    check_finite(name, values, ("transition",))
    if (bad := (values < 0) | (values >= limit) | (values % 1 != 0)).any():
        (i,) = first_index(bad)
        raise ValueError(f"{name}[{i}] is {values[i]}; it must be an index from 0 to {limit - 1}")
    return values.astype(np.int32)


def _check_size(shape: tuple[int, ...], width: int) -> None:
    states, actions = shape
    if states * actions * width > MAX_ENTRIES:
        raise ValueError(
            f"{states:,} states, {actions:,} action(s) and a longest row of {width:,} "
            f"exceed the limit of {MAX_ENTRIES:,} padded entries"
        )


def of_scipy(matrices: Any, cost: Array) -> list[np.ndarray]:
    """The state, action, next state and probability of each stored entry."""
    if np.ndim(cost) != 2:
        raise ValueError(f"cost has shape {list(np.shape(cost))}; it must be [states, actions]")
    states, actions = np.shape(cost)
    if hasattr(matrices, "tocoo"):
        row, column, value = _entries("the matrix", matrices, (states * actions, states))
        return [*np.divmod(row, actions), column, value]
    if len(matrices) != actions:
        raise ValueError(f"there are {len(matrices)} matrices, but cost has {actions} actions")
    parts = [_entries(f"matrices[{a}]", m, (states, states)) for a, m in enumerate(matrices)]
    row, column, value = map(np.concatenate, zip(*parts, strict=True))
    action = np.repeat(np.arange(actions, dtype=np.int32), [len(part[0]) for part in parts])
    return [row, action, column, value]


def _entries(name: str, matrix: Any, shape: tuple[int, int]) -> tuple[np.ndarray, ...]:
    if not hasattr(matrix, "tocoo"):
        raise ValueError(f"{name} must be a SciPy sparse matrix, not {type(matrix).__name__}")
    check_shape(name, matrix, shape)
    listed = matrix.tocoo()
    stored = listed.data != 0
    return listed.row[stored], listed.col[stored], listed.data[stored]
