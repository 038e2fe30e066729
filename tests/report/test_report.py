import warnings

import numpy as np
import pytest

import jaxmdp as jm


@pytest.mark.parametrize(
    ("count", "quantile"), [(2, 12.706), (10, 2.262), (256, 1.969), (100_000, 1.960)]
)
def test_intervals_use_students_quantile(count, quantile):
    samples = np.random.default_rng(0).normal(size=count)
    _, half = jm.report.mean_interval(samples)
    assert half / (samples.std(ddof=1) / np.sqrt(count)) == pytest.approx(quantile, abs=1e-3)


@pytest.mark.parametrize(
    ("samples", "text"), [([0.5], "0.5"), ([2, 2], "2"), ([0, 100, 200], "100 ± 248")]
)
def test_means_as_text(samples, text):
    assert jm.report.format_mean(samples) == text


def test_text_stays_text(capsys, tmp_path):
    jm.report.print_table("[bold]", ["[red]"], [[":smile: [/x]"]])
    assert {"[bold]", "[red]", ":smile:", "[/x]"} <= set(capsys.readouterr().out.split())
    axes = jm.report.plot_band([1, 2], [[1, 2], [3, 6]], r"$\nonsense$")
    axes.figure.savefig(tmp_path / "band.png")
    assert axes.lines[0].get_ydata().tolist() == [2, 4]


def test_a_label_in_another_script_is_drawn(tmp_path):
    # Matplotlib's default font lacks this letter, and another that comes with it has it.
    axes = jm.report.plot_band([1, 2], [[1, 2], [3, 6]], "の")
    with warnings.catch_warnings(action="error"):
        axes.figure.savefig(tmp_path / "band.png")
    assert len(axes.get_legend().get_texts()[0].get_fontfamily()) == 2


def test_a_planner_that_needs_no_training_is_drawn_by_seed_or_as_a_level():
    ready = jm.psr.Plan(np.array([0]), np.array([[1.0], [3.0]]), None, None)
    trained = jm.psr.Plan(np.array([5, 10]), np.array([[0.0, 1.0], [0.0, 2.0]]), None, None)
    assert jm.report.plot_rewards({"a": ready}).lines[0].get_xydata().tolist() == [[0, 1], [1, 3]]
    level = jm.report.plot_rewards({"a": ready, "b": trained}).lines[0]
    assert level.get_xydata().tolist() == [[0, 2], [10, 2]]
