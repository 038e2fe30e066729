"""Fitting a hidden-state model of a given size to a trace, a window of steps at a time."""

from dataclasses import replace
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree

from jaxmdp._base import Array, only_if, pytree, take
from jaxmdp.psr import hidden
from jaxmdp.psr.alphabet import Alphabet
from jaxmdp.psr.hidden import Messages, Tables, Window
from jaxmdp.psr.trace import Trace

# The trace is cut into this many lanes, which advance together. Every fifth is held out.
_LANES, _WINDOW = 64, 64
_HELD_OUT = np.arange(_LANES) % 5 == 2
# Imagined visits to each state under each action, so that nothing is ever ruled out.
_PRIOR = 0.1
_ADAM_STEPS, _ADAM_RATE = 120, 0.3
_WARM_CYCLES, _COLD_CYCLES = 2, 30
_FEWEST_UPDATES = 20
_WINDOWS_FOR_MERGING = 6


@pytree
class Data:
    """A trace of some `windows`, and the `share` `[E]` of each event among its action's."""

    trace: Trace
    alphabet: Alphabet
    share: Array
    windows: Array

    @classmethod
    def of(cls, trace: Trace, alphabet: Alphabet) -> "Data":
        windows = jnp.maximum(1, -(-trace.length // (_LANES * _WINDOW)))
        return cls(
            trace, alphabet, *jax.lax.optimization_barrier((trace.shares(alphabet), windows))
        )

    def prior(self, alive: Array, visits: float = _PRIOR) -> Tables:
        """Counts that favour none of the `alive` states."""
        each = visits * alive.astype(jnp.float32)
        even = each / each.sum()
        by_event, actions = self.share[:, None] * each, self.alphabet.num_actions
        return Tables(jnp.tile(each[:, None] * even, (actions, 1, 1)), by_event, by_event, even)

    def smooth(
        self, model: Tables, number: Array, belief: Array, both: Array = True
    ) -> tuple[Window, Messages]:
        """The messages in a window, counted round and round the trace, from the last's `belief`."""
        lanes, turn = jnp.arange(_LANES, dtype=jnp.int32), number % self.windows
        offsets = jnp.arange(_WINDOW, dtype=jnp.int32)[:, None]
        position = (lanes * self.windows + turn) * _WINDOW + offsets
        event = jnp.asarray(self.trace.event).at[position].get(mode="fill", fill_value=-1)
        fresh = jnp.asarray(self.trace.fresh).at[position].get(mode="clip") | (event < 0)
        window = Window(jnp.maximum(event, 0), fresh, (event >= 0).astype(jnp.float32))
        # A lane goes on from where the one before it ends.
        belief = take(belief, jnp.where(turn == 0, (lanes - 1) % _LANES, lanes))
        belief = belief + 1e-6 * (model.start > 0).astype(jnp.float32)
        belief = belief / belief.sum(1, keepdims=True)
        return window, hidden.smooth(model, self.alphabet, window, belief, jnp.asarray(both))

    def counts(self, model: Tables, window: Window, seen: Messages, hold_out: Array) -> Tables:
        """The counts of the whole trace, as one window suggests them."""
        weight = jnp.where(hold_out & _HELD_OUT, 0, window.weight) * self.windows.astype("float32")
        return hidden.expected_counts(model, self.alphabet, replace(window, weight=weight), seen)


@pytree
class Fit:
    """A `model` with its live states first, and what it makes of the trace.

    Attributes:
        counts: the expected counts behind it.
        held_out: the log-likelihood of each held-out lane.
        losses: `[n, n]`, from `hidden.merging_losses`.
    """

    model: Tables
    counts: Tables
    held_out: Array
    losses: Array

    @classmethod
    def untried(cls, model: Tables, counts: Tables) -> "Fit":
        held_out = jnp.zeros(_HELD_OUT.sum(), jnp.float32)
        return cls(model, counts, held_out, jnp.zeros_like(model.move[0]))

    @property
    def rank(self) -> Array:
        return (self.model.start > 0).sum(-1, dtype=jnp.int32)


def climb(data: Data, logits: Tables) -> Fit:
    """Adam, from the logarithms of a model's factors. It leaves plateaus that hold EM."""
    import optax

    adam = optax.adam(_ADAM_RATE, 0.8, 0.9, 1e-3)
    prior = data.prior(jnp.ones_like(logits.start))
    flat, unflatten = ravel_pytree(logits)

    def update(number: Array, carry: tuple) -> tuple:
        flat, moments, belief, _ = carry
        model = hidden.normalised(unflatten(jnp.exp(flat)), data.alphabet)
        window, seen = data.smooth(model, number, belief)
        counts = data.counts(model, window, seen, True)
        slope = hidden.gradient(model, data.alphabet, jax.tree.map(jnp.add, counts, prior))
        change, moments = adam.update(-ravel_pytree(slope)[0], moments)
        return jnp.clip(flat + change, -20, 20), moments, seen.after[-1], (model, counts)

    start = flat, adam.init(flat), _no_belief(logits), (logits, logits)
    return Fit.untried(*jax.lax.fori_loop(jnp.int32(0), jnp.int32(_ADAM_STEPS), update, start)[-1])


def settle(data: Data, fit: Fit, effort: Array, hold_out: Array) -> Fit:
    """Stepwise EM: quick steps, passes that average their noise, and one that scores."""
    prior, quick = data.prior(fit.model.start > 0), effort * _FEWEST_UPDATES
    updates = quick + jnp.minimum(effort, 3) * data.windows

    def maximise(number: Array, fit: Fit) -> Fit:
        # While the counts rest on a part of the trace, the prior must weigh as much more.
        boost = jnp.maximum(rate(number - 1) * data.windows.astype(jnp.float32), 1)
        smoothed = jax.tree.map(lambda n, extra: n + boost * extra, fit.counts, prior)
        cycles = jnp.where(number == 0, jnp.int32(_COLD_CYCLES), _WARM_CYCLES)
        return replace(fit, model=hidden.maximise(smoothed, data.alphabet, fit.model, cycles))

    def rate(number: Array) -> Array:
        return 1 / (1 + jnp.maximum(number - quick, 0).astype(jnp.float32) * 0.7)

    def one_window(number: Array, carry: tuple[Fit, Array]) -> tuple[Fit, Array]:
        fit = only_if(number <= updates, partial(maximise, number), carry[0])
        both = number < updates + _WINDOWS_FOR_MERGING
        window, seen = data.smooth(fit.model, number, carry[1], both)

        def expect(counts: Tables) -> Tables:
            found = data.counts(fit.model, window, seen, hold_out)
            return jax.tree.map(lambda old, new: old + rate(number) * (new - old), counts, found)

        def weigh_merges(losses: Array) -> Array:
            return losses + hidden.merging_losses(window, seen, fit.counts.visits)

        scoring = number >= updates
        by_lane = (jnp.log(seen.chance[..., 0]) * window.weight).sum(0)[_HELD_OUT]
        fit = Fit(
            fit.model,
            only_if(~scoring, expect, fit.counts),
            fit.held_out + jnp.where(scoring, by_lane, 0),
            only_if(scoring & both, weigh_merges, fit.losses),
        )
        return fit, seen.after[-1]

    start = Fit.untried(fit.model, fit.counts), _no_belief(fit.model)
    return jax.lax.fori_loop(jnp.int32(0), updates + data.windows, one_window, start)[0]


def _no_belief(model: Tables) -> Array:
    return jnp.zeros((_LANES, len(model.start)), jnp.float32)
