"""The control and Q-learning loops beside Numba and plain JAX, and `partitioned` beside `kumar`."""

import importlib
from functools import partial

import jax
import numpy as np

import jaxmdp as jm
from experiments.benchmark.harness import Case
from experiments.common import random_family

PEERS = {"Numba loop": "numba_loops", "jit(vmap(...))": "plain_jax"}
QUEUE_THETA = (0.31, 0.62)


def peer(name):
    return importlib.import_module(f"experiments.peers.{PEERS[name]}")


def control(family, theta, grid, period, who, seeds, steps):
    options = {} if who == "refine=True" else {"refine": False, "exponent": 0.5}
    mdp, agent = family(theta), jm.adaptive.partitioned(family, grid=grid, period=period, **options)
    if who not in PEERS:
        return lambda: jm.simulate(0, agent, mdp, steps, seeds).average_cost
    shape = mdp.transition.shape
    logs = np.log(jax.vmap(family)(agent.grid.theta).transition)
    tables = (
        np.cumsum(np.asarray(mdp.transition), -1),
        np.broadcast_to(np.reshape(mdp.cost, (*shape[:2], -1)), shape).copy(),
        np.ascontiguousarray(np.moveaxis(logs, 0, -1), np.float32),
        agent.bias.penalty,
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
    agent, mdp = (
        jm.adaptive.CONTROLLERS[who.split(",")[0]](family, refine="refine" in who),
        family(QUEUE_THETA),
    )
    return lambda: jm.simulate(0, agent, mdp, steps, seeds).average_cost


def queue_partition(who):
    return lambda: len(jm.adaptive.partition(jm.zoo.queue(), 0.2, criterion=who))


def case(name, set_up, seeds, steps, runners=(*PEERS, "jm.simulate")):
    name = f"{name}, {seeds:,} seeds of {steps:,} steps"
    return Case(name, partial(set_up, seeds=seeds, steps=steps), runners, seeds * steps / 1e6)


def li_hu(who, seeds, steps):
    return control(jm.zoo.li_hu(), 1.0, 64, 4, who, seeds, steps)


def ten_states(who, seeds, steps):
    return control(random_family(10, 4), 0.3, 256, 20, who, seeds, steps)


CONTROLLED = (*PEERS, "jm.simulate", "refine=True")
CASES = (
    case("control, S=2 A=5, grid 64, period 4", li_hu, 1024, 50_000, CONTROLLED),
    case("control, S=10 A=4, grid 256, period 20", ten_states, 1024, 50_000, CONTROLLED),
    case("Q-learning on 4x3", q_learning, 1024, 30_000),
    case("Q-learning on 4x3", q_learning, 10, 1_000_000),
    case("control of queue", queue, 1024, 10_000, ("kumar", "partitioned", "partitioned, refined")),
    Case("partition of queue at epsilon 0.2", queue_partition, ("deviation", "loss")),
)
