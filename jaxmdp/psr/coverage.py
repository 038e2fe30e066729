"""Whether a log holds enough to plan on."""

import unicodedata
from collections.abc import Iterator
from typing import Any

import numpy as np

from jaxmdp.models import Log
from jaxmdp.psr.forecast import Forecast
from jaxmdp.psr.learned import Learned

# A mean of fewer steps than this is a guess.
_FEW = 20
_SHOWN = 5
_CLEARLY_WORSE = 0.01
# A log must have been long enough to show this many more states, had there been any.
_UNSEEN_STATES = 3


def doubts(log: Log, learned: Learned, run: Forecast, lead: float) -> Iterator[str]:
    """Reasons to doubt the policy that made `run` in the model of `log`.

    `lead` is that of the model over a memoryless one, in log-likelihood per held-out step.
    """
    (before, action, _), (observations, actions) = log.indices(), log.sizes()
    action_names = log.labels.actions if log.labels else range(actions)
    names = log.labels.seen if log.labels else range(observations)
    times = np.bincount(action, minlength=actions)
    if untried := [action_names[a] for a in np.flatnonzero(times == 0)] + _skipped(action_names):
        yield f"the log never tries action {_listed(map(repr, untried))}, so the policy never does"
    for kind in (action_names, names):
        for one, other in _look_alikes(kind):
            yield f"{one!r} and {other!r} are taken for different labels"
    if (times > 0).sum() == 1:
        yield "the log never tries more than one action, so there is nothing to choose between"

    fresh = np.append(True, log.ends()[:-1])
    pairs = np.zeros((observations, actions))
    np.add.at(pairs, (before[~fresh], action[~fresh]), 1)
    unseen = (pairs == 0) & (times > 0) & (pairs.sum(1, keepdims=True) >= _FEW * actions)
    if unseen.any():
        places = (f"{action_names[a]!r} after {names[o]!r}" for o, a in np.argwhere(unseen))
        yield f"the log never tries {_listed(places)}; a better policy may need that"
    if len(np.unique(before[fresh][1:])) > 1:
        yield "episodes begin with different observations, which the model does not use"

    needed = _FEW * learned.psr.alphabet.size * (int(learned.rank) + _UNSEEN_STATES)
    guessing = _share_of_guesses(learned, run)
    if (following := int((~fresh).sum())) < needed:
        yield (
            f"the log is too thin to plan on: a model of its events at rank {learned.rank} "
            f"needs about {needed:,} steps that follow another, and it has {following:,}"
        )
    elif guessing > 0.05:
        yield (
            f"the log is too thin to plan on: on {guessing:.0%} of its steps, the policy takes an "
            f"action that the log tried fewer than {_FEW} times in such a state"
        )
    elif lead < -_CLEARLY_WORSE:
        yield "the log is too thin to plan on: its model predicts worse than one with no memory"
    gain = run.reward.mean(dtype=float) + np.asarray(log.cost).mean()
    if 0 < gain < 3 * reward_error(log, learned, run):
        yield "the policy's predicted gain over the log is within the noise of the rewards"
    if not learned.converged:
        yield "the rank was still growing; raise max_rank"


def _skipped(names: Any) -> list[int]:
    """The few whole numbers that are missing among actions named by number."""
    if not all(isinstance(name, int) for name in names) or max(names) - min(names) >= 1.5 * len(
        names
    ):
        return []
    return sorted(set(range(min(names), max(names))) - set(names))


def _look_alikes(names: Any) -> Iterator[tuple[str, str]]:
    first: dict[str, str] = {}
    for name in map(str, names):
        plain = unicodedata.normalize("NFKC", name).casefold().rstrip(".")
        if len(plain) > 1 and first.setdefault(plain, name) != name:
            yield first[plain], name


def _listed(texts: Any) -> str:
    texts = list(texts)
    return ", ".join(texts[:_SHOWN]) + f" and {len(texts) - _SHOWN} more" * (len(texts) > _SHOWN)


def reward_error(log: Log, learned: Learned, run: Forecast) -> float:
    """The standard error that noisy rewards leave in the mean reward of `run`."""
    variance = 0.0
    for action, vectors, inverse in _by_action(learned, run):
        share = vectors.sum(0) / len(run.action)
        variance += (
            share @ inverse @ share * np.var(np.asarray(log.cost)[np.asarray(log.action) == action])
        )
    return float(np.sqrt(variance))


def _share_of_guesses(learned: Learned, run: Forecast) -> float:
    """The steps whose leverage says that their outcome rests on few logged ones."""
    leverages = [((v @ inverse) * v).sum(1) for _, v, inverse in _by_action(learned, run)]
    return float(np.mean(np.concatenate(leverages) > 1 / _FEW))


def _by_action(learned: Learned, run: Forecast) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """Each action of `run`, the states it is taken in, and the inverse of its evidence."""
    evidence = np.asarray(learned.evidence, float)
    for action in np.unique(run.action):
        inverse = np.linalg.inv(evidence[action] + np.eye(evidence.shape[1]))
        yield action, run.vector[run.action == action], inverse
