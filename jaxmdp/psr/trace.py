"""A run spelled in events: what the learners and the PSR's primitives read."""

import jax.numpy as jnp

from jaxmdp._base import Array, add_at, as_float, pytree, take
from jaxmdp.models import Log
from jaxmdp.psr.alphabet import Alphabet
from jaxmdp.runner import Transition


@pytree
class Trace:
    """One run, or episodes end to end; each field is `[T]`.

    Attributes:
        event: indices into an alphabet. Padding with -1 at the end lets runs of unequal
            length be stacked.
        fresh: whether the step is the first of an episode.
        reward: as it was paid, before any binning.
    """

    event: Array
    fresh: Array
    reward: Array

    @classmethod
    def of(cls, steps: Log | Transition, alphabet: Alphabet) -> "Trace":
        """Spell a `Log`, or the result of `random_run`. Pure."""
        size = len(steps.action)
        done = jnp.broadcast_to(False if steps.done is None else steps.done, size).astype(bool)
        cost = as_float(jnp.zeros(size) if steps.cost is None else steps.cost)[0]
        event = alphabet.event(steps.action, jnp.asarray(steps.next_observation), cost, done)
        return cls(event, jnp.append(True, done[:-1]), 0 - cost)

    @property
    def length(self) -> Array:
        """The steps that are not padding."""
        return (self.event >= 0).sum(-1, dtype=jnp.int32)

    @property
    def episodes(self) -> Array:
        return (self.fresh & (self.event >= 0)).sum(-1, dtype=jnp.int32)

    def shares(self, alphabet: Alphabet) -> Array:
        """The share `[E]` of each event among those of its action; never 0."""
        times = add_at(jnp.zeros(alphabet.size + 1, jnp.int32), jnp.asarray(self.event) + 1, 1)
        times = times[1:].astype(jnp.float32) + 0.5
        totals = add_at(jnp.zeros(alphabet.num_actions, jnp.float32), alphabet.action, times)
        return times / take(totals, alphabet.action)

    def after(self, steps: Array) -> "Trace":
        """All but the first `steps`, padded to the same shape."""
        rolled = Trace(*(jnp.roll(leaf, -steps) for leaf in (self.event, self.fresh, self.reward)))
        return rolled.first(self.length - steps)

    def first(self, steps: Array) -> "Trace":
        """The first `steps`, padded to the same shape."""
        kept = jnp.arange(self.event.shape[-1]) < steps
        return Trace(jnp.where(kept, self.event, -1), self.fresh, self.reward)
