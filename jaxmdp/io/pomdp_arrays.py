"""Turning T, O and R statements into arrays. The last statement to touch an entry wins."""

import math
from collections.abc import Callable
from typing import NoReturn

import numpy as np

from jaxmdp.io.statements import ALL, Statement

MAX_ENTRIES = 2**25

Fail = Callable[[str, int], NoReturn]


def check_size(shape: tuple[int, ...], what: str, fail: Fail, position: int) -> None:
    if (size := math.prod(shape)) > MAX_ENTRIES:
        fail(f"{what} would take {size:,} entries; the limit is {MAX_ENTRIES:,}", position)


class Rows:
    """Probability rows by action and state, kept as a journal of their non-zero entries."""

    def __init__(self, actions: int, states: int, width: int, start: np.ndarray, fail: Fail):
        self.width, self._start, self._fail = width, start, fail
        self._index = np.arange(states * actions).reshape(states, actions).T
        # The token positions at which each row was last touched, and last replaced whole.
        self.touched = np.full(states * actions, -1)
        self._replaced = np.full(states * actions, -1)
        self._single: list[tuple] = []
        self._bulk: list[np.ndarray] = []
        self._length = 0

    def write(self, statement: Statement) -> None:
        _, head, body, position = statement
        rows = self._index[head[:2]]
        self.touched[rows] = position
        if len(head) == 3 and ALL not in head:
            self._single.append((rows * self.width + head[2], body, position))
            return
        rows = np.asarray(rows)[..., None]
        if len(head) == 3 and head[2] is not ALL:
            columns, values = np.array([head[2]]), np.array([body])
        else:
            self._replaced[rows] = position
            rows, columns, values = self._non_zeros(rows, body)
        self._length += math.prod(np.broadcast_shapes(rows.shape, columns.shape))
        check_size((self._length,), "the statements so far", self._fail, position)
        journal = np.broadcast_arrays(rows * self.width + columns, values, position)
        self._bulk.append(np.stack(journal, -1).reshape(-1, 3))

    def _non_zeros(
        self, rows: np.ndarray, body: float | np.ndarray | str
    ) -> tuple[np.ndarray, ...]:
        if isinstance(body, str):
            if body == "identity":
                return rows[..., 0], np.arange(self.width), np.ones(self.width)
            body = self._start if body == "reset" else 1 / self.width
        values = np.broadcast_to(body, np.shape(body) or self.width)
        *states, columns = where = np.nonzero(values)
        return rows[..., states[0], 0] if states else rows, columns, values[where]

    def entries(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The row (state × actions + action), column and value of each non-zero, in order."""
        cell, value, position = np.concatenate([np.reshape(self._single, (-1, 3)), *self._bulk]).T
        order = np.lexsort((position, cell))
        last = order[np.diff(cell[order], append=-1) != 0]
        row, column = np.divmod(cell[last].astype(int), self.width)
        alive = (position[last] >= self._replaced[row]) & (value[last] > 0)
        return row[alive], column[alive], value[last][alive]


def row_sums(row: np.ndarray, value: np.ndarray, rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's sum, and whether it is 1 but for the rounding of its entries."""
    total, count = np.bincount(row, value, rows), np.bincount(row, minlength=rows)
    two_decimals = np.bincount(row, value != value.round(2), rows) == 0
    slack = np.minimum(count * np.where(two_decimals, 0.0049, 0.001), 0.0201)
    return total, abs(total - 1) < slack


def reward_shape(statements: list[Statement], full: tuple[int, ...]) -> tuple[int, ...]:
    """`full`, `[S, A, K, O]`, with length 1 for a last axis that no statement depends on."""
    fields = 4 if full[3] else 3
    needed = [
        axis < fields
        and any(len(head) <= axis or head[axis] is not ALL for _, head, _, _ in statements)
        for axis in (2, 3)
    ]
    return (*full[:2], *(size if need else 1 for size, need in zip(full[2:], needed, strict=True)))


def fill_rewards(
    statements: list[Statement], shape: tuple[int, ...], successor: np.ndarray, fields: int
) -> np.ndarray:
    """The rewards `[S, A, K, O]` for the next states in `successor` `[S, A, K]`."""
    reward = np.zeros(shape)
    for _, head, body, _ in statements:
        action, state, arrived, seen = (*head, ALL, ALL, ALL)[:4]
        values = np.reshape(body, np.shape(body) + (1,) * (4 - fields))
        block, reached = reward[state, action], successor[state, action]
        if len(head) == 1:
            # A whole matrix, which occurs only in MDP files.
            block[:] = values[np.arange(len(reached)), reached.T].swapaxes(0, -2)
        elif len(head) == 2:
            block[:] = values[reached]
        elif arrived is ALL:
            block[..., seen] = values
        else:
            block[reached == arrived, seen] = values
    return reward
