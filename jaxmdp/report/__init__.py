"""Summaries, plots and a progress bar."""

from jaxmdp.report.plots import (
    new_axes,
    plot_band,
    plot_estimates,
    plot_lock_in,
    plot_regret,
    plot_rewards,
    plot_sensitivity,
)
from jaxmdp.report.statistics import format_mean, mean_interval
from jaxmdp.report.terminal import print_table, progress_bar

__all__ = [
    "format_mean",
    "mean_interval",
    "new_axes",
    "plot_band",
    "plot_estimates",
    "plot_lock_in",
    "plot_regret",
    "plot_rewards",
    "plot_sensitivity",
    "print_table",
    "progress_bar",
]
