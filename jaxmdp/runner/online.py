"""Stepping an agent against a real system, from ordinary Python."""

import math
import numbers
from collections.abc import Hashable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxmdp._base import Array, check_range
from jaxmdp.models import Labels, Log
from jaxmdp.models._rows import check_shape
from jaxmdp.runner.contract import Agent, Transition, warn_of_unexplained
from jaxmdp.runner.packing import Packing
from jaxmdp.runner.rollout import check_agent
from jaxmdp.runner.sampling import key_of, stream_of, words_at
from jaxmdp.runner.seeds import as_key
from jaxmdp.runner.simulator import as_index


class Online:
    """An agent with its state, its random numbers and its compiled step.

    Call `act` and `update` in turn. With `labels`, observations and actions go by name.

    >>> from jaxmdp import adaptive, zoo
    >>> online = Online(adaptive.thompson(zoo.trap()), Labels(("busy", "idle"), ("wait", "try")))
    >>> online.act("busy") in ("wait", "try")
    True
    >>> online.update(cost=1.0, next_observation="idle")
    """

    def __init__(self, agent: Agent, labels: Labels | None = None, *, key: Array = 0) -> None:
        check_agent(agent)
        self.agent, self.labels = jax.tree.map(jnp.asarray, agent), labels
        seen = labels and (labels.observations or labels.states)
        self._observations = _Names("observation", seen, getattr(agent, "num_observations", None))
        self._actions = _Names(
            "action", labels and labels.actions, getattr(agent, "num_actions", None)
        )
        init_key, act_key = jax.random.split(as_key(key))
        self._stream = jax.device_get(stream_of(act_key))
        state = jax.jit(lambda agent, key: agent.init(key))(self.agent, init_key)
        self._packing = Packing.of(state)
        self._step = jax.jit(self._traced_step, donate_argnums=0)
        self._dtype = jnp.result_type(float)
        self.steps, self._pending, self._ready = 0, None, None
        self._set(state)

    @property
    def state(self) -> Any:
        """The agent's state, on the host."""
        return jax.device_get(self._packing.unpack(self._packed))

    def act(self, observation: Hashable) -> Any:
        """The action to take. Asking again before an `update` gives the same answer."""
        index = self._observations.index(observation)
        if self._ready is None or self._ready[0] != index:
            self._advance(False, 0, 0, 0.0, 0, False, index)
        self._pending = self._ready
        return self._actions.name(self._ready[1])

    def update(
        self,
        cost: float,
        next_observation: Hashable,
        *,
        done: bool = False,
        action: Hashable | None = None,
    ) -> None:
        """Tell the agent what followed the last `act`; give `action` if another one was taken."""
        if self._pending is None:
            raise RuntimeError("update must follow act")
        if not (isinstance(cost, numbers.Real | np.ndarray | jax.Array) and math.isfinite(cost)):
            raise ValueError(f"cost must be a finite number, not {cost!r}")
        observation, taken = self._pending
        taken = taken if action is None else self._actions.index(action)
        arrived = self._observations.index(next_observation)
        self.steps, self._pending = self.steps + 1, None
        self._advance(True, observation, taken, cost, arrived, done, arrived)
        if self.steps & (self.steps - 1) == 0 and self.steps >= _FIRST_CHECK:
            warn_of_unexplained(self.agent, self.state)

    def warm_start(self, history: Log | Array) -> None:
        """Learn from a `Log`, or from counts `[S, A, S]` of past transitions."""
        sizes = self._observations.size, self._actions.size
        needs_costs = getattr(self.agent, "needs_costs", True)
        state, at_once = self._packing.unpack(self._packed), hasattr(self.agent, "warm_start")
        if isinstance(history, Log):
            history.check(*sizes, needs_costs)
            state = (
                _absorb(self.agent, state, *history.grouped())
                if at_once
                else _replay(self.agent, state, history)
            )
        elif needs_costs or not at_once:
            raise ValueError("this agent learns from more than counts; give it a Log with costs")
        else:
            state = _absorb(self.agent, state, *_listed(history, sizes))
        self._set(state)
        warn_of_unexplained(self.agent, self.state)

    def snapshot(self) -> dict[str, Any]:
        """All that has changed since the agent was built, for `jaxmdp.io.save`."""
        pending = np.array(self._pending or (-1, -1))
        return {
            "state": self.state,
            "steps": np.array(self.steps),
            "pending": pending,
            "stream": np.array(self._stream),
        }

    def restore(self, snapshot: dict[str, Any]) -> None:
        """Go on from a `snapshot` of the same agent."""
        self._set(snapshot["state"])
        self._stream, self.steps = tuple(snapshot["stream"]), int(snapshot["steps"])
        observation, action = map(int, snapshot["pending"])
        self._pending = self._ready = (observation, action) if action >= 0 else None
        self._step = jax.jit(self._traced_step, donate_argnums=0)

    def _set(self, state: Any) -> None:
        self._packed, self._ready = self._packing.pack(state), None

    def _advance(
        self,
        learn: bool,
        observation: int,
        action: int,
        cost: float,
        arrived: int,
        done: bool,
        current: int,
    ) -> None:
        # One small array in and one number out: each further buffer costs microseconds.
        inputs = np.array(
            [learn, observation, action, arrived, done, current, self.steps % 2**31, 0, 0], np.int32
        )
        inputs[-2:].view(self._dtype)[0] = cost
        self._packed, chosen = self._step(self._packed, inputs)
        self._ready = current, int(np.asarray(chosen))

    def _traced_step(self, packed: Array, inputs: Array) -> tuple[Array, Array]:
        """Learn from a step if there was one, and choose the next action ahead of time."""
        learn, observation, action, arrived, done, current, steps = inputs[:-2]
        seen = Transition(observation, action, inputs[-2:].view(self._dtype)[0], arrived, done > 0)
        state = self._packing.unpack(packed)
        state = jax.lax.cond(learn > 0, lambda: self.agent.update(state, seen), lambda: state)
        chosen = self.agent.act(state, key_of(words_at(self._stream, steps)), current)
        return self._packing.pack(state), as_index("an action", chosen)


