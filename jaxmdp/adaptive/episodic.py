"""The agent that plans anew whenever the visits to some state and action have doubled."""

from dataclasses import replace
from typing import Any, ClassVar, Protocol

import jax
import jax.numpy as jnp

from jaxmdp._base import Array, flat_index, pytree, seldom, static, take
from jaxmdp.adaptive.outline import Outline
from jaxmdp.adaptive.tally import Tally
from jaxmdp.runner import Transition
from jaxmdp.runner.sampling import stream_of, words_at


@pytree
class Plan:
    """A `policy` `[S]`, the `values` `[S]` behind it, and the `visits` `[S, A]` until then."""

    policy: Array
    values: Array
    visits: Array


class Planner(Protocol):
    name: ClassVar[str]

    def __call__(
        self, outline: Outline, tally: Tally, stream: Any, last: Plan
    ) -> tuple[Array, Array]:
        """A policy and its values, for costs rescaled to [0, 1]."""


@pytree
class EpisodicState:
    tally: Tally
    plan: Plan
    stream: tuple[Array, Array]

    @property
    def counts(self) -> Array:
        """int `[S, A, S]`, the transitions seen."""
        return self.tally.counts

    @property
    def policy(self) -> Array:
        return self.plan.policy


@pytree
class Episodic:
    """A `PeriodicAgent` that looks, after each `period`, whether its episode has ended."""

    outline: Outline
    planner: Planner
    period: int = static()

    @property
    def num_observations(self) -> int:
        return self.outline.support.shape[0]

    @property
    def num_actions(self) -> int:
        return self.outline.support.shape[1]

    @property
    def needs_costs(self) -> bool:
        return self.outline.cost is None

    @property
    def signature(self) -> list[Array]:
        return self.outline.signature

    @property
    def saved_as(self) -> str:
        return self.planner.name

    def init(self, key: Array) -> EpisodicState:
        allowed, (policy_key, stream_key) = self.outline.allowed, jax.random.split(key)
        zero = jnp.zeros(allowed.shape, jnp.float32)
        tally = Tally.empty(self.outline.support.shape, zero if self.needs_costs else None)
        policy = jax.random.categorical(policy_key, jnp.where(allowed, zero, -jnp.inf))
        plan = Plan(policy.astype(jnp.int32), zero[:, 0], zero.astype(jnp.int32))
        return EpisodicState(tally, plan, stream_of(stream_key))

    def act(self, state: EpisodicState, key: Array, observation: Array) -> Array:
        return take(state.plan.policy, observation)

    def update(self, state: EpisodicState, transition: Transition) -> EpisodicState:
        state = self._observe(state, jax.tree.map(jnp.atleast_1d, transition), None)
        return self._replan(state, state.tally.steps % self.period == 0)

    def update_period(self, state: EpisodicState, transitions: Transition) -> EpisodicState:
        return self._replan(self._observe(state, transitions, None), True)

    def warm_start(self, state: EpisodicState, seen: Transition, times: Array) -> EpisodicState:
        """The state after the transitions `seen` `[n]`, each so many `times`."""
        state = self._observe(state, seen, times)
        return replace(state, plan=_plan((self, state)))

    def unexplained(self, state: EpisodicState) -> Array:
        """How many transitions fell outside the support."""
        return (state.counts * ~self.outline.support).sum((-3, -2, -1))

    def _observe(
        self, state: EpisodicState, seen: Transition, times: Array | None
    ) -> EpisodicState:
        index = flat_index(state.counts.shape, seen.observation, seen.action, seen.next_observation)
        index = jnp.broadcast_to(index, seen.action.shape)
        return replace(state, tally=state.tally.add(index, self.outline.rescaled(seen.cost), times))

    def _replan(self, state: EpisodicState, may: Array) -> EpisodicState:
        before = state.plan.visits
        doubled = (state.counts.sum(-1, jnp.int32) - before >= jnp.maximum(before, 1)).any()
        return replace(state, plan=seldom(may & doubled, _plan, (self, state), state.plan))


def _plan(inputs: tuple[Episodic, EpisodicState]) -> Plan:
    agent, state = inputs
    stream = words_at(state.stream, state.tally.steps)
    policy, values = agent.planner(agent.outline, state.tally, stream, state.plan)
    return Plan(policy, values, state.counts.sum(-1, jnp.int32))
