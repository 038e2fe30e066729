"""The partition's bounds at fresh θ, and the coverage of `fit`'s confidence region."""

import jax
import numpy as np

import jaxmdp as jm
from experiments.common import start, table


def two_unknown_servers(theta, queue):
    """`zoo.queue` with the speed of its free server as a third parameter."""
    dear, free = queue(theta[:2]), queue(theta[::2])
    return dear.replace(transition=dear.transition.at[:, 0].set(free.transition[:, 1]))


def three_parameters():
    return jm.Family(two_unknown_servers, [0.1, 0.2, 0.2], [0.4, 0.9, 0.5], (jm.zoo.queue(),))


PARTITIONS = {
    "li-hu": (jm.zoo.li_hu, 0.2, "deviation"),
    "queue": (jm.zoo.queue, 0.2, "deviation"),
    "queue, 3 parameters": (three_parameters, None, "loss"),
}


def check_partition(name, points):
    make_family, epsilon, criterion = PARTITIONS[name]
    family = make_family()
    cells = jm.adaptive.partition(family, epsilon, criterion=criterion)
    thetas = np.random.default_rng(1).uniform(*family.bounds(), (points, family.num_parameters))
    home = np.asarray(jax.vmap(cells.locate)(thetas))
    optimal = family.map(jm.optimal_cost, thetas)
    held = family.map(jm.average_cost, thetas, cells.policy[home])
    deviation = abs(np.stack([optimal, held]) - cells.optimal_cost[home]).max()
    figures = cells.epsilon, cells.deviation, deviation, cells.loss, (held - optimal).max()
    return name, criterion, len(cells), *(f"{figure:.3g}" for figure in figures)


def random_log(rng, mdp, steps):
    cumulative, states = np.cumsum(np.asarray(mdp.transition), -1)[..., :-1], [0]
    actions = rng.integers(mdp.num_actions, size=steps)
    for action, uniform in zip(actions, rng.random(steps), strict=True):
        states.append(cumulative[states[-1], action].searchsorted(uniform))
    return jm.Log.of_path(states, actions)


def check_coverage(name, logs):
    family, rng, outcomes = jm.zoo.FAMILIES[name](), np.random.default_rng(1), []
    for theta in rng.uniform(*family.bounds(), (logs, family.num_parameters)):
        found = jm.adaptive.fit(family, random_log(rng, family(theta), 2000))
        outcomes.append((found.contains(theta), found.fits))
    return name, logs, *(f"{share:.1%}" for share in np.mean(outcomes, 0))


def main():
    options = start(__doc__, "guarantees")
    points, logs = (1000, 20) if options.small else (100_000, 1000)
    header = (
        "family",
        "criterion",
        "cells",
        "ε",
        "deviation reported",
        "found",
        "loss reported",
        "found",
    )
    rows = [check_partition(name, points) for name in (["li-hu"] if options.small else PARTITIONS)]
    table(options.out / "partitions.csv", f"At {points:,} fresh θ", header, rows)
    rows = [check_coverage(name, logs) for name in ("trap", "queue")[: 2 - options.small]]
    header = ("family", "logs", "region holds the truth", "family said to fit")
    table(
        options.out / "coverage.csv",
        "Logs of 2,000 random actions, each at a random θ",
        header,
        rows,
    )


if __name__ == "__main__":
    main()
