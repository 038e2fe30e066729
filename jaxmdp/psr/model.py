"""The linear predictive state representation."""

import jax
import jax.numpy as jnp

from jaxmdp._base import Array, as_float, matmul, pytree, take
from jaxmdp.psr.alphabet import Alphabet
from jaxmdp.psr.trace import Trace
from jaxmdp.runner import Simulator, Step
from jaxmdp.runner.sampling import random_words, uniform_of


@pytree
class PSR:
    """A model whose state is p(Q | h), the probabilities of its core tests after history h.

    The methods are pure and differentiable. Those that take `events` take a `Trace` or a vector
    of indices padded with -1, and begin at `vector`, which is `initial` by default. Axes of
    length `K` may have room to spare; entries beyond `rank` are zero.

    Attributes:
        alphabet: the `E` events.
        core_tests: int `[K, L]`, each test's events, padded with -1. None if the state is held
            as the probabilities of hidden states, from which every test follows linearly too.
        rank: the dimension of the state.
        initial: `[K]`, the prediction vector of the empty history.
        predictor: `[E, K]`, the paper's m_ao.
        operator: `[E, K, K]`, the paper's M_ao.
        reward: `[A, K]`; `reward @ vector` is each action's expected reward.
        recovery: `[E, K]`, a typical prediction vector after each event.
        floor: the probability under which the model cannot tell an event from impossible.

    >>> from jaxmdp import psr, zoo
    >>> tiger = psr.from_pomdp(zoo.tiger())
    >>> hear_left = tiger.alphabet.event(action=0, observation=0, cost=1.0)
    >>> print(f"{tiger.probability([hear_left, hear_left]):.4f}")
    0.3725
    """

    alphabet: Alphabet
    core_tests: Array | None
    rank: Array
    initial: Array
    predictor: Array
    operator: Array
    reward: Array
    recovery: Array
    floor: Array

    @property
    def num_actions(self) -> int:
        return self.alphabet.num_actions

    @property
    def num_observations(self) -> int:
        return self.alphabet.num_observations

    def predict(self, vector: Array) -> Array:
        """The probability `[E]` of each event, if its action is taken.

        Each action's sum to 1. None is negative, and under a learned model none is zero.
        """
        raw = matmul(self.predictor, vector)
        least = jnp.asarray(self.floor, raw.dtype) / self.alphabet.size
        raw = _clipped(raw, least, None)
        member = jnp.asarray(self.alphabet.membership, raw.dtype)
        return raw / take(matmul(raw, member), self.alphabet.action)

    def expected_reward(self, vector: Array) -> Array:
        """The mean reward `[A]` of each action."""
        within_levels = self.reward - self.alphabet.mean_reward(self.predictor)
        return self.alphabet.mean_reward(self.predict(vector)) + matmul(within_levels, vector)

    def update(self, vector: Array, event: Array) -> Array:
        """The prediction vector after `event` (Liu, Li and Liu, eq. 4).

        After an event that the model thought impossible, it starts again from `recovery`.
        """
        probability = matmul(take(self.predictor, event), vector)
        possible = probability > self._resolution(probability.dtype)
        updated = matmul(vector, take(self.operator, event)) / jnp.where(possible, probability, 1)
        updated = _clipped(updated, 0, 1)
        possible &= updated.max() > 0
        updated = jnp.where(possible, updated, take(self.recovery, event))
        return jnp.where(take(self.alphabet.done, event), self.initial, updated)

    def filter(self, events: Trace | Array, vector: Array | None = None) -> Array:
        """The prediction vectors `[T + 1, K]` before each event, and after the last."""
        trace = self._trace(events)

        def one_step(vector: Array, step: tuple[Array, Array]) -> tuple[Array, Array]:
            event, ends = step
            updated = jnp.where(ends, self.initial, self.update(vector, jnp.maximum(event, 0)))
            return jnp.where(event < 0, vector, updated), vector

        steps = trace.event, jnp.append(trace.fresh, False)[1:]
        last, before = jax.lax.scan(one_step, self._first(vector), steps)
        known = (trace.event < self.alphabet.size).all()
        return jnp.where(known, jnp.vstack([before, last]), jnp.nan)

    def step_probabilities(self, events: Trace | Array, vector: Array | None = None) -> Array:
        """p(event | history, action) `[T]` of each step; 1 for padding."""
        event, before = self._trace(events).event, self.filter(events, vector)[:-1]
        chance = jax.vmap(lambda v, e: take(self.predict(v), jnp.maximum(e, 0)))(before, event)
        return jnp.where(event < 0, 1, chance)

    def probability(self, test: Array, vector: Array | None = None) -> Array:
        """The probability that a `test`, a vector of events, succeeds if its actions are taken."""
        return self.step_probabilities(test, vector).prod()

    def log_likelihood(self, events: Trace | Array, vector: Array | None = None) -> Array:
        """The log-probability of the observations and rewards, given the actions."""
        return jnp.log(self.step_probabilities(events, vector)).sum()

    def prediction_error(self, events: Trace | Array, vector: Array | None = None) -> Array:
        """The mean squared distance between a step's prediction and its outcome (Brier)."""
        trace, before = self._trace(events), self.filter(events, vector)[:-1]
        action, indices = jnp.asarray(self.alphabet.action), jnp.arange(self.alphabet.size)

        def error(vector: Array, event: Array) -> Array:
            miss = self.predict(vector) - (indices == event).astype(vector.dtype)
            return jnp.where((action == action[event]) & (event >= 0), miss**2, 0).sum()

        return jax.vmap(error)(before, trace.event).sum() / trace.length.astype(before.dtype)

    def sample(self, key: Array, actions: Array, vector: Array | None = None) -> Array:
        """Events `[T]` drawn from the model under `actions` `[T]`."""

        def one_step(vector: Array, step: tuple[Array, Array]) -> tuple[Array, Array]:
            event = self._draw(vector, *step)
            return self.update(vector, event), event

        actions = jnp.asarray(actions, jnp.int32)
        steps = jax.random.split(key, len(actions)), actions
        return jax.lax.scan(one_step, self._first(vector), steps)[1]

    def simulator(self) -> Simulator:
        """The model as a system that any agent can run on. Each event pays its mean reward."""
        sizes = self.num_actions, self.num_observations
        return Simulator(
            _reset, _step, num_actions=sizes[0], num_observations=sizes[1], args=(self,)
        )

    def _draw(self, vector: Array, key: Array, action: Array) -> Array:
        """An event of `action`; one past the last if the model knows none."""
        chances = jnp.where(self.alphabet.action == action, self.predict(vector), 0)
        cumulative = jnp.cumsum(chances)
        point = uniform_of(random_words(key)[0]).astype(chances.dtype) * cumulative[-1]
        return (cumulative <= point).sum(dtype=jnp.int32)

    def _resolution(self, dtype: Array) -> Array:
        """The least probability that it is safe to divide by."""
        if self.core_tests is None:
            # Sums of products of probabilities lose no digits.
            return jnp.finfo(dtype).tiny
        return jnp.maximum(jnp.asarray(self.floor, dtype), 16 * jnp.finfo(dtype).eps)

    def _first(self, vector: Array | None) -> Array:
        return as_float(self.initial if vector is None else vector, self.operator)[0]

    @staticmethod
    def _trace(events: Trace | Array) -> Trace:
        if isinstance(events, Trace):
            return events
        event = jnp.asarray(events)
        if event.ndim != 1 or (event.size and not jnp.issubdtype(event.dtype, jnp.integer)):
            raise ValueError(
                f"events must be a vector of integers, not {event.dtype}{list(event.shape)}"
            )
        return Trace(event.astype(jnp.int32), jnp.zeros(len(event), bool), None)


def _clipped(values: Array, low: Array, high: Array) -> Array:
    """`clip`, but a value keeps its derivative if only rounding put it out of range."""
    clipped = jax.lax.stop_gradient(jnp.clip(values, low, high))
    sure = abs(clipped - values) < jnp.finfo(values.dtype).eps ** 0.75
    return clipped + jnp.where(sure, values - jax.lax.stop_gradient(values), 0)


def _reset(key: Array, psr: PSR) -> tuple[Array, Array]:
    return psr._first(None), jnp.int32(0)


def _step(vector: Array, key: Array, action: Array, psr: PSR) -> Step:
    drawn, alphabet = psr._draw(vector, key, action), psr.alphabet
    event = jnp.minimum(drawn, alphabet.size - 1)
    return Step(
        psr.update(vector, event),
        take(alphabet.observation, event),
        cost=jnp.where(drawn == event, -take(alphabet.reward, event), jnp.nan),
        done=take(alphabet.done, event),
    )
