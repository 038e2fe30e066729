"""Simulators: a user's own, and those of the tabular models."""

from collections.abc import Callable
from dataclasses import KW_ONLY, replace
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np

from jaxmdp._base import (
    Array,
    apart,
    as_float,
    check_count,
    entry,
    program,
    pytree,
    select,
    static,
    take,
)
from jaxmdp.models import POMDP, Process, SparseMDP
from jaxmdp.models._rows import normalise, start_distribution
from jaxmdp.runner.sampling import Sampler, random_words


@pytree
class Step:
    """What a simulator's `step` returns. A reward `r` is `cost=-r`."""

    state: Any
    observation: Array
    _: KW_ONLY
    cost: Array
    done: Array = False


@pytree
class Simulator:
    """A system given by two pure functions, with integer actions and observations.

    Attributes:
        reset: `reset(key, *args)` gives the first `(state, observation)`.
        step: `step(state, key, action, *args)` gives a `Step`. One that is `done` is
            followed by a reset.
        args: leaves passed on to both, so that new values do not retrace.
    """

    reset: Callable[..., tuple[Any, Array]] = static()
    step: Callable[..., Step] = static()
    _: KW_ONLY
    num_actions: int = static()
    num_observations: int = static()
    args: tuple[Any, ...] = ()

    def begin(self, key: Array) -> tuple[Any, Array]:
        """The first state and observation."""
        state, observation = self.reset(key, *self.args)
        return state, as_index("an observation", observation)

    def advance(self, state: Any, key: Array, action: Array) -> tuple[Step, Array]:
        """One step, reset if it is `done`, and the observation to act on next.

        An action or observation that does not exist makes the cost NaN.
        """
        known = jnp.clip(action, 0, self.num_actions - 1)
        step = self.step(state, key, known, *self.args)
        if not isinstance(step, Step):
            raise ValueError(f"step must return a jaxmdp.Step, not {type(step).__name__}")
        observation, done = (
            as_index("an observation", step.observation),
            jnp.asarray(step.done, bool),
        )
        valid = (action == known) & (observation.astype(jnp.uint32) < self.num_observations)
        cost = jnp.where(valid, as_float(step.cost)[0], jnp.nan)
        state, current = step.state, observation
        if step.done is not False:
            state, current = select(
                done, self.begin(jax.random.fold_in(key, -1 % 2**32)), (state, current)
            )
        return Step(state, observation, cost=cost, done=done), current

    def check(self) -> None:
        """Raise `ValueError` if the sizes make no sense."""
        check_count("num_actions", self.num_actions)
        check_count("num_observations", self.num_observations)


def as_index(what: str, value: Array) -> Array:
    """`value` as an int32 scalar, refused if that would lose anything."""
    value = jnp.asarray(value)
    if value.shape or jnp.issubdtype(value.dtype, jnp.inexact):
        raise ValueError(f"{what} must be an integer scalar, not {value.dtype}{list(value.shape)}")
    return value.astype(jnp.int32)


Model: TypeAlias = Process | POMDP | Simulator


def as_simulator(model: Model, *, goals: Array | None = None) -> Simulator:
    """A simulator of `model`. An MDP shows its state; a POMDP's first observation is 0.

    Tabular models run as continuing tasks, unless `goals` lists the observations that end
    an episode.
    """
    if not isinstance(model, Model):
        hint = "; call a family at its true theta" if callable(model) else ""
        raise TypeError(f"expected an MDP, POMDP or Simulator, not {type(model).__name__}{hint}")
    model.check()
    simulator = model
    if not isinstance(simulator, Simulator):
        simulator = (_from_mdp if isinstance(simulator, Process) else _from_pomdp)(simulator)
    if goals is None:
        return simulator
    for goal in np.ravel(goals):
        check_count("a goal observation", goal, 0, simulator.num_observations - 1)
    is_goal = np.isin(np.arange(simulator.num_observations), goals)
    return replace(simulator, reset=_reset_inner, step=_step_to_goal, args=(simulator, is_goal))


def _reset_inner(key: Array, inner: Simulator, is_goal: Array) -> tuple[Any, Array]:
    return inner.begin(key)


def _step_to_goal(state: Any, key: Array, action: Array, inner: Simulator, is_goal: Array) -> Step:
    step = inner.step(state, key, action, *inner.args)
    return replace(step, done=step.done | take(is_goal, step.observation))


@pytree
class _Tables:
    start: Sampler
    transition: Sampler
    cost: Array
    observation: Sampler | None = None
    successor: Array | None = None


@program()
def _from_mdp(mdp: Process) -> Simulator:
    mdp = mdp.canonical()
    usable = jnp.asarray(mdp.allowed) & mdp.is_finite()
    cost = jnp.where(usable[..., None, None], mdp.cost.reshape(*usable.shape, -1, 1), jnp.nan)
    successor = mdp.successor if isinstance(mdp, SparseMDP) else None
    tables = _Tables(Sampler.of(mdp.start), Sampler.of(mdp.probability), cost, None, successor)
    return _tabular(tables, mdp.num_actions, mdp.num_states)


@program()
def _from_pomdp(pomdp: POMDP) -> Simulator:
    *rows, reward = as_float(pomdp.transition, pomdp.observation, pomdp.reward_by_outcome())
    transition, observation = map(normalise, rows)
    start = start_distribution(pomdp.start, pomdp.num_states, reward.dtype)
    valid = jnp.isfinite(transition.sum() + observation.sum() + start.sum())
    tables = _Tables(
        Sampler.of(start),
        Sampler.of(transition),
        jnp.where(valid, -reward, jnp.nan),
        Sampler.of(observation),
        None if pomdp.successor is None else pomdp.successor.astype(jnp.int32),
    )
    return _tabular(tables, pomdp.num_actions, pomdp.num_observations)


def _tabular(tables: _Tables, actions: int, observations: int) -> Simulator:
    return Simulator(
        _reset, _step, num_actions=actions, num_observations=observations, args=(tables,)
    )


def _reset(key: Array, tables: _Tables) -> tuple[Array, Array]:
    state = tables.start.draw(0, random_words(key)[0])
    return state, state if tables.observation is None else jnp.zeros_like(state)


def _step(state: Array, key: Array, action: Array, tables: _Tables) -> Step:
    moving, seeing = random_words(key)
    actions = len(tables.transition.cumulative) // tables.start.cumulative.size
    arrived = slot = apart(tables.transition.draw(state * actions + action, moving))
    if tables.successor is not None:
        arrived = entry(tables.successor, state, action, slot)
    seen = arrived
    if tables.observation is not None:
        seen = tables.observation.draw(arrived * actions + action, seeing)
    return Step(arrived, seen, cost=entry(tables.cost, state, action, slot, seen))
