"""The Markov decision process with few successors to each state and action."""

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np

from jaxmdp._base import Array, first_index, pytree, sum_rows, take
from jaxmdp.models import _coordinates
from jaxmdp.models._process import Process
from jaxmdp.models._rows import check_shape
from jaxmdp.models.mdp import MDP


@pytree
class SparseMDP(Process):
    """An `MDP` that lists `K` outcomes for each state and action.

    Attributes:
        successor: int `[S, A, K]`, the next state of each outcome. A state may repeat.
        probability: `[S, A, K]`. Pad a short row with 0; those successors may be any integer.
        cost: `[S, A]`, or `[S, A, K]` when it depends on the outcome.
        allowed, start: as for `MDP`.

    >>> SparseMDP([[[1]], [[0]]], [[[1.0]], [[1.0]]], [[1], [3]]).to_dense().transition.tolist()
    [[[0.0, 1.0]], [[1.0, 0.0]]]
    """

    _ROWS = ("probability", "outcome")

    successor: Array
    probability: Array
    cost: Array
    allowed: Array | None = None
    start: Array | None = None

    @classmethod
    def from_coordinates(
        cls,
        state: Array,
        action: Array,
        next_state: Array,
        probability: Array,
        cost: Array,
        allowed: Array | None = None,
        start: Array | None = None,
    ) -> "SparseMDP":
        """The process with the transitions listed in four vectors of one length.

        `cost` is `[S, A]`, or a fifth such vector. Repeated transitions add up. By default
        an action is allowed where it has a transition.
        """
        successor, probability, cost, listed = _coordinates.pack(
            state, action, next_state, probability, cost
        )
        mdp = cls(successor, probability, cost, listed if allowed is None else allowed, start)
        mdp.check()
        return mdp

    @classmethod
    def from_scipy(
        cls,
        matrices: Sequence[Any],
        cost: Array,
        allowed: Array | None = None,
        start: Array | None = None,
    ) -> "SparseMDP":
        """The process with a SciPy sparse matrix `[S, S]` for each action, and `cost` `[S, A]`.

        One matrix `[S A, S]`, with row `s A + a` for state `s` and action `a`, serves too.
        """
        state, action, next_state, probability = _coordinates.of_scipy(matrices, cost)
        return cls.from_coordinates(state, action, next_state, probability, cost, allowed, start)

    @classmethod
    def from_dense(cls, mdp: MDP) -> "SparseMDP":
        """The same process as a concrete `mdp`, without its zeros."""
        mdp.check()
        used = np.asarray(mdp.transition) > 0
        if mdp.allowed is not None:
            used &= np.asarray(mdp.allowed, bool)[..., None]
        successor = np.argsort(~used, -1, kind="stable")[..., : used.sum(-1).max()]
        probability, cost = (
            np.take_along_axis(np.asarray(table), successor, -1) if table.ndim == 3 else table
            for table in (mdp.transition, mdp.cost)
        )
        return cls(successor.astype(np.int32), probability, cost, mdp.allowed, mdp.start)

    def to_dense(self) -> MDP:
        """The same process as an `MDP`, with expected costs `[S, A]`. Pure."""
        mdp = self.canonical()
        state, action = np.indices(mdp.cost.shape[:2])[..., None]
        empty = jnp.zeros((*state.shape[:2], mdp.num_states), mdp.cost.dtype)
        transition = empty.at[state, action, mdp.successor].add(mdp.probability)
        # An invalid row must be NaN throughout.
        transition += 0 * mdp.probability[..., :1]
        return MDP(transition, mdp.expected_cost(), mdp.allowed, mdp.start)

    def at_outcomes(self, values: Array) -> Array:
        return take(values, self.successor)

    def expect(self, values: Array) -> Array:
        return sum_rows(lambda p, j: p * take(values, j), self.probability, self.successor)

    def merged(self) -> "SparseMDP":
        same = self.successor[..., None] == self.successor[..., None, :]
        total = jnp.where(same, self.probability[..., None, :], 0).sum(-1)
        repeated = jnp.tril(same, -1).any(-1)
        return self.replace(probability=jnp.where(repeated, 0, total), cost=self.expected_cost())

    def check_shapes(self) -> None:
        shape = np.shape(self.successor)
        if len(shape) != 3 or 0 in shape:
            raise ValueError(
                f"successor has shape {list(shape)}; it must be [states, actions, successors]"
            )
        if not jnp.issubdtype(self.successor.dtype, jnp.integer):
            raise ValueError(f"successor must hold integers, not {self.successor.dtype}")
        check_shape("probability", self.probability, shape)
        super().check_shapes()

    def _check_values(self, allowed: np.ndarray) -> None:
        super()._check_values(allowed)
        successor, last = np.asarray(self.successor), self.num_states - 1
        used = (np.asarray(self.probability) > 0) & allowed[..., None]
        bad = used & ((successor < 0) | (successor > last))
        if bad.any():
            index = first_index(bad)
            raise ValueError(
                f"successor{list(index)} is {successor[index]}; states are 0 to {last}"
            )

    def canonical(self) -> "SparseMDP":
        successor = jnp.asarray(self.successor).astype(jnp.int32)
        known = (successor >= 0) & (successor < self.num_states)
        probability = jnp.where(known | (self.probability <= 0), self.probability, -1)
        if self.allowed is not None:
            known &= jnp.asarray(self.allowed, bool)[..., None]
        own = jnp.arange(self.num_states, dtype=jnp.int32)[:, None, None]
        first = jnp.arange(successor.shape[-1]) == 0
        fields = self.replace(probability=probability)._canonical_fields(first)
        return SparseMDP(jnp.where(known, successor, own), *fields)
