"""The grammar of a .pomdp file: a preamble, a start belief, then T, O and R statements."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from jaxmdp.io.tokens import END, KEYWORDS, Tokens, is_index, is_number, quote

MAX_NAMES = 2**20
ALL = slice(None)

_NAME = re.compile(r"[^\W\d_][\w-]*")
_SENSES = {"reward": "reward", "rewards": "reward", "cost": "cost", "costs": "cost"}


@dataclass(frozen=True)
class Axis:
    """The states, actions or observations: how many, and their names if they have any."""

    kind: str
    size: int
    names: dict[str, int]

    def labels(self) -> tuple[str, ...]:
        return tuple(self.names or map(str, range(self.size)))

    def index(self, tokens: Tokens) -> int | slice:
        """Read a name, an index or `*`."""
        token = tokens.take()
        if token in self.names:
            return self.names[token]
        if token == "*":
            return ALL
        if not (is_index(token) and int(token) < self.size):
            known = ", ".join(self.labels()[:8]) + ", ..." * (self.size > 8)
            message = f"{quote(token)} is not one of the {self.size:,} {self.kind} ({known})"
            tokens.fail(message, tokens.position - 1)
        return int(token)


@dataclass(frozen=True)
class Preamble:
    """An MDP file has no `observations`."""

    sense: str
    discount: float | None
    states: Axis
    actions: Axis
    observations: Axis | None


class Statement(NamedTuple):
    """`head` holds indices and `ALL`. `body` is a number, an array of the rest, or a keyword."""

    table: str
    head: tuple[Any, ...]
    body: float | np.ndarray | str
    position: int


def read_preamble(tokens: Tokens) -> Preamble:
    found: dict = {}
    while (word := tokens.peek()) in ("discount", "values", "states", "actions", "observations"):
        if word in found:
            tokens.fail(f"'{word}' is given twice")
        tokens.take()
        tokens.expect(":")
        if word == "discount":
            found[word] = tokens.number()
            if not 0 <= found[word] <= 1:
                tokens.fail(
                    f"the discount {found[word]:g} is not between 0 and 1", tokens.position - 1
                )
        elif word == "values":
            if tokens.peek() not in _SENSES:
                tokens.fail(f"values must be 'reward' or 'cost', not {quote(tokens.peek())}")
            found[word] = _SENSES[tokens.take()]
        else:
            found[word] = _read_axis(tokens, word)
    for word in ("states", "actions", "values"):
        if word not in found:
            tokens.fail(f"'{word}:' must be given before {quote(tokens.peek())}")
    return Preamble(
        found["values"],
        found.get("discount"),
        found["states"],
        found["actions"],
        found.get("observations"),
    )


def _read_axis(tokens: Tokens, kind: str) -> Axis:
    first, words = tokens.position, tokens.words()
    counted = len(words) == 1 and words[0].isdecimal()
    size = int(words[0][:19]) if counted else len(words)
    if not 1 <= size <= MAX_NAMES:
        tokens.fail(f"there must be from 1 to {MAX_NAMES:,} {kind}, not {size:,}", first - 1)
    names: dict[str, int] = {}
    for index, word in enumerate([] if counted else words):
        if not _NAME.fullmatch(word):
            tokens.fail(
                f"{quote(word)} is not a name: a letter, then letters, digits, - or _",
                first + index,
            )
        if names.setdefault(word, index) != index:
            tokens.fail(f"{quote(word)} is listed twice among the {kind}", first + index)
    if tokens.peek() in KEYWORDS - {"start"} and tokens.peek(1) != ":":
        tokens.fail(f"{quote(tokens.peek())} is a reserved word and cannot name one of the {kind}")
    return Axis(kind, size, names)


def read_start(tokens: Tokens, states: Axis) -> np.ndarray:
    """The start belief as written, or the uniform one."""
    uniform = np.full(states.size, 1 / states.size)
    if not tokens.accept("start"):
        return uniform
    mode = tokens.take() if tokens.peek() in ("include", "exclude") else None
    tokens.expect(":")
    if mode is None and tokens.accept("uniform"):
        return uniform
    first, words = tokens.position, tokens.words()
    tokens.position = first
    one_state = len(words) == 1 and is_index(words[0]) and (states.size > 1 or words == ["0"])
    if mode is None and words and is_number(words[0]) and not one_state:
        return tokens.numbers((states.size,), probability=True)
    listed = np.zeros(states.size, bool)
    for _ in words:
        listed[states.index(tokens)] = True
    listed ^= mode == "exclude"
    if not words or not listed.any():
        tokens.fail("the start belief leaves no state to start in", first - 1)
    return listed / listed.sum()


def read_statements(tokens: Tokens, preamble: Preamble) -> Iterator[Statement]:
    move = (preamble.actions, preamble.states, preamble.states)
    axes: dict[str, tuple[Axis, ...]] = {"T": move, "R": move}
    if preamble.observations is not None:
        axes |= {"O": (*move[:2], preamble.observations), "R": (*move, preamble.observations)}
    while (table := tokens.peek()) != END:
        if table == "O" and table not in axes:
            tokens.fail("an O statement needs 'observations:' in the preamble")
        if table not in axes:
            hint = "; the preamble, then 'start', come first" * (table in KEYWORDS)
            tokens.fail(f"expected a T, O or R statement, found {quote(table)}{hint}")
        position = tokens.position
        tokens.take()
        head = _read_head(tokens, table, axes[table])
        shape = tuple(axis.size for axis in axes[table][len(head) :])
        yield Statement(table, head, _read_body(tokens, table, shape), position)


def _read_head(tokens: Tokens, table: str, axes: tuple[Axis, ...]) -> tuple[int | slice, ...]:
    tokens.expect(":")
    head = [axes[0].index(tokens)]
    while tokens.accept(":"):
        if len(head) < len(axes):
            head.append(axes[len(head)].index(tokens))
        # MDP files often keep the observation field of R, as a wildcard.
        elif not (table == "R" and len(axes) == 3 and tokens.accept("*")):
            tokens.fail(
                f"{table} takes at most {len(axes)} fields here, and no ':' before the value"
            )
    if len(axes) - len(head) > 2:
        tokens.fail("R needs at least an action and a state", tokens.position - 1)
    return tuple(head)


def _read_body(tokens: Tokens, table: str, shape: tuple[int, ...]) -> float | np.ndarray | str:
    keywords = {
        "T": ((), ("uniform", "reset"), ("uniform", "identity")),
        "O": ((), ("uniform",), ("uniform",)),
    }
    if tokens.peek() in ("uniform", "reset", "identity"):
        if table == "R" or tokens.peek() not in keywords[table][len(shape)]:
            tokens.fail(f"{quote(tokens.peek())} cannot follow this {table} statement")
        return tokens.take()
    if not shape:
        return tokens.number(probability=table != "R")
    return tokens.numbers(shape, probability=table != "R")
