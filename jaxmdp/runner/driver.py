"""Many seeds at once: tiled, sharded and run in chunks."""

from dataclasses import dataclass, replace
from typing import Any

import jax
import numpy as np

from jaxmdp._base import Array, check_count, first_index, program, pytree
from jaxmdp.runner.contract import Agent, warn_of_unexplained
from jaxmdp.runner.loop import Seed, World, begin, period_of
from jaxmdp.runner.memory import check_room
from jaxmdp.runner.rollout import Checkpoints, Record, Run, prepare, schedule, summarise, visit
from jaxmdp.runner.saving import Entry, plain_leaves, tree_like
from jaxmdp.runner.seeds import ONE_CORE_EACH, Layout, as_key
from jaxmdp.runner.simulator import Model
from jaxmdp.runner.waves import Progress, Waves, seeds_per_process

_CPU_TILE, _CPU_WAVE = 256, 2048
# Twice as many seeds with states this small still fit the cache.
_SMALL_STATE_BYTES = 1024
# Of the states and results that one device holds at a time.
_CPU_WAVE_BYTES, _OTHER_WAVE_BYTES = 2**26, 2**31
# Beyond this, the final states are kept in their compact form.
_MOST_STATE_BYTES = 2**28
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
    checkpoints: Checkpoints | None = None,
    record: Record = None,
    keep_state: bool = True,
    stacked: bool = False,
    tile: int | None = None,
    progress: Progress = None,
) -> Run:
    """`rollout` for many seeds, on every device of every process. The result is on the host.

    Seed `i` is `rollout(jax.random.fold_in(key, i), ...)`, so two agents given one key meet
    the same random numbers.

    Args:
        key: a JAX key or an integer.
        agent, model, steps, record: as for `rollout`.
        checkpoints: as for `rollout`; by default 100, and fewer past 80,000 seeds.
        keep_state: whether to return the `final_state`. Past 256 MiB in all, an agent with a
            `compact(state)` method has only that kept.
        seeds: how many independent runs.
        stacked: whether each leaf of `agent` has a leading axis with an entry per seed.
        tile: the seeds that are stepped together. Rounding may vary with it.
        progress: called with the work done and the whole work, after each chunk.

    Raises:
        ValueError: if the model is invalid, or the agent takes an action it may not.
        MemoryError: at once, if the results cannot fit.
    """
    seeds = check_count("seeds", seeds)
    world = prepare(_first_of(agent, seeds) if stacked else agent, model)
    slots = Slots(None, None, agent if stacked else None)
    stops = schedule(
        steps, default_checkpoints(seeds) if checkpoints is None else checkpoints, period_of(agent)
    )
    return run_slots(
        key, agent, world, slots, Request(seeds, stops, record, keep_state, tile), progress
    )


