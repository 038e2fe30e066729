"""`jaxmdp sensitivity`."""

from dataclasses import asdict
from typing import Annotated, Any

import numpy as np
import typer

from jaxmdp import report
from jaxmdp.cli import inputs, outputs
from jaxmdp.models.family import describe
from jaxmdp.sensitivity import Analysis, analyse


def sensitivity(
    family: inputs.FamilyName,
    theta: Annotated[str, typer.Option(metavar="X[,Y]", help="The parameter to study.")],
    discount: Annotated[
        float | None, typer.Option(help="Study discounted cost instead of average cost.")
    ] = None,
    key: inputs.IdleKey = 0,
    out: inputs.Out = None,
    as_json: inputs.Json = False,
) -> None:
    """Show how the optimal cost and policy move with the parameter."""
    with outputs.errors_as_messages(as_json), inputs.blaming(family):
        point, models = inputs.parse_theta(theta), inputs.load_family(family)
        request: dict[str, Any] = {
            "command": "sensitivity",
            "family": family,
            "theta": point,
            "discount": discount,
        }
        request["checksums"] = outputs.checksums(family)
        outputs.claim(out, request)
        with report.progress_bar(family):
            analysis = analyse(models, point, discount=discount)
        if not as_json:
            _print(analysis, family)
        figures = {
            f"sensitivity-{d}": report.plot_sensitivity(analysis, d)
            for d in range(len(point) if out else 0)
        }
        outputs.publish({"request": request, **_results(analysis)}, as_json, out, figures)


def _results(analysis: Analysis) -> dict[str, Any]:
    def or_null(values: np.ndarray) -> np.ndarray:
        return np.where(np.isfinite(values), values, None)  # type: ignore[call-overload]

    found = analysis.derivatives
    return {
        "optimal_cost": found.cost,
        "policy": analysis.policy,
        "gradient": or_null(found.gradient),
        "hessian": or_null(found.hessian),
        "elasticity": or_null(found.elasticity),
        "gaps": or_null(analysis.gaps),
        "switches": [line.switches.theta[:, d] for d, line in enumerate(analysis.profiles)],
        "fisher_information": or_null(analysis.information),
        "unidentified": analysis.unidentified,
        "worst": asdict(analysis.worst),
        "best": asdict(analysis.best),
    }


def _print(analysis: Analysis, family: str) -> None:
    found, rows = analysis.derivatives, []
    for d, (value, line) in enumerate(zip(analysis.theta, analysis.profiles, strict=True)):
        edges = np.concatenate([line.values[:1], line.switches.theta[:, d], line.values[-1:]])
        above = min(np.searchsorted(edges, value, "right"), len(edges) - 1)
        figures = (
            value,
            found.gradient[d],
            found.hessian[d, d],
            found.elasticity[d],
            analysis.information[d, d],
        )
        loss = max(0, (line.kept_cost - line.optimal_cost).max())
        stays = f"{edges[max(above - 1, 0)]:.4g} to {edges[above]:.4g}"
        rows.append((f"θ[{d}]", *(f"{x + 0:.4g}" for x in figures), stays, f"{loss:.4g}"))
    kind = (
        "average cost" if analysis.discount is None else f"cost at discount {analysis.discount:g}"
    )
    header = (
        "",
        "value",
        "slope",
        "curvature",
        "elasticity",
        "information",
        "policy holds",
        "most lost",
    )
    report.print_table(f"{family}: the optimal {kind} is {found.cost:.6g}", header, rows)
    for label, extreme in (("Worst θ for this policy", analysis.worst), ("Best θ", analysis.best)):
        typer.echo(f"{label}: {describe(extreme.theta, 4)}, at a cost of {extreme.cost:.6g}")
    for direction in analysis.unidentified:
        typer.echo(f"This policy cannot identify θ along {describe(direction, 3)}")
