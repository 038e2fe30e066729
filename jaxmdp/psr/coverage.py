"""Whether a log holds enough to plan on."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from jaxmdp.models import Log
from jaxmdp.psr.forecast import Forecast
from jaxmdp.psr.learned import Learned

# A mean of fewer steps than this is a guess.
_FEW = 20
_SHOWN = 5


def doubts(log: Log, learned: Learned, run: Forecast) -> Iterator[str]:
    """Reasons to doubt the policy that made `run` in the model of `log`."""
    (before, action, _), (observations, actions) = log.indices(), log.sizes()
    action_names = log.labels.actions if log.labels else range(actions)
    names = log.labels.observations or log.labels.states if log.labels else range(observations)
    times = np.bincount(action, minlength=actions)
    if untried := [action_names[a] for a in np.flatnonzero(times == 0)] + _skipped(action_names):
        yield f"the log never tries action {_listed(map(repr, untried))}, so the policy never does"
    if (times > 0).sum() == 1:
        yield "the log never tries more than one action, so there is nothing to choose between"

    fresh = np.append(True, np.zeros(len(log) - 1, bool) if log.done is None else log.done[:-1])
    pairs = np.zeros((observations, actions))
    np.add.at(pairs, (before[~fresh], action[~fresh]), 1)
    unseen = (pairs == 0) & (times > 0) & (pairs.sum(1, keepdims=True) >= _FEW * actions)
    if unseen.any():
        places = (f"{action_names[a]!r} after {names[o]!r}" for o, a in np.argwhere(unseen))
        yield f"the log never tries {_listed(places)}; a better policy may need that"
    if len(np.unique(before[fresh][1:])) > 1:
        yield "episodes begin with different observations, which the model does not use"

    needed = _FEW * learned.psr.alphabet.size * int(learned.rank)
    guessing = _share_of_guesses(learned, run)
    if len(log) < needed:
        yield (
            f"the log is too thin to plan on: a model of its events at rank {learned.rank} "
            f"needs about {needed:,} steps, and it has {len(log):,}"
        )
    elif guessing > 0.05:
        yield (
            f"the log is too thin to plan on: on {guessing:.0%} of its steps, the policy takes an "
            f"action that the log tried fewer than {_FEW} times in such a state"
        )
    if not learned.converged:
        yield "the rank was still growing; raise max_rank"


def _skipped(names: Any) -> list[int]:
    """The few whole numbers that are missing among actions named by number."""
    if not all(isinstance(name, int) for name in names) or max(names) - min(names) >= 1.5 * len(
        names
    ):
        return []
    return sorted(set(range(min(names), max(names))) - set(names))


def _listed(texts: Any) -> str:
    texts = list(texts)
    return ", ".join(texts[:_SHOWN]) + f" and {len(texts) - _SHOWN} more" * (len(texts) > _SHOWN)


def _share_of_guesses(learned: Learned, run: Forecast) -> float:
    """The steps whose leverage says that their outcome rests on few logged ones."""
    assert learned.evidence is not None
    guesses = 0
    for action, evidence in enumerate(np.asarray(learned.evidence, float)):
        vectors = run.vector[run.action == action]
        inverse = np.linalg.inv(evidence + np.eye(len(evidence)))
        guesses += (((vectors @ inverse) * vectors).sum(1) > 1 / _FEW).sum()
    return guesses / len(run.action)
