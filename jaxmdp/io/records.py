"""Records as JSON and named arrays, so that saving needs no pickle."""

from dataclasses import fields
from typing import Any

import jax
import numpy as np

from jaxmdp import models, psr
from jaxmdp.psr.q_learning import Cmac, HistoryTable

# A file can name only these, so loading it runs no code of its own.
_KINDS = {
    kind.__name__: kind
    for kind in (
        models.Labels,
        models.Log,
        models.MDP,
        models.POMDP,
        models.SparseMDP,
        psr.Alphabet,
        psr.Curve,
        psr.FiniteController,
        psr.Learned,
        psr.LearnedPolicy,
        psr.POMDPSolution,
        psr.PSR,
        psr.Plan,
        psr.PolicyGraph,
        psr.QLearning,
        psr.Spectrum,
        psr.StateHistories,
        psr.VectorPolicy,
        Cmac,
        HistoryTable,
    )
}


def flatten(value: Any, name: str, arrays: dict[str, np.ndarray]) -> Any:
    """`value` as JSON, with its arrays moved to `arrays` under names that begin with `name`."""
    if isinstance(value, np.ndarray | np.generic | jax.Array):
        arrays[name] = np.asarray(value)
        return {"array": name}
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, tuple):
        return [flatten(item, f"{name}.{index}", arrays) for index, item in enumerate(value)]
    if _KINDS.get(type(value).__name__) is not type(value):
        raise TypeError(f"{name} is a {type(value).__name__}, which cannot be saved")
    parts = {
        f.name: flatten(getattr(value, f.name), f"{name}.{f.name}", arrays) for f in fields(value)
    }
    return {"record": type(value).__name__, "fields": parts}


def rebuild(plain: Any, arrays: dict[str, np.ndarray]) -> Any:
    """The inverse of `flatten`."""
    if isinstance(plain, list):
        return tuple(rebuild(item, arrays) for item in plain)
    if not isinstance(plain, dict):
        return plain
    if "array" in plain:
        return arrays[plain["array"]][()]
    parts = {name: rebuild(part, arrays) for name, part in plain["fields"].items()}
    return _KINDS[plain["record"]](**parts)
