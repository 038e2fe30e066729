"""Reward against all the steps spent, model learning included, for every learner and planner."""

import jax
import numpy as np

import jaxmdp as jm
from experiments.common import start, table

DOMAINS = ("4x3", "tiger")
RUN_STEPS = (1000, 3000, 10_000, 30_000, 100_000)
BRANCHING_STEPS = (10**6, 10**7, 10**8)
TRAINING_STEPS = 300_000
PLANNERS = {"point-based": "o-", "model-based": "s--", "q-learning": "^-.", "cmac": "x:"}
COLOURS = {"likelihood": "C0", "spectral": "C1", "state-history": "C2", "exact": "0.5"}


def runs_of(model, seeds, lengths):
    """A trace for each length and seed, all of one shape so that they compile once."""
    keys = jax.random.split(jax.random.key(0), seeds)
    runs = jax.vmap(lambda key: jm.psr.random_run(key, jm.as_simulator(model), max(lengths)))(keys)
    alphabet = jm.psr.Alphabet.of(runs, model.num_actions, model.num_observations)
    whole = jax.vmap(jm.psr.Trace.of, (0, None))(runs, alphabet)
    parts = [whole.first(length) for length in lengths]
    return jax.tree.map(lambda *leaves: np.concatenate(leaves), *parts), alphabet


def learnings(model, learner, seeds, small):
    """Results whose seeds come in groups, one for each budget."""
    if learner == "exact":
        return [jm.psr.learn(0, model, learner, seeds=seeds)]
    if learner == "state-history":
        budgets = BRANCHING_STEPS[: 1 if small else None]
        return [jm.psr.learn(0, model, learner, seeds=seeds, samples=most) for most in budgets]
    lengths = RUN_STEPS[: 3 if small else None]
    return [jm.psr.learn(0, runs_of(model, seeds, lengths), learner, seeds=seeds * len(lengths))]


def study(name, out, seeds, small):
    model, axes, rows = jm.zoo.POMDPS[name](), jm.report.new_axes(), []
    for learner, colour in COLOURS.items():
        learned = learnings(model, learner, seeds, small)
        for planner, style in PLANNERS.items():
            plans = [jm.psr.plan(1, one, model, planner, steps=TRAINING_STEPS) for one in learned]
            steps, rewards = (
                np.median(np.concatenate([getattr(p, field) for p in plans]).reshape(-1, seeds), 1)
                for field in ("interaction_steps", "average_reward")
            )
            rows += [
                (name, learner, planner, f"{spent:,.0f}", f"{reward:.4g}")
                for spent, reward in zip(steps, rewards, strict=True)
            ]
            if steps.all():
                axes.plot(steps, rewards, style, color=colour, markersize=4, linewidth=1)
            else:
                axes.axhline(rewards[0], color=colour, linestyle=style[1:], linewidth=0.8)
        axes.plot([], color=colour, label=learner)
    for planner, style in PLANNERS.items():
        axes.plot([], style, color="black", markersize=4, linewidth=1, label=planner)
    axes.set(xscale="log", xlabel="interaction steps in all", ylabel="reward per step")
    axes.set(title=f"{name}: the median of {seeds} seeds")
    axes.legend(frameon=False, loc="center left", bbox_to_anchor=(1, 0.5), fontsize=8)
    axes.figure.savefig(out / f"{name}.png")
    return rows


def main():
    options = start(__doc__, "psr-learners")
    names, seeds = (DOMAINS[1:], 2) if options.small else (DOMAINS, 4)
    rows = [row for name in names for row in study(name, options.out, seeds, options.small)]
    header = "domain", "learner", "planner", "interaction steps", "reward per step"
    table(options.out / "rewards.csv", f"The median of {seeds} seeds", header, rows)


if __name__ == "__main__":
    main()
