"""The dense Markov decision process."""

import jax.numpy as jnp
import numpy as np

from jaxmdp._base import Array, matmul, pytree
from jaxmdp.models._process import Process


@pytree
class MDP(Process):
    """A finite Markov decision process whose costs are to be minimised.

    Attributes:
        transition: `[S, A, S]` probabilities, next state last.
        cost: `[S, A]`, or `[S, A, S]` when it depends on the next state.
        allowed: bool `[S, A]`; all actions by default. The transitions and costs of a
            forbidden action are never read.
        start: `[S]` distribution of the first state; uniform by default.

    >>> MDP([[[0, 1]], [[1, 0]]], [[1], [3]]).num_states
    2
    """

    _ROWS = ("transition", "next state")

    transition: Array
    cost: Array
    allowed: Array | None = None
    start: Array | None = None

    @classmethod
    def from_rewards(
        cls,
        transition: Array,
        reward: Array,
        allowed: Array | None = None,
        start: Array | None = None,
    ) -> "MDP":
        """The MDP whose cost is `-reward`."""
        given = cls(transition, reward)
        # A float factor, since negating an unsigned reward would wrap around.
        return cls(given.transition, -1.0 * given.cost, allowed, start)

    @property
    def probability(self) -> Array:
        return self.transition

    def at_outcomes(self, values: Array) -> Array:
        return values

    def expect(self, values: Array) -> Array:
        return matmul(self.transition, values)

    def check_shapes(self) -> None:
        shape = np.shape(self.transition)
        if len(shape) != 3 or shape[0] != shape[2] or 0 in shape:
            raise ValueError(
                f"transition has shape {list(shape)}; it must be [states, actions, states], "
                "with the next state last"
            )
        super().check_shapes()

    def canonical(self) -> "MDP":
        return MDP(*self._canonical_fields(jnp.eye(self.num_states, dtype=bool)))
