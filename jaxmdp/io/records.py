"""Records as JSON and named arrays, so that saving needs no pickle."""

from dataclasses import is_dataclass
from types import SimpleNamespace
from typing import Any

import jax
import numpy as np

from jaxmdp import adaptive, exact, models, psr, runner, sensitivity
from jaxmdp._base.pytrees import public_fields
from jaxmdp.io.pomdp import ModelFile
from jaxmdp.psr.q_learning import Cmac, HistoryTable
from jaxmdp.runner.saving import plain

# A file can name only these, so loading it runs no code of its own.
_KINDS = {
    kind.__name__: kind
    for kind in (
        adaptive.Comparison,
        adaptive.Fit,
        adaptive.Partition,
        exact.DiscountedSolution,
        exact.Evaluation,
        exact.FiniteSolution,
        exact.Solution,
        runner.Run,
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
        sensitivity.Analysis,
        sensitivity.Derivatives,
        sensitivity.Extreme,
        sensitivity.Profile,
        sensitivity.Switches,
        Cmac,
        HistoryTable,
        ModelFile,
    )
}


def flatten(value: Any, name: str, arrays: dict[str, np.ndarray], in_run: bool = False) -> Any:
    """`value` as JSON, with its arrays moved to `arrays` under names that begin with `name`."""
    in_run |= isinstance(value, runner.Run)

    def parts(items: Any) -> dict[str, Any]:
        return {key: flatten(item, f"{name}.{key}", arrays, in_run) for key, item in items}

    if isinstance(value, np.ndarray | np.generic | jax.Array):
        arrays[name] = plain(value)
        return {"array": name}
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, tuple | list):
        return list(parts(enumerate(value)).values())
    if isinstance(value, dict):
        return {"items": list(parts(enumerate(value.items())).values())}
    if _KINDS.get(type(value).__name__) is type(value):
        return {
            "record": type(value).__name__,
            "fields": parts(public_fields(value).items()),
        }
    # An agent's state is of a class that may change, or the user's own, so only its fields stay.
    if in_run and (is_dataclass(value) or isinstance(value, SimpleNamespace)):
        return {"record": None, "fields": parts(vars(value).items())}
    raise TypeError(f"{name} is a {type(value).__name__}, which cannot be saved")


def rebuild(saved: Any, arrays: dict[str, np.ndarray]) -> Any:
    """The inverse of `flatten`."""
    if isinstance(saved, list):
        return tuple(rebuild(item, arrays) for item in saved)
    if not isinstance(saved, dict):
        return saved
    if "array" in saved:
        return arrays[saved["array"]][()]
    if "items" in saved:
        return dict(rebuild(saved["items"], arrays))
    kind = SimpleNamespace if saved["record"] is None else _KINDS[saved["record"]]
    return kind(**{name: rebuild(part, arrays) for name, part in saved["fields"].items()})
