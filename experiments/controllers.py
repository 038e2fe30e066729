"""Every controller on every built-in family, over random true θ that all of them share."""

import numpy as np

import jaxmdp as jm
from experiments.common import start, table

# Each controller meets the same θ, as far as its number of runs goes.
STUDIED, RIVALS = ("trap", "queue", "riverswim"), ("thompson", "psrl")
STEPS = 100_000
CONTROLLERS = [name for name in jm.adaptive.CONTROLLERS if name != "kumar"]


def runs_of(name, controller):
    if name in STUDIED and controller in ("partitioned", *RIVALS):
        return 2000
    return 1000 if controller == "partitioned" else 64


def regrets(family, controller, runs, steps):
    thetas = np.random.default_rng(2027).uniform(*family.bounds(), (runs, family.num_parameters))
    make_agent = jm.adaptive.CONTROLLERS[controller]
    return jm.sweep(1, make_agent, family, thetas, steps=steps, common=False).gap_regret[:, 0, 0]


def ratio(ours, theirs):
    """The ratio of means, with a 95% interval from resampling the pairs."""
    ours = ours[: len(theirs)]
    picks = np.random.default_rng(0).integers(len(ours), size=(2000, len(ours)))
    if not theirs.any():
        return "no regret to compare with"
    with np.errstate(all="ignore"):
        low, high = np.nanquantile(ours[picks].mean(1) / theirs[picks].mean(1), [0.025, 0.975])
        return f"{ours.mean() / theirs.mean():.3g} ({low:.3g} to {high:.3g})"


def study(name, out, small=False):
    """One family's figure, its rows of regret, and its row of ratios."""
    family, axes, final, rows = jm.zoo.FAMILIES[name](), None, {}, []
    epsilon, steps = jm.adaptive.default_epsilon(family), 2000 if small else STEPS
    for controller in ("partitioned", *RIVALS) if small else CONTROLLERS:
        found = regrets(family, controller, 32 if small else runs_of(name, controller), steps)
        final[controller], within = found[:, -1], np.mean(found[:, -1] < epsilon * steps)
        mean = jm.report.format_mean(found[:, -1])
        rows.append((name, controller, len(found), mean, f"{within:.1%}"))
        print(*rows[-1], flush=True)
        axes = jm.report.plot_band(np.linspace(0, steps, 101)[1:], found, controller, axes)
    axes.set(title=name, yscale="symlog", ylabel="regret (sum of action gaps)", ylim=(0, None))
    axes.figure.savefig(out / f"{name}.png")
    return rows, (name, *(ratio(final["partitioned"], final[rival]) for rival in RIVALS))


def main():
    options = start(__doc__, "controllers")
    names = ["trap"] if options.small else jm.zoo.FAMILIES
    blocks, ratios = zip(*(study(name, options.out, options.small) for name in names), strict=True)
    rows = [row for block in blocks for row in block]
    header = ("family", "controller", "runs", "gap regret", "within ε")
    table(options.out / "regret.csv", "Means at the end, with 95% intervals", header, rows)
    header = ("family", "over thompson's", "over psrl's")
    table(options.out / "ratios.csv", "The mean gap regret of partitioned", header, ratios)


if __name__ == "__main__":
    main()
