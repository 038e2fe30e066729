"""A log's table, from a CSV or TSV file or a DataFrame. Pandas is imported on first use."""

import csv
import itertools
import re
import unicodedata
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from jaxmdp._base import check_choice
from jaxmdp.io import clocks
from jaxmdp.io.spreadsheets import unguarded

# Each role, with the other names that its column may have.
_ROLES = {
    "state": ("states",),
    "action": ("actions",),
    "next_state": (),
    "observation": ("observations", "obs"),
    "next_observation": ("next_obs",),
    "cost": ("costs",),
    "reward": ("rewards",),
    "episode": ("episodes",),
    "step": ("t", "time", "timestep"),
}
_MARKS_EPISODES = re.compile("episod|traject|^(done|terminal|terminated|truncated)$")
_IN_A_CURRENCY = re.compile(r"\s*((?i:cost|reward))s?\s*[(\[]([A-Z]{3}|[$€£¥])[)\]]\s*")
_MOST_TITLE_ROWS = 50


class Table:
    """The `cells` of each known column as text, and the `rows` they stand in, less blanks."""

    def __init__(self, source: Any, columns: Mapping[str, str]) -> None:
        import pandas

        for role in columns:
            check_choice("column", role, _ROLES)
        self.name, self.columns, self._decimal = "the table", columns, "."
        if isinstance(source, pandas.DataFrame):
            header, frame, first = source.columns, source.astype(object).fillna("").astype(str), 0
        else:
            self.name = str(source)
            frame, titles = self._read(Path(source))
            header, frame, first = frame.iloc[0], frame.iloc[1:], titles + 2
        self.header = [str(name) for name in header]
        written_here = self.header[:1] == ["step"] and "next_observation" in self.header
        tidy = [_tidy(column, written_here) for _, column in frame.items()]
        used = np.any([column != "" for column in tidy], 0)
        self.rows = np.flatnonzero(used) + first
        self._places = self._positions()
        self.cells = {role: tidy[position][used] for role, position in self._places.items()}
        self.need(*columns, "action")
        if not used.any():
            self.fail("there is no row under the header")

    def _names(self, role: str) -> list[str]:
        return [self.columns[role]] if role in self.columns else [role, *_ROLES[role]]

    def _read(self, path: Path) -> tuple[Any, int]:
        """The header and the rows under it, and how many rows stand above it."""
        import pandas

        try:
            with path.open(encoding="utf-8-sig") as file:
                titles, delimiter = self._find_header(
                    list(itertools.islice(file, _MOST_TITLE_ROWS))
                )
            self._decimal = "," if delimiter == ";" else "."
            options = {"header": None, "dtype": str, "na_filter": False, "skip_blank_lines": False}
            return pandas.read_csv(path, sep=delimiter, skiprows=titles, **options), titles
        except UnicodeDecodeError:
            self.fail("it is not UTF-8 text; save it as CSV in UTF-8")
        except (csv.Error, pandas.errors.ParserError) as error:
            self.fail(str(error).strip().rpartition("error: ")[2])

    def _find_header(self, lines: list[str]) -> tuple[int, str]:
        """The row and the delimiter that name the most known columns; the first, in a tie."""
        known, best = {_plain(name) for role in _ROLES for name in self._names(role)}, {}
        for delimiter in "\t;,":
            for row, cells in enumerate(csv.reader(lines, delimiter=delimiter)):
                if len(cells) > 1:
                    best[row, delimiter] = len(known & set(map(_plain, cells))), -row
        if not best:
            self.fail("the first row must name the columns, such as state,action")
        return max(best, key=best.__getitem__)

    def _positions(self) -> dict[str, int]:
        names, positions = list(map(_plain, self.header)), {}
        taken = set(map(_plain, self.columns.values()))
        if not {_plain(n) for role in ("cost", "reward") for n in self._names(role)} & set(names):
            names = [_plain(_IN_A_CURRENCY.sub(r"\1", name)) for name in self.header]
        for role in _ROLES:
            free = (n for n in self._names(role) if role in self.columns or _plain(n) not in taken)
            if wanted := next((name for name in free if _plain(name) in names), None):
                if names.count(_plain(wanted)) > 1:
                    self.fail(f"more than one column is named {wanted!r}")
                positions[role] = names.index(_plain(wanted))
        return positions

    def fail(self, cause: str, where: np.ndarray | None = None) -> NoReturn:
        place = "" if where is None else f", row {self.rows[np.argmax(where)]}"
        raise ValueError(f"{self.name}{place}: {cause}") from None

    def need(self, *roles: str) -> None:
        """Refuse a table that lacks a column."""
        for role in roles:
            if role not in self.cells:
                self.fail(f"no column is named {self._names(role)[0]!r}; there are {self.header}")

    def require(self, role: str, where: np.ndarray) -> None:
        """Refuse an empty cell."""
        if role in self.cells and (missing := where & (self.cells[role] == "")).any():
            self.fail(f"the {role} is missing", missing)

    def episode_ends(self, unbroken: bool) -> np.ndarray:
        """Whether each row is the last of its episode. In an `unbroken` log, each row must follow
        on from the one before."""
        self.require("episode", np.ones(len(self.rows), bool))
        episode = self.cells.get("episode", np.zeros(len(self.rows)))
        last = np.append(episode[1:] != episode[:-1], True)
        if unbroken:
            self._check_episodes(episode, last)
            self._check_steps(last)
        return last

    def _check_episodes(self, episode: np.ndarray, last: np.ndarray) -> None:
        for name in self.header * ("episode" not in self.cells):
            if _MARKS_EPISODES.search(_plain(name)):
                self.fail(
                    f"the column {name!r} seems to mark episodes; name the episode column with "
                    "--column episode=NAME, or columns="
                )
        begins = np.flatnonzero(np.roll(last, 1))
        again = np.setdiff1d(begins, begins[np.unique(episode[begins], return_index=True)[1]])
        if len(again):
            self.fail(
                f"episode {episode[again[0]]!r} comes back after another; keep each episode's rows "
                "together",
                np.arange(len(episode)) == again[0],
            )

    def _check_steps(self, last: np.ndarray) -> None:
        if "step" not in self.cells:
            return
        texts, times = self.cells["step"], self._parsed("step")
        if dated := bool(np.isnan(times).all()):
            times = clocks.as_seconds(texts)
        if not (within := ~last[:-1] & np.isfinite(np.diff(times))).any():
            return
        if texts[-1] and not any(map(str.isdigit, texts[-1])):
            self.fail(
                f"{texts[-1]!r} is no step; remove a row of totals", self.rows == self.rows[-1]
            )
        sure = (
            dated or "step" in self.columns or "step" in _plain(self.header[self._places["step"]])
        )
        for fault, cause, cure in (
            (clocks.backward(times, within, sure), "the rows are out of order", "sort them"),
            (clocks.gaps(times, within), "there is a gap", "start a new episode there"),
        ):
            if fault.any():
                before, after = texts[np.argmax(fault) :][:2]
                self.fail(
                    f"{cause}, since step {after} follows {before}; {cure}, or rename the "
                    "column if it misleads, as a countdown or a change to summer time does",
                    np.append(False, fault),
                )

    def _parsed(self, role: str) -> np.ndarray:
        import pandas

        code, texts = pandas.factorize(self.cells[role])
        plain = (
            pandas.Series(texts, dtype=object)
            .str.replace(",", ".")
            .str.replace("\N{MINUS SIGN}", "-")
        )
        return pandas.to_numeric(plain, errors="coerce").to_numpy(float)[code]

    def numbers(
        self, role: str, where: np.ndarray, expected: str, whole: bool = False
    ) -> np.ndarray:
        values = self._parsed(role)
        bad = ~np.isfinite(values)
        values = np.where(bad, 0, values)
        bad |= whole & ((values % 1 != 0) | (values < 0) | (values >= 2**31))
        if (bad := bad & where).any():
            self.fail(f"the {role} {self.cells[role][np.argmax(bad)]!r} is not {expected}", bad)
        # A mark that is not the file's own may part thousands, unless some number shows otherwise.
        mark = "." if self._decimal == "," else ","
        marked = [text for text in dict.fromkeys(self.cells[role][where]) if mark in text]
        if marked and all(re.fullmatch(r"\D?[1-9]\d{0,2}[.,]\d{3}", text) for text in marked):
            self.fail(
                f"in the {role} {marked[0]!r}, {mark!r} may mark decimals or thousands; save the "
                "numbers without thousands separators",
                self.cells[role] == marked[0],
            )
        return values

    def costs(self, where: np.ndarray) -> np.ndarray | None:
        """The cost or the negated reward. A column that was asked for by name comes first."""
        for role in sorted(("cost", "reward"), key=lambda role: role not in self.columns):
            if role in self.cells:
                self.require(role, where)
                return (1 if role == "cost" else -1) * self.numbers(role, where, "a number") + 0
        return None

    def named(self, role: str, where: np.ndarray, names: Sequence[Any]) -> np.ndarray:
        import pandas

        if len(set(names)) < len(names):
            raise ValueError(f"the labels {list(names)} are not all different")
        known = pandas.Index([_tidy_text(str(name)) for name in names])
        indices = known.get_indexer(self.cells[role])
        if (bad := where & (indices < 0)).any():
            self.fail(
                f"the {role} {self.cells[role][np.argmax(bad)]!r} is none of {list(names)}", bad
            )
        return indices


def _tidy(column: Any, guarded: bool) -> np.ndarray:
    code, texts = column.factorize()
    return np.array([_tidy_text(unguarded(text) if guarded else text) for text in texts], object)[
        code
    ]


def _tidy_text(text: str) -> str:
    """With one way to write each accent, one space for each run, and none at the ends."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def _plain(name: Any) -> str:
    return re.sub(r"[\W_]", "", str(name).casefold())
