"""Liu, Li and Liu (2009): Figures 1 to 3, their method against Q-learning on CMACs."""

from dataclasses import dataclass

import numpy as np

import jaxmdp as jm
from experiments.common import start, table


@dataclass(frozen=True)
class Domain:
    """`best` is the reward of a point-based policy on the true model, not a proven optimum.

    `steps` and `cmac` are those of James, Singh and Littman (2004).
    """

    figure: int
    best: float
    steps: int
    cmac: dict


DOMAINS = {
    "4x3": Domain(1, 0.116, 600_000, {"grids": 20, "rate": 1e-4}),
    "cheese": Domain(2, 0.1887, 100_000, {"grids": 12, "rate": 1e-3}),
    "shuttle": Domain(3, 1.842, 16_000, {"grids": 20, "rate": 1e-4}),
}


def reproduce(name, out, seeds, scoring_steps):
    domain, model = DOMAINS[name], jm.zoo.POMDPS[name]()
    learned = jm.psr.learn(0, model, "state-history", seeds=seeds)
    exact = jm.psr.learn(0, model, "exact", seeds=seeds)
    stops = np.linspace(0, domain.steps, 21).astype(int)
    common = {"steps": domain.steps, "checkpoints": stops, "scoring_steps": scoring_steps}
    plans = {
        "state histories": jm.psr.plan(1, learned, model, "q-learning", **common),
        "state histories, first Q = 0": jm.psr.plan(
            1, learned, model, "q-learning", initial=0.0, **common
        ),
        "CMAC on the exact PSR": jm.psr.plan(
            1, exact, model, "cmac", initial=0.0, **domain.cmac, **common
        ),
    }
    axes = jm.report.plot_rewards(plans, best=domain.best)
    axes.set(title=f"{name}: the mean of {seeds} seeds")
    axes.figure.savefig(out / f"figure-{domain.figure}-{name}.png")
    return [
        (
            name,
            method,
            f"{np.median(plan.learned.rank):g}",
            f"{np.median(plan.learned.interaction_steps):,.0f}",
            *(jm.report.format_mean(plan.rewards[:, stop]) for stop in (2, -1)),
            domain.best,
        )
        for method, plan in plans.items()
    ]


def main():
    options = start(__doc__, "liu-li-liu")
    names, seeds, scoring_steps = (
        (["cheese"], 4, 10_000) if options.small else (DOMAINS, 10, 100_000)
    )
    rows = [row for name in names for row in reproduce(name, options.out, seeds, scoring_steps)]
    header = (
        "domain",
        "method",
        "rank",
        "steps for the model",
        "a tenth of the way",
        "at the end",
        "best known",
    )
    title = f"Reward per step of the greedy policy: {seeds} seeds, 95% intervals"
    table(options.out / "rewards.csv", title, header, rows)
    print(f"Tables and figures are in {options.out}")


if __name__ == "__main__":
    main()
