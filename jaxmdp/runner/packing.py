"""A pytree as one vector for each element type, which is far quicker to pass to a compiled call."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxmdp._base import Array

# Larger leaves stay apart, so that they can be updated in place.
_MOST_PACKED = 2**12


@dataclass(frozen=True)
class Packing:
    """A tree's `structure`, the `shapes` of its leaves, and the leaves in each of the `groups`."""

    structure: Any
    shapes: list[tuple[int, ...]]
    groups: list[list[int]]

    @classmethod
    def of(cls, tree: Any) -> "Packing":
        leaves, structure = jax.tree.flatten(jax.tree.map(jnp.asarray, tree))
        groups: dict[Any, list[int]] = {}
        for index, leaf in enumerate(leaves):
            groups.setdefault(leaf.dtype if leaf.size <= _MOST_PACKED else index, []).append(index)
        return cls(structure, [leaf.shape for leaf in leaves], list(groups.values()))

    def pack(self, tree: Any) -> list[Array]:
        leaves = jax.tree.leaves(tree)
        return [
            jnp.concatenate([jnp.ravel(leaves[i]) for i in group]).copy() for group in self.groups
        ]

    def unpack(self, packed: list[Array]) -> Any:
        leaves = {}
        for group, vector in zip(self.groups, packed, strict=True):
            ends = np.cumsum([0, *(np.prod(self.shapes[i], dtype=int) for i in group)])
            for i, first, end in zip(group, ends, ends[1:], strict=False):
                leaves[i] = vector[first:end].reshape(self.shapes[i])
        return self.structure.unflatten(leaves[i] for i in range(len(leaves)))
