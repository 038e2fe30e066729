"""The Gymnasium environment of a model."""

import math
from typing import Any

import gymnasium
import jax
import numpy as np

from jaxmdp._base import Array
from jaxmdp.models import Process
from jaxmdp.runner import Model, Simulator, as_simulator
from jaxmdp.runner.sampling import key_of


class Environment(gymnasium.Env):
    def __init__(self, model: Model) -> None:
        self._simulator = jax.device_put(as_simulator(model))
        self._state: Any = None
        self.action_space = gymnasium.spaces.Discrete(self._simulator.num_actions)
        self.observation_space = gymnasium.spaces.Discrete(self._simulator.num_observations)
        self._mask = None
        if isinstance(model, Process) and model.allowed is not None:
            self._mask = np.asarray(model.allowed, np.int8)
            self._dearest = float(model.canonical().expected_cost()[self._mask > 0].max())

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[int, dict]:
        super().reset(seed=seed)
        self._state, observation = _reset(self._simulator, self._words())
        return int(observation), self._info()

    def step(self, action: Any) -> tuple[int, float, bool, bool, dict]:
        if self._state is None:
            raise gymnasium.error.ResetNeeded("call reset before step")
        if not self.action_space.contains(action):
            raise ValueError(f"{action!r} is not in {self.action_space}")
        if self._mask is not None and not self._mask[int(self._state), action]:
            return int(self._state), 0 - self._dearest, False, False, self._info()
        step = _step(self._simulator, self._state, self._words(), np.int32(action))
        if math.isnan(cost := float(step.cost)):
            raise ValueError(f"action {action} is forbidden in this state")
        self._state = step.state
        return int(step.observation), 0 - cost, bool(step.done), False, self._info()

    def _info(self) -> dict:
        return {} if self._mask is None else {"action_mask": self._mask[int(self._state)].copy()}

    def _words(self) -> np.ndarray:
        return self.np_random.integers(2**32, size=2, dtype=np.uint32)


@jax.jit
def _reset(simulator: Simulator, words: Array) -> Any:
    return simulator.begin(key_of((words[0], words[1])))


@jax.jit
def _step(simulator: Simulator, state: Any, words: Array, action: Array) -> Any:
    return simulator.advance(state, key_of((words[0], words[1])), action)[0]
