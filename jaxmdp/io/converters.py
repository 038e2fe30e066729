"""Models in the array layouts of other libraries, and in .npz files."""

import zipfile
from os import PathLike
from typing import Any

import numpy as np

from jaxmdp._base import Array, check_choice
from jaxmdp.io.pomdp import ModelFile
from jaxmdp.io.saved import load
from jaxmdp.models import MDP, POMDP, Labels, SparseMDP
from jaxmdp.models._rows import check_shape

LAYOUTS = ("jaxmdp", "mdptoolbox", "quantecon")
_OWN_NAMES = (
    "transition",
    "cost",
    "reward",
    "observation",
    "successor",
    "allowed",
    "start",
    "discount",
)


def from_mdptoolbox(transitions: Any, reward: Any) -> MDP | SparseMDP:
    """pymdptoolbox's layout: a matrix `[S, S]` for each action, dense or SciPy sparse.

    `reward` is `[S]`, `[S, A]`, or again a matrix for each action. Its negation is the cost.

    >>> from_mdptoolbox([[[0, 1], [1, 0]]], [[5], [7]]).cost.tolist()
    [[-5.0], [-7.0]]
    """
    states, actions = _shape(transitions[0])[0], len(transitions)
    for one, matrix in enumerate(transitions):
        if _shape(matrix) != (states, states):
            raise ValueError(
                f"transitions[{one}] has shape {list(_shape(matrix))}; pymdptoolbox's layout "
                "is [actions, states, states]"
            )
    reward = reward.toarray() if _is_sparse(reward) else reward
    by_move = len(_shape(reward[0])) == 2
    if by_move and [_shape(matrix) for matrix in reward] != [(states, states)] * actions:
        raise ValueError(f"reward must be {actions} matrices of shape [{states}, {states}]")
    if not by_move:
        check_shape("reward", reward, (states,), (states, actions))
        reward = np.broadcast_to(np.reshape(reward, (states, -1)), (states, actions))
    state, action, arrived, chance = _coordinates(transitions)
    cost = np.empty(len(state)) if by_move else 0.0 - reward
    for one, matrix in enumerate(reward if by_move else ()):
        table = matrix.tocsr() if _is_sparse(matrix) else np.asarray(matrix)
        cost[action == one] = 0.0 - np.ravel(table[state[action == one], arrived[action == one]])
    allowed = np.ones((states, actions), bool)
    mdp = SparseMDP.from_coordinates(state, action, arrived, chance, cost, allowed)
    if any(map(_is_sparse, transitions)):
        return mdp
    dense = np.swapaxes(np.stack(list(transitions)), 0, 1)
    return MDP(dense, 0.0 - np.stack(list(map(_dense, reward)), 1) if by_move else cost)


def from_quantecon(
    reward: Any, transition: Any, state: Any = None, action: Any = None
) -> MDP | SparseMDP:
    """`DiscreteDP`'s R, Q and, for its form by pairs, `s_indices` and `a_indices`.

    A reward of minus infinity, or a pair that is not listed, is a forbidden action.
    """
    reward = np.asarray(reward, float)
    if state is None and action is None:
        mdp = MDP(np.asarray(transition), 0 - reward, reward != -np.inf)
        mdp.check()
        return mdp.replace(cost=np.where(reward == -np.inf, 0, mdp.cost))
    for name, indices in (("state", state), ("action", action), ("reward", reward)):
        check_shape(name, indices, _shape(transition)[:1])
    state, action = np.asarray(state), np.asarray(action)
    if len(np.unique([state, action], axis=1).T) < len(state):
        raise ValueError("a pair of a state and an action is listed twice")
    pair, _, arrived, chance = _coordinates([transition])
    usable = reward[pair] != -np.inf
    cost = np.zeros((_shape(transition)[1], action.max() + 1))
    cost[state, action] = np.where(reward == -np.inf, 0, 0 - reward)
    listed = (part[usable] for part in (state[pair], action[pair], arrived, chance))
    return SparseMDP.from_coordinates(*listed, cost=cost)  # type: ignore[misc]


