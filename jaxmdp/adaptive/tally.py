"""All that transitions and costs have to say: their counts and sums."""

from dataclasses import replace

import jax.numpy as jnp

from jaxmdp._base import Array, add_at, pytree

# Steps between foldings of recent sums, and renewals of whatever else would drift.
RENEWAL_STEPS = 2**15


@pytree
class Tally:
    """What was seen in some number of `steps`.

    Attributes:
        counts: int `[S, A, K]`.
        sums: `[2, ...]`, if costs are learned: old sums and recent ones, kept apart because a
            large float32 stops growing.
    """

    counts: Array
    sums: Array | None
    steps: Array

    @classmethod
    def empty(cls, shape: tuple[int, ...], costs: Array | None) -> "Tally":
        sums = None if costs is None else jnp.zeros((2, *costs.shape), costs.dtype)
        return cls(jnp.zeros(shape, jnp.int32), sums, jnp.int32(0))

    def add(self, outcome: Array, cost: Array | None, times: Array | None = None) -> "Tally":
        """Count the flat indices `outcome` `[n]`, each so many `times`, and sum their costs."""
        counts = add_at(self.counts.reshape(-1), outcome, 1 if times is None else times)
        steps = self.steps + (len(outcome) if times is None else times.sum(dtype=jnp.int32))
        counted = Tally(counts.reshape(self.counts.shape), None, steps)
        if self.sums is None:
            return counted
        old, recent = self.sums
        cost = jnp.asarray(cost, old.dtype) * (1 if times is None else times.astype(old.dtype))
        recent = add_at(recent.reshape(-1), outcome // (counts.size // old.size), cost).reshape(
            old.shape
        )
        folded = jnp.where(steps // RENEWAL_STEPS > self.steps // RENEWAL_STEPS, recent, 0)
        return replace(counted, sums=jnp.stack([old + folded, recent - folded]))

    def costs(self) -> tuple[Array, Array]:
        """How many costs each sum holds, and their mean."""
        total = jnp.sum(jnp.asarray(self.sums), 0)
        number = (self.counts if total.ndim == 3 else self.counts.sum(-1)).astype(total.dtype)
        return number, total / jnp.maximum(number, 1)
