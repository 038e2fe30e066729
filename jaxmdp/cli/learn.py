"""`jaxmdp learn`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from jaxmdp import io, report
from jaxmdp.cli import inputs, outputs
from jaxmdp.models import Labels
from jaxmdp.psr import LearnedPolicy, VectorPolicy, learn_policy, policy_graph
from jaxmdp.psr.learning import LEARNER
from jaxmdp.psr.planning import PLANNER

_SAVED = "policy.npz"


def learn(
    log: Annotated[
        Path,
        typer.Argument(
            metavar="LOG",
            help="A CSV file with the columns action, observation and reward, and perhaps episode.",
        ),
    ],
    learner: Annotated[str, typer.Option(metavar="NAME", help="likelihood or spectral")] = LEARNER,
    planner: Annotated[
        str, typer.Option(metavar="NAME", help="point-based or model-based")
    ] = PLANNER,
    observed: Annotated[
        str,
        typer.Option(
            metavar="after|before", help="When a row's observation was made, beside its action."
        ),
    ] = "after",
    actions: Annotated[
        str | None, typer.Option(metavar="A,B", help="Every action of the system, tried or not.")
    ] = None,
    episodic: Annotated[
        bool | None,
        typer.Option(
            "--episodic/--continuing",
            help="Whether the system itself ends its episodes. By default the log tells.",
        ),
    ] = None,
    column: inputs.Columns = None,
    assignments: inputs.PsrSettings = None,
    key: inputs.Key = 0,
    out: inputs.Out = None,
    as_json: inputs.Json = False,
) -> None:
    """Learn a model from a log of actions, observations and rewards, and plan in it."""
    with outputs.errors_as_messages(as_json):
        settings, columns = inputs.single_settings(assignments), inputs.parse_columns(column)
        labels = Labels((), inputs.parse_names(actions))
        steps = io.read_log(log, labels=labels, columns=columns, observed=observed)
        options: dict[str, Any] = {
            "learner": learner,
            "planner": planner,
            "episodic": episodic,
            "settings": settings,
        }
        request = {
            "command": "learn",
            "log": str(log),
            "checksums": outputs.checksums(str(log)),
            "key": key,
        }
        request |= {"observed": observed, "actions": actions, "columns": columns, **options}
        with outputs.checkpointing(out, request), report.progress_bar(str(log)):
            found = learn_policy(key, steps, study=out is not None, **options)
        if out is not None:
            outputs.claim(out, request)
            io.save(out / _SAVED, found, settings=request, key=key)
        if not as_json:
            _print(found, f"{log}: {len(steps):,} steps, {learner} and {planner}", out)
        for warning in found.warnings:
            typer.echo(f"warning: {warning}", err=True)
        outputs.publish(
            {"request": request, **_results(found)}, as_json, out, _figures(found) if out else {}
        )


def _results(found: LearnedPolicy) -> dict[str, Any]:
    names = (
        "rank",
        "predicted_reward",
        "logged_reward",
        "reward_error",
        "held_out",
        "memoryless",
        "episodic",
        "warnings",
    )
    results = {name: getattr(found, name) for name in names}
    return results | {"labels": vars(found.labels), "curve": vars(found.curve)}


def _print(found: LearnedPolicy, title: str, out: Path | None) -> None:
    rows = [
        ("rank", found.rank, ""),
        (
            "held-out log-likelihood per step",
            f"{found.held_out:.4g}",
            f"{found.memoryless:.4g} with no memory",
        ),
        (
            "predicted reward per step",
            f"{found.predicted_reward:.4g} ± {2 * found.reward_error:.2g}",
            f"{found.logged_reward:.4g} in the log",
        ),
    ]
    report.print_table(title, ("", "learned", "beside"), rows)
    if found.episodic:
        typer.echo("The system ends its own episodes, and the policy plans for the next to begin.")
    typer.echo(
        f"jaxmdp.io.load({str(out / _SAVED)!r}).online() steps the policy."
        if out
        else "Add --out DIR to save the model and the policy."
    )


def _figures(found: LearnedPolicy) -> dict[str, Any]:
    assert found.spectrum is not None
    figures = {
        "singular-values": report.plot_spectrum(found.spectrum),
        "prediction-error": report.plot_prediction_error(found.curve),
        "reward": report.plot_reward_against_data(found.curve, found.logged_reward),
    }
    if isinstance(found.policy, VectorPolicy):
        figures["policy-graph"] = report.plot_policy_graph(policy_graph(found.policy), found.labels)
    return figures
