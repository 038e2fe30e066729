"""The partially observable Markov decision process."""

from dataclasses import KW_ONLY, replace

import jax.numpy as jnp
import numpy as np

from jaxmdp._base import Array, as_float, first_index, is_concrete, pytree
from jaxmdp.models._rows import (
    check_finite,
    check_rows,
    check_shape,
    lists_to_arrays,
    normalise,
    start_distribution,
)


@pytree
class POMDP:
    """A finite partially observable process whose rewards are to be maximised.

    Attributes:
        transition: `[S, A, S]` probabilities, next state last; `[S, A, K]` with `successor`.
        observation: `[S, A, O]` probabilities, by the state *arrived in* and the action taken.
        reward: `[S, A]`, `[S, A, K]` or `[S, A, K, O]`, where `K` is the last axis of
            `transition`. An axis that the reward does not depend on may have length 1.
        start: `[S]` distribution of the first state; uniform by default.
        successor: int `[S, A, K]`, the state that each entry of `transition` leads to. It
            keeps a large model sparse; unused entries have probability 0.
    """

    transition: Array
    observation: Array
    reward: Array
    start: Array | None = None
    _: KW_ONLY
    successor: Array | None = None

    def __post_init__(self) -> None:
        lists_to_arrays(self)

    @property
    def num_states(self) -> int:
        return self.transition.shape[-3]

    @property
    def num_actions(self) -> int:
        return self.transition.shape[-2]

    @property
    def num_observations(self) -> int:
        return self.observation.shape[-1]

    def reward_by_outcome(self) -> Array:
        """The reward with all four axes, so that it broadcasts to `[S, A, K, O]`."""
        return self.reward.reshape(self.reward.shape + (1,) * (4 - self.reward.ndim))

    def successors(self) -> Array:
        """The state `[S, A, K]` that each entry of `transition` leads to."""
        if self.successor is not None:
            return self.successor
        return np.broadcast_to(np.arange(self.num_states), self.transition.shape)

    def mean_reward(self) -> Array:
        """The expected reward `[S, A]`."""
        reward = self.reward_by_outcome()
        if reward.shape[3] > 1:
            seen = self.observation[self.successors(), np.arange(self.num_actions)[:, None]]
            reward = (reward * seen).sum(3, keepdims=True)
        return (self.transition * reward[..., 0]).sum(2)

    def canonical(self) -> "POMDP":
        """The model in one float type, with rows that sum to 1, mean rewards and no defaults."""
        *rows, reward = as_float(self.transition, self.observation, self.reward)
        start = start_distribution(self.start, self.num_states, reward.dtype)
        transition, observation = map(normalise, rows)
        model = POMDP(
            transition, observation, reward, start, successor=jnp.asarray(self.successors())
        )
        return replace(model, reward=model.mean_reward())

    def check(self) -> None:
        """Raise `ValueError` at the first fault. Under a JAX transform, only shapes are seen."""
        self._check_shapes()
        if not is_concrete(self):
            return
        check_rows("transition", self.transition, ("state", "action", "next state"))
        check_rows("observation", self.observation, ("next state", "action", "observation"))
        check_finite("reward", self.reward, ("state", "action", "next state", "observation"))
        if self.start is not None:
            check_rows("start", self.start, ("state",))
        if self.successor is not None:
            successor = np.asarray(self.successor)
            if (bad := ~np.isin(successor, np.arange(self.num_states))).any():
                index = first_index(bad)
                raise ValueError(f"successor{list(index)} is {successor[index]}, not a state")

    def _check_shapes(self) -> None:
        for name in ("transition", "observation"):
            shape = np.shape(getattr(self, name))
            if len(shape) != 3 or 0 in shape:
                raise ValueError(f"{name} has shape {list(shape)}; it must have three axes")
        states, actions, _ = self.transition.shape
        if self.successor is None:
            check_shape("transition", self.transition, (states, actions, states))
        else:
            check_shape("successor", self.successor, self.transition.shape)
        check_shape("observation", self.observation, (states, actions, self.num_observations))
        full, shape = (*self.transition.shape, self.num_observations), np.shape(self.reward)
        if not 2 <= len(shape) <= 4 or any(
            n not in (1, m) for n, m in zip(shape, full, strict=False)
        ):
            check_shape("reward", self.reward, full[:2], full[:3], full)
        if self.start is not None:
            check_shape("start", self.start, (states,))
