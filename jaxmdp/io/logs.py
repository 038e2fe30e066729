"""Reading logs from tables."""

from collections.abc import Mapping
from os import PathLike
from typing import Any

import numpy as np

from jaxmdp.io.observations import observation_log
from jaxmdp.io.table import Table
from jaxmdp.models import Family, Labels, Log, Process


def read_log(
    source: str | PathLike[str] | Any,
    model: Family | Process | None = None,
    *,
    labels: Labels | None = None,
    first: int | None = None,
    columns: Mapping[str, str] | None = None,
    observed: str | None = None,
) -> Log:
    """Read a CSV or TSV file, or a DataFrame, with a row for each step.

    A log of states has the columns `state` and `action`, and may have `next_state`, `episode`,
    and `cost` or `reward`. With no `next_state`, that is the state of the episode's next row.

    A log of observations has `action`, `observation`, and `reward` or `cost`, and may have
    `episode` and `next_observation`. Its words or numbers become the `labels` of the `Log`.

    Args:
        model: whose sizes help to tell whether indices start at 0 or at 1.
        labels: the names of the states and actions, in the model's order, if the log uses names.
        first: 0 or 1, the first index in a column that does not show it.
        columns: the log's own name for any column, such as `{"state": "queue length"}`.
        observed: whether a row's observation was made "after" its action, which is the
            default, or "before" it. Giving it asks for a log of observations.

    Raises:
        ValueError: naming the row and the cause.
    """
    table = Table(source, columns or {})
    observations = {"observation", "next_observation"} & set(table.cells)
    if observed or (observations and model is None and "state" not in table.cells):
        return observation_log(table, labels, observed)

    if len(observations) == 2 and "state" not in table.cells:
        # As `write_csv` heads them: what is observed of an MDP is its state.
        table.cells["state"] = table.cells["observation"]
        table.cells["next_state"] = table.cells["next_observation"]
    table.need("state")
    last = table.episode_ends(unbroken="next_state" not in table.cells)
    # An episode may close with a row that holds only its last state.
    step = ~(last & (table.cells["action"] == "")) if "next_state" in table.cells else ~last
    if not step.any():
        table.fail("there is no step: that takes a next_state column, or two rows of one episode")
    table.require("state", np.ones_like(step))
    for role in ("action", "next_state"):
        table.require(role, step)
    cost = table.costs(step)
    state, action, arrived = _indices(table, step, model, labels, first)
    done = np.append(np.diff(np.cumsum(np.roll(last, 1))[step]) > 0, "episode" in table.cells)
    arrived = np.roll(state, -1) if arrived is None else arrived
    cost = cost if cost is None else cost[step]
    return Log(state[step], action[step], arrived[step], cost, done=done, row=table.rows[step])


def _indices(
    table: Table,
    step: np.ndarray,
    model: Family | Process | None,
    labels: Labels | None,
    first: int | None,
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """The state, action and next state of each row, counted from 0."""
    if first not in (None, 0, 1):
        raise ValueError(f"the first index is 0 or 1, not {first!r}")
    mdp = model(model.bounds()[0]) if isinstance(model, Family) else model
    if mdp is not None:
        mdp.check_shapes()
    sizes = (np.inf, np.inf) if mdp is None else (mdp.num_states, mdp.num_actions)
    kinds = {"state": {"state": np.ones_like(step), "next_state": step}, "action": {"action": step}}
    names = ((), ()) if labels is None else (labels.states, labels.actions)
    found, numbered = {}, []
    for (kind, roles), known, size in zip(kinds.items(), names, sizes, strict=True):
        roles = {role: where for role, where in roles.items() if role in table.cells}
        if known and size not in (np.inf, len(known)):
            raise ValueError(f"there are {len(known)} {kind} labels, but the model has {size}")
        for role, where in roles.items():
            advice = f"an index; for names, list the {kind}s in the model's order"
            found[role] = (
                table.named(role, where, known)
                if known
                else table.numbers(role, where, advice, True)
            )
        if not known:
            values = np.concatenate([found[role][where] for role, where in roles.items()])
            numbered.append(
                (roles, size, 0 if values.min() == 0 else 1 if values.max() == size else None)
            )

    for roles, size, base in numbered:
        if (base := first if base is None else base) is None:
            table.fail(
                f"no {next(iter(roles))} is 0, so they may be counted from 0 or from 1; say which "
                "with --first, or first="
            )
        for role, where in roles.items():
            found[role] = found[role] - base
            if (bad := where & ((found[role] < 0) | (found[role] >= size))).any():
                text = table.cells[role][np.argmax(bad)]
                table.fail(f"the {role} {text} is not one of {base} to {size + base - 1}", bad)
    indices = {role: values.astype(np.int32) for role, values in found.items()}
    return indices["state"], indices["action"], indices.get("next_state")
