"""True θ × settings × seeds, in one call."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import jax
import numpy as np

from jaxmdp._base import Array, check_count
from jaxmdp._base.settings import combinations
from jaxmdp.models import Family
from jaxmdp.runner.contract import Agent
from jaxmdp.runner.driver import Request, Slots, default_checkpoints, run_slots
from jaxmdp.runner.loop import period_of
from jaxmdp.runner.memory import check_room
from jaxmdp.runner.rollout import Checkpoints, Record, Run, check_fit, schedule, world_of
from jaxmdp.runner.simulator import as_simulator
from jaxmdp.runner.waves import Progress, part_of


def sweep(
    key: Array,
    make_agent: Callable[..., Agent],
    family: Family,
    thetas: Array,
    settings: Sequence[Mapping[str, Any]] | Mapping[str, Sequence[Any]] = ({},),
    *,
    steps: int,
    seeds: int = 1,
    common: bool = True,
    checkpoints: Checkpoints | None = None,
    record: Record = None,
    progress: Progress = None,
) -> Run:
    """Run `make_agent(family, **setting)` on `family(theta)`, for every θ, setting and seed.

    The result's fields have leading axes `[theta, setting, seed]`. Where the settings give
    states of different shapes, its `final_state` is None.

    Args:
        thetas: `[n, D]`, or `[n]` for one parameter. No agent sees them.
        settings: a list of keyword arguments; or a list of values for each name, to combine in
            every way, with the last name changing fastest.
        common: whether every θ meets the same random numbers, as every setting does. Give False
            to average over θ, which needs independent runs.
        key, steps, seeds, checkpoints, record, progress: as for `simulate`.
    """
    thetas, seeds = _checked(family, thetas), check_count("seeds", seeds)
    count = len(thetas) * seeds * len(combinations(settings))
    checkpoints = default_checkpoints(count) if checkpoints is None else checkpoints
    check_room(f"the results of {count:,} runs", count * 64)
    agents = [make_agent(family, **setting) for setting in combinations(settings)]
    for agent in agents:
        check_fit(agent, as_simulator(family(thetas[0])))
    worlds = family.map(world_of, thetas)
    world, seed = np.indices((len(thetas), seeds), np.int32).reshape(2, -1)
    slots = Slots(seed if common else world * seeds + seed, world, None)
    stops = schedule(steps, checkpoints, int(np.lcm.reduce([period_of(agent) for agent in agents])))
    runs = [
        run_slots(
            key,
            agent,
            worlds,
            slots,
            Request(len(seed), stops, record),
            part_of(progress, i, len(agents)),
        )
        for i, agent in enumerate(agents)
    ]
    layouts = [
        (
            jax.tree.structure(run.final_state),
            [np.shape(x) for x in jax.tree.leaves(run.final_state)],
        )
        for run in runs
    ]
    alike = all(layout == layouts[0] for layout in layouts)
    runs = [
        replace(run, checkpoints=None, final_state=run.final_state if alike else None)
        for run in runs
    ]

    def arrange(*leaves: Array) -> Array:
        return np.stack([leaf.reshape(len(thetas), seeds, *leaf.shape[1:]) for leaf in leaves], 1)

    return replace(jax.tree.map(arrange, *runs), checkpoints=stops)


def _checked(family: Family, thetas: Array) -> np.ndarray:
    thetas = np.asarray(thetas, float)
    thetas = thetas[:, None] if thetas.ndim == 1 and family.num_parameters == 1 else thetas
    if thetas.ndim != 2 or thetas.shape[1] != family.num_parameters or len(thetas) == 0:
        raise ValueError(
            f"thetas has shape {list(thetas.shape)}; it must be [n, {family.num_parameters}]"
        )
    for theta in thetas:
        family.check_inside(theta)
    family.check(thetas)
    return thetas
