"""A .pomdp file as a stream of tokens that can say which line they are on."""

import itertools
import math
import re
from typing import NoReturn

import numpy as np

KEYWORDS = frozenset(
    {"discount", "values", "states", "actions", "observations", "start", "include", "exclude"}
    | {"T", "O", "R", "uniform", "identity", "reset", "reward", "cost"}
)
END = ""

_NUMBER = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?", re.ASCII)


def is_number(token: str) -> bool:
    return _NUMBER.fullmatch(token) is not None


def is_index(token: str) -> bool:
    return token.isascii() and token.isdigit() and len(token) < 19


def quote(token: str) -> str:
    return repr(token[:40]) if token else "the end of the file"


class Tokens:
    """A cursor over the tokens of `text`, which came from `source`."""

    def __init__(self, text: str, source: str) -> None:
        self.source = source
        self._text = re.sub(r"#.*", "", text).replace(":", " : ").replace("*", " * ")
        self._tokens = self._text.split()
        self.position = 0

    def peek(self, ahead: int = 0) -> str:
        index = self.position + ahead
        return self._tokens[index] if index < len(self._tokens) else END

    def take(self) -> str:
        token = self.peek()
        self.position += 1
        return token

    def accept(self, token: str) -> bool:
        found = self.peek() == token
        self.position += found
        return found

    def expect(self, token: str) -> None:
        if not self.accept(token):
            self.fail(f"expected {token!r}, found {quote(self.peek())}")

    def words(self) -> list[str]:
        """All tokens up to the next statement."""
        words = []
        while self.peek() not in KEYWORDS and self.peek() != END and self.peek(1) != ":":
            words.append(self.take())
        return words

    def number(self, *, probability: bool = False) -> float:
        sign = self.take() if self.peek() in ("+", "-") else ""
        token = sign + self.peek()
        if not is_number(token):
            self.fail(f"expected a number, found {quote(self.peek())}")
        value = float(token)
        if not math.isfinite(value):
            self.fail(f"{quote(token)} is too large")
        if probability and not 0 <= value <= 1:
            self.fail(f"the probability {token} is not between 0 and 1")
        self.position += 1
        return value

    def numbers(self, shape: tuple[int, ...], *, probability: bool = False) -> np.ndarray:
        """The body of a statement, which must hold exactly as many numbers as `shape`."""
        first, count, values = self.position, math.prod(shape), []
        while self.peek() not in KEYWORDS and self.peek() != END and self.peek(1) != ":":
            values.append(self.number(probability=probability))
        if len(values) != count:
            self.fail(
                f"this statement needs {count:,} number(s) and has {len(values):,}", first - 1
            )
        return np.array(values).reshape(shape)

    def fail(self, message: str, position: int | None = None) -> NoReturn:
        """Raise `ValueError` at the line of token `position`, by default the next one."""
        position = min(self.position if position is None else position, len(self._tokens) - 1)
        totals = itertools.accumulate(len(line.split()) for line in self._text.split("\n"))
        line = next(n for n, total in enumerate(totals, 1) if total > position)
        raise ValueError(f"{self.source}, line {line}: {message}")
