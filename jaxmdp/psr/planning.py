"""Training a planner for many seeds, and scoring its greedy policy along the way."""

from collections.abc import Callable, Mapping
from typing import Any

import jax
import numpy as np

from jaxmdp._base import Array, check_choice, check_count, pytree
from jaxmdp._base.settings import accepted, check_settings
from jaxmdp.psr.learning import LEARNERS, learn
from jaxmdp.psr.q_learning import QLearning, QState, check_rates, cmac, q_learning
from jaxmdp.psr.state_history import Learned
from jaxmdp.runner import Model, Progress, simulate
from jaxmdp.runner.rollout import Checkpoints, schedule
from jaxmdp.runner.seeds import as_key

PLANNERS: dict[str, Callable[..., QLearning]] = {"q-learning": q_learning, "cmac": cmac}
STEPS = 1_000_000
SCORING_STEPS = 100_000


@pytree
class Plan:
    """A planner's results, with a leading axis of seeds on all but `checkpoints`.

    Attributes:
        checkpoints: `[C]`, the steps of training after which the policy was scored.
        rewards: `[C]`, the greedy policy's reward per step at each.
        policy: the last greedy policy, as an agent.
        learned: the model that was planned in.
    """

    checkpoints: Array
    rewards: Array
    policy: QLearning
    learned: Learned

    @property
    def average_reward(self) -> Array:
        return self.rewards[:, -1]

    @property
    def interaction_steps(self) -> Array:
        """The steps spent on learning the model and the policy; scoring is not counted."""
        return self.learned.interaction_steps + int(self.checkpoints[-1])


def plan(
    key: Array,
    learned: Learned,
    model: Model,
    planner: str = "q-learning",
    *,
    steps: int = STEPS,
    checkpoints: Checkpoints = 1,
    scoring_steps: int = SCORING_STEPS,
    progress: Progress = None,
    **settings: Any,
) -> Plan:
    """Train a planner on `model` with each seed's learned state, and score it.

    Args:
        key: a JAX key or an integer.
        learned: from `learn`.
        model: the system to interact with.
        planner: "q-learning" or "cmac", with the settings of `q_learning` or `cmac`.
        steps: of training.
        checkpoints: how many times to score the greedy policy, or after which steps.
        scoring_steps: the length of each scoring run, which starts afresh and does not learn.
        progress: as for `simulate`, over the training.
    """
    check_choice("planner", planner, PLANNERS)
    check_settings(settings, PLANNERS[planner])
    (training_key, scoring_key), seeds = jax.random.split(as_key(key)), len(learned.rank)
    agents = [_agent(planner, _seed(learned, index), settings) for index in range(seeds)]
    agent = jax.tree.map(lambda *leaves: np.stack(leaves), *agents)
    options = {"stacked": True, "checkpoints": checkpoints, "record": _values, "progress": progress}
    run = simulate(training_key, agent, model, steps, seeds, **options)  # type: ignore[arg-type]
    if not np.isfinite(run.final_state.values).all():
        raise RuntimeError(f"{planner} diverged; lower its rate")

    stops = len(run.checkpoints)
    copies = jax.tree.map(lambda leaf: np.repeat(leaf, stops, 0), agent.greedy(None))
    policies = copies.greedy(np.concatenate(run.records))
    scores = simulate(
        scoring_key, policies, model, scoring_steps, seeds * stops, checkpoints=1, stacked=True
    )
    rewards = scores.average_reward.reshape(seeds, stops)
    return Plan(run.checkpoints, rewards, agent.greedy(run.final_state.values), learned)


def learn_and_plan(
    key: Array,
    model: Model,
    learner: str = "state-history",
    planner: str = "q-learning",
    *,
    seeds: int = 1,
    steps: int = STEPS,
    checkpoints: Checkpoints = 1,
    scoring_steps: int = SCORING_STEPS,
    progress: Progress = None,
    settings: Mapping[str, Any] | None = None,
) -> Plan:
    """`learn`, then `plan`, each with the `settings` that it takes. This is `jaxmdp psr`."""
    settings = settings or {}
    check_choice("learner", learner, LEARNERS)
    check_choice("planner", planner, PLANNERS)
    check_settings(settings, LEARNERS[learner], PLANNERS[planner])
    # Learning is slow, so what planning would refuse is refused first.
    check_rates(**accepted(check_rates, settings))
    schedule(steps, checkpoints, 1)
    check_count("scoring_steps", scoring_steps)
    learning_key, planning_key = jax.random.split(as_key(key))
    learned = learn(
        learning_key, model, learner, seeds=seeds, **accepted(LEARNERS[learner], settings)
    )
    return plan(
        planning_key,
        learned,
        model,
        planner,
        steps=steps,
        checkpoints=checkpoints,
        scoring_steps=scoring_steps,
        progress=progress,
        **accepted(PLANNERS[planner], settings),
    )


def _seed(learned: Learned, index: int) -> Learned:
    return jax.tree.map(lambda leaf: leaf[index], learned)


def _agent(planner: str, learned: Learned, settings: dict[str, Any]) -> QLearning:
    if planner == "cmac":
        return cmac(learned.psr, **settings)
    return q_learning(learned.psr, learned.histories, **settings)


def _values(state: QState) -> Array:
    return state.values
