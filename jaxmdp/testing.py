"""Checks for agents of your own."""

from typing import Any

import jax
import numpy as np

from jaxmdp._base import Array, pytree
from jaxmdp.runner import Agent, Model, PeriodicAgent, Run, Transition, simulate
from jaxmdp.runner.saving import plain

__all__ = ["check_agent"]


@pytree
class _StepByStep:
    """An agent with its periodic interface hidden."""

    agent: Agent

    def init(self, key: Array) -> Any:
        return self.agent.init(key)

    def act(self, state: Any, key: Array, observation: Array) -> Array:
        return self.agent.act(state, key, observation)

    def update(self, state: Any, transition: Transition) -> Any:
        return self.agent.update(state, transition)


def check_agent(agent: Agent, model: Model, *, periods: int = 50, seeds: int = 4) -> None:
    """Run `agent` under `jit` and `vmap`, and compare a `PeriodicAgent`'s two paths.

    Raises:
        AssertionError: naming the first result in which `update_period` and `update` differ.
    """
    periodic = isinstance(agent, PeriodicAgent)
    steps = periods * getattr(agent, "period", 1)
    fast = simulate(0, agent, model, steps, seeds, checkpoints=periods)
    if not periodic:
        return
    slow = simulate(0, _StepByStep(agent), model, steps, seeds, checkpoints=periods)
    for (name, ours), (_, theirs) in zip(_results(fast), _results(slow), strict=True):
        slack = (
            1e-4 * abs(theirs[np.isfinite(theirs)]).max(initial=0)
            if theirs.dtype.kind == "f"
            else 0
        )
        np.testing.assert_allclose(
            ours, theirs, 0, slack, err_msg=f"update_period and update disagree in run{name}"
        )


def _results(run: Run) -> list[tuple[str, np.ndarray]]:
    return [
        (jax.tree_util.keystr(path), plain(leaf)) for path, leaf in jax.tree.leaves_with_path(run)
    ]
