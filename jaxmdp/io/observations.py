"""Logs of actions and observations, which bring their own labels."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxmdp._base import check_choice
from jaxmdp.io.table import Table
from jaxmdp.models import Labels, Log

END = "(end of episode)"
_MOST_LABELS = 1024
_WHOLE = re.compile(r"(0|-?[1-9][0-9]{0,17})(\.0)?")


def observation_log(table: Table, labels: Labels | None, observed: str | None) -> Log:
    """See `read_log`."""
    paired = "next_observation" in table.cells
    observed = observed or "after"
    check_choice("time of observation", observed, ("after", "before"))
    role = "next_observation" if paired else "observation"
    table.need(role)
    last = table.episode_ends(unbroken=True)
    first, acted = np.roll(last, 1), table.cells["action"] != ""
    lagged = observed == "before" and not paired
    # A row may hold only an episode's first observation or, if they come before actions, its last.
    step = acted | ~(last if paired or lagged else first)
    # What the last action of a single run led to is unknown; in an episode, it led to the end.
    step[-1] &= "episode" in table.cells or not lagged
    if not step.any():
        table.fail("there is no step: that takes an action and the observation that it led to")
    table.require("action", step)
    table.require(role, step if paired else np.ones_like(step))
    if (cost := table.costs(step)) is None:
        table.need("reward")
    assert cost is not None

    roles = [name for name in ("observation", "next_observation") if name in table.cells]
    seen, observations = _coded(table, roles, labels.observations if labels else ())
    (action,), actions = _coded(table, ["action"], labels.actions if labels else ())
    if lagged:
        seen = [seen[0], np.where(last, len(observations), np.roll(seen[0], -1))]
        observations += (END,) * bool((last & step).any())
    elif len(seen) == 1:
        seen = [np.where(first, 0, np.roll(seen[0], 1)), seen[0]]
    elif (broken := step & ~first & (seen[0] != np.roll(seen[1], 1))).any():
        table.fail(
            "there is a gap, since the observation is not the one that the row before led to; "
            "start a new episode there",
            broken,
        )
    episode = np.cumsum(first)[step]
    return Log(
        np.maximum(seen[0][step], 0),
        action[step],
        seen[1][step],
        cost[step],
        done=np.append(np.diff(episode) > 0, "episode" in table.cells),
        row=table.rows[step],
        labels=Labels((), actions, observations),
    )


def _coded(
    table: Table, roles: Sequence[str], given: Sequence[Any]
) -> tuple[list[np.ndarray], tuple]:
    """The indices in some columns, with -1 for an empty cell, and the labels that they share."""
    import pandas

    if given:
        return [table.named(r, table.cells[r] != "", given).astype(np.int32) for r in roles], tuple(
            given
        )
    code, texts = pandas.factorize(np.concatenate([table.cells[role] for role in roles]))
    whole = all(_WHOLE.fullmatch(text) for text in texts if text)
    names = [int(text.removesuffix(".0")) if whole and text else text for text in texts]
    if len(known := set(names) - {""}) > _MOST_LABELS:
        table.fail(
            f"the {roles[0]} has {len(known):,} different values, and the limit is "
            f"{_MOST_LABELS:,}; round or group them"
        )
    labels = tuple(sorted(known))
    indices = pandas.Index(labels, dtype=object).get_indexer(names).astype(np.int32)[code]
    return np.split(indices, len(roles)), labels
