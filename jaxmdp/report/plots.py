"""Plots that draw on Matplotlib axes and return them. Matplotlib is imported on first use."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from jaxmdp._base import Array
from jaxmdp.report.fonts import as_written
from jaxmdp.report.statistics import mean_interval

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from jaxmdp.adaptive import Comparison
    from jaxmdp.psr import Plan
    from jaxmdp.sensitivity import Analysis


def new_axes() -> Axes:
    """Axes on a figure of their own, which needs no screen; save it by `axes.figure.savefig`."""
    from matplotlib.figure import Figure

    axes = Figure(figsize=(5.6, 3.6), dpi=160, layout="constrained").add_subplot()
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def plot_band(steps: Array, samples: Array, label: str, axes: Axes | None = None) -> Axes:
    """The mean of `samples` `[seeds, steps]`, with its 95% interval."""
    mean, half = mean_interval(samples)
    return _band(axes or new_axes(), steps, mean - half, mean, mean + half, label)


def plot_regret(comparison: Comparison, axes: Axes | None = None) -> Axes:
    """Each controller's mean `gap_regret`, with its 95% interval."""
    axes = axes or new_axes()
    for name, run in comparison.runs.items():
        plot_band(run.checkpoints, run.gap_regret, name, axes)
    axes.set(ylabel="regret (sum of action gaps)")
    return axes


def plot_lock_in(comparison: Comparison, axes: Axes | None = None) -> Axes:
    """The share of each controller's seeds that are `locked_in`, with its 95% interval."""
    axes = axes or new_axes()
    for name, run in comparison.runs.items():
        plot_band(run.checkpoints, comparison.locked_in(name), name, axes)
    axes.set(ylabel="share of seeds still losing ε a step", ylim=(-0.02, 1.02))
    return axes


def plot_estimates(comparison: Comparison, parameter: int = 0, axes: Axes | None = None) -> Axes:
    """Each controller's median estimate of one parameter, and the middle 80% of its seeds."""
    axes = axes or new_axes()
    axes.axhline(comparison.theta[parameter], color="black", linestyle=":", label="true value")
    for name, run in comparison.runs.items():
        if run.records is not None:
            low, median, high = np.quantile(run.records[..., parameter], [0.1, 0.5, 0.9], axis=0)
            _band(axes, run.checkpoints, low, median, high, name)
    axes.set(ylabel="estimate of θ" + f"[{parameter}]" * (len(comparison.theta) > 1))
    return axes


def plot_rewards(
    plans: Mapping[str, Plan], best: float | None = None, axes: Axes | None = None
) -> Axes:
    """The greedy policies' mean reward along training, with its 95% interval.

    If no plan has several checkpoints, each seed's reward is drawn instead.
    """
    axes = axes or new_axes()
    if best is not None:
        axes.axhline(best, color="black", linestyle=":", label="best known")
    longest = max(plan.checkpoints[-1] * (len(plan.checkpoints) > 1) for plan in plans.values())
    for name, plan in plans.items():
        if not longest:
            axes.plot(plan.average_reward, "o", label=name)
        elif plan.checkpoints[-1]:
            plot_band(plan.checkpoints, plan.rewards, name, axes)
        else:
            plot_band([0, longest], np.repeat(plan.rewards, 2, 1), name, axes)
    axes.set(xlabel="steps of training" if longest else "seed", ylabel="reward per step")
    axes.locator_params("x", integer=True)
    axes.ticklabel_format(axis="y", useOffset=False)
    as_written(axes.legend(frameon=False).get_texts())
    return axes


def plot_sensitivity(analysis: Analysis, parameter: int = 0, axes: Axes | None = None) -> Axes:
    """J* along one parameter, the cost of keeping the policy, and the switches of policy."""
    axes, line = axes or new_axes(), analysis.profiles[parameter]
    switches = line.switches.theta[:, parameter]
    if len(switches):
        transform = axes.get_xaxis_transform()
        axes.vlines(
            switches,
            0,
            1,
            transform=transform,
            color="0.85",
            linewidth=0.8,
            label="the policy switches",
        )
    axes.plot(line.values, line.optimal_cost, label="optimal cost")
    axes.plot(line.values, line.kept_cost, "--", label="cost of keeping this policy")
    axes.plot(analysis.theta[parameter], analysis.derivatives.cost, "o", color="black")
    axes.set(
        xlabel=f"θ[{parameter}]",
        ylabel="average cost" if analysis.discount is None else "discounted cost",
    )
    axes.legend(frameon=False)
    return axes


def _band(axes: Axes, steps: Array, low: Array, middle: Array, high: Array, label: str) -> Axes:
    (line,) = axes.plot(steps, middle, label=label, marker="o" if len(steps) == 1 else None)
    axes.fill_between(steps, low, high, color=line.get_color(), alpha=0.2, linewidth=0)
    axes.set(xlabel="steps")
    axes.locator_params("x", nbins=6, integer=True)
    axes.xaxis.set_major_formatter("{x:,.0f}")
    as_written(axes.legend(frameon=False).get_texts())
    return axes
