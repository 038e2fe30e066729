"""`jaxmdp control`."""

from typing import Annotated, Any

import numpy as np
import typer

from jaxmdp import report
from jaxmdp.adaptive import CONTROLLERS, Comparison, compare
from jaxmdp.cli import inputs, outputs
from jaxmdp.models.family import describe


def control(
    family: inputs.FamilyName,
    theta: Annotated[
        str, typer.Option(metavar="X[,Y]", help="The true parameter, which no controller sees.")
    ],
    controller: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help=f"{', '.join(CONTROLLERS)} or file.py:function. "
            "Repeat it to compare. [default: partitioned]",
        ),
    ] = None,
    epsilon: Annotated[
        float | None,
        typer.Option(
            help="The loss a step that counts as near-optimal. [default: 5% of the span of J*]"
        ),
    ] = None,
    assignments: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="NAME=V[,V]",
            help="A setting of the controllers, such as period or bias. Each value gets a run.",
        ),
    ] = None,
    seeds: inputs.Seeds = 256,
    steps: Annotated[int, inputs.count_option("The length of each run.")] = 10_000,
    tile: Annotated[
        int | None,
        inputs.count_option("Step this many seeds together, for the same digits on any devices."),
    ] = None,
    key: inputs.Key = 0,
    out: inputs.Out = None,
    as_json: inputs.Json = False,
) -> None:
    """Control a family's MDP while learning its parameter."""
    names = controller or ["partitioned"]
    with outputs.errors_as_messages(as_json), inputs.blaming(family, *names):
        true_theta, settings = inputs.parse_theta(theta), inputs.parse_settings(assignments)
        options: dict[str, Any] = {
            "steps": steps,
            "seeds": seeds,
            "epsilon": epsilon,
            "settings": settings,
            "tile": tile,
        }
        request = {
            "family": family,
            "theta": true_theta,
            "controllers": names,
            "key": key,
            "checksums": outputs.checksums(family, *names),
            **options,
        }
        models = inputs.load_family(family)
        factories = {name: inputs.load_function("controller", name, CONTROLLERS) for name in names}
        with outputs.checkpointing(out, request), report.progress_bar(family) as progress:
            comparison = compare(
                key, models, true_theta, factories, keep_state=False, progress=progress, **options
            )
        if not as_json:
            _print(comparison, steps, f"{family}, {seeds:,} seeds of {steps:,} steps")
        outputs.publish(
            {"request": request, **_results(comparison)},
            as_json,
            out,
            _figures(comparison) if out else {},
            comparison,
        )


def _results(comparison: Comparison) -> dict[str, Any]:
    results = {
        name: {
            "average_cost": run.average_cost,
            "regret": np.asarray(run.regret)[:, -1],
            "gap_regret": np.asarray(run.gap_regret)[:, -1],
            "locked_in": comparison.locked_in(name)[:, -1],
            "estimate": None if run.records is None else run.records[:, -1],
        }
        for name, run in comparison.runs.items()
    }
    return {
        "optimal_cost": comparison.optimal_cost,
        "epsilon": comparison.epsilon,
        "results": results,
    }


def _figures(comparison: Comparison) -> dict[str, Any]:
    estimates = {
        f"estimate-{d}": report.plot_estimates(comparison, d) for d in range(len(comparison.theta))
    }
    if all(run.records is None for run in comparison.runs.values()):
        estimates = {}
    return {
        "regret": report.plot_regret(comparison),
        "lock-in": report.plot_lock_in(comparison),
        **estimates,
    }


def _print(comparison: Comparison, steps: int, what: str) -> None:
    rows = [
        (
            name,
            report.format_mean(result["average_cost"]),
            report.format_mean(result["gap_regret"]),
            f"{np.mean(result['gap_regret'] < comparison.epsilon * steps):.1%}",
            f"{np.mean(result['locked_in']):.1%}",
            "" if result["estimate"] is None else describe(np.median(result["estimate"], 0), 3),
        )
        for name, result in _results(comparison)["results"].items()
    ]
    report.print_table(
        f"{what}: θ = {describe(comparison.theta)}, J* = {comparison.optimal_cost:.6g}, "
        f"ε = {comparison.epsilon:.3g}. Means with 95% intervals.",
        ("controller", "average cost", "gap regret", "within ε", "locked in", "median estimate"),
        rows,
    )
