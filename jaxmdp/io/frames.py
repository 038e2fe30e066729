"""Results as tidy tables. Pandas is imported on first use."""

import re
from functools import singledispatch
from os import PathLike
from typing import Any

import numpy as np

from jaxmdp.adaptive import Comparison
from jaxmdp.exact import DiscountedSolution, Solution
from jaxmdp.io.atomic import replacing
from jaxmdp.models import Labels, Log
from jaxmdp.psr import PSR, LearnedPolicy, Plan, VectorPolicy
from jaxmdp.runner import Run

# What a spreadsheet would take for a formula, a number, a date or a truth value.
_NOT_TEXT = re.compile(
    r"\s*([=+\-@'#]|[.,($€£]*\d|(true|false)$"
    r"|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[ /-]?\d+$)",
    re.IGNORECASE,
)


def to_frame(result: Any, labels: Labels | None = None) -> Any:
    """A DataFrame with a row for each measurement, and with `labels` in place of indices.

    `result` is a `Run`, `Comparison`, `Plan`, `Log`, `Solution`, `DiscountedSolution`, `PSR`,
    `VectorPolicy` or `LearnedPolicy`.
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

    def guarded(cell: Any) -> Any:
        return f"'{cell}" if isinstance(cell, str) and _NOT_TEXT.match(cell) else cell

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


@singledispatch
def _columns(result: Any) -> dict[str, np.ndarray]:
    raise TypeError(f"a {type(result).__name__} has no table; see the docstring of to_frame")


@_columns.register
def _of_run(run: Run, **more: Any) -> dict[str, np.ndarray]:
    axes = ("theta", "setting", "seed", "")[-np.ndim(run.total_cost) :]
    figures = {"total_cost": run.total_cost, "regret": run.regret, "gap_regret": run.gap_regret}
    return _long(axes, step=run.checkpoints, **figures, **more)


@_columns.register
def _of_comparison(comparison: Comparison) -> dict[str, np.ndarray]:
    parts = []
    for name, run in comparison.runs.items():
        estimates = {
            f"estimate_{d}": np.nan if run.records is None else run.records[..., d]
            for d in range(len(comparison.theta))
        }
        columns = _of_run(run, **estimates)
        parts.append({"controller": np.full(len(columns["seed"]), name, object), **columns})
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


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
