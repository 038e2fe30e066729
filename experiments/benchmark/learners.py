"""UCRL2 and PSRL beside statisticalrl-learners; and the calls that a real system makes."""

import os
from functools import partial

import numpy as np

import jaxmdp as jm
from experiments.benchmark.harness import Case
from experiments.common import Measured, timed

STEPS, SEEDS, PEER_SEEDS = 100_000, 1024, 16
ONLINE_STEPS, LIVE = 20_000, ("partitioned", "thompson", "psrl", "q-learning")


def river(name, who):
    """Seconds are for `SEEDS` on all cores; the peer's are scaled from fewer seeds on one."""
    mdp = jm.zoo.riverswim()([0.35, 0.05])
    if who == "jm.simulate":
        agent = jm.adaptive.CONTROLLERS[name](jm.adaptive.outline(6, 2, cost_range=(-1, 0)))
        return lambda: jm.simulate(0, agent, mdp, STEPS, SEEDS).gap_regret[:, -1]
    from experiments.peers.statistical_rl import gap_regret

    tables = map(np.asarray, (mdp.transition, -mdp.cost, jm.action_gaps(mdp)))
    run = partial(gap_regret, name, *tables, PEER_SEEDS, STEPS)

    def scaled():
        regret, seconds, _ = timed(run, repeats=0)
        return Measured(regret, seconds * SEEDS / PEER_SEEDS / os.cpu_count())

    return scaled


def online(make_family, theta, who):
    family = make_family()
    agent = jm.Online(jm.adaptive.CONTROLLERS[who](family))
    cumulative, cost = (np.asarray(x) for x in vars(family(theta)).values() if x is not None)
    cumulative, cost = cumulative.cumsum(-1)[..., :-1], cost.tolist()

    def operate():
        state = 0
        for uniform in np.random.default_rng(agent.steps).random(ONLINE_STEPS):
            action = agent.act(state)
            arrived = cumulative[state, action].searchsorted(uniform)
            agent.update(cost[state][action], arrived)
            state = arrived
        return 0

    return operate


CASES = (
    *(
        Case(
            f"{name} on RiverSwim",
            partial(river, name),
            ("statisticalrl", "jm.simulate"),
            STEPS * SEEDS / 1e6,
        )
        for name in ("ucrl2", "psrl")
    ),
    *(
        Case(
            f"Online on {name}",
            partial(online, jm.zoo.FAMILIES[name], theta),
            LIVE,
            ONLINE_STEPS / 1e6,
        )
        for name, theta in (("trap", 0.8), ("queue", [0.31, 0.62]))
    ),
)
