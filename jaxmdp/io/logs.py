"""Reading logs of states and actions from tables. Pandas is imported on first use."""

import csv
import re
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from jaxmdp._base import check_choice
from jaxmdp.models import Family, Labels, Log, Process

_ROLES = ("state", "action", "next_state", "cost", "reward", "episode")
_MARKS_EPISODES = re.compile("episod|traject|^(done|terminal|terminated|truncated)$")


def read_log(
    source: str | PathLike[str] | Any,
    model: Family | Process | None = None,
    *,
    labels: Labels | None = None,
    first: int | None = None,
    columns: Mapping[str, str] | None = None,
) -> Log:
    """Read a CSV or TSV file, or a DataFrame, with a row for each step.

    It needs the columns `state` and `action`, and may have `next_state`, `episode`, and `cost`
    or `reward`. With no `next_state`, that is the state of the episode's next row.

    Args:
        model: whose sizes help to tell whether indices start at 0 or at 1.
        labels: the names of the states and actions, in the model's order, if the log uses names.
        first: 0 or 1, the first index in a column that does not show it.
        columns: the log's own name for any column, such as `{"state": "queue length"}`.

    Raises:
        ValueError: naming the row and the cause.
    """
    table = _Table(source, columns or {})
    episode = table.cells.get("episode", np.zeros(len(table.rows)))
    last = np.append(episode[1:] != episode[:-1], True)
    # An episode may close with a row that holds only its last state.
    step = ~(last & (table.cells["action"] == ""))
    if "next_state" not in table.cells:
        _check_unbroken(table, episode, last)
        step = ~last
    if not step.any():
        table.fail("there is no step: that takes a next_state column, or two rows of one episode")
    for role in ("episode", "state"):
        table.require(role, np.ones_like(step))
    for role in ("action", "next_state", "cost", "reward"):
        table.require(role, step)

    state, action, arrived = _indices(table, step, model, labels, first)
    cost = None
    # A column that was asked for by name comes first.
    for role in sorted(("reward", "cost"), key=lambda role: role in (columns or {})):
        if role in table.cells:
            cost = (1 if role == "cost" else -1) * table.numbers(role, step, "a number")[step] + 0
    done = np.append((episode[step][1:] != episode[step][:-1]), "episode" in table.cells)
    arrived = np.roll(state, -1) if arrived is None else arrived
    return Log(state[step], action[step], arrived[step], cost, done=done, row=table.rows[step])


