"""What dense and sparse decision processes share."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any, ClassVar, Self

import jax
import jax.numpy as jnp
import numpy as np

from jaxmdp._base import Array, as_float, first_index, is_concrete
from jaxmdp.models._rows import (
    check_finite,
    check_rows,
    check_shape,
    lists_to_arrays,
    normalise,
    start_distribution,
)

# From this many entries, it pays to compile a check and look for the fault only if it fails.
_LARGE = 2**22


class Process(ABC):
    """An `MDP` or a `SparseMDP`: each state and action has `K` outcomes, with a next state each."""

    # What messages call the table of probabilities, and its last axis.
    _ROWS: ClassVar[tuple[str, str]]
    probability: Array
    cost: Array
    allowed: Array | None
    start: Array | None

    def __post_init__(self) -> None:
        lists_to_arrays(self)

    @property
    def num_states(self) -> int:
        return self.probability.shape[-3]

    @property
    def num_actions(self) -> int:
        return self.probability.shape[-2]

    @abstractmethod
    def at_outcomes(self, values: Array) -> Array:
        """`values` `[S]` at the next state of each outcome; it broadcasts to `[S, A, K]`."""

    @abstractmethod
    def expect(self, values: Array) -> Array:
        """The mean `[S, A]` of `values` `[S]` at the next state."""

    def expect_change(self, values: Array) -> Array:
        """The mean `[S, A]` of what a step adds to `values`: exactly 0 where they are level."""
        return (self.probability * (self.at_outcomes(values) - values[:, None, None])).sum(-1)

    def expected_cost(self) -> Array:
        """The mean cost `[S, A]` of each state and action."""
        return self.cost if self.cost.ndim == 2 else (self.probability * self.cost).sum(-1)

    def merged(self) -> Self:
        """A canonical process with all of a next state's probability on its first outcome."""
        return self

    def replace(self, **fields: Any) -> Self:
        """A copy with some fields changed."""
        return replace(self, **fields)  # type: ignore[type-var]

    def check(self) -> None:
        """Raise `ValueError` at the first fault. Under a JAX transform, only shapes are seen."""
        self.check_shapes()
        if is_concrete(self) and not (self.probability.size >= _LARGE and self._passes_quickly()):
            allowed = True if self.allowed is None else self.allowed
            self._check_values(np.broadcast_to(allowed, self.cost.shape[:2]) != 0)

    def check_shapes(self) -> None:
        """The part of `check` that reads no value."""
        shape = np.shape(self.probability)
        check_shape("cost", self.cost, shape[:2], shape)
        if self.allowed is not None:
            check_shape("allowed", self.allowed, shape[:2])
        if self.start is not None:
            check_shape("start", self.start, shape[:1])
        for name, table in vars(self).items():
            if table is not None and np.dtype(table.dtype).kind in "cOSU":
                raise ValueError(f"{name} must hold real numbers, not {table.dtype}")

    def _check_values(self, allowed: np.ndarray) -> None:
        name, last_axis = self._ROWS
        axes = ("state", "action", last_axis)
        if (stuck := ~allowed.any(-1)).any():
            raise ValueError(f"state {first_index(stuck)[0]} has no allowed action")
        check_rows(name, self.probability, axes, allowed)
        check_finite(
            "cost", self.cost, axes, allowed[..., None] if self.cost.ndim == 3 else allowed
        )
        if self.start is not None:
            check_rows("start", self.start, axes)

    def _passes_quickly(self) -> bool:
        with jax.ensure_compile_time_eval():
            return bool(jax.jit(is_valid)(self))

    @abstractmethod
    def canonical(self) -> Self:
        """The same process with one float type, defaults filled in and rows rescaled to 1.

        A forbidden action becomes a free self-loop, and an invalid row becomes NaN.
        """

    def _canonical_fields(self, staying: Array) -> tuple[Array, Array, Array, Array]:
        """`staying` marks, for each state, the outcome that a forbidden action is given."""
        probability, cost = as_float(self.probability, self.cost)
        allowed = jnp.ones(probability.shape[:2], bool)
        if self.allowed is not None:
            allowed = jnp.asarray(self.allowed, bool)
            stay = staying.astype(cost.dtype)[..., None, :]
            probability = jnp.where(allowed[..., None], probability, stay)
            cost = jnp.where(allowed[..., None] if cost.ndim == 3 else allowed, cost, 0)
        start = start_distribution(self.start, self.num_states, cost.dtype)
        return normalise(probability), cost, allowed, start

    def is_finite(self) -> Array:
        """Whether a canonical process is valid: the traceable counterpart of `check`."""
        # An invalid row is NaN throughout, so its first entry tells.
        leaves = jax.tree.leaves((self.probability[..., 0], self.cost, self.start))
        finite = [jnp.isfinite(leaf).all() for leaf in leaves]
        return jnp.stack([*finite, jnp.any(jnp.asarray(self.allowed), -1).all()]).all()


def is_valid(mdp: Process) -> Array:
    return mdp.canonical().is_finite()
