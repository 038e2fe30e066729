"""Several controllers on one true model, with common random numbers."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxmdp._base import Array, check_choice, check_count, check_range
from jaxmdp._base.settings import accepted, check_settings, settings_of
from jaxmdp.adaptive.cells import Partition, partition
from jaxmdp.adaptive.controllers import certainty_equivalent, kumar, partitioned
from jaxmdp.adaptive.optimum import centred, default_epsilon, solve_at
from jaxmdp.exact import optimal_cost
from jaxmdp.models import Family
from jaxmdp.runner import Agent, Progress, Run, simulate
from jaxmdp.runner.rollout import Checkpoints

Factory = Callable[..., Agent]

CONTROLLERS: dict[str, Factory] = {
    "partitioned": partitioned,
    "kumar": kumar,
    "certainty-equivalent": certainty_equivalent,
}


@dataclass(frozen=True)
class Comparison:
    """The true `theta`, its `optimal_cost`, and each controller's run, by name.

    A run's `records` are its estimates `[seeds, checkpoints, D]`, if it has any. `cells` is
    None if no controller needed a partition.
    """

    theta: np.ndarray
    optimal_cost: float
    epsilon: float
    cells: Partition | None
    runs: dict[str, Run]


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
    checkpoints: Checkpoints = 100,
    progress: Progress = None,
) -> Comparison:
    """Run controllers on `family(theta)` without telling them θ. This is `jaxmdp control`.

    Args:
        controllers: names from `CONTROLLERS`, or a mapping from names to functions that build
            an agent from the family.
        epsilon: the accuracy of the partition; by default 5% of the span of J*.
        settings: keyword arguments, each passed to the controllers that take it. A list gives
            a run for each of its values, so give a `grid` per axis as a tuple.
        key, steps, seeds, checkpoints, progress: as for `simulate`.
    """
    factories, settings = _factories(controllers), dict(settings or {})
    steps, seeds = check_count("steps", steps), check_count("seeds", seeds)
    if epsilon is not None:
        check_range("epsilon", epsilon, 0, np.inf, "()")
    check_settings(settings, *factories.values(), without=("cells", "epsilon"))
    truth = family(theta)

    cells = None
    if any("cells" in settings_of(factory) for factory in factories.values()):
        settings["cells"] = cells = partition(family, epsilon)
        epsilon = cells.epsilon
    elif epsilon is None:
        level, _ = centred(family)
        epsilon = default_epsilon(level, solve_at(level, level.survey())[0])
    agents = {
        name + suffix: factory(family, **options)
        for name, factory in factories.items()
        for suffix, options in _variants(accepted(factory, settings))
    }

    runs: dict[str, Run] = {}

    def overall(done: int, _: int) -> None:
        if progress is not None:
            progress(len(runs) * steps + done, len(agents) * steps)

    for name, agent in agents.items():
        runs[name] = simulate(
            key,
            agent,
            truth,
            steps,
            seeds,
            checkpoints=checkpoints,
            record=_estimate,
            progress=overall,
        )
    return Comparison(
        np.array(theta, float, ndmin=1), float(optimal_cost(truth)), float(epsilon), cells, runs
    )


def _factories(controllers: Sequence[str] | Mapping[str, Factory]) -> Mapping[str, Factory]:
    if isinstance(controllers, Mapping):
        return controllers
    names = [controllers] if isinstance(controllers, str) else controllers
    for name in names:
        check_choice("controller", name, CONTROLLERS)
    return {name: CONTROLLERS[name] for name in names}


def _variants(settings: dict[str, Any]) -> list[tuple[str, dict[str, Any]]]:
    """Every combination of the listed values, with a suffix that names it."""
    swept = {name: values for name, values in settings.items() if isinstance(values, list)}
    choices = [
        dict(zip(swept, values, strict=True)) for values in itertools.product(*swept.values())
    ]
    return [
        ("".join(f" {k}={v}" for k, v in choice.items()), settings | choice) for choice in choices
    ]


def _estimate(state: Any) -> Array | None:
    return getattr(state, "estimate", None)
