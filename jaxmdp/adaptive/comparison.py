"""Several controllers on one true model, with common random numbers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
import numpy as np

from jaxmdp._base import Array, check_choice, check_count, check_range
from jaxmdp._base.pytrees import summary
from jaxmdp._base.settings import accepted, check_settings, combinations
from jaxmdp.adaptive.controllers import certainty_equivalent, kumar, partitioned, thompson
from jaxmdp.adaptive.landscape import default_epsilon
from jaxmdp.adaptive.nonparametric import psrl, q_learning, rbmle, ucrl2
from jaxmdp.exact import optimal_cost
from jaxmdp.models import Family
from jaxmdp.runner import Agent, Progress, Run, simulate
from jaxmdp.runner.memory import check_room
from jaxmdp.runner.rollout import Checkpoints
from jaxmdp.runner.waves import part_of

Factory = Callable[..., Agent]

CONTROLLERS: dict[str, Factory] = {
    "partitioned": partitioned,
    "kumar": kumar,
    "certainty-equivalent": certainty_equivalent,
    "thompson": thompson,
    "rbmle": rbmle,
    "ucrl2": ucrl2,
    "psrl": psrl,
    "q-learning": q_learning,
}


@dataclass(frozen=True)
class Comparison:
    """The true `theta`, its `optimal_cost`, and each controller's run, by name.

    A run's `records` are its estimates `[seeds, checkpoints, D]`, if it has any.
    """

    theta: np.ndarray
    optimal_cost: float
    epsilon: float
    runs: dict[str, Run]

    __repr__ = summary

    def locked_in(self, name: str) -> np.ndarray:
        """bool `[seeds, checkpoints]`: whether the latter half of the run so far lost ε a step."""
        run = self.runs[name]
        steps, regret = (
            np.pad(run.checkpoints, (1, 0)),
            np.pad(np.asarray(run.gap_regret), ((0, 0), (1, 0))),
        )
        half = np.searchsorted(steps, steps[1:] // 2, "right") - 1
        return regret[:, 1:] - regret[:, half] >= self.epsilon * (steps[1:] - steps[half])


def compare(
    key: Array,
    family: Family,
    theta: Array,
    controllers: Sequence[str] | Mapping[str, Factory] = ("partitioned",),
    *,
    steps: int,
    seeds: int,
    epsilon: float | None = None,
    settings: Mapping[str, Any] | None = None,
    checkpoints: Checkpoints | None = None,
    keep_state: bool = True,
    tile: int | None = None,
    progress: Progress = None,
) -> Comparison:
    """Run controllers on `family(theta)` without telling them θ. This is `jaxmdp control`.

    Args:
        controllers: names from `CONTROLLERS`, or a mapping from names to functions that build
            an agent from the family.
        epsilon: for the controllers that take one, and to judge all by. By default 5% of the
            span of J*.
        settings: keyword arguments, each passed to the controllers that take it. A list gives
            a run for each of its values, so give a `grid` per axis as a tuple.
        key, steps, seeds, checkpoints, keep_state, tile, progress: as for `simulate`.
    """
    factories, settings = _factories(controllers), dict(settings or {})
    steps, seeds = check_count("steps", steps), check_count("seeds", seeds)
    if epsilon is not None:
        check_range("epsilon", epsilon, 0, np.inf, "()")
    check_settings(settings, *factories.values(), without=("cells", "epsilon"))
    truth = family(theta)
    # Before the agents are built, which takes a while.
    least = 3 * (3 + family.num_parameters) * truth.probability.dtype.itemsize
    check_room(f"the results of {seeds:,} seeds", seeds * len(factories) * least)

    settings |= {} if epsilon is None else {"epsilon": epsilon}
    agents = {
        name + suffix: factory(family, **options)
        for name, factory in factories.items()
        for suffix, options in _variants(accepted(factory, settings))
    }
    runs = {
        name: simulate(
            key,
            agent,
            truth,
            steps,
            seeds,
            checkpoints=checkpoints,
            record=_estimate,
            keep_state=keep_state,
            tile=tile,
            progress=part_of(progress, index, len(agents)),
        )
        for index, (name, agent) in enumerate(agents.items())
    }
    epsilon = default_epsilon(family) if epsilon is None else float(epsilon)
    return Comparison(np.array(theta, float, ndmin=1), float(optimal_cost(truth)), epsilon, runs)


def _factories(controllers: Sequence[str] | Mapping[str, Factory]) -> Mapping[str, Factory]:
    if isinstance(controllers, Mapping):
        for name, factory in controllers.items():
            if not callable(factory):
                raise TypeError(f"controller {name!r} must be a function from a family to an agent")
        return controllers
    names = [controllers] if isinstance(controllers, str) else controllers
    for name in names:
        check_choice("controller", name, CONTROLLERS)
    return {name: CONTROLLERS[name] for name in names}


def _variants(settings: dict[str, Any]) -> list[tuple[str, dict[str, Any]]]:
    """Every combination of the listed values, with a suffix that names it."""
    swept = {name: values for name, values in settings.items() if isinstance(values, list)}
    return [
        ("".join(f" {k}={v}" for k, v in choice.items()), settings | dict(choice))
        for choice in combinations(swept)
    ]


def _estimate(state: Any) -> Array | None:
    return jnp.atleast_1d(state.estimate) if hasattr(state, "estimate") else None
