"""A POMDP's solution in the .alpha and .pg formats of pomdp-solve."""

import math
from os import PathLike
from pathlib import Path

import numpy as np

from jaxmdp.io.atomic import replacing
from jaxmdp.io.tokens import is_index, is_number, quote
from jaxmdp.models import POMDP
from jaxmdp.psr import FiniteController, VectorPolicy


def write_alpha(path: str | PathLike[str], policy: VectorPolicy) -> None:
    """Each vector as a line with its action, a line with its rewards, and a blank line."""
    rows = zip(np.asarray(policy.action).tolist(), np.asarray(policy.vectors).tolist(), strict=True)
    text = "".join(f"{action}\n{' '.join(map(repr, vector))}\n\n" for action, vector in rows)
    with replacing(path) as file:
        file.write(text.encode())


def write_pg(path: str | PathLike[str], controller: FiniteController) -> None:
    """Each node as a line with its number, its action, and the next node for each observation."""
    if (np.ndim(controller.action), np.ndim(controller.successor)) != (1, 2):
        raise ValueError("a .pg file cannot hold a controller that chooses at random")
    nodes = np.arange(len(controller.action))
    with replacing(path) as file:
        np.savetxt(file, np.column_stack([nodes, controller.action, controller.successor]), "%d")


def read_alpha(path: str | PathLike[str], pomdp: POMDP) -> VectorPolicy:
    """The policy of a .alpha file for `pomdp`."""
    lines, states = _lines(path), pomdp.num_states
    actions = [_indices(path, line, [pomdp.num_actions])[0] for line in lines[::2]]
    if len(lines) % 2:
        raise ValueError(f"{path}, line {lines[-1][0]}: this action has no vector after it")
    for number, words in lines[1::2]:
        if len(words) != states or not all(is_number(w) and math.isfinite(float(w)) for w in words):
            raise ValueError(
                f"{path}, line {number}: expected {states} numbers, one for each state"
            )
    vectors = np.array([words for _, words in lines[1::2]], float)
    # The file has no witnesses, so each vector's is the state where it is nearest to the best.
    witness = np.argmax(vectors - vectors.max(0), 1)[:, None] == np.arange(states)
    return VectorPolicy(pomdp, vectors, np.array(actions), witness.astype(float))


def read_pg(path: str | PathLike[str], pomdp: POMDP, start: int | VectorPolicy) -> FiniteController:
    """The controller of a .pg file for `pomdp`. An impossible observation keeps the node.

    Args:
        start: the first node; or the policy of the .alpha file, which tells it.
    """
    lines = _lines(path)
    sizes, rows = [len(lines), pomdp.num_actions] + [len(lines)] * pomdp.num_observations, {}
    for number, words in lines:
        words = words[:2] + [words[0] if word in ("-", "X") else word for word in words[2:]]
        node, *row = _indices(path, (number, words), sizes)
        if node in rows:
            raise ValueError(f"{path}, line {number}: node {node} is given twice")
        rows[node] = row
    table = np.array([rows[node] for node in range(len(lines))])
    if isinstance(start, VectorPolicy):
        start = int(np.argmax(start.vectors @ np.asarray(start.init())))
    controller = FiniteController(table[:, 0], table[:, 1:], start)
    controller.check(pomdp)
    return controller


def _lines(path: str | PathLike[str]) -> list[tuple[int, list[str]]]:
    """The number and the words of each line that has any."""
    text = Path(path).read_text("utf-8-sig", errors="replace")
    if not (
        lines := [(n, line.split()) for n, line in enumerate(text.split("\n"), 1) if line.split()]
    ):
        raise ValueError(f"{path} is empty")
    return lines


def _indices(path: str | PathLike[str], line: tuple[int, list[str]], sizes: list[int]) -> list[int]:
    number, words = line
    if len(words) != len(sizes):
        raise ValueError(
            f"{path}, line {number}: expected {len(sizes)} number(s), found {len(words)}"
        )
    for word, size in zip(words, sizes, strict=True):
        if not (is_index(word) and int(word) < size):
            raise ValueError(f"{path}, line {number}: {quote(word)} is not one of 0 to {size - 1}")
    return list(map(int, words))
