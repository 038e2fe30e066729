"""`jaxmdp psr`."""

from typing import Annotated, Any

import jax
import numpy as np
import typer

from jaxmdp import report
from jaxmdp._base import check_choice
from jaxmdp.cli import inputs, outputs
from jaxmdp.io import ModelFile
from jaxmdp.psr import Plan, VectorPolicy, learn_and_plan, policy_graph
from jaxmdp.psr.learning import LEARNER, LEARNERS
from jaxmdp.psr.planning import PLANNER, PLANNERS, STEPS, TRAINED
from jaxmdp.runner import Simulator, as_simulator

_CURVE_POINTS = 20


def psr(
    model: inputs.ModelName,
    learner: Annotated[str, typer.Option(metavar="NAME", help=", ".join(LEARNERS))] = LEARNER,
    planner: Annotated[str, typer.Option(metavar="NAME", help=", ".join(PLANNERS))] = PLANNER,
    samples: Annotated[
        int | None, inputs.count_option("The most steps that the learner may take.")
    ] = None,
    assignments: inputs.PsrSettings = None,
    goal: Annotated[
        list[str] | None,
        typer.Option(
            metavar="OBSERVATION", help="Restart after this observation. Repeat it for several."
        ),
    ] = None,
    seeds: inputs.Seeds = 10,
    steps: Annotated[
        int, inputs.count_option("The steps of training, for q-learning and cmac.")
    ] = STEPS,
    layout: inputs.Layout = "jaxmdp",
    key: inputs.Key = 0,
    out: inputs.Out = None,
    as_json: inputs.Json = False,
) -> None:
    """Learn a predictive state from random actions on the model, and plan in it."""
    with outputs.errors_as_messages(as_json):
        settings = inputs.single_settings(assignments)
        settings |= {} if samples is None else {"samples": samples}
        options: dict[str, Any] = {
            "learner": learner,
            "planner": planner,
            "seeds": seeds,
            "steps": steps,
            "settings": settings,
        }
        request, file = (
            {
                "model": model,
                "goals": goal,
                "key": key,
                "checksums": outputs.checksums(model),
                **options,
            },
            inputs.load_model(model, layout),
        )
        system = _with_goals(file, goal) if goal else file.model
        with outputs.checkpointing(out, request), report.progress_bar(model) as progress:
            plan = learn_and_plan(
                key,
                system,
                checkpoints=_CURVE_POINTS if out else 1,
                progress=progress,
                **options,
            )
        if not as_json:
            training = f", {steps:,} steps of training" * (planner in TRAINED)
            _print(plan, file.sense, f"{model}: {learner} and {planner}{training}")
        _warn(plan)
        figures = _figures(plan, planner, file) if out else {}
        outputs.publish(
            {"request": request, **_results(plan, file.sense)}, as_json, out, figures, plan
        )


def _with_goals(file: ModelFile, goals: list[str]) -> Simulator:
    names = file.labels.seen
    for goal in goals:
        check_choice("observation", goal, names)
    return as_simulator(file.model, goals=[names.index(goal) for goal in goals])


def _figures(plan: Plan, planner: str, file: ModelFile) -> dict[str, Any]:
    """The reward of every seed, and the rest for the first."""
    figures, spectrum = (
        {"reward": report.plot_rewards({planner: plan})},
        plan.learned.seed(0).spectrum,
    )
    if spectrum is not None:
        figures["singular-values"] = report.plot_spectrum(spectrum)
    if isinstance(plan.policy, VectorPolicy):
        graph = policy_graph(jax.tree.map(lambda leaf: leaf[0], plan.policy))
        figures["policy-graph"] = report.plot_policy_graph(graph, file.labels)
    return figures


def _results(plan: Plan, sense: str) -> dict[str, Any]:
    histories = plan.learned.histories
    return {
        "sense": sense,
        "rank": plan.learned.rank,
        "converged": plan.learned.converged,
        "state_histories": histories and histories.count,
        "all_histories_kept": histories and histories.complete,
        "average_reward": plan.average_reward,
        "average_cost": 0 - plan.average_reward,
        "interaction_steps": plan.interaction_steps,
        "checkpoints": plan.checkpoints,
        "rewards": plan.rewards,
    }


def _print(plan: Plan, sense: str, title: str) -> None:
    results = _results(plan, sense)
    columns = {
        "rank": ("rank", "g"),
        "state histories": ("state_histories", "g"),
        f"{sense} per step": (f"average_{sense}", ".4g"),
        "interaction steps": ("interaction_steps", ",.0f"),
    }
    rows = [
        (label, *(format(pick(results[name]), style) for pick in (np.median, np.min, np.max)))
        for label, (name, style) in columns.items()
        if results[name] is not None
    ]
    report.print_table(title, (f"seeds: {len(plan.rewards):,}", "median", "least", "most"), rows)


def _warn(plan: Plan) -> None:
    learned = plan.learned
    notes = [(~learned.converged, "the rank was still growing", "max_rank")]
    if learned.histories is not None:
        notes += [
            (~learned.histories.complete, "only the likeliest histories were kept", "max_histories")
        ]
    for seeds, problem, setting in notes:
        if seeds.any():
            advice = f"raise --samples, or --set {setting}"
            typer.echo(
                f"note: in {seeds.sum()} of {len(seeds)} seeds {problem}; {advice}", err=True
            )