class _Table:
    """The `cells` of each known column as text, and the `rows` they stand in, less blanks."""

    def __init__(self, source: Any, columns: Mapping[str, str]) -> None:
        import pandas

        self.name, self._decimal = "the table", "."
        if isinstance(source, pandas.DataFrame):
            header, frame = list(source.columns), source.astype(object).fillna("").astype(str)
        else:
            self.name = str(source)
            frame = self._read(Path(source))
            header, frame = list(frame.iloc[0]), frame.iloc[1:]
        positions = self._positions(header, columns)
        cells = {role: _tidy(frame.iloc[:, position]) for role, position in positions.items()}
        used = np.any([_tidy(column) != "" for _, column in frame.items()], 0)
        self.rows = np.flatnonzero(used) + (0 if isinstance(source, pandas.DataFrame) else 2)
        self.cells = {role: column[used] for role, column in cells.items()}
        if not used.any():
            self.fail("there is no row under the header")

    def _read(self, path: Path) -> Any:
        import pandas

        sniffer = csv.Sniffer()
        sniffer.preferred = ["\t", ";", ","]
        try:
            with path.open(encoding="utf-8-sig") as file:
                delimiter = sniffer.sniff(file.readline(), ",;\t").delimiter
            self._decimal = "," if delimiter == ";" else "."
            return pandas.read_csv(
                path, sep=delimiter, header=None, dtype=str, na_filter=False, skip_blank_lines=False
            )
        except csv.Error:
            self.fail("the first row must name the columns, such as state,action")
        except UnicodeDecodeError:
            self.fail("it is not UTF-8 text; save it as CSV in UTF-8")
        except pandas.errors.ParserError as error:
            self.fail(str(error).strip().rpartition("error: ")[2])

    def _positions(self, header: list[Any], columns: Mapping[str, str]) -> dict[str, int]:
        for role in columns:
            check_choice("column", role, _ROLES)
        names, positions = [_plain(name) for name in header], {}
        for role in _ROLES:
            wanted = columns.get(role, role)
            if names.count(_plain(wanted)) > 1:
                self.fail(f"more than one column is named {wanted!r}")
            if _plain(wanted) in names:
                positions[role] = names.index(_plain(wanted))
            elif role in ("state", "action", *columns):
                self.fail(
                    f"no column is named {wanted!r}; there are {[str(name) for name in header]}"
                )
        # Ignoring a column that marks episodes would join them.
        if "episode" not in positions and "next_state" not in positions:
            for name, plain in zip(header, names, strict=True):
                if _MARKS_EPISODES.search(plain):
                    self.fail(
                        f"the column {name!r} seems to mark episodes; name the episode column with "
                        "--column episode=NAME, or columns=, or add a next_state column"
                    )
        return positions

    def fail(self, cause: str, where: np.ndarray | None = None) -> NoReturn:
        place = "" if where is None else f", row {self.rows[np.argmax(where)]}"
        raise ValueError(f"{self.name}{place}: {cause}") from None

    def require(self, role: str, where: np.ndarray) -> None:
        if role in self.cells and (missing := where & (self.cells[role] == "")).any():
            self.fail(f"the {role} is missing", missing)

    def numbers(
        self, role: str, where: np.ndarray, expected: str, whole: bool = False
    ) -> np.ndarray:
        import pandas

        code, texts = pandas.factorize(self.cells[role])
        plain = (
            pandas.Series(texts).str.replace(self._decimal, ".").str.replace("\N{MINUS SIGN}", "-")
        )
        values = pandas.to_numeric(plain, errors="coerce").to_numpy(float)[code]
        bad = ~np.isfinite(values)
        values = np.where(bad, 0, values)
        bad |= whole & ((values % 1 != 0) | (values < 0) | (values >= 2**31))
        if (bad := bad & where).any():
            self.fail(f"the {role} {self.cells[role][np.argmax(bad)]!r} is not {expected}", bad)
        return values

    def named(self, role: str, where: np.ndarray, names: Sequence[str]) -> np.ndarray:
        import pandas

        if len(set(names)) < len(names):
            raise ValueError(f"the labels {list(names)} are not all different")
        indices = pandas.Index([" ".join(str(name).split()) for name in names]).get_indexer(
            self.cells[role]
        )
        if (bad := where & (indices < 0)).any():
            self.fail(
                f"the {role} {self.cells[role][np.argmax(bad)]!r} is none of {list(names)}", bad
            )
        return indices


def _tidy(column: Any) -> np.ndarray:
    """The cells with each run of spaces, of any kind, as one, and none at the ends."""
    code, texts = column.factorize()
    return np.array([" ".join(text.split()) for text in texts], object)[code]


def _plain(name: Any) -> str:
    return re.sub(r"[\W_]", "", str(name).casefold())


def _check_unbroken(table: _Table, episode: np.ndarray, last: np.ndarray) -> None:
    begins = np.flatnonzero(np.roll(last, 1))
    again = np.setdiff1d(begins, begins[np.unique(episode[begins], return_index=True)[1]])
    if len(again) and episode[again[0]] != "" and (episode != "").all():
        table.fail(
            f"episode {episode[again[0]]!r} comes back after another; keep each episode's rows "
            "together, or add a next_state column",
            np.arange(len(episode)) == again[0],
        )


def _indices(
    table: _Table,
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
