"""Policies that follow a belief or a prediction vector, and act by the best of some vectors."""

from typing import ClassVar

import jax.numpy as jnp
import numpy as np

from jaxmdp._base import Array, add_at, as_float, matmul, pytree, take
from jaxmdp.models import POMDP
from jaxmdp.models._rows import start_distribution
from jaxmdp.psr.model import PSR
from jaxmdp.runner import Transition


@pytree
class VectorPolicy:
    """An `Agent` whose state is its `model`'s belief or prediction vector.

    It takes the `action` `[V]` of whichever of its `vectors` `[V, S]` has the largest product
    with that state. `witness` `[V, S]` holds a state at which each was found best.
    """

    model: PSR | POMDP
    vectors: Array
    action: Array
    witness: Array
    needs_observation: ClassVar = False

    @property
    def num_actions(self) -> int:
        return self.model.num_actions

    @property
    def num_observations(self) -> int:
        return self.model.num_observations

    @property
    def signature(self) -> list[float]:
        """Numbers that tell this policy from another, for `jaxmdp.io.load`."""
        return [len(self.action), float(abs(self.vectors).mean())]

    def padded(self, size: int) -> "VectorPolicy":
        """The same policy with repeated vectors up to `size`, so that several can be stacked."""
        rows = np.arange(max(size, len(self.action))) % len(self.action)
        return VectorPolicy(self.model, self.vectors[rows], self.action[rows], self.witness[rows])

    def init(self, key: Array = None) -> Array:
        model = self.model
        if isinstance(model, PSR):
            return as_float(model.initial, model.operator)[0]
        return start_distribution(
            model.start, model.num_states, as_float(model.transition)[0].dtype
        )

    def act(self, state: Array, key: Array = None, observation: Array = None) -> Array:
        # What all vectors share would only cost digits.
        offsets = jnp.asarray(self.vectors - self.vectors[0], state.dtype)
        return take(self.action, jnp.argmax(matmul(offsets, state)))

    def update(self, state: Array, transition: Transition) -> Array:
        model, action, seen = self.model, transition.action, transition.next_observation
        if isinstance(model, PSR):
            event = model.alphabet.event(action, seen, transition.cost, transition.done)
            following = model.update(state, event)
        else:
            following = _next_belief(model, state, action, seen)
        return jnp.where(transition.done, self.init(), following)


def _next_belief(pomdp: POMDP, belief: Array, action: Array, observation: Array) -> Array:
    """Bayes' rule; after an impossible observation, what that alone says of the state."""
    moves = jnp.asarray(pomdp.transition, belief.dtype)[:, action]
    if pomdp.successor is None:
        reached = matmul(belief, moves)
    else:
        successor = jnp.asarray(pomdp.successor)[:, action]
        reached = add_at(jnp.zeros_like(belief), successor, belief[:, None] * moves)
    seen = jnp.asarray(pomdp.observation, belief.dtype)[:, action, observation]
    joint = jnp.where(
        matmul(reached, seen) > 0, reached * seen, jnp.where(seen.any(), seen, reached)
    )
    return joint / joint.sum()
