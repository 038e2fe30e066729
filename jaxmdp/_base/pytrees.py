"""Frozen dataclasses that are pytrees."""

import dataclasses
from typing import Any, TypeAlias, TypeVar, dataclass_transform

import jax
import numpy as np

# A leaf may be a JAX array, a NumPy array, a number or a tracer.
Array: TypeAlias = Any

T = TypeVar("T")
_MOST_SHOWN = 12


def static(**options: Any) -> Any:
    """A field that is part of the tree's structure, so that changing it retraces."""
    return dataclasses.field(metadata={"static": True}, **options)


@dataclass_transform(frozen_default=True, field_specifiers=(static, dataclasses.field))
def pytree(cls: type[T]) -> type[T]:
    """Make `cls` a frozen dataclass and register it with JAX."""
    cls.__repr__ = summary  # type: ignore[method-assign]
    return jax.tree_util.register_dataclass(dataclasses.dataclass(frozen=True, eq=False)(cls))


def public_fields(record: Any) -> dict[str, Any]:
    names = (field.name for field in dataclasses.fields(record))
    return {name: getattr(record, name) for name in names if not name.startswith("_")}


def summary(record: Any) -> str:
    """A record with a line for each field, and with long arrays shown by their shape."""
    lines = (f"  {name}={_brief(value)},\n" for name, value in public_fields(record).items())
    return f"{type(record).__name__}(\n{''.join(lines)})"


def _brief(value: Any) -> str:
    if dataclasses.is_dataclass(value):
        return f"{type(value).__name__}(...)"
    if isinstance(value, list):
        return "[" + ", ".join(map(_brief, value)) + "]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key!r}: {_brief(item)}" for key, item in value.items()) + "}"
    if not isinstance(value, np.ndarray | np.generic | jax.Array) or isinstance(
        value, jax.core.Tracer
    ):
        return repr(value)
    if value.size > _MOST_SHOWN or not isinstance(value.dtype, np.dtype):
        return f"{value.dtype}{list(value.shape)}"
    return " ".join(np.array2string(np.asarray(value), precision=5, separator=", ").split())