def default_checkpoints(seeds: int) -> int:
    return int(np.clip(2**23 // seeds, 2, 100))


@dataclass(frozen=True)
class Request:
    """How many `runs` to make, the `checkpoints` wanted, and the options of `simulate`."""

    runs: int
    checkpoints: np.ndarray
    record: Record
    keep_state: bool = True
    tile: int | None = None


@pytree
class Slots:
    """Each run's `seed`, `world` index and `agent`; None for its number, or the only one."""

    seed: Array
    world: Array | None
    agent: Agent | None

    def own(self, agent: Agent, world: World) -> tuple[Agent, World]:
        """One slot's agent and world, from those that all share."""
        if self.world is not None:
            world = jax.tree.map(lambda leaf: leaf[self.world], world)
        return agent if self.agent is None else self.agent, world


def run_slots(
    key: Array, agent: Agent, world: World, slots: Slots, request: Request, progress: Progress
) -> Run:
    """Run every slot to the last checkpoint."""
    optimal_cost, wanted = np.asarray(world.optimal_cost), request.checkpoints
    if not np.isfinite(optimal_cost).all():
        raise RuntimeError("the model could not be solved for its regret; try float64")
    key, period, stacked = as_key(key), period_of(agent), slots.agent is not None
    shared = None if stacked else agent, world
    layout, compact = _arrange(key, shared, slots, request)
    entry = Entry(
        key,
        shared,
        slots,
        wanted,
        request.runs,
        request.keep_state,
        request.record and jax.tree_util.Partial(request.record),
        layout.tile,
        layout.seeds,
    )
    waves, chunks = Waves(request.runs, layout.seeds, entry), _chunks(wanted, period)
    (key, shared), aligned = layout.share((key, shared)), not (wanted % period).any()

    def one_wave(runs: np.ndarray) -> Run:
        some = jax.tree.map(lambda leaf: leaf[runs], slots)
        own, report = (
            layout.spread(replace(some, seed=runs) if some.seed is None else some),
            waves.progress(progress),
        )
        state, (done, saved, parts) = (
            _begin(layout, key, own, shared),
            waves.midway or (0, None, ()),
        )
        state = state if saved is None else layout.spread(tree_like(state, saved))
        for now, stops, keep in chunks[done:]:
            state, taken = _visit(layout, state, own, shared, now, stops, aligned, request.record)
            taken, done = layout.gather(taken), done + 1
            _check_costs(taken[0][0], stops, runs)
            if keep.any():
                parts += (tuple(leaf[:, keep] for leaf in plain_leaves(taken)),)
            if done < len(chunks):
                waves.keep(lambda: (done, plain_leaves(layout.gather(state)), parts))  # noqa: B023
            if report is not None:
                report(int(stops[-1]), int(wanted[-1]))
        totals, records = tree_like(
            taken, tuple(np.concatenate(p, 1) for p in zip(*parts, strict=True))
        )
        final = layout.gather(state.agent_state)
        if not stacked:
            warn_of_unexplained(agent, final)
        final = None if not request.keep_state else _compacted(agent, final) if compact else final
        optimum = optimal_cost[() if some.world is None else some.world]
        return replace(
            summarise(np.asarray(optimum), wanted, totals, final, records), checkpoints=None
        )

    return replace(waves.run(one_wave), checkpoints=wanted)


def _arrange(key: Array, shared: tuple, slots: Slots, request: Request) -> tuple[Layout, bool]:
    """The layout of one wave, and whether the final states must be compact."""
    runs, stops = request.runs, len(request.checkpoints)
    first = jax.tree.map(lambda leaf: leaf[:1], slots)
    # A few records are not worth tracing twice.
    record = request.record if runs * stops > 2**12 else None
    state, compact, per_stop = np.asarray(_bytes(key, first, shared, record)).tolist()
    tight = runs * state > _MOST_STATE_BYTES
    kept = request.keep_state * (compact if tight else state)
    check_room(f"the results of {runs:,} runs", runs * (kept + (stops + 1) * per_stop))

    on_cpu = jax.default_backend() == "cpu"
    room = _CPU_WAVE_BYTES if on_cpu else _OTHER_WAVE_BYTES
    fitting = max(1, int(room // (state + stops * per_stop)))
    tile = request.tile if request.tile is None else check_count("tile", request.tile)
    cpu_tile = min(_CPU_TILE * (2 if state <= _SMALL_STATE_BYTES else 1), fitting)
    layout = Layout.of(seeds_per_process(runs), tile, cpu_tile, fitting)
    return layout.wave(min(fitting, _CPU_WAVE) if on_cpu else fitting), tight


def _compacted(agent: Agent, state: Any) -> Any:
    return agent.compact(state) if hasattr(agent, "compact") else state


@program("record")
def _bytes(key: Array, first: Slots, shared: tuple[Agent, World], record: Record) -> Array:
    """Of one run's state, its compact form, and the figures of one checkpoint."""

    def parts() -> tuple:
        agent, world = jax.tree.map(lambda leaf: leaf[0], first).own(*shared)
        state = agent.init(key)
        return state, _compacted(agent, state), ([world.optimal_cost] * 3, record and record(state))

    sizes = (
        sum(x.size * x.dtype.itemsize for x in jax.tree.leaves(part))
        for part in jax.eval_shape(parts)
    )
    return np.array(list(sizes), np.float32)


def _first_of(stack: Agent, seeds: int) -> Agent:
    for path, leaf in jax.tree.leaves_with_path(stack):
        if np.shape(leaf)[:1] != (seeds,):
            raise ValueError(
                f"a stacked agent needs a leading axis of {seeds} seeds, but "
                f"agent{jax.tree_util.keystr(path)} has shape {list(np.shape(leaf))}"
            )
    return jax.tree.map(lambda leaf: leaf[0], stack)


def _chunks(wanted: np.ndarray, period: int) -> list[tuple[Array, np.ndarray, np.ndarray]]:
    """Equal groups of stops, each with the step it begins at and a mask of its checkpoints."""
    spacing = -(-_STEPS_PER_STOP // period) * period
    starts = np.concatenate([[0], wanted[:-1]])
    between = [np.arange(a + spacing, b, spacing) for a, b in zip(starts, wanted, strict=True)]
    stops = np.union1d(wanted, np.concatenate(between)).astype(np.int32)
    padding = (0, -len(stops) % _STOPS_PER_CHUNK)
    padded = np.pad(stops, padding, "edge"), np.pad(np.isin(stops, wanted), padding)
    groups, masks = (array.reshape(-1, _STOPS_PER_CHUNK) for array in padded)
    return list(zip(np.append(np.int32(0), groups[:-1, -1]), groups, masks, strict=True))


def _check_costs(totals: np.ndarray, stops: np.ndarray, runs: np.ndarray) -> None:
    if (bad := ~np.isfinite(totals.T)).any():
        stop, seed = first_index(bad)
        raise ValueError(
            f"in seed {runs[seed]}, by step {stops[stop]}, the agent took a forbidden or unknown "
            "action, or the simulator gave an unknown observation or a cost that is not finite"
        )


@program("layout")
def _begin(layout: Layout, key: Array, slots: Slots, shared: tuple[Agent, World]) -> Seed:
    def one(slot: Slots, common: tuple[Array, tuple[Agent, World]]) -> Seed:
        return begin(jax.random.fold_in(common[0], slot.seed), *slot.own(*common[1]))

    return layout.map(one, slots, (key, shared))


@program("layout", "aligned", "record", donate_argnames="state", compiler_options=ONE_CORE_EACH)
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
