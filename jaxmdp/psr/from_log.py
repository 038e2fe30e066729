"""From one log to a policy, with a report on how far to trust it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from jaxmdp._base import Array, check_choice, pytree
from jaxmdp._base.pytrees import summary
from jaxmdp._base.settings import accepted
from jaxmdp.models import Labels, Log
from jaxmdp.psr.alphabet import Alphabet
from jaxmdp.psr.coverage import doubts, reward_error
from jaxmdp.psr.forecast import forecast
from jaxmdp.psr.learned import Spectrum
from jaxmdp.psr.learning import LEARNER, LEARNERS, learn
from jaxmdp.psr.model import PSR
from jaxmdp.psr.planning import PLANNER, PLANNERS, TRAINED, check_request, policies_for
from jaxmdp.psr.policies import VectorPolicy
from jaxmdp.psr.q_learning import QLearning
from jaxmdp.psr.spelling import spell
from jaxmdp.psr.spreading import for_each_seed
from jaxmdp.psr.trace import Trace
from jaxmdp.runner import Online
from jaxmdp.runner.seeds import as_key

_TRAINING_SHARE = 0.8
_CURVE_SHARES = np.array([1 / 64, 1 / 16, 1 / 4, 1 / 2, 1])
_FORECAST_STEPS = 2**18


@pytree
class Curve:
    """Models of the log's first `steps`: their `prediction_error` on its last fifth, and the
    `reward` of their policies in the model of the whole log."""

    steps: Array
    prediction_error: Array
    reward: Array


@dataclass(frozen=True, eq=False)
class LearnedPolicy:
    """A model and a policy from one log.

    Attributes:
        psr, policy: the model of the whole log, and the agent planned in it.
        labels: the log's names for the actions and observations.
        predicted_reward, logged_reward: per step, of the policy in the model and of the log.
        reward_error: the standard error of `predicted_reward` from noisy rewards alone.
        held_out, memoryless: the log-likelihood per step of the log's last fifth, under a model
            of the rest, and under one that knows only the last observation and the action.
        episodic: whether the ends of episodes are events that the policy plans for.
        warnings: reasons to doubt the policy, in words.
        curve: how the fit and the policy grow with the data.
        spectrum: that of the log's Hankel matrix, if it was computed.
    """

    psr: PSR
    policy: VectorPolicy | QLearning
    labels: Labels | None
    predicted_reward: float
    logged_reward: float
    reward_error: float
    held_out: float
    memoryless: float
    episodic: bool
    warnings: tuple[str, ...]
    curve: Curve
    spectrum: Spectrum | None

    __repr__ = summary

    @property
    def rank(self) -> int:
        return int(self.psr.rank)

    def online(self, key: Array = 0) -> Online:
        """The policy at the start of an episode, to be stepped by name."""
        return Online(self.policy, self.labels, key=key)


def learn_policy(
    key: Array,
    log: Log,
    learner: str = LEARNER,
    planner: str = PLANNER,
    *,
    episodic: bool | None = None,
    study: bool = False,
    settings: Mapping[str, Any] | None = None,
) -> LearnedPolicy:
    """Learn a PSR from `log`, plan in it, and check both. This is `jaxmdp learn`.

    Args:
        key: a JAX key or an integer.
        log: of actions, the observations that they led to, and costs.
        learner: "likelihood" or "spectral".
        planner: "point-based" or "model-based".
        episodic: as for `spell`.
        study: whether to compute the `spectrum` and five points of the `curve`, not one.
        settings: the learner's and the planner's.
    """
    settings = settings or {}
    check_choice("planner", planner, [name for name in PLANNERS if name not in TRAINED])
    check_request(learner, planner, settings, without=["samples"])
    learning_key, planning_key, forecast_key = jax.random.split(as_key(key), 3)
    trace, alphabet = spell(log, episodic=episodic)
    tested_from = int(_TRAINING_SHARE * len(log))
    steps = np.unique(np.ceil(tested_from * (_CURVE_SHARES if study else 1)).astype(int))
    # The whole log comes first, so that its model is the same with or without a study.
    traces = jax.device_get(jax.vmap(trace.first)(np.append(len(log), steps[::-1])))
    own = accepted(LEARNERS[learner], settings)
    learned = learn(learning_key, (traces, alphabet), learner, seeds=len(steps) + 1, **own)
    policies, learned = policies_for(planning_key, learned, planner, settings)

    whole, ordered = learned.seed(0), np.arange(len(steps), 0, -1)
    runs = jax.device_get(
        [forecast(forecast_key, whole.psr, one, _FORECAST_STEPS) for one in policies]
    )
    rewards = np.array([np.mean(run.reward, dtype=float) for run in runs])
    fits, errors = for_each_seed(_test, learned.psr, (trace, tested_from))
    spectrum, memoryless = whole.spectrum, _memoryless(trace, alphabet, tested_from)
    if study and spectrum is None:
        spectrum = learn(0, (_with_axis(trace), alphabet), "spectral").seed(0).spectrum
    return LearnedPolicy(
        whole.psr,
        jax.device_get(policies[0]),
        log.labels,
        float(rewards[0]),
        0 - float(np.mean(np.asarray(log.cost))),
        reward_error(log, whole, runs[0]),
        float(fits[1]),
        memoryless,
        bool(alphabet.done.any()),
        tuple(doubts(log, whole, runs[0], fits[1] - memoryless)),
        Curve(steps, errors[ordered], rewards[ordered]),
        spectrum,
    )


def _with_axis(trace: Trace) -> Trace:
    return jax.tree.map(lambda leaf: leaf[None], trace)


def _test(psr: PSR, shared: tuple[Trace, Array]) -> tuple[Array, Array]:
    """The log-likelihood per step and the prediction error of a trace, from a given step on."""
    trace, first = shared
    vector, rest = psr.filter(trace)[first], trace.after(first)
    per_step = psr.log_likelihood(rest, vector) / rest.length.astype(vector.dtype)
    return per_step, psr.prediction_error(rest, vector)


def _memoryless(trace: Trace, alphabet: Alphabet, first: int) -> float:
    """The same for p(event | last observation, action), drawn toward p(event | action)."""
    event = trace.event
    last = np.where(trace.fresh, alphabet.num_observations, np.roll(alphabet.observation[event], 1))
    counts = np.zeros((alphabet.num_observations + 1, alphabet.size))
    np.add.at(counts, (last[:first], event[:first]), 1)
    counts += np.asarray(trace.first(first).shares(alphabet))
    chance = counts / (counts @ alphabet.membership)[:, alphabet.action]
    return float(np.log(chance[last[first:], event[first:]]).mean())
