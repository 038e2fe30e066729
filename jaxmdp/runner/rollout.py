"""One seed's run, as a pure function."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np

from jaxmdp._base import Array, check_count, check_leaves, program, pytree
from jaxmdp.exact.solver import Solution, regret_terms, solve, solved_cost
from jaxmdp.models import Process
from jaxmdp.runner.contract import Agent
from jaxmdp.runner.loop import Seed, World, advance, begin, period_of
from jaxmdp.runner.seeds import as_key
from jaxmdp.runner.simulator import Model, Simulator, as_simulator

Record: TypeAlias = Callable[[Any], Any] | None
Checkpoints: TypeAlias = int | Sequence[int] | np.ndarray


@pytree
class Run:
    """What a run leaves. From `simulate`, all but `checkpoints` have a leading axis of seeds.

    Attributes:
        checkpoints: `[C]`, the steps after which figures were taken; the last is the end.
        total_cost: `[C]`, the cost so far.
        regret: `[C]`, the cost so far less t J*. MDPs only.
        gap_regret: `[C]`, the sum of the gaps of the actions taken. It follows the regret's
            mean without most of its noise. MDPs only.
        average_cost: the cost per step of the whole run.
        final_state: the agent's last state.
        records: `record(state)` at each checkpoint, `[C, ...]`.
    """

    checkpoints: Array
    total_cost: Array
    regret: Array | None
    gap_regret: Array | None
    average_cost: Array
    final_state: Any
    records: Any

    @property
    def average_reward(self) -> Array:
        return 0 - self.average_cost


def rollout(
    key: Array,
    agent: Agent,
    model: Model,
    steps: int,
    *,
    checkpoints: Checkpoints = 100,
    record: Record = None,
) -> Run:
    """Run `agent` on `model` for one seed. Pure: `jit` and `vmap` it as you like.

    Memory grows with the checkpoints, not with the steps. A forbidden or unknown action
    makes the costs NaN.

    Args:
        key: the seed. The model and the agent draw from separate streams of it.
        agent: see `Agent`.
        model: an `MDP`, a `POMDP` or a `Simulator`.
        steps: a static size.
        checkpoints: at most how many to space evenly, or the steps at which to take them.
        record: maps the agent's state to the pytree to keep at each checkpoint.
    """
    world = prepare(agent, model)
    stops = schedule(steps, checkpoints, period_of(agent))
    aligned = not (stops % period_of(agent)).any()
    agent = jax.tree.map(jnp.asarray, agent)
    seed = begin(as_key(key), agent, world)
    seed, (totals, records) = visit(seed, agent, world, np.int32(0), stops, aligned, record)
    return summarise(world.optimal_cost, stops, totals, seed.agent_state, records)


def prepare(agent: Agent, model: Model) -> World:
    """Check that the two fit, and build the tables that the loop reads."""
    simulator = as_simulator(model)
    check_fit(agent, simulator)
    return world_of(model) if isinstance(model, Process) else World(simulator, jnp.zeros(()), None)


def check_contract(agent: Agent) -> None:
    """Refuse what does not keep the agent contract."""
    if not isinstance(agent, Agent):
        raise TypeError(f"an agent needs init, act and update methods, which {agent!r} lacks")
    check_leaves("agent", agent, "register the agent with jax.tree_util.register_dataclass")
    if not isinstance(period_of(jax.tree.map(np.shape, agent)), int):
        raise ValueError("an agent's period must be a static int: field(metadata={'static': True})")
    check_count("period", period_of(agent))


def check_fit(agent: Agent, simulator: Simulator) -> None:
    check_contract(agent)
    for size in ("num_observations", "num_actions"):
        expected, found = getattr(agent, size, None), getattr(simulator, size)
        if isinstance(expected, int) and expected != found:
            raise ValueError(f"the agent was built for {size} = {expected}; the model has {found}")


def world_of(mdp: Process) -> World:
    return World(as_simulator(mdp), *_optimum(mdp, solve(mdp)))


@program()
def _optimum(mdp: Process, solution: Solution) -> tuple[Array, Array]:
    return solved_cost(mdp, solution), regret_terms(mdp, solution)


def schedule(steps: int, checkpoints: Checkpoints, period: int) -> np.ndarray:
    """The increasing steps to stop at, ending with `steps`."""
    steps = check_count("steps", steps)
    if np.ndim(checkpoints) == 0:
        count = min(check_count("checkpoints", checkpoints), steps)
        # On period boundaries, where stopping costs nothing.
        stops = np.arange(1, count) * steps // count // period * period
        stops = stops[stops > 0]
    else:
        stops = np.array([check_count("a checkpoint", t, 0, steps) for t in np.ravel(checkpoints)])
    return np.union1d(stops, steps).astype(np.int32)


def visit(
    seed: Seed, agent: Agent, world: World, now: Array, stops: Array, aligned: bool, record: Record
) -> tuple[Seed, tuple[list[Array], Any]]:
    """Advance from step `now` through `stops`, taking the totals and a record at each."""

    def to_stop(carry: tuple[Seed, Array], stop: Array) -> tuple[tuple[Seed, Array], Any]:
        seed = advance(carry[0], agent, world, carry[1], stop, aligned)
        recorded = None if record is None else record(seed.agent_state)
        return (seed, stop), ([total.value for total in seed.totals], recorded)

    (seed, _), taken = jax.lax.scan(to_stop, (seed, now), stops)
    return seed, taken


def summarise(
    optimal_cost: Array, stops: np.ndarray, totals: list[Array], state: Any, records: Any
) -> Run:
    excess, elapsed = totals[0], stops.astype(totals[0].dtype)
    regret, gap_regret = (None, None) if len(totals) == 1 else totals
    total_cost = excess + elapsed * optimal_cost[..., None]
    average_cost = excess[..., -1] / elapsed[-1] + optimal_cost
    return Run(stops, total_cost, regret, gap_regret, average_cost, state, records)
