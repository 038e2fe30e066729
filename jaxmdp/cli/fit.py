"""`jaxmdp fit`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from jaxmdp import adaptive, report
from jaxmdp._base.pytrees import public_fields
from jaxmdp.cli import inputs, outputs
from jaxmdp.io import read_log
from jaxmdp.models import Labels
from jaxmdp.models.family import describe

_STATES_SHOWN = 20


def _names_option(kind: str) -> Any:
    return typer.Option(
        metavar="A,B", help=f"The log's names for the {kind}, in the family's order."
    )


def fit(
    family: inputs.FamilyName,
    log: Annotated[
        Path,
        typer.Argument(
            metavar="LOG",
            help="A CSV file with the columns state and action, and perhaps next_state, episode, "
            "and cost or reward.",
        ),
    ],
    confidence: Annotated[float, typer.Option(help="The level of the confidence region.")] = 0.95,
    states: Annotated[str | None, _names_option("states")] = None,
    actions: Annotated[str | None, _names_option("actions")] = None,
    first: Annotated[
        int | None,
        typer.Option(metavar="0|1", help="The first index, if the log does not show it."),
    ] = None,
    column: inputs.Columns = None,
    key: inputs.IdleKey = 0,
    out: inputs.Out = None,
    as_json: inputs.Json = False,
) -> None:
    """Estimate a family's parameter from a log, and recommend a policy."""
    with outputs.errors_as_messages(as_json), inputs.blaming(family):
        models, labels = (
            inputs.load_family(family),
            Labels(inputs.parse_names(states), inputs.parse_names(actions)),
        )
        models.check()
        columns = inputs.parse_columns(column)
        steps = read_log(log, models, labels=labels, first=first, columns=columns)
        request = {"command": "fit", "family": family, "log": str(log), "confidence": confidence}
        request |= {"states": states, "actions": actions, "first": first, "columns": columns}
        request["checksums"] = outputs.checksums(family, str(log))
        outputs.claim(out, request)
        found = adaptive.fit(models, steps, confidence=confidence)
        if not as_json:
            _print(found, labels, f"{family} on {log}", steps.cost is not None)
        outputs.publish({"request": request, **_results(found)}, as_json, out)


def _results(found: adaptive.Fit) -> dict[str, Any]:
    return public_fields(found) | {"fits": found.fits, "saving": found.saving}


def _print(found: adaptive.Fit, labels: Labels, what: str, has_costs: bool) -> None:
    report.print_table(
        f"{what}, {found.steps:,} steps",
        ("parameter", "estimate", f"range in the {100 * found.confidence:g}% region"),
        [
            (f"θ[{d}]", f"{value:.5g}", f"{low:.5g} to {high:.5g}")
            for d, (value, (low, high)) in enumerate(
                zip(found.estimate, found.intervals, strict=True)
            )
        ],
    )
    for direction in found.unidentified:
        typer.echo(f"The log cannot identify θ along {describe(direction, 3)}.")
    for theta in found.alternatives:
        typer.echo(f"θ = {describe(theta, 5)} explains the log about as well.")
    verdict = "fits the log" if found.fits else "does NOT fit the log, so distrust the rest"
    unchecked = (
        "" if has_costs else " No column is named cost or reward, so costs were not checked."
    )
    typer.echo(f"The family {verdict} (p = {found.p_value:.2g}).{unchecked}\n")
    rows = [
        (
            labels.states[state] if labels.states else state,
            labels.actions[action] if labels.actions else action,
        )
        for state, action in enumerate(found.policy.tolist())
    ]
    if len(rows) > _STATES_SHOWN:
        rows[_STATES_SHOWN:] = [("...", "see --json")]
    low, high = found.saving_range
    report.print_table(
        f"This policy costs {found.optimal_cost:.5g} a step, and the logged one "
        f"{found.logged_cost:.5g}: a saving of {found.saving:.3g} ({low:.3g} to {high:.3g} over "
        "the region). Indices start at 0.",
        ("state", "action"),
        rows,
    )
