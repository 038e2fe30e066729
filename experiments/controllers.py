"""Every controller on every built-in family, over random true θ that all of them share."""

import numpy as np

import jaxmdp as jm
from experiments.common import start, table

# How many θ each controller meets: the same ones, as far as they go.
RUNS = {"partitioned": 1000, "thompson": 1000, "psrl": 1000}
FEW_RUNS = 128
STUDIED = ("trap", "queue", "riverswim")
CONTROLLERS = [name for name in jm.adaptive.CONTROLLERS if name != "kumar"]


def regrets(family, controller, runs, steps):
    thetas = np.random.default_rng(2027).uniform(*family.bounds(), (runs, family.num_parameters))
    make_agent = jm.adaptive.CONTROLLERS[controller]
    return jm.sweep(1, make_agent, family, thetas, steps=steps, common=False).gap_regret[:, 0, 0]


def ratio(ours, theirs):
    """The ratio of means, with a 95% interval from resampling the pairs."""
    picks = np.random.default_rng(0).integers(len(ours), size=(2000, len(ours)))
    if not theirs.any():
        return "no regret to compare with"
    with np.errstate(all="ignore"):
        low, high = np.nanquantile(ours[picks].mean(1) / theirs[picks].mean(1), [0.025, 0.975])
        return f"{ours.mean() / theirs.mean():.3g} ({low:.3g} to {high:.3g})"


def main():
    options = start(__doc__, "controllers")
    steps, rows, ratios = 2000 if options.small else 100_000, [], []
    for name in ["trap"] if options.small else jm.zoo.FAMILIES:
        family, axes, final = jm.zoo.FAMILIES[name](), None, {}
        epsilon = jm.adaptive.default_epsilon(family)
        for controller in RUNS if options.small else CONTROLLERS:
            runs = RUNS.get(controller, FEW_RUNS) * (1 + (name in STUDIED))
            found = regrets(family, controller, 32 if options.small else runs, steps)
            final[controller], within = found[:, -1], np.mean(found[:, -1] < epsilon * steps)
            rows.append(
                (name, controller, len(found), jm.report.format_mean(found[:, -1]), f"{within:.1%}")
            )
            print(*rows[-1], flush=True)
            axes = jm.report.plot_band(np.linspace(0, steps, 101)[1:], found, controller, axes)
        axes.set(title=name, yscale="symlog", ylabel="regret (sum of action gaps)", ylim=(0, None))
        axes.figure.savefig(options.out / f"{name}.png")
        ratios.append(
            (name, *(ratio(final["partitioned"], final[c]) for c in ("thompson", "psrl")))
        )
    header = ("family", "controller", "runs", "gap regret", "within ε")
    table(
        options.out / "regret.csv", f"After {steps:,} steps; means with 95% intervals", header, rows
    )
    header = ("family", "over thompson's", "over psrl's")
    table(options.out / "ratios.csv", "The mean gap regret of partitioned", header, ratios)


if __name__ == "__main__":
    main()
