"""Frozen dataclasses that are pytrees."""

import dataclasses
from typing import Any, TypeAlias, TypeVar, dataclass_transform

import jax

# A leaf may be a JAX array, a NumPy array, a number or a tracer.
Array: TypeAlias = Any

T = TypeVar("T")


def static(**options: Any) -> Any:
    """A field that is part of the tree's structure, so that changing it retraces."""
    return dataclasses.field(metadata={"static": True}, **options)


@dataclass_transform(frozen_default=True, field_specifiers=(static, dataclasses.field))
def pytree(cls: type[T]) -> type[T]:
    """Make `cls` a frozen dataclass and register it with JAX."""
    return jax.tree_util.register_dataclass(dataclasses.dataclass(frozen=True, eq=False)(cls))
