"""The control and Q-learning loops beside Numba and plain JAX, and `partitioned` beside `kumar`.

Each measurement has a process of its own, for a true cold time and peak memory. Run it on an
idle machine. Arguments, if any, pick the cases whose names contain them.
"""

import importlib
import multiprocessing
import os
import resource
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import jax
import numpy as np

import jaxmdp as jm
from experiments.common import random_family, timed

PEERS = {"Numba loop": "numba_loops", "jit(vmap(...))": "plain_jax"}
QUEUE_THETA = (0.31, 0.62)


def peer(name):
    return importlib.import_module(f"experiments.peers.{PEERS[name]}")


def control(family, theta, grid, period, who, seeds, steps):
    mdp, agent = family(theta), jm.adaptive.partitioned(family, grid=grid, period=period)
    if who not in PEERS:
        return lambda: jm.simulate(0, agent, mdp, steps, seeds).average_cost
    shape = mdp.transition.shape
    logs = np.log(jax.vmap(family)(agent.estimator.theta).transition)
    tables = (
        np.cumsum(np.asarray(mdp.transition), -1),
        np.broadcast_to(np.reshape(mdp.cost, (*shape[:2], -1)), shape).copy(),
        np.ascontiguousarray(np.moveaxis(logs, 0, -1), np.float32),
        agent.estimator.penalty,
        agent.policies,
    )
    return partial(peer(who).control, *tables, period, seeds, steps)


def q_learning(who, seeds, steps):
    model = jm.zoo.four_by_three()
    psr = jm.psr.from_pomdp(model)
    agent = jm.psr.q_learning(psr, jm.psr.state_histories(psr))
    if who not in PEERS:
        return lambda: jm.simulate(0, agent, model, steps, seeds).average_reward
    state, action, seen = np.indices(model.observation.shape)
    event = jax.numpy.vectorize(jax.device_put(psr.alphabet).event)(
        action, seen, -model.reward[state, action]
    )
    tables = model.transition.cumsum(-1), model.observation.cumsum(-1), model.reward
    indices = np.asarray(event), np.asarray(agent.features.successor)
    return partial(peer(who).q_learning, *tables, *indices, float(agent.values[0, 0]), seeds, steps)


def queue(who, seeds, steps):
    family = jm.zoo.queue()
    agent, mdp = jm.adaptive.CONTROLLERS[who](family), family(QUEUE_THETA)
    return lambda: jm.simulate(0, agent, mdp, steps, seeds).average_cost


def queue_partition(who, seeds, steps):
    return lambda: len(jm.adaptive.partition(jm.zoo.queue()))


LOOPS = (*PEERS, "jm.simulate")
# For each case: how to set it up, who runs it (the yardstick first), the seeds and the steps.
CASES = {
    "control, S=2 A=5, grid 64, period 4": (
        partial(control, jm.zoo.li_hu(), 1.0, 64, 4),
        LOOPS,
        1024,
        50_000,
    ),
    "control, S=10 A=4, grid 256, period 20": (
        partial(control, random_family(10, 4), 0.3, 256, 20),
        LOOPS,
        1024,
        50_000,
    ),
    "Q-learning on 4x3, 1,024 seeds": (q_learning, LOOPS, 1024, 30_000),
    "Q-learning on 4x3, 10 seeds": (q_learning, LOOPS, 10, 1_000_000),
    "queue, 1,024 seeds": (queue, ("kumar", "partitioned"), 1024, 10_000),
    "queue, building the partition": (queue_partition, ("partition",), 0, 0),
}


def measure(case, who):
    jax.config.update("jax_num_cpu_devices", os.cpu_count())
    set_up, _, seeds, steps = CASES[case]
    result, cold, warm = timed(
        set_up(who, seeds, steps), repeats=1 if who in ("kumar", "jit(vmap(...))") else 5
    )
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
        2**20 if sys.platform == "darwin" else 2**10
    )
    return np.mean(result), cold, warm, peak


def main():
    header = ("", "result", "cold, s", "warm, s", "M steps/s", "speed-up", "peak MiB")
    for case, (_, runners, seeds, steps) in CASES.items():
        if not any(word in case for word in sys.argv[1:] or [""]):
            continue
        with ProcessPoolExecutor(
            1, multiprocessing.get_context("spawn"), max_tasks_per_child=1
        ) as pool:
            figures = list(pool.map(partial(measure, case), runners))
        rows = [
            (
                who,
                f"{result:.4g}",
                f"{cold:.2f}",
                f"{warm:.3f}",
                f"{seeds * steps / warm / 1e6:.3g}",
                f"{figures[0][2] / warm:.2f}",
                f"{peak:.0f}",
            )
            for who, (result, cold, warm, peak) in zip(runners, figures, strict=True)
        ]
        jm.report.print_table(f"{case}; {steps:,} steps" if steps else case, header, rows)


if __name__ == "__main__":
    main()
