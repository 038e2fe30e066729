"""What the experiments share."""

import argparse
import csv
import time
from dataclasses import dataclass
from pathlib import Path

import jax
import numpy as np

import jaxmdp as jm
from jaxmdp.cli import configure


def start(description, name):
    """Read the command line, use every core and float64, and make the output folder."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--small", action="store_true", help="a quick, reduced version")
    parser.add_argument("--out", type=Path, help="the folder for tables and figures")
    options = parser.parse_args()
    options.out = options.out or Path("results", name + "-small" * options.small)
    options.out.mkdir(parents=True, exist_ok=True)
    configure()
    return options


def table(path, title, header, rows):
    """Print a table and save it as CSV."""
    jm.report.print_table(title, header, rows)
    with path.open("w", newline="", encoding="utf-8-sig") as file:
        csv.writer(file).writerows([header, *rows])


@dataclass(frozen=True)
class Measured:
    """A result that comes with its own timing."""

    result: object
    seconds: float


def timed(function, repeats=3):
    """The result, the seconds of the first call, and the median seconds of `repeats` more."""
    seconds = []
    for _ in range(1 + repeats):
        begun = time.perf_counter()
        result = jax.block_until_ready(function())
        if not isinstance(result, Measured):
            result = Measured(result, time.perf_counter() - begun)
        seconds.append(result.seconds)
    return result.result, seconds[0], float(np.median(seconds[1:] or seconds))


def random_family(states, actions):
    """A generated family: θ in [0, 1] blends two random kernels under one random cost."""
    rng = np.random.default_rng(0)
    kernels = rng.dirichlet(np.ones(states), (2, states, actions))
    return jm.Family(_blend, 0.0, 1.0, (kernels, rng.random((states, actions))))


def _blend(theta, kernels, cost):
    return jm.MDP(theta[0] * kernels[0] + (1 - theta[0]) * kernels[1], cost)
