"""Li and Hu (2001): Table 1, Figures 1 and 2, the timing claims and theorem 3."""

import jax
import numpy as np

import jaxmdp as jm
from experiments.common import random_family, start, table, timed

KEY = 0
EPSILON = 0.2
STEPS = 10_000
PAPER = {"exponent": 0.5, "refine": False}
THETAS = (2.0, 1.0, 0.0, -1.0, -2.0)


def papers_controller(family, epsilon):
    return jm.adaptive.partitioned(family, cells=jm.adaptive.partition(family, epsilon), **PAPER)


def both_controllers(family, epsilon=None):
    return {
        "partitioned": papers_controller(family, epsilon),
        "kumar": jm.adaptive.kumar(family, **PAPER),
    }


def estimate(state):
    return state.estimate[0]


def table_1_and_figures(out, seeds):
    family = jm.zoo.li_hu()
    optimum = jax.jit(jax.vmap(jax.value_and_grad(lambda theta: jm.optimal_cost(family(theta)))))
    curve = np.linspace(*family.bounds(), 121)[:, 0]
    costs, slopes = map(np.asarray, optimum(np.concatenate([THETAS, curve])))
    figure_1 = jm.report.new_axes()
    figure_1.plot(curve, costs[len(THETAS) :])
    figure_1.plot(THETAS, costs[: len(THETAS)], "o", color="black")
    figure_1.set(xlabel="θ", ylabel="J*(θ)", title="The optimal average cost")
    figure_1.figure.savefig(out / "figure-1.png")

    figure_2, rows = jm.report.new_axes(), []
    figure_2.axhline(2, color="black", linestyle=":", label="true value")
    figure_2.axhline(0.293 - 2, color="grey", linestyle=":", label="its indistinguishable twin")
    agents = both_controllers(family, EPSILON)
    for theta, cost, slope in zip(THETAS, costs, slopes, strict=False):
        for name, agent in agents.items():
            run = jm.simulate(KEY, agent, family(theta), STEPS, seeds, record=estimate)
            # θ and 0.293 - θ give the same data, so an estimate is judged by its J*.
            believed = np.interp(run.records[:, -1], curve, costs[len(THETAS) :])
            means = map(jm.report.format_mean, (run.average_cost, believed))
            rows.append((f"{theta:g}", name, f"{cost:.4f}", f"{slope:.4f}", *means))
            if theta == 2:
                size = {"partitioned": 5, "kumar": 2}[name]
                steps = np.tile(run.checkpoints, 8)
                figure_2.plot(steps, run.records[:8].ravel(), "o", markersize=size, label=name)
    header = ("θ", "controller", "J*", "dJ*/dθ", "average cost", "J* at the estimate")
    table(
        out / "table-1.csv",
        f"Table 1: {seeds} seeds of {STEPS:,} steps, 95% intervals",
        header,
        rows,
    )
    figure_2.set(xlabel="steps", ylabel="estimate of θ", title="Eight seeds at θ = 2")
    figure_2.legend(frameon=False, loc="center")
    figure_2.figure.savefig(out / "figure-2.png")


def timing(out, seeds):
    cases = {
        "li-hu (2 states, 5 actions)": (jm.zoo.li_hu(), 1.0, EPSILON, "32 to 34%"),
        "generated (5 states, 5 actions)": (random_family(5, 5), 0.3, None, "over 50%"),
    }
    rows = []
    for name, (family, theta, epsilon, claim) in cases.items():
        mdp = family(theta)
        ours, theirs = (
            timed(lambda agent=agent, mdp=mdp: jm.simulate(KEY, agent, mdp, STEPS, seeds))[2]
            for agent in both_controllers(family, epsilon).values()
        )
        rows.append((name, f"{ours:.3f}", f"{theirs:.3f}", f"{1 - ours / theirs:.0%}", claim))
    header = ("family", "partitioned, s", "kumar, s", "saved", "in the paper")
    table(out / "timing.csv", f"Warm time for {seeds} seeds of {STEPS:,} steps", header, rows)


def counts_by_action(state):
    return state.counts.sum(-1)


def theorem_3(out, seeds):
    cases = [("li-hu", 2.0), ("trap", 0.3), ("queue", (0.31, 0.62)), ("queue", (0.302, 0.475))]
    stops = [1_000, 10_000, 90_000, 100_000]
    families = {name: jm.zoo.FAMILIES[name]() for name, _ in cases}
    # The gaps of `trap` are all under the paper's ε, which would make its share trivial.
    epsilons = {"li-hu": EPSILON, "trap": 0.02, "queue": EPSILON}
    agents = {name: papers_controller(f, epsilons[name]) for name, f in families.items()}
    rows = []
    for name, theta in cases:
        mdp = families[name](theta)
        run = jm.simulate(
            KEY, agents[name], mdp, stops[-1], seeds, checkpoints=stops, record=counts_by_action
        )
        good = (run.records * np.asarray(jm.action_gaps(mdp) < epsilons[name])).sum((2, 3))
        shares = [good[:, i] / stops[i] for i in (0, 1, 3)] + [(good[:, 3] - good[:, 2]) / 10_000]
        rows.append((f"{name} at {theta}", epsilons[name], *map(jm.report.format_mean, shares)))
    header = ("family", "ε", "1,000 steps", "10,000", "100,000", "the last 10,000")
    table(
        out / "theorem-3.csv",
        f"Theorem 3: the share of ε-optimal actions, {seeds} seeds",
        header,
        rows,
    )


def lock_in(out, seeds):
    controllers, rows = ["partitioned", "certainty-equivalent"], []
    for name, theta in (("trap", 0.8), ("queue", (0.31, 0.62))):
        family = jm.zoo.FAMILIES[name]()
        comparison = jm.adaptive.compare(
            KEY, family, theta, controllers, steps=20_000, seeds=seeds, settings=PAPER
        )
        for controller, run in comparison.runs.items():
            means = map(jm.report.format_mean, (run.average_cost, run.gap_regret[:, -1]))
            rows.append(
                (f"{name} at {theta}", controller, f"{comparison.optimal_cost:.4f}", *means)
            )
        axes = jm.report.plot_regret(comparison)
        axes.set(title=f"{name} at θ = {theta}")
        axes.figure.savefig(out / f"regret-{name}.png")
    header = ("family", "controller", "J*", "average cost", "gap regret")
    table(
        out / "lock-in.csv", f"Where adapting matters: {seeds} seeds of 20,000 steps", header, rows
    )


def main():
    options = start(__doc__, "li-hu")
    if options.small:
        table_1_and_figures(options.out, seeds=64)
    else:
        for part in (table_1_and_figures, timing, theorem_3, lock_in):
            part(options.out, seeds=256)
    print(f"Tables and figures are in {options.out}")


if __name__ == "__main__":
    main()
