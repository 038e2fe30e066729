"""The UCRL2 and PSRL of statisticalrl-learners, stepped in a plain Python loop."""

import bisect

import numpy as np
from statisticalrl_learners.MDPs_discrete.PSRL import PSRL
from statisticalrl_learners.MDPs_discrete.UCRL2 import UCRL2


def gap_regret(name, transition, reward, gaps, seeds, steps):
    """Each seed's sum of action gaps. Rewards lie in [0, 1], and runs begin in state 0."""
    cumulative, reward, gaps = (x.tolist() for x in (transition.cumsum(-1), reward, gaps))
    totals = np.zeros(seeds)
    for seed in range(seeds):
        np.random.seed(seed)  # noqa: NPY002, as the package draws from the global generator
        learner = {"ucrl2": UCRL2, "psrl": PSRL}[name](*transition.shape[:2], 0.05)
        learner.reset(state := 0)
        for uniform in np.random.default_rng(seed).random(steps).tolist():
            action = learner.play(state)
            arrived = bisect.bisect(cumulative[state][action][:-1], uniform)
            learner.update(state, action, reward[state][action], arrived)
            totals[seed] += gaps[state][action]
            state = arrived
    return totals
