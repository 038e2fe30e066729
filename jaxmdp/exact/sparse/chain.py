"""A sparse chain, and values on it that are held to twice the precision."""

from collections.abc import Callable

import jax
import jax.numpy as jnp

from jaxmdp._base import Array, add_at, pytree, sum_rows, take
from jaxmdp.exact.policies import follow
from jaxmdp.models import SparseMDP


@pytree
class Wide:
    """The numbers `high + low`.

    Biases grow with the time a chain takes to mix, but actions are chosen by the differences
    between neighbours, which a single float would round away.
    """

    high: Array
    low: Array

    @classmethod
    def of(cls, values: Array) -> "Wide":
        return cls(values, jnp.zeros_like(values))

    @property
    def rounded(self) -> Array:
        return self.high + self.low

    def __getitem__(self, index: Array) -> "Wide":
        return jax.tree.map(lambda part: take(part, index), self)

    def __add__(self, other: "Wide") -> "Wide":
        # Knuth's two-sum.
        high = self.high + other.high
        taken = high - self.high
        low = (self.high - (high - taken)) + (other.high - taken) + (self.low + other.low)
        return Wide(high + low, low - ((high + low) - high))

    def __sub__(self, other: "Wide") -> Array:
        return (self.high - other.high) + (self.low - other.low)

    def over_steps(self, model: Array, size: Callable[[Array], Array] = lambda x: x) -> Array:
        """The mean `size` of what one step of a `model` or chain adds to these values."""
        shape = (-1,) + (1,) * (model.successor.ndim - 1)
        here = jax.tree.map(lambda part: part.reshape(shape), self)
        return sum_rows(lambda p, j: p * size(self[j] - here), model.probability, model.successor)


@pytree
class Chain:
    """`successor` and `probability` `[S, K]`, and for a discount γ the chance 1 - γ of `ending`.

    The probabilities already hold the factor γ.
    """

    successor: Array
    probability: Array
    ending: Array | None

    @classmethod
    def of(cls, mdp: Array, policy: Array | None, ending: Array | None) -> "Chain":
        """The chain of a canonical `mdp` under a deterministic `policy`, or of its only action."""
        successor, probability = (
            table[:, 0] if policy is None or mdp.num_actions == 1 else follow(policy, table)
            for table in (mdp.successor, mdp.probability)
        )
        return cls(successor, probability * continuing(ending), ending)

    def __len__(self) -> int:
        return len(self.successor)

    def expect(self, values: Array) -> Array:
        return SparseMDP(self.successor, self.probability, None).expect(values)

    def change(self, values: Wide) -> Array:
        """(P - I) `values`."""
        moving = values.over_steps(self)
        return moving if self.ending is None else moving - self.ending * values.rounded

    def spread(self, mass: Array) -> Array:
        """`mass` P."""
        return add_at(jnp.zeros_like(mass), self.successor, self.probability * mass[:, None])


def continuing(ending: Array | None) -> Array:
    return 1 if ending is None else 1 - ending
