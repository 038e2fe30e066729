"""Summaries, plots and a progress bar."""

from typing import TYPE_CHECKING

from jaxmdp._lazy import lazily

if TYPE_CHECKING:
    from jaxmdp.report.plots import (
        new_axes,
        plot_band,
        plot_estimates,
        plot_lock_in,
        plot_regret,
        plot_rewards,
        plot_sensitivity,
    )
    from jaxmdp.report.psr_plots import (
        plot_policy_graph,
        plot_prediction_error,
        plot_reward_against_data,
        plot_spectrum,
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
    "plot_policy_graph",
    "plot_prediction_error",
    "plot_regret",
    "plot_reward_against_data",
    "plot_rewards",
    "plot_sensitivity",
    "plot_spectrum",
    "print_table",
    "progress_bar",
]
__getattr__ = lazily(__name__, "terminal", "statistics", "plots", "psr_plots")
