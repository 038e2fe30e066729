"""The linear predictive state representation."""

import jax.numpy as jnp

from jaxmdp._base import Array, matmul, pytree, take
from jaxmdp.psr.alphabet import Alphabet


@pytree
class PSR:
    """A model whose state is p(Q | h), the probabilities of its core tests after history h.

    Axes of length `K` may have room to spare; entries beyond `rank` are zero.

    Attributes:
        alphabet: the `E` events.
        core_tests: int `[K, L]`, each test's events, padded with -1.
        rank: how many core tests there are.
        initial: `[K]`, the prediction vector of the empty history.
        predictor: `[E, K]`, the paper's m_ao.
        operator: `[E, K, K]`, the paper's M_ao.
        recovery: `[E, K]`, a typical prediction vector after each event.
        floor: the probability under which the model cannot tell an event from impossible.
    """

    alphabet: Alphabet
    core_tests: Array
    rank: Array
    initial: Array
    predictor: Array
    operator: Array
    recovery: Array
    floor: Array

    def predict(self, vector: Array) -> Array:
        """The probability `[E]` of each event, if its action is taken."""
        return jnp.clip(matmul(self.predictor, vector), 0, 1)

    def update(self, vector: Array, event: Array) -> Array:
        """The prediction vector after `event` (Liu, Li and Liu, eq. 4).

        After an event that the model thought impossible, it starts again from `recovery`.
        """
        probability = matmul(take(self.predictor, event), vector)
        possible = probability > jnp.maximum(self.floor, 16 * jnp.finfo(probability.dtype).eps)
        updated = matmul(vector, take(self.operator, event)) / jnp.where(possible, probability, 1)
        return jnp.where(possible, jnp.clip(updated, 0, 1), take(self.recovery, event))
