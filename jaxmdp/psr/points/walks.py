"""Walks from the start belief, which show where planning matters."""

import numpy as np

from jaxmdp.psr.points.beliefs import Beliefs
from jaxmdp.psr.points.dynamics import advance, by_action
from jaxmdp.psr.points.lower import Lower
from jaxmdp.psr.points.upper import Upper

_STRAYING = np.repeat([0, 0.05, 0.2, 0.6], 4)


def walk(
    random: np.random.Generator,
    beliefs: Beliefs,
    lower: Lower,
    upper: Upper | None,
    depth: int,
    walkers: int,
    tolerance: float,
) -> tuple[np.ndarray, np.ndarray]:
    """The beliefs `[depth, walkers, S]` that are reached, and the actions that led to them.

    Half the walkers follow the policy so far. With an upper bound the others follow that,
    toward where the bounds differ, or act as if the likeliest state were certain. Most stray
    now and then.
    """
    dynamics, kind = beliefs.dynamics, np.arange(walkers) % 8
    hopeful, sure, straying = kind % 2 == 0, kind == 2, np.resize(_STRAYING, walkers)
    gap = np.ones(beliefs.successors.size)
    if upper is not None and len(lower.worth) == len(upper.worth) == len(gap):
        gap = np.maximum(upper.worth - lower.worth - tolerance, 1e-3 * tolerance + 1e-100)

    def one_step(belief: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        action, point = lower.action[(belief @ lower.vectors.T).argmax(1)], np.full(walkers, -1)
        if upper is not None:
            point = beliefs.find(beliefs.name(belief))
            point[(point >= len(upper.action)) | ~hopeful | sure] = -1
            hoped = np.where(point < 0, (belief @ upper.seen.T).argmax(1), upper.action[point])
            hoped = np.where(sure, upper.seen[:, belief.argmax(1)].argmax(0), hoped)
            action = np.where(hopeful, hoped, action)
        strays = random.random(walkers) < straying
        action = np.where(strays, random.integers(len(dynamics.reward), size=walkers), action)
        chance = by_action(action, lambda one, own: belief[own] @ dynamics.predictor[one].T)
        weight = np.where(point[:, None] < 0, 1, gap[beliefs.successor[point, action]])
        weight = np.where(chance > dynamics.negligible, chance * weight, 0)
        outcome = (weight / random.exponential(size=weight.shape)).argmax(1)
        return advance(dynamics, belief, action, outcome), action

    steps = [one_step(np.tile(dynamics.start, (walkers, 1)))]
    while len(steps) < depth:
        steps.append(one_step(steps[-1][0]))
    path, actions = map(np.stack, zip(*steps, strict=True))
    return path, actions
