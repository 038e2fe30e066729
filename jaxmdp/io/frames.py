"""Results as tidy tables. Pandas is imported on first use."""

from functools import singledispatch
from os import PathLike
from typing import Any

import numpy as np

from jaxmdp.adaptive import Comparison, Fit
from jaxmdp.exact import DiscountedSolution, Solution
from jaxmdp.io.atomic import replacing
from jaxmdp.io.spreadsheets import guarded
from jaxmdp.models import Labels, Log
from jaxmdp.psr import PSR, Learned, LearnedPolicy, Plan, POMDPSolution, VectorPolicy
from jaxmdp.runner import Run


def to_frame(result: Any, labels: Labels | None = None) -> Any:
    """A DataFrame with a row for each measurement, and with `labels` in place of indices.

    `result` is a `Run`, `Comparison`, `Plan`, `Log`, `Fit`, `Solution`, `DiscountedSolution`,
    `POMDPSolution`, `PSR`, `Learned`, `VectorPolicy` or `LearnedPolicy`.
    """
    import pandas

    frame, labels = pandas.DataFrame(_columns(result)), labels or getattr(result, "labels", None)
    if labels is not None:
        seen = labels.seen
        kinds = {"state": labels.states, "action": labels.actions}
        for column, names in (kinds | {"observation": seen, "next_observation": seen}).items():
            if names and column in frame:
                frame[column] = pandas.Index(names, tupleize_cols=False)[frame[column]]
    return frame


def write_csv(path: str | PathLike[str], result: Any, labels: Labels | None = None) -> None:
    """Write `to_frame(result, labels)`, or a DataFrame, in UTF-8 with a byte-order mark.

    Text that a spreadsheet would run or convert, such as `=A1`, `007` or `1-2`, gets a leading
    apostrophe. So does text that begins with one.
    """
    import pandas

    frame = result.copy() if isinstance(result, pandas.DataFrame) else to_frame(result, labels)
    for column in frame.select_dtypes(exclude=["number", "bool"]):
        frame[column] = frame[column].map(guarded)
    with replacing(path) as file:
        frame.rename(columns=guarded).to_csv(file, index=False, encoding="utf-8-sig")


def _long(axes: tuple[str, ...], **values: Any) -> dict[str, np.ndarray]:
    """Columns for `values` that broadcast to one shape, with the indices of its named `axes`."""
    values = {name: value for name, value in values.items() if value is not None}
    arrays = np.broadcast_arrays(*values.values())
    indices: Any = zip(axes, np.indices(arrays[0].shape, sparse=True), strict=True)
    named = {name: np.broadcast_to(index, arrays[0].shape) for name, index in indices if name}
    return {
        name: array.ravel()
        for name, array in (named | dict(zip(values, arrays, strict=True))).items()
    }


def _stacked(name: str, parts: dict[Any, dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    """Tables one under another, with their keys in a first column."""
    tables = list(parts.values())
    keys = np.repeat(list(parts), [len(next(iter(table.values()))) for table in tables])
    return {name: keys} | {c: np.concatenate([table[c] for table in tables]) for c in tables[0]}


@singledispatch
def _columns(result: Any) -> dict[str, np.ndarray]:
    kinds = ", ".join(kind.__name__ for kind in _columns.registry if kind is not object)
    raise TypeError(f"{type(result).__name__} has no table; these do: {kinds}")


@_columns.register
def _of_run(run: Run, **more: Any) -> dict[str, np.ndarray]:
    axes = ("theta_index", "setting_index", "seed", "")[-np.ndim(run.total_cost) :]
    figures = {"total_cost": run.total_cost, "regret": run.regret, "gap_regret": run.gap_regret}
    return _long(axes, step=run.checkpoints, **figures, **more)


@_columns.register
def _of_comparison(comparison: Comparison) -> dict[str, np.ndarray]:
    parts = {}
    for name, run in comparison.runs.items():
        estimates = {
            f"estimate_{d}": np.nan if run.records is None else run.records[..., d]
            for d in range(len(comparison.theta))
        }
        parts[name] = _of_run(run, **estimates)
    return _stacked("controller", parts)


@_columns.register
def _of_fit(fit: Fit) -> dict[str, np.ndarray]:
    lowest, highest = fit.intervals.T
    return _long(("parameter",), estimate=fit.estimate, lowest=lowest, highest=highest)


@_columns.register
def _of_plan(plan: Plan) -> dict[str, np.ndarray]:
    steps = plan.learned.interaction_steps[:, None] + plan.checkpoints
    return _long(
        ("seed", ""), interaction_steps=steps, rank=plan.learned.rank[:, None], reward=plan.rewards
    )


@_columns.register
def _of_log(log: Log) -> dict[str, np.ndarray]:
    episode = None if log.done is None else np.cumsum(log.done) - log.done
    steps = {
        name: getattr(log, name) for name in ("observation", "action", "next_observation", "cost")
    }
    return _long(("step",), episode=episode, **steps)


@_columns.register
def _of_solution(solution: Solution) -> dict[str, np.ndarray]:
    return _long(("state",), action=solution.policy, gain=solution.gain, bias=solution.bias)


@_columns.register
def _of_discounted(solution: DiscountedSolution) -> dict[str, np.ndarray]:
    return _long(("state",), action=solution.policy, value=solution.value)


@_columns.register
def _of_psr(psr: PSR) -> dict[str, np.ndarray]:
    names, rank = ("action", "observation", "reward", "done"), int(psr.rank)
    events = {name: np.asarray(getattr(psr.alphabet, name))[:, None, None] for name in names}
    return _long(("event", "from", "to"), **events, operator=psr.operator[:, :rank, :rank])


@_columns.register
def _of_policy(policy: VectorPolicy) -> dict[str, np.ndarray]:
    axes = "vector", "coordinate" if isinstance(policy.model, PSR) else "state"
    return _long(axes, action=policy.action[:, None], value=policy.vectors)


@_columns.register
def _of_learned_policy(found: LearnedPolicy) -> dict[str, np.ndarray]:
    return _of_psr(found.psr)


@_columns.register
def _of_learned(learned: Learned) -> dict[str, np.ndarray]:
    if np.ndim(learned.rank) == 0:
        return _of_psr(learned.psr)
    return _stacked("seed", {i: _of_psr(learned.seed(i).psr) for i in range(len(learned.rank))})


@_columns.register
def _of_pomdp_solution(solution: POMDPSolution) -> dict[str, np.ndarray]:
    return _of_policy(solution.policy)
