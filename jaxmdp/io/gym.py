"""Gymnasium environments, in both directions. Gymnasium is imported on first use."""

from typing import Any

import numpy as np

from jaxmdp._base import check_choice
from jaxmdp.models import SparseMDP
from jaxmdp.runner import Model


def from_gymnasium(environment: Any, termination: str) -> SparseMDP:
    """The MDP of a toy-text environment such as FrozenLake, Taxi or CliffWalking.

    Its rewards are negated, and any time limit is ignored.

    Args:
        environment: one with a table `P` and an `initial_state_distrib`.
        termination: "absorb" ends in one more state, the last, which is free: the discounted
            value is then an episode's. "restart" begins the next episode at once: the average
            cost is then that of each step of endless episodes.
    """
    check_choice("termination", termination, ("absorb", "restart"))
    inner = getattr(environment, "unwrapped", environment)
    if not (hasattr(inner, "P") and hasattr(inner, "initial_state_distrib")):
        raise TypeError(f"{type(inner).__name__} has no table P and initial_state_distrib")
    if getattr(inner, "fickle_passenger", False):
        raise ValueError("a fickle passenger is not in the environment's table P")
    start = np.asarray(inner.initial_state_distrib, float)
    states, actions, absorb = len(start), len(inner.P[0]), termination == "absorb"
    afterwards = (
        [(states, 1.0)] if absorb else [(state, start[state]) for state in np.flatnonzero(start)]
    )
    rows: list[tuple] = [(states, action, states, 1.0, 0.0) for action in range(actions * absorb)]
    rows += [
        (state, action, target, chance * share, 0.0 - reward)
        for state, action in np.ndindex(states, actions)
        for chance, arrived, reward, ended in inner.P[state][action]
        for target, share in (afterwards if ended else [(arrived, 1.0)])
    ]
    state, action, arrived, chance, cost = map(np.array, zip(*rows, strict=True))
    start = np.pad(start, (0, int(absorb)))
    return SparseMDP.from_coordinates(state, action, arrived, chance, cost, start=start)


def to_gymnasium(model: Model) -> Any:
    """`model` as a `gymnasium.Env`, which pays the negated cost.

    An MDP's forbidden action leaves the state as it is, at the model's highest cost, and `info`
    holds an `action_mask`. For episodes, pass `as_simulator(model, goals=...)`; a simulator has
    no mask, and its forbidden action is an error.
    """
    from jaxmdp.io._environment import Environment

    return Environment(model)
