"""Running a planner for many seeds, and scoring its policy."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import jax
import numpy as np

from jaxmdp._base import Array, check_choice, check_count, pytree
from jaxmdp._base.settings import accepted, check_settings
from jaxmdp.psr.histories import (
    MAX_HISTORIES,
    TOLERANCE,
    StateHistories,
    check_grouping,
    state_histories,
)
from jaxmdp.psr.learned import Learned
from jaxmdp.psr.learning import LEARNER, LEARNERS, learn
from jaxmdp.psr.model import PSR
from jaxmdp.psr.model_based import model_based
from jaxmdp.psr.point_based import point_based
from jaxmdp.psr.policies import VectorPolicy
from jaxmdp.psr.q_learning import QLearning, QState, check_rates, cmac, q_learning
from jaxmdp.psr.spreading import for_each_seed
from jaxmdp.runner import Model, Progress, simulate
from jaxmdp.runner.rollout import Checkpoints, schedule
from jaxmdp.runner.seeds import as_key

# Each planner's settings are those of its functions.
PLANNERS: dict[str, tuple[Callable[..., Any], ...]] = {
    "point-based": (point_based,),
    "model-based": (model_based, state_histories),
    "q-learning": (q_learning, state_histories),
    "cmac": (cmac,),
}
PLANNER = "point-based"
TRAINED = ("q-learning", "cmac")
STEPS = 1_000_000
SCORING_STEPS = 100_000


@pytree
class Plan:
    """A planner's results, with a leading axis of seeds on all but `checkpoints`.

    Attributes:
        checkpoints: `[C]`, the steps of training after which the policy was scored; just 0
            for a planner that needs none.
        rewards: `[C]`, the greedy policy's reward per step at each.
        policy: the last greedy policy, as an agent.
        learned: the model that was planned in.
    """

    checkpoints: Array
    rewards: Array
    policy: VectorPolicy | QLearning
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
    planner: str = PLANNER,
    *,
    steps: int = STEPS,
    checkpoints: Checkpoints = 1,
    scoring_steps: int = SCORING_STEPS,
    progress: Progress = None,
    **settings: Any,
) -> Plan:
    """Plan in each seed's learned model, and score the policy on `model`.

    Args:
        key: a JAX key or an integer.
        learned: from `learn`.
        model: the system to interact with.
        planner: "point-based" or "model-based", which need no interaction, or "q-learning" or
            "cmac", which train on `model`. Each takes the settings of the function of its name.
            Those that need state histories take those of `state_histories` too, and given one,
            they build the histories anew.
        steps: of training, for the planners that train.
        checkpoints: how many times to score the greedy policy, or after which steps.
        scoring_steps: the length of each scoring run, which starts afresh and does not learn.
        progress: as for `simulate`, over the training or else the seeds.
    """
    check_choice("planner", planner, PLANNERS)
    check_settings(settings, *PLANNERS[planner], without=["evidence"])
    (training_key, scoring_key), seeds = jax.random.split(as_key(key)), len(learned.rank)
    trained = planner in TRAINED
    agents, learned = policies_for(
        training_key, learned, planner, settings, None if trained else progress
    )
    agent = jax.tree.map(lambda *leaves: np.stack(leaves), *agents)
    if not trained:
        scores = simulate(
            scoring_key, agent, model, scoring_steps, seeds, checkpoints=1, stacked=True
        )
        return Plan(np.zeros(1, np.int32), scores.average_reward[:, None], agent, learned)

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
    learner: str = LEARNER,
    planner: str = PLANNER,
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
    check_request(learner, planner, settings)
    schedule(steps, checkpoints, 1)
    check_count("scoring_steps", scoring_steps)
    learning_key, planning_key = jax.random.split(as_key(key))
    own = accepted(LEARNERS[learner], settings)
    learned = learn(learning_key, model, learner, seeds=seeds, **own)
    return plan(
        planning_key,
        learned,
        model,
        planner,
        steps=steps,
        checkpoints=checkpoints,
        scoring_steps=scoring_steps,
        progress=progress,
        **{
            name: value
            for part in PLANNERS[planner]
            for name, value in accepted(part, settings).items()
            if name not in own
        },
    )


def check_request(
    learner: str, planner: str, settings: Mapping[str, Any], without: Sequence[str] = ()
) -> None:
    """Learning is slow, so what planning would refuse is refused first."""
    check_choice("learner", learner, LEARNERS)
    check_choice("planner", planner, PLANNERS)
    check_settings(settings, LEARNERS[learner], *PLANNERS[planner], without=["evidence", *without])
    check_rates(**accepted(check_rates, settings))
    check_grouping(**accepted(check_grouping, settings))
    check_count("points", settings.get("points", 1))


def policies_for(
    key: Array,
    learned: Learned,
    planner: str,
    settings: Mapping[str, Any],
    progress: Progress = None,
) -> tuple[list[Any], Learned]:
    """Each seed's policy, untrained if its planner trains, and `learned` with what that needed."""
    learned, (function, *rest) = _with_histories(learned, planner, settings), PLANNERS[planner]
    agents, own = [], accepted(function, settings)
    for index in range(len(learned.rank)):
        one = learned.seed(index)
        if function is point_based:
            agents.append(point_based(jax.random.fold_in(key, index), one.psr, one.evidence, **own))
        else:
            agents.append(function(one.psr, *[one.histories] * len(rest), **own))
        if progress is not None:
            progress(index + 1, len(learned.rank))
    if isinstance(agents[0], VectorPolicy):
        most = max(len(agent.action) for agent in agents)
        agents = [agent.padded(most) for agent in agents]
    return agents, learned


def _with_histories(learned: Learned, planner: str, settings: Mapping[str, Any]) -> Learned:
    ready = learned.histories is not None and not accepted(state_histories, settings)
    if ready or state_histories not in PLANNERS[planner]:
        return learned
    tolerance, most = (
        settings.get("tolerance", TOLERANCE),
        settings.get("max_histories", MAX_HISTORIES),
    )
    check_grouping(tolerance, most)
    histories = for_each_seed(_histories, learned.psr, tolerance, max_histories=int(most))
    return replace(learned, histories=histories)


def _histories(psr: PSR, tolerance: Array, max_histories: int) -> StateHistories:
    return state_histories(psr, tolerance=tolerance, max_histories=max_histories)


def _values(state: QState) -> Array:
    return state.values
