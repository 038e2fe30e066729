"""The one loop that steps an agent against a simulator, for one seed."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp

from jaxmdp._base import Array, apart, entry, pytree
from jaxmdp.runner.contract import Agent, PeriodicAgent, Transition
from jaxmdp.runner.sampling import key_of, stream_of, words_at
from jaxmdp.runner.simulator import Simulator, as_index

# Costs are summed plainly over this many steps, then added to the compensated totals.
_BLOCK_STEPS = 256
_LONGEST_UNROLLED = 8


@pytree
class World:
    """A simulator, with the optimum and action gaps `[S, A]` that an MDP's regret needs."""

    simulator: Simulator
    optimal_cost: Array
    gaps: Array | None


@pytree
class Sum:
    """A running sum that keeps what rounding drops (Kahan)."""

    value: Array
    lost: Array

    def add(self, term: Array) -> "Sum":
        term = term + self.lost
        value = self.value + term
        return Sum(value, term - (value - self.value))


@pytree
class Seed:
    """All that one seed carries. `totals` sums the cost above the optimum, and the gaps."""

    streams: list[tuple[Array, Array]]
    model_state: Any
    observation: Array
    agent_state: Any
    totals: tuple[Sum, ...]


def period_of(agent: Agent) -> int:
    return agent.period if isinstance(agent, PeriodicAgent) else 1


def begin(key: Array, agent: Agent, world: World) -> Seed:
    zero = jnp.zeros_like(world.optimal_cost)
    model_key, agent_key, reset_key, init_key = jax.random.split(key, 4)
    return Seed(
        [stream_of(model_key), stream_of(agent_key)],
        *world.simulator.begin(reset_key),
        agent.init(init_key),
        (Sum(zero, zero),) * (1 if world.gaps is None else 2),
    )


def advance(
    seed: Seed, agent: Agent, world: World, now: Array, until: Array, aligned: bool
) -> Seed:
    """Run steps `now` to `until`. `aligned` promises that both are multiples of the period."""
    period = period_of(agent)

    def singly(seed: Seed, now: Array, until: Array) -> Seed:
        def update(state: Any, transitions: Transition) -> Any:
            return agent.update(state, jax.tree.map(lambda leaf: leaf[0], transitions))

        return _run(seed, agent, world, now, until - now, 1, update)

    if not isinstance(agent, PeriodicAgent):
        return singly(seed, now, until)
    if aligned:
        return _run(seed, agent, world, now, (until - now) // period, period, agent.update_period)

    # Single steps to the next period, whole periods, and single steps again. As two rounds
    # of the first two, each loop is compiled once.
    def one_round(carry: tuple[Seed, Array], target: Array) -> tuple[tuple[Seed, Array], None]:
        seed, periods = singly(*carry, target), (until - target) // period
        seed = _run(seed, agent, world, target, periods, period, agent.update_period)
        return (seed, target + periods * period), None

    targets = jnp.stack([jnp.minimum(now + -now % period, until), until])
    return jax.lax.scan(one_round, (seed, now), targets)[0][0]


def _run(
    seed: Seed,
    agent: Agent,
    world: World,
    now: Array,
    stretches: Array,
    length: int,
    update: Callable[[Any, Transition], Any],
) -> Seed:
    """Run `stretches` of `length` steps, with one `update` after each."""
    unrolled, per_block = length <= _LONGEST_UNROLLED, max(1, _BLOCK_STEPS // length)
    pack, unpack = _packing(world.simulator, not unrolled)

    def stretch(index: Array, carry: tuple[Seed, list]) -> tuple[Seed, list]:
        seed, sums = carry

        def one_step(carry: tuple[Any, Array, list], number: Array) -> tuple[tuple, Transition]:
            state, observation, sums = carry
            # A step's keys depend on its number alone, whatever the period or the checkpoints.
            model_key, agent_key = (key_of(words_at(stream, number)) for stream in seed.streams)
            action = as_index("an action", agent.act(seed.agent_state, agent_key, observation))
            action = apart(action)
            step, current = world.simulator.advance(state, model_key, action)
            transition = Transition(observation, action, step.cost, step.observation, step.done)
            sums = [a + b for a, b in zip(sums, _losses(world, transition), strict=True)]
            return (step.state, current, sums), pack(transition)

        numbers = now + index * length + jnp.arange(length, dtype=jnp.int32)
        (state, observation, sums), transitions = jax.lax.scan(
            one_step, (seed.model_state, seed.observation, sums), numbers, unroll=unrolled
        )
        agent_state = update(seed.agent_state, unpack(transitions))
        seed = replace(seed, model_state=state, observation=observation, agent_state=agent_state)
        return seed, sums

    def block(index: Array, seed: Seed) -> Seed:
        first, zeros = index * per_block, [jnp.zeros_like(world.optimal_cost)] * len(seed.totals)
        seed, sums = jax.lax.fori_loop(
            first, jnp.minimum(first + per_block, stretches), stretch, (seed, zeros)
        )
        totals = (total.add(part) for total, part in zip(seed.totals, sums, strict=True))
        return replace(seed, totals=tuple(totals))

    return jax.lax.fori_loop(jnp.int32(0), -(-stretches // per_block), block, seed)


def _packing(simulator: Simulator, wanted: bool) -> tuple[Callable[[Transition], Transition], ...]:
    """Inverse maps that hold a transition's three indices in one, since stacking each is slow."""
    seen, taken = (
        (size - 1).bit_length() for size in (simulator.num_observations, simulator.num_actions)
    )
    if not wanted or 2 * seen + taken > 31:
        return (lambda transition: transition,) * 2

    def pack(t: Transition) -> Transition:
        code = (t.observation << taken | t.action) << seen | t.next_observation
        return Transition(code, None, t.cost, None, t.done)

    def unpack(t: Transition) -> Transition:
        pair, arrived = t.observation >> seen, t.observation & (2**seen - 1)
        return Transition(pair >> taken, pair & (2**taken - 1), t.cost, arrived, t.done)

    return pack, unpack


def _losses(world: World, transition: Transition) -> list[Array]:
    excess = transition.cost.astype(world.optimal_cost.dtype) - world.optimal_cost
    if world.gaps is None:
        return [excess]
    return [excess, entry(world.gaps, transition.observation, transition.action)]