_FIRST_CHECK = 16


class _Names:
    """The indices of a set of labels; with none, the indices are their own names."""

    def __init__(self, kind: str, labels: Sequence[Hashable] | None, size: int | None) -> None:
        self._kind, self._labels = kind, labels
        self._indices = {label: index for index, label in enumerate(labels or ())}
        self.size = len(labels) if labels else size or 2**31 - 1
        if labels and (len(self._indices), size or self.size) != (self.size, self.size):
            raise ValueError(
                f"the agent needs {size or self.size} different {kind} labels, not {list(labels)}"
            )

    def index(self, name: Any) -> int:
        if self._labels:
            if name not in self._indices:
                raise ValueError(
                    f"unknown {self._kind} {name!r}; the labels are {list(self._labels)}"
                )
            return self._indices[name]
        if not (hasattr(name, "__index__") and 0 <= name < self.size):
            raise ValueError(
                f"an {self._kind} is a whole number from 0 to {self.size - 1}, not {name!r}"
            )
        return int(name)

    def name(self, index: int) -> Any:
        if not 0 <= index < self.size:
            raise ValueError(f"the agent chose {self._kind} {index}, which does not exist")
        return self._labels[index] if self._labels else index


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


def _replay(agent: Agent, state: Any, log: Log) -> Any:
    observation, action, arrived = log.indices()
    cost = np.zeros(len(log)) if log.cost is None else np.asarray(log.cost, float)
    done = np.zeros(len(log), bool) if log.done is None else np.asarray(log.done, bool)
    steps = Transition(observation, action, cost, arrived, done)
    return jax.lax.scan(lambda state, step: (agent.update(state, step), None), state, steps)[0]
