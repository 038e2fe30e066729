"""Many seeds at once: tiled, sharded and run in chunks."""

from collections.abc import Callable
from typing import Any, TypeAlias

import jax
import numpy as np

from jaxmdp._base import Array, check_count, first_index, pytree
from jaxmdp.runner.contract import Agent, warn_of_unexplained
from jaxmdp.runner.loop import Seed, World, begin, period_of
from jaxmdp.runner.rollout import Checkpoints, Record, Run, prepare, schedule, summarise, visit
from jaxmdp.runner.seeds import Layout, as_key
from jaxmdp.runner.simulator import Model

Progress: TypeAlias = Callable[[int, int], None] | None

_CPU_TILE = 256
# A compiled call covers this many stops, at most this many steps apart. Between calls,
# progress is reported and Ctrl-C is heard.
_STOPS_PER_CHUNK = 10
_STEPS_PER_STOP = 4096


def simulate(
    key: Array,
    agent: Agent,
    model: Model,
    steps: int,
    seeds: int = 1,
    *,
    checkpoints: Checkpoints = 100,
    record: Record = None,
    stacked: bool = False,
    tile: int | None = None,
    progress: Progress = None,
) -> Run:
    """`rollout` for many seeds, on every local device. The result is on the host.

    Seed `i` is `rollout(jax.random.fold_in(key, i), ...)`, so two agents given one key meet
    the same random numbers.

    Args:
        key: a JAX key or an integer.
        agent, model, steps, checkpoints, record: as for `rollout`.
        seeds: how many independent runs.
        stacked: whether each leaf of `agent` has a leading axis with an entry per seed.
        tile: the seeds that are stepped together. Rounding may vary with it.
        progress: called with the steps done and `steps` after each chunk.

    Raises:
        ValueError: if the model is invalid, or the agent takes an action it may not.
    """
    seeds = check_count("seeds", seeds)
    world = prepare(_first_of(agent, seeds) if stacked else agent, model)
    slots = Slots(np.arange(seeds, dtype=np.int32), None, agent if stacked else None)
    stops = schedule(steps, checkpoints, period_of(agent))
    return run_slots(key, agent, world, slots, stops, record, tile, progress)


@pytree
class Slots:
    """Each run's `seed` and, where runs differ in them, its `world`'s index and its `agent`."""

    seed: Array
    world: Array | None
    agent: Agent | None

    def own(self, agent: Agent, world: World) -> tuple[Agent, World]:
        """One slot's agent and world, from those that all share."""
        if self.world is not None:
            world = jax.tree.map(lambda leaf: leaf[self.world], world)
        return agent if self.agent is None else self.agent, world


def run_slots(
    key: Array,
    agent: Agent,
    world: World,
    slots: Slots,
    wanted: np.ndarray,
    record: Record,
    tile: int | None,
    progress: Progress,
) -> Run:
    """Run every slot to the last of the `wanted` checkpoints."""
    layout = Layout.of(
        len(slots.seed), tile if tile is None else check_count("tile", tile), _CPU_TILE
    )
    optimal_cost = np.asarray(world.optimal_cost)[() if slots.world is None else slots.world]
    if not np.isfinite(optimal_cost).all():
        raise RuntimeError("the model could not be solved for its regret; try float64")
    period, stacked = period_of(agent), slots.agent is not None
    aligned = not (wanted % period).any()
    own = layout.spread(slots)
    shared, key = layout.share(((None if stacked else agent, world), as_key(key)))

    state = _begin(layout, key, own, shared)
    parts, now = [], np.int32(0)
    for stops, keep in _chunks(wanted, period):
        state, taken = _visit(layout, state, own, shared, now, stops, aligned, record)
        taken, now = layout.gather(taken), stops[-1]
        _check_costs(taken[0][0], stops)
        if keep.any():
            parts.append(jax.tree.map(lambda leaf, keep=keep: leaf[:, keep], taken))
        if progress is not None:
            progress(int(now), int(wanted[-1]))
    totals, records = jax.tree.map(lambda *leaves: np.concatenate(leaves, 1), *parts)
    final = layout.gather(state.agent_state)
    if not stacked:
        warn_of_unexplained(agent, final)
    return summarise(np.asarray(optimal_cost), wanted, totals, final, records)


def part_of(progress: Progress, index: int, parts: int) -> Progress:
    """The progress of one of several equal `parts`, reported as that of the whole."""
    return progress and (lambda done, total: progress(index * total + done, parts * total))


def _first_of(stack: Agent, seeds: int) -> Agent:
    for path, leaf in jax.tree.leaves_with_path(stack):
        if np.shape(leaf)[:1] != (seeds,):
            raise ValueError(
                f"a stacked agent needs a leading axis of {seeds} seeds, but "
                f"agent{jax.tree_util.keystr(path)} has shape {list(np.shape(leaf))}"
            )
    return jax.tree.map(lambda leaf: leaf[0], stack)


def _chunks(wanted: np.ndarray, period: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """Equal-sized groups of stops, each with a mask of those that are checkpoints."""
    spacing = -(-_STEPS_PER_STOP // period) * period
    starts = np.concatenate([[0], wanted[:-1]])
    between = [np.arange(a + spacing, b, spacing) for a, b in zip(starts, wanted, strict=True)]
    stops = np.union1d(wanted, np.concatenate(between)).astype(np.int32)
    padding = (0, -len(stops) % _STOPS_PER_CHUNK)
    padded = np.pad(stops, padding, "edge"), np.pad(np.isin(stops, wanted), padding)
    return list(zip(*(array.reshape(-1, _STOPS_PER_CHUNK) for array in padded), strict=True))


def _check_costs(totals: np.ndarray, stops: np.ndarray) -> None:
    if (bad := ~np.isfinite(totals.T)).any():
        stop, seed = first_index(bad)
        raise ValueError(
            f"in seed {seed}, by step {stops[stop]}, the agent took a forbidden or unknown "
            "action, or the simulator gave an unknown observation or a cost that is not finite"
        )


@jax.jit(static_argnames="layout")
def _begin(layout: Layout, key: Array, slots: Slots, shared: tuple[Agent, World]) -> Seed:
    def one(slot: Slots, common: tuple[Array, tuple[Agent, World]]) -> Seed:
        return begin(jax.random.fold_in(common[0], slot.seed), *slot.own(*common[1]))

    return layout.map(one, slots, (key, shared))


@jax.jit(static_argnames=("layout", "aligned", "record"), donate_argnames="state")
def _visit(
    layout: Layout,
    state: Seed,
    slots: Slots,
    shared: tuple[Agent, World],
    now: Array,
    stops: Array,
    aligned: bool,
    record: Record,
) -> tuple[Seed, Any]:
    def one(own: tuple[Seed, Slots], common: tuple[tuple[Agent, World], Array, Array]) -> Any:
        (seed, slot), (shared, now, stops) = own, common
        return visit(seed, *slot.own(*shared), now, stops, aligned, record)

    return layout.map(one, (state, slots), (shared, now, stops))
