"""Plots of learning a PSR and of a policy graph. Matplotlib is imported on first use."""

from __future__ import annotations

from collections import defaultdict
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxmdp.models import Labels
from jaxmdp.psr import Curve, PolicyGraph, Spectrum
from jaxmdp.report.fonts import as_written
from jaxmdp.report.plots import new_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_FAINT = 0.05


def plot_spectrum(spectrum: Spectrum, axes: Axes | None = None) -> Axes:
    """The leading singular values of a Hankel matrix, and the cut between signal and noise."""
    axes, rank = axes or new_axes(), max(1, int((spectrum.values > spectrum.cut).sum()))
    values = spectrum.values[: 2 * rank + 8]
    index = np.arange(1, len(values) + 1)
    axes.plot(index[:rank], values[:rank], "o", label=f"signal: rank {rank}")
    axes.plot(index[rank:], values[rank:], "o", color="0.6", fillstyle="none", label="noise")
    axes.axhline(spectrum.cut, color="black", linestyle=":", label="the cut")
    axes.set(xlabel="index", ylabel="singular value", ylim=(0, None))
    axes.locator_params("x", integer=True)
    axes.legend(frameon=False)
    return axes


def plot_prediction_error(curve: Curve, axes: Axes | None = None) -> Axes:
    """The one-step error on held-out steps, against the steps learned from."""
    axes = axes or new_axes()
    axes.plot(curve.steps, curve.prediction_error, "o-")
    axes.set(xlabel="steps learned from", xscale="log", ylabel="held-out squared error")
    return axes


def plot_reward_against_data(curve: Curve, logged: float, axes: Axes | None = None) -> Axes:
    """Each policy's reward in the model of the whole log, beside the `logged` reward."""
    axes = axes or new_axes()
    axes.plot(curve.steps, curve.reward, "o-", label="predicted for the policy")
    axes.axhline(logged, color="black", linestyle=":", label="the log's own")
    axes.set(xlabel="steps learned from", xscale="log", ylabel="reward per step")
    axes.legend(frameon=False)
    return axes


def plot_policy_graph(
    graph: PolicyGraph, labels: Labels | None = None, axes: Axes | None = None, *, nodes: int = 10
) -> Axes:
    """The `nodes` most visited, each with its action, and the observations that lead between them.

    The start has a thick rim. Edges with a chance under 5% are left out.
    """
    if axes is None:
        axes = new_axes()
        axes.get_figure(True).set_size_inches(6.4, 6.4)  # type: ignore[union-attr]
    shares = graph.shares()
    shown = _in_walking_order(graph, shares, nodes)
    angle = np.pi / 2 - 2 * np.pi * np.arange(len(shown)) / len(shown)
    place = dict(zip(shown, np.column_stack([np.cos(angle), np.sin(angle)]), strict=True))
    text: dict[str, Any] = {"ha": "center", "va": "center"}
    boxes = {}
    for node, point in place.items():
        rim = {
            "boxstyle": "round,pad=0.5",
            "fc": "#dbe9f6",
            "lw": 2.5 if node == graph.start else 0.8,
        }
        name = labels.actions[graph.action[node]] if labels else graph.action[node]
        boxes[node] = axes.text(
            point[0], point[1], str(name), bbox=rim, zorder=3, **text
        ).get_bbox_patch()
    for (node, target), names in _edges(graph, shown, labels).items():
        here, there = place[node], place[target]
        middle = 1.24 * here
        if node != target:
            arrow = {"arrowstyle": "-|>", "color": "0.45", "connectionstyle": "arc3,rad=0.15"}
            axes.annotate(
                "",
                there,
                here,
                arrowprops=arrow | {"patchA": boxes[node], "patchB": boxes[target]},
                zorder=4,
            )
            # A third of the way along that arc.
            middle = here + (there - here) / 3 + (there - here)[::-1] * [1, -1] * 0.15 * 4 / 9
        label = "↻ " * (node == target) + ", ".join(names[:3]) + ", …" * (len(names) > 3)
        axes.text(
            middle[0],
            middle[1],
            label,
            size=8,
            bbox={"fc": "white", "lw": 0, "pad": 1},
            zorder=5,
            **text,
        )
    as_written(axes.texts)
    axes.set(xlim=(-1.45, 1.45), ylim=(-1.35, 1.35), aspect="equal")
    axes.set_title(
        f"{len(shown)} of {len(shares):,} nodes, with {shares[shown].sum():.0%} of the steps",
        size=10,
    )
    axes.set_axis_off()
    return axes


def _in_walking_order(graph: PolicyGraph, shares: np.ndarray, most: int) -> list[int]:
    """The start and the most visited nodes, in depth-first order."""
    ranked = [node for node in np.argsort(-shares).tolist() if shares[node] > 0]
    kept = list(dict.fromkeys([int(graph.start), *ranked]))[:most]
    order, waiting = [], kept[::-1]
    while waiting:
        if (node := waiting.pop()) in kept and node not in order:
            order.append(node)
            waiting += graph.successor[node, np.argsort(graph.chance[node])].tolist()
    return order


def _edges(
    graph: PolicyGraph, shown: list[int], labels: Labels | None
) -> dict[tuple[int, int], list[str]]:
    chances: dict[tuple[int, int, int], float] = defaultdict(float)
    for node in shown:
        for seen, chance, target in zip(
            graph.observation[node], graph.chance[node], graph.successor[node], strict=True
        ):
            chances[node, int(target), seen] += chance
    edges = defaultdict(list)
    for (node, target, seen), chance in chances.items():
        if chance > _FAINT and target in shown:
            edges[node, target].append(str(labels.seen[seen] if labels else seen))
    sure = {node for node in shown if len(set(graph.successor[node][graph.chance[node] > 0])) == 1}
    return {
        pair: ["any"] if pair[0] in sure and len(names) > 1 else names
        for pair, names in edges.items()
    }
