"""Every controller, learner, planner and reader, and how each grows at ten times the size."""

import tempfile
from functools import partial
from pathlib import Path

import jaxmdp as jm
from experiments.benchmark import files
from experiments.benchmark.harness import Case
from experiments.common import random_family

SIZES = {"states": 6, "grid": 100, "seeds": 200, "steps": 5000}


def growth(who):
    sizes = {name: size * (10 if name in who else 1) for name, size in SIZES.items()}
    family = random_family(sizes["states"], 3)
    agent, mdp = jm.adaptive.partitioned(family, grid=sizes["grid"], period=6), family(0.7)
    return lambda: jm.simulate(0, agent, mdp, sizes["steps"], sizes["seeds"]).average_cost


def controller(who):
    family = jm.zoo.machine_replacement()
    agent, mdp = jm.adaptive.CONTROLLERS[who](family), family(sum(family.bounds()) / 2)
    return lambda: jm.simulate(0, agent, mdp, 10_000, 256).average_cost


def learner(who):
    name, samples = who.split(", ")
    model = files.random_pomdp(6)
    return lambda: jm.psr.learn(0, model, name, seeds=2, samples=float(samples)).rank


def planner(who):
    model = files.random_pomdp(6)
    learned = jm.psr.learn(0, model, "exact", seeds=2)
    return lambda: jm.psr.plan(0, learned, model, who, steps=100_000).average_reward


def reader(who):
    kind, size = who.split(", ")
    folder = tempfile.TemporaryDirectory()
    write, read = {
        "model": (files.write_model, lambda path: jm.io.read_pomdp(path).model.num_states),
        "log": (files.write_log, lambda path: len(jm.io.read_log(path))),
    }[kind]
    write(Path(folder.name, kind), int(float(size)))
    return lambda: read(Path(folder.name, kind))


feature = partial(Case, seconds=2)
LEARNINGS = (
    *(f"{name}, {steps}" for name in ("spectral", "likelihood") for steps in ("5e4", "5e5")),
    "state-history, 5e6",
    "state-history, 5e7",
)
CASES = (
    feature("feature: growth of control", growth, ("base", *(f"10× {name}" for name in SIZES))),
    feature("feature: controllers", controller, tuple(jm.adaptive.CONTROLLERS), 2.56),
    feature("feature: learners, by steps", learner, LEARNINGS),
    feature("feature: planners", planner, ("point-based", "model-based", "q-learning", "cmac")),
    feature("feature: readers", reader, ("model, 1e3", "model, 1e4", "log, 1e5", "log, 1e6")),
)
