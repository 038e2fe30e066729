"""`jaxmdp solve`."""

import time
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from jaxmdp import exact, io, psr, report
from jaxmdp._base import check_range
from jaxmdp.cli import inputs, outputs
from jaxmdp.io import ModelFile
from jaxmdp.models import Process
from jaxmdp.psr.solving import TIME_LIMIT

_STATES_SHOWN = 20


def solve(
    model: inputs.ModelName,
    discount: Annotated[
        float | None, typer.Option(help="Use this discount instead of the file's.")
    ] = None,
    average: Annotated[
        bool, typer.Option("--average", help="Optimise the long-run average.")
    ] = False,
    time_limit: Annotated[
        float, typer.Option(metavar="SECONDS", help="For a POMDP: stop planning after this long.")
    ] = TIME_LIMIT,
    layout: inputs.Layout = "jaxmdp",
    key: inputs.Key = 0,
    out: inputs.Out = None,
    as_json: inputs.Json = False,
) -> None:
    """Plan on a known MDP or POMDP."""
    with outputs.errors_as_messages(as_json):
        if average and discount is not None:
            raise ValueError("give --discount or --average, not both")
        check_range("--time-limit", time_limit, 0, np.inf, "()")
        begun, file = time.perf_counter(), inputs.load_model(model, layout)
        if not average and discount is None:
            if file.discount in (None, 1):
                raise ValueError(f"{model} gives no discount under 1; pass --discount or --average")
            discount = file.discount
        request: dict[str, Any] = {"command": "solve", "model": model, "discount": discount}
        request["checksums"] = outputs.checksums(model)
        what = f"{model}, {'average' if average else f'discount {discount:g}'}"
        if isinstance(file.model, Process):
            outputs.claim(out, request)
            results, figures = _results(file, file.model, discount), {}
            if not as_json:
                _print(results, file, what)
        else:
            request |= {"time_limit": time_limit, "key": key}
            outputs.claim(out, request)
            left = max(time_limit - (time.perf_counter() - begun), time_limit / 2)
            solution = psr.solve_pomdp(file.model, discount, time_limit=left, key=key)
            results = _bounds(solution, file)
            figures = _write(solution, file, out / Path(model).stem) if out else {}
            if not as_json:
                _print_bounds(results, what, out)
        outputs.publish({"request": request, **results}, as_json, out, figures)


def _bounds(solution: psr.POMDPSolution, file: ModelFile) -> dict[str, Any]:
    sign, controller = 1 if file.sense == "reward" else -1, solution.controller
    return {
        "sense": file.sense,
        "value": sign * solution.value + 0,
        "bound": sign * solution.upper + 0,
        "converged": solution.converged,
        "graph_closed": solution.closed,
        "vectors": len(controller.action),
        "start_node": controller.start,
        "first_action": file.labels.actions[controller.action[controller.start]],
    }


def _write(solution: psr.POMDPSolution, file: ModelFile, stem: Path) -> dict[str, Any]:
    """Write the solution's files, and draw its graph."""
    io.write_alpha(f"{stem}.alpha", solution.policy)
    io.write_pg(f"{stem}.pg", solution.controller)
    return {"policy-graph": report.plot_policy_graph(solution.graph, file.labels)}


def _print_bounds(results: dict[str, Any], what: str, out: Path | None) -> None:
    rows = [
        (f"{results['sense']} of the plan found", f"{results['value']:.6g}"),
        ("no plan does better than", f"{results['bound']:.6g}"),
        ("alpha vectors", f"{results['vectors']:,}"),
        ("first action", results["first_action"]),
    ]
    verdict = "converged" if results["converged"] else "the bounds have not met; see --time-limit"
    report.print_table(f"{what}: {verdict}", ("from the start", ""), rows)
    if not results["graph_closed"]:
        typer.echo("The policy graph may earn less than this; act by the vectors.")
    typer.echo(
        f"The .alpha and .pg files are in {out}."
        if out
        else "Add --out DIR for .alpha and .pg files."
    )


def _results(file: ModelFile, mdp: Process, discount: float | None) -> dict[str, Any]:
    solution = exact.solve(mdp) if discount is None else exact.solve_discounted(mdp, discount)
    if not solution.converged:
        raise RuntimeError(f"the solver stopped with a residual of {solution.residual:.3g}")
    costs = np.asarray(solution.gain if isinstance(solution, exact.Solution) else solution.value)
    values = costs if file.sense == "cost" else 0 - costs
    return {
        "sense": file.sense,
        "value": np.average(values, weights=mdp.start),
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
