"""Reading Cassandra's .pomdp format, in its POMDP and MDP variants."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np

from jaxmdp._base.pytrees import summary
from jaxmdp.io.pomdp_arrays import Rows, check_size, fill_rewards, reward_shape, row_sums
from jaxmdp.io.statements import Preamble, Statement, read_preamble, read_start, read_statements
from jaxmdp.io.tokens import Tokens
from jaxmdp.models import MDP, POMDP, Labels, SparseMDP

MAX_BYTES = 2**27
_MAX_DENSE_ENTRIES = 2**22


@dataclass(frozen=True)
class ModelFile:
    """A model, and what its file says beside the numbers.

    Attributes:
        model: a `POMDP`, which holds rewards, or for a file with no `observations:` an
            `MDP`, which holds costs. Values of the other sense are negated.
        sense: the file's own, "reward" or "cost".
        discount: None if the file gives none.
    """

    model: POMDP | MDP | SparseMDP
    labels: Labels
    sense: str
    discount: float | None

    __repr__ = summary


def read_pomdp(path: str | PathLike[str]) -> ModelFile:
    """Read a .pomdp or .mdp file into float64 host arrays.

    Rows that miss 1 by rounding are rescaled. A large model comes back sparse.

    Raises:
        ValueError: naming the line and the cause, if the file is malformed or too large.
    """
    if Path(path).stat().st_size > MAX_BYTES:
        raise ValueError(f"{path} is larger than the limit of {MAX_BYTES >> 20} MiB")
    tokens = Tokens(Path(path).read_text("utf-8-sig", errors="replace"), str(path))
    preamble = read_preamble(tokens)
    seen = preamble.observations
    labels = Labels(
        preamble.states.labels(), preamble.actions.labels(), seen.labels() if seen else ()
    )
    return ModelFile(_read_model(tokens, preamble), labels, preamble.sense, preamble.discount)


def _read_model(tokens: Tokens, preamble: Preamble) -> POMDP | MDP | SparseMDP:
    states, actions = preamble.states.size, preamble.actions.size
    observations = preamble.observations.size if preamble.observations else 0
    check_size(
        (states, actions, max(observations, 1)),
        "a model of these sizes",
        tokens.fail,
        tokens.position - 1,
    )
    start = _read_belief(tokens, preamble)
    widths = {"T": states, "O": observations}
    tables = {
        name: Rows(actions, states, width, start, tokens.fail) for name, width in widths.items()
    }
    rewards: list[Statement] = []
    for statement in read_statements(tokens, preamble):
        (rewards.append if statement.table == "R" else tables[statement.table].write)(statement)

    full = (states, actions, states, observations)
    sparse = states**2 * actions * max(reward_shape(rewards, full)[3], 1) > _MAX_DENSE_ENTRIES
    transition, successor = _distributions(tokens, preamble, "T", tables["T"], sparse)
    shape = reward_shape(rewards, (*transition.shape, observations))
    check_size(shape, "the rewards", tokens.fail, tokens.position)
    values = fill_rewards(rewards, shape, successor, 4 if observations else 3)
    while values.ndim > 2 and values.shape[-1] == 1:
        values = values[..., 0]
    if preamble.sense != ("reward" if observations else "cost"):
        values = 0 - values
    if not observations and sparse:
        return SparseMDP(successor, transition, values, start=start)
    if not observations:
        return MDP(transition, values, start=start)
    observation, _ = _distributions(tokens, preamble, "O", tables["O"], False)
    return POMDP(transition, observation, values, start, successor=successor if sparse else None)


def _read_belief(tokens: Tokens, preamble: Preamble) -> np.ndarray:
    position, start = tokens.position, read_start(tokens, preamble.states)
    (total,), (valid,) = row_sums(np.zeros(np.count_nonzero(start), int), start[start > 0], 1)
    if not valid:
        tokens.fail(f"the start belief sums to {total:.6g}, not 1", position)
    return start / _divisor(total)


def _distributions(
    tokens: Tokens, preamble: Preamble, table: str, rows: Rows, sparse: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Rescaled rows `[S, A, K]`, and the column that each entry stands for."""
    states, actions = preamble.states, preamble.actions
    row, column, value = rows.entries()
    total, valid = row_sums(row, value, len(rows.touched))
    if not valid.all():
        bad = int(np.argmin(valid))
        state, action = divmod(bad, actions.size)
        place = (
            f"the {table} row of action {actions.labels()[action]}, state {states.labels()[state]}"
        )
        if rows.touched[bad] < 0:
            raise ValueError(f"{tokens.source}: {place} is never given")
        tokens.fail(f"{place} sums to {total[bad]:.6g}, not 1", rows.touched[bad])

    slot = np.arange(len(row)) - np.searchsorted(row, row) if sparse else column
    shape = (states.size, actions.size, int(slot.max()) + 1 if sparse else rows.width)
    check_size(shape, f"the {table} rows", tokens.fail, tokens.position)
    where = (*np.divmod(row, actions.size), slot)
    probability = np.zeros(shape)
    probability[where] = value / _divisor(total)[row]
    if not sparse:
        return probability, np.broadcast_to(np.arange(rows.width), shape)
    columns = np.zeros(shape, np.int32)
    columns[where] = column
    return probability, columns


def _divisor(total: np.ndarray) -> np.ndarray:
    """A row that misses 1 only by float64's own rounding keeps every digit."""
    return np.where(abs(total - 1) < 1e-13, 1, total)
