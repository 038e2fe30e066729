"""Arrays whose last axis is a probability distribution."""

from typing import Any

import jax.numpy as jnp
import numpy as np

from jaxmdp._base import Array, first_index, is_concrete, sum_rows


def lists_to_arrays(model: Any) -> None:
    """Replace a frozen model's list fields by arrays, which JAX would otherwise walk into."""
    for name, value in vars(model).items():
        if isinstance(value, list | tuple):
            try:
                array = np.asarray(value) if is_concrete(value) else jnp.asarray(value)
            except (ValueError, TypeError) as error:
                raise ValueError(f"{name} is not a rectangular array of numbers") from error
            object.__setattr__(model, name, array)


def _slack(width: int) -> float:
    # Room for each entry to have been rounded to six decimals.
    return min(1e-5 + 5e-7 * width, 1e-3)


def normalise(rows: Array) -> Array:
    """Rescale rows to sum to 1. A row that is no distribution becomes NaN."""
    # 1 - p - q can round to just under zero.
    lowest = -4 * jnp.finfo(rows.dtype).eps
    total = sum_rows(lambda entries: jnp.where(entries >= lowest, entries, jnp.nan), rows)
    valid = abs(total - 1) <= _slack(rows.shape[-1])
    return jnp.where(rows < 0, 0, rows) / jnp.where(valid, total, jnp.nan)[..., None]


def check_shape(name: str, array: Array, *shapes: tuple[int, ...]) -> None:
    """Refuse an array that has none of the `shapes`."""
    if np.shape(array) not in shapes:
        wanted = " or ".join(str(list(shape)) for shape in shapes)
        raise ValueError(f"{name} has shape {list(np.shape(array))}; it must have shape {wanted}")


def _place(name: str, index: tuple[int, ...], axes: tuple[str, ...]) -> str:
    named = ", ".join(f"{axis} {i}" for axis, i in zip(axes, index, strict=False))
    return f"{name}{list(index)} ({named})" if index else name


def check_finite(name: str, array: Array, axes: tuple[str, ...], where: Array = True) -> None:
    """Refuse NaN and infinity among the entries that `where` marks."""
    values = np.asarray(array)
    if values.dtype.kind in "cOSU":
        raise ValueError(f"{name} must hold real numbers, not {values.dtype}")
    if (bad := ~np.isfinite(values) & where).any():
        index = first_index(bad)
        raise ValueError(f"{_place(name, index, axes)} is {values[index]}; it must be finite")


def check_rows(name: str, array: Array, axes: tuple[str, ...], where: Array = True) -> None:
    """Refuse any row, among those that `where` marks, that is not a distribution."""
    rows, used = np.asarray(array), np.expand_dims(where, -1)
    check_finite(name, rows, axes, used)
    rows = np.where(used, rows, 0)
    eps = np.finfo(rows.dtype if rows.dtype.kind == "f" else float).eps
    if (bad := rows < -4 * eps).any():
        index = first_index(bad)
        raise ValueError(
            f"{_place(name, index, axes)} is {rows[index]:.6g}, a negative probability"
        )
    total = rows.sum(-1, dtype=float)
    if (bad := (abs(total - 1) > _slack(rows.shape[-1])) & where).any():
        index = first_index(bad)
        raise ValueError(f"{_place(name, index, axes)} sums to {total[index]:.6g}, not 1")


def start_distribution(start: Array | None, states: int, dtype: np.dtype) -> Array:
    """`start` rescaled to sum to 1, or the uniform distribution."""
    if start is None:
        return jnp.full(states, 1 / states, dtype)
    return normalise(jnp.asarray(start, dtype))


def rescaled(rows: Array) -> np.ndarray:
    """Concrete rows in float64, scaled to sum to 1. A row of zeros stays as it is."""
    rows = np.maximum(np.asarray(rows, float), 0)
    return rows / np.maximum(rows.sum(-1, keepdims=True), np.finfo(float).tiny)