def read_npz(path: str | PathLike[str], layout: str = "jaxmdp") -> ModelFile:
    """A model from `save`, or from `numpy.savez` with perhaps a `discount`.

    Args:
        layout: "jaxmdp" for `transition` `[S, A, S]`, `cost` or `reward`, and perhaps
            `observation`, `successor`, `allowed` and `start`; "mdptoolbox" for `P` and `R`; or
            "quantecon" for `R`, `Q`, and perhaps `s_indices`, `a_indices` and `beta`.
    """
    check_choice("layout", layout, LAYOUTS)
    try:
        with open(path, "rb") as file, np.lib.npyio.NpzFile(file) as archive:
            arrays = dict(archive)
    except (zipfile.BadZipFile, EOFError, ValueError) as error:
        raise ValueError(f"{path} is not a whole .npz file of numeric arrays") from error
    if "header" in arrays:
        return _saved_model(path)
    held, discount = sorted(arrays), arrays.pop("discount", None)
    discount = arrays.get("beta", discount) if layout == "quantecon" else discount
    try:
        if layout == "mdptoolbox":
            model: Any = from_mdptoolbox(arrays["P"], arrays["R"])
        elif layout == "quantecon":
            model = from_quantecon(
                arrays["R"], arrays["Q"], *map(arrays.get, ("s_indices", "a_indices"))
            )
        else:
            model = _own_model(arrays)
        model.check()
    except KeyError as error:
        raise ValueError(
            f"{path} holds {held}, but the {layout} layout needs {error}; "
            f"the layouts are {', '.join(LAYOUTS)}"
        ) from None
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    sense = "cost" if "cost" in arrays else "reward"
    return ModelFile(
        model, Labels.numbered(model), sense, None if discount is None else discount.item()
    )


def _saved_model(path: str | PathLike[str]) -> ModelFile:
    saved = load(path)
    if isinstance(saved, MDP | SparseMDP | POMDP):
        sense = "reward" if isinstance(saved, POMDP) else "cost"
        saved = ModelFile(saved, Labels.numbered(saved), sense, None)
    if not isinstance(saved, ModelFile):
        raise ValueError(f"{path} holds a {type(saved).__name__}, not a model")
    return saved


def _own_model(arrays: dict[str, Array]) -> MDP | SparseMDP | POMDP:
    transition, start = arrays["transition"], arrays.get("start")
    for name in arrays:
        check_choice(
            "array", name, [n for n in _OWN_NAMES if n != "allowed" or "observation" not in arrays]
        )
    if ("cost" in arrays) == ("reward" in arrays):
        raise ValueError("it must hold either a cost or a reward")
    cost = arrays["cost"] if "cost" in arrays else 0.0 - arrays["reward"]
    if "observation" in arrays:
        return POMDP(
            transition, arrays["observation"], 0.0 - cost, start, successor=arrays.get("successor")
        )
    if "successor" in arrays:
        return SparseMDP(arrays["successor"], transition, cost, arrays.get("allowed"), start)
    return MDP(transition, cost, arrays.get("allowed"), start)


def _is_sparse(matrix: Any) -> bool:
    return hasattr(matrix, "tocoo")


def _shape(matrix: Any) -> tuple[int, ...]:
    return tuple(matrix.shape) if _is_sparse(matrix) else np.shape(matrix)


def _dense(matrix: Any) -> np.ndarray:
    return matrix.toarray() if _is_sparse(matrix) else np.asarray(matrix)


def _coordinates(matrices: Any) -> list[np.ndarray]:
    """The row, the matrix, the column and the value of every entry that is not zero."""
    parts = []
    for index, matrix in enumerate(matrices):
        if _is_sparse(matrix):
            entries = matrix.tocoo()
            row, column, value = entries.row, entries.col, entries.data
        else:
            row, column = np.nonzero(matrix)
            value = np.asarray(matrix)[row, column]
        parts.append((row, np.full(len(row), index), column, value))
    return [np.concatenate(part) for part in zip(*parts, strict=True)]
