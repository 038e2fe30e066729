"""A million seeds, and a billion steps of one: memory, exact counts, and the estimate's score."""

import multiprocessing
import os
import resource
import time

import jax
import numpy as np

import jaxmdp as jm
from experiments.common import start, table

THETA = 0.8


def measure(seeds, steps, refine):
    jax.config.update("jax_num_cpu_devices", os.cpu_count())
    family = jm.zoo.trap()
    agent = jm.adaptive.partitioned(family, refine=refine, concave=False)
    begun = time.perf_counter()
    state = jm.simulate(0, agent, family(THETA), steps, seeds).final_state
    seconds, peak = time.perf_counter() - begun, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    exact = (state.counts.sum((1, 2, 3)) == steps).all()

    # Eq. 5 in float64, from the counts alone, for the first thousand seeds.
    misses, hits = state.counts[:1000, 0, 1].T[..., None]
    optimum = 1 / (1 + np.array([0.95, 0.5]))

    def score(theta):
        penalty = (1 / (1 + np.maximum(theta, 0.5)) - optimum[0]) / np.ptp(optimum)
        return hits * np.log(theta) + misses * np.log1p(-theta) - 4 * np.log(steps) * penalty

    points = np.linspace(0.05, 0.95, 20_001 if refine else 256)
    points = points if seeds > 1 or not refine else np.append(points, hits / (hits + misses))
    short = score(points).max(1) - score(np.float64(state.estimate[:1000]))[:, 0]
    figures = f"{seconds:.0f}", f"{peak / 2**10:.0f}", exact, f"{short.max():.2g}"
    return f"{seeds:,}", f"{steps:,}", refine, *figures


def main():
    options = start(__doc__, "scale")
    sizes = [(10**4, 1000), (1, 10**6)] if options.small else [(10**6, 1000), (1, 10**9)]
    rows = []
    for seeds, steps in sizes:
        for refine in (False, True):
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                rows.append(pool.apply(measure, (seeds, steps, refine)))
    header = "seeds", "steps", "refine", "seconds", "peak MiB", "counts exact", "score short by"
    table(
        options.out / "scale.csv", f"partitioned on trap at θ = {THETA}, in float32", header, rows
    )


if __name__ == "__main__":
    main()
