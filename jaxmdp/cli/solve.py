"""`jaxmdp solve`."""

from typing import Annotated, Any

import numpy as np
import typer

from jaxmdp import exact, report
from jaxmdp.cli import inputs, outputs
from jaxmdp.io import ModelFile
from jaxmdp.models import Process

_STATES_SHOWN = 20


def solve(
    model: Annotated[
        str, typer.Argument(metavar="MODEL", help="An MDP file in the .pomdp format.")
    ],
    discount: Annotated[
        float | None, typer.Option(help="Use this discount instead of the file's.")
    ] = None,
    average: Annotated[
        bool, typer.Option("--average", help="Optimise the long-run average.")
    ] = False,
    out: inputs.Out = None,
    as_json: inputs.Json = False,
) -> None:
    """Find the optimal policy of a known MDP."""
    with outputs.errors_as_messages(as_json):
        if average and discount is not None:
            raise ValueError("give --discount or --average, not both")
        file = inputs.load_model(model)
        if not isinstance(file.model, Process):
            raise ValueError(f"{model} is a POMDP, and solve takes an MDP; try `jaxmdp psr`")
        if not average and discount is None:
            if file.discount in (None, 1):
                raise ValueError(f"{model} gives no discount under 1; pass --discount or --average")
            discount = file.discount
        request = {"command": "solve", "model": model, "discount": discount}
        outputs.claim(out, request)
        results = _results(file, file.model, discount)
        if not as_json:
            _print(results, file, f"{model}, {'average' if average else f'discount {discount:g}'}")
        outputs.publish({"request": request, **results}, as_json, out)


def _results(file: ModelFile, mdp: Process, discount: float | None) -> dict[str, Any]:
    solution = exact.solve(mdp) if discount is None else exact.solve_discounted(mdp, discount)
    if not solution.converged:
        raise RuntimeError(f"the solver stopped with a residual of {solution.residual:.3g}")
    costs = np.asarray(solution.gain if isinstance(solution, exact.Solution) else solution.value)
    values = costs if file.sense == "cost" else 0 - costs
    return {
        "sense": file.sense,
        "value": np.asarray(mdp.start) @ values,
        "converged": True,
        "values": values,
        "policy": solution.policy,
    }


def _print(results: dict[str, Any], file: ModelFile, what: str) -> None:
    states = zip(file.labels.states, results["policy"].tolist(), results["values"], strict=True)
    rows = [(state, file.labels.actions[action], f"{value:.6g}") for state, action, value in states]
    if len(rows) > _STATES_SHOWN:
        rows[_STATES_SHOWN:] = [("...", "see --json", "")]
    title = f"{what}: the optimal {file.sense} from the start is {results['value']:.6g}"
    report.print_table(title, ("state", "action", file.sense), rows)
