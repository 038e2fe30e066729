"""Writing Cassandra's .pomdp format, in its POMDP and MDP variants."""

import re
from collections.abc import Iterator, Sequence
from os import PathLike
from typing import Any

import numpy as np

from jaxmdp._base import check_choice, check_range
from jaxmdp.io.atomic import replacing
from jaxmdp.io.pomdp import ModelFile
from jaxmdp.io.tokens import KEYWORDS
from jaxmdp.models import POMDP, Labels, Process


def write_pomdp(
    path: str | PathLike[str],
    model: ModelFile | POMDP | Process,
    labels: Labels | None = None,
    *,
    discount: float | None = None,
    sense: str | None = None,
) -> None:
    """Write a model with every digit, so that `read_pomdp` gives the same numbers back.

    A label that the format cannot hold is written with `_` in place of what it cannot, and its
    index after it if that is needed to tell it from another.

    Args:
        labels, discount, sense: by default those of a `ModelFile`; or else none, none, and the
            model's own.
    """
    if isinstance(model, ModelFile):
        labels, sense = labels or model.labels, sense or model.sense
        discount, model = model.discount if discount is None else discount, model.model
    model.check()
    own = "reward" if isinstance(model, POMDP) else "cost"
    check_choice("sense", sense := sense or own, ("reward", "cost"))
    if isinstance(model, Process) and model.allowed is not None and not np.all(model.allowed):
        raise ValueError("the .pomdp format cannot forbid an action; give it a large cost instead")
    lines = [f"values: {sense}"]
    if discount is not None:
        check_range("discount", discount, 0, 1)
        lines.insert(0, f"discount: {_number(discount)}")
    sizes = {"states": model.num_states, "actions": model.num_actions}
    sizes |= {"observations": model.num_observations} if isinstance(model, POMDP) else {}
    lines += [f"{kind}: {_names(kind, getattr(labels, kind, ()), n)}" for kind, n in sizes.items()]
    if model.start is not None:
        lines.append(_start(np.asarray(model.start)))
    lines += _tables(model, 1 if sense == own else -1)
    with replacing(path) as file:
        file.write("\n".join([*lines, ""]).encode())


def _number(value: Any) -> str:
    """With no exponent and a digit on each side of the point, as the strictest readers ask."""
    return np.format_float_positional(float(value) + 0, trim="0")


def _names(kind: str, labels: Sequence[Any], size: int) -> str:
    texts = list(map(str, labels))
    if texts and len(texts) != size:
        raise ValueError(f"there are {len(texts)} labels for the {size} {kind}")
    if texts in ([], list(map(str, range(size)))):
        return str(size)
    legal = re.compile(r"[A-Za-z][A-Za-z0-9_-]*")
    kept = {text for text in texts if legal.fullmatch(text) and text not in KEYWORDS}
    names: dict[str, None] = {}
    for index, text in enumerate(texts):
        name = re.sub(r"[^A-Za-z0-9_-]", "_", text)
        name = name if legal.fullmatch(name) and name not in KEYWORDS else f"{kind[0]}_{name}"
        while name in names or (name != text and name in kept):
            name += f"_{index}"
        names[name] = None
    return " ".join(names)


def _start(start: np.ndarray) -> str:
    (held,) = np.nonzero(start)
    if (start[held] != 1 / len(held)).any():
        return "start: " + " ".join(map(_number, start))
    return (
        "start: uniform"
        if len(held) == len(start)
        else f"start include: {' '.join(map(str, held))}"
    )


def _tables(model: POMDP | Process, sign: int) -> Iterator[str]:
    hidden = isinstance(model, POMDP)
    chance, value = (
        (model.transition, model.reward)
        if isinstance(model, POMDP)
        else (model.probability, model.cost)
    )
    chance, value = np.asarray(chance, float), sign * np.asarray(value, float)
    value = value.reshape(value.shape + (1,) * (4 - value.ndim))
    successor = getattr(model, "successor", None)
    state, action, slot = np.nonzero(chance)
    arrived = slot if successor is None else np.asarray(successor)[state, action, slot]

    # A sparse row may list a next state twice, and a file cannot.
    moves, first, move = np.unique(np.stack([action, state, arrived], 1), True, True, axis=0)
    weight = chance[state, action, slot]
    total = np.bincount(move, weight)
    yield from (
        f"T: {a} : {s} : {t} {_number(min(p, 1))}"
        for (a, s, t), p in zip(moves.tolist(), total, strict=True)
    )
    if isinstance(model, POMDP):
        seen = np.asarray(model.observation)
        yield from (f"O: {a} : {t} : {o} {_number(seen[t, a, o])}" for t, a, o in np.argwhere(seen))

    value = np.broadcast_to(value, (*chance.shape[:2], *value.shape[2:]))
    if value.shape[2] == 1:
        places, values = (
            [f"{a} : {s} : *" for s, a in np.ndindex(chance.shape[:2])],
            value.reshape(-1, value.shape[3]),
        )
    else:
        each = value[state, action, slot]
        places, values = [f"{a} : {s} : {t}" for a, s, t in moves.tolist()], each[first]
        np.add.at(values, move, (each - values[move]) * (weight / total[move])[:, None])
    for row, o in np.argwhere(values):
        last = f" : {'*' if values.shape[1] == 1 else o}" if hidden else ""
        yield f"R: {places[row]}{last} {_number(values[row, o])}"
