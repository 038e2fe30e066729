"""Stepping an agent against a real system, from ordinary Python."""

import math
import numbers
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxmdp._base import Array, check_range
from jaxmdp.models import Labels, Log
from jaxmdp.models._rows import check_shape
from jaxmdp.runner.contract import Agent, PeriodicAgent, Transition, warn_of_unexplained
from jaxmdp.runner.loop import period_of
from jaxmdp.runner.names import Names
from jaxmdp.runner.rollout import check_contract
from jaxmdp.runner.sampling import key_of, stream_of, words_at
from jaxmdp.runner.seeds import as_key
from jaxmdp.runner.simulator import as_index

# A compiled call takes longer than all else in a step. So a period's steps are handed over
# together, and its actions are chosen ahead for every observation, if they are at most this many.
_MOST_AHEAD = 2**16
_NOTHING = object()


class Online:
    """An agent with its state, its random numbers and its compiled step.

    Call `act` and `update` in turn. With `labels`, observations and actions go by name.

    >>> from jaxmdp import adaptive, zoo
    >>> online = Online(adaptive.thompson(zoo.trap()), Labels(("busy", "idle"), ("wait", "try")))
    >>> online.act("busy") in ("wait", "try")
    True
    >>> online.update(cost=1.0, next_observation="idle")
    """

    _chosen_for: tuple[int, int] | None
    _choose: Callable[..., Array]
    _next_check: int

    def __init__(self, agent: Agent, labels: Labels | None = None, *, key: Array = 0) -> None:
        check_contract(agent)
        self.agent, self.labels, self.steps = jax.tree.map(jnp.asarray, agent), labels, 0
        seen, actions = (labels.seen, labels.actions) if labels else ((), ())
        self._observations = Names("observation", seen, getattr(agent, "num_observations", None))
        self._actions = Names("action", actions, getattr(agent, "num_actions", None))
        self._period = period_of(agent)
        self._plans_ahead = 1 < self._period <= _MOST_AHEAD // self._observations.size
        init_key, act_key = jax.random.split(as_key(key))
        self._stream = jax.device_get(stream_of(act_key))
        self._state = jax.jit(lambda agent, key: agent.init(key))(self.agent, init_key)
        self._waiting: list[tuple] = []
        self._pending: tuple[int, int] | None = None
        self._reset()

    def __repr__(self) -> str:
        return f"Online({type(self.agent).__name__}, steps={self.steps})"

    @property
    def state(self) -> Any:
        """The agent's state after every step so far, on the host."""
        state = jax.tree.map(jnp.copy, self._state)
        for step in self._waiting:
            state = _update(self.agent, state, _transitions(np.array(step)))
        return jax.device_get(state)

    def act(self, observation: Hashable = _NOTHING) -> Any:
        """The action to take. Asking again before an `update` gives the same answer.

        An agent that keeps its own state, as a PSR's policy does, needs no `observation`.
        """
        if observation is _NOTHING and getattr(self.agent, "needs_observation", True):
            raise ValueError("this agent acts on an observation, so give it one")
        index = 0 if observation is _NOTHING else self._observations.index(observation)
        if self._chosen_for != (wanted := self._occasion(index)):
            self._chosen = np.asarray(self._choose(self._state, np.array(wanted, np.int32)))
            self._chosen_for = wanted
        action = int(self._chosen[(len(self._waiting), index) if self._plans_ahead else (0, 0)])
        name, self._pending = self._actions.name(action), (index, action)
        return name

    def update(
        self,
        cost: float | None = None,
        next_observation: Hashable = _NOTHING,
        *,
        reward: float | None = None,
        done: bool = False,
        action: Hashable | None = None,
    ) -> None:
        """Tell the agent what followed the last `act`; give `action` if another one was taken."""
        if self._pending is None:
            raise RuntimeError("update must follow act")
        if next_observation is _NOTHING or (cost is None) == (reward is None):
            raise ValueError("update takes the next_observation, and either a cost or a reward")
        name, sign, value = ("cost", 1, cost) if reward is None else ("reward", -1, reward)
        if not (isinstance(value, numbers.Real | np.ndarray | jax.Array) and math.isfinite(value)):
            raise ValueError(f"{name} must be a finite number, not {value!r}")
        observation, taken = self._pending
        taken = taken if action is None else self._actions.index(action)
        arrived = self._observations.index(next_observation)
        self._waiting.append((observation, taken, arrived, bool(done), sign * float(value)))
        self.steps, self._pending = self.steps + 1, None
        if len(self._waiting) < self._period:
            return
        wanted = self._occasion(arrived, 0)
        block = np.array([*self._waiting, (*wanted, 0, 0, 0)], float)
        self._state, chosen = self._learn(self._state, _as_words(block))
        self._waiting, self._chosen, self._chosen_for = [], np.asarray(chosen), wanted
        if self.steps >= self._next_check:
            self._next_check = 2 * self.steps
            warn_of_unexplained(self.agent, jax.device_get(self._state))

    def warm_start(self, history: Log | Array) -> None:
        """Learn from a `Log`, or from counts `[S, A, S]` of past transitions."""
        sizes = self._observations.size, self._actions.size
        needs_costs = getattr(self.agent, "needs_costs", True)
        if isinstance(history, Log):
            history = self._renumbered(history) if history.labels else history
            history.check(*sizes, needs_costs)
        elif needs_costs or not hasattr(self.agent, "warm_start"):
            raise ValueError("this agent learns from more than counts; give it a Log with costs")
        if hasattr(self.agent, "warm_start"):
            grouped = history.grouped() if isinstance(history, Log) else _listed(history, sizes)
            self._state = _absorb(self.agent, self._state, *grouped)
        else:
            self._replay(history)
        self._chosen_for = None
        warn_of_unexplained(self.agent, jax.device_get(self._state))

    def snapshot(self) -> dict[str, Any]:
        """All that has changed since the agent was built, for `jaxmdp.io.save`."""
        waiting = np.full((self._period, 5), -1.0)
        waiting[: len(self._waiting)] = np.reshape(self._waiting, (-1, 5))
        return {
            "state": jax.device_get(jax.tree.map(jnp.copy, self._state)),
            "waiting": waiting,
            "pending": np.array(self._pending or (-1, -1)),
            "steps": np.array(self.steps),
            "stream": np.array(self._stream),
        }

    def restore(self, snapshot: dict[str, Any]) -> None:
        """Go on from a `snapshot` of the same agent."""
        self._state = jax.tree.map(jnp.array, snapshot["state"])
        self._waiting = [tuple(step) for step in snapshot["waiting"].tolist() if step[0] >= 0]
        observation, action = map(int, snapshot["pending"])
        self._pending = (observation, action) if action >= 0 else None
        self._stream, self.steps = tuple(snapshot["stream"]), int(snapshot["steps"])
        self._reset()

    def _reset(self) -> None:
        self._chosen, self._next_check = np.zeros(0), 0
        self._chosen_for = None
        table = (self._period, self._observations.size) if self._plans_ahead else (1, 1)
        choose = partial(_choose, self.agent, self._stream, table)

        def learn(state: Any, words: Array) -> tuple[Any, Array]:
            state = _update_period(self.agent, state, _from_words(words[:-1]))
            return state, choose(state, words[-1, :2])

        self._choose, self._learn = jax.jit(choose), jax.jit(learn, donate_argnums=0)

    def _occasion(self, observation: int, waiting: int | None = None) -> tuple[int, int]:
        """The first step and observation of the table that holds the action for this one."""
        if not self._plans_ahead:
            return self.steps % 2**31, observation
        return (self.steps - (len(self._waiting) if waiting is None else waiting)) % 2**31, 0

    def _renumbered(self, log: Log) -> Log:
        """A log with labels of its own, in the agent's indices."""
        assert log.labels is not None
        log.check(*log.sizes())
        seen = np.array(self._observations.of_log(log.labels.seen))
        taken = np.array(self._actions.of_log(log.labels.actions))
        before, action, after = log.indices()
        return Log(seen[before], taken[action], seen[after], log.cost, done=log.done, row=log.row)

    def _replay(self, log: Log) -> None:
        extra = log.ends(), np.zeros(len(log)) if log.cost is None else log.cost
        steps = np.vstack(
            [np.reshape(self._waiting, (-1, 5)), np.vstack([log.indices(), *extra]).T]
        )
        periods, rest = np.split(steps, [len(steps) // self._period * self._period])
        self._state = jax.lax.scan(
            lambda state, seen: (_update_period(self.agent, state, seen), None),
            self._state,
            _transitions(periods.reshape(-1, self._period, 5)),
        )[0]
        self._waiting = list(map(tuple, rest.tolist()))


def _choose(agent: Agent, stream: Any, shape: tuple[int, int], state: Any, first: Array) -> Array:
    def at(step: Array, observation: Array) -> Array:
        key = key_of(words_at(stream, first[0] + step))
        return as_index("an action", agent.act(state, key, first[1] + observation))

    steps, observations = (jnp.arange(size, dtype=jnp.int32) for size in shape)
    return jax.vmap(jax.vmap(at, (None, 0)), (0, None))(steps, observations)


@jax.jit
def _update(agent: Agent, state: Any, seen: Transition) -> Any:
    return agent.update(state, seen)


def _update_period(agent: Agent, state: Any, seen: Transition) -> Any:
    if isinstance(agent, PeriodicAgent):
        return agent.update_period(state, seen)
    return agent.update(state, jax.tree.map(lambda leaf: leaf[0], seen))


def _transitions(steps: np.ndarray) -> Transition:
    """From rows of observation, action, next observation, done and cost."""
    observation, action, arrived, done = np.moveaxis(steps[..., :4].astype(np.int32), -1, 0)
    return Transition(observation, action, steps[..., 4], arrived, done > 0)


def _as_words(steps: np.ndarray) -> np.ndarray:
    """Such rows as one int32 array, which is much quicker to pass than five."""
    cost = steps[:, 4:].astype(jax.dtypes.canonicalize_dtype(float))
    return np.concatenate([steps[:, :4].astype(np.int32), cost.view(np.int32)], 1)


def _from_words(words: Array) -> Transition:
    cost = words[:, 4:].view(jnp.result_type(float))[:, 0]
    return Transition(words[:, 0], words[:, 1], cost, words[:, 2], words[:, 3] > 0)


def _listed(counts: Array, sizes: tuple[int, int]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    counts = np.asarray(counts)
    check_shape("counts", counts, (*sizes, sizes[0]))
    check_range("counts", counts, 0, np.inf, "[)")
    if (counts % 1 != 0).any() or counts.sum(dtype=float) >= 2**31:
        raise ValueError("counts must be whole numbers that add up to less than 2**31")
    times = counts[counts > 0].astype(np.int32)
    return np.array(np.nonzero(counts), np.int32), np.zeros(len(times)), times


@jax.jit
def _absorb(agent: Any, state: Any, indices: Array, cost: Array, times: Array) -> Any:
    return agent.warm_start(state, Transition(indices[0], indices[1], cost, indices[2]), times)
