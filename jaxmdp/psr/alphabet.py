"""Events: the symbols that histories and tests are spelled in."""

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np

from jaxmdp._base import Array, bisect, check_count, entry, first_index, pytree, select
from jaxmdp.runner import Simulator, Step

MAX_EVENTS = 1024
_WALKERS = 16
_SAME_REWARD = 1e-6


@pytree
class Alphabet:
    """The `E` events of a system: each an action with its observation, reward and `done`.

    The reward is part of the event because a model of observations alone may be unable to
    predict it.

    Attributes:
        action, observation, reward, done: `[E]`.
        cuts: `[R - 1]`, the costs that separate the `R` levels of reward.
        table: `[A, O, R, 2]`, the event for each outcome, or the nearest one for an outcome
            that is not in the alphabet.
    """

    action: Array
    observation: Array
    reward: Array
    done: Array
    cuts: Array
    table: Array

    @classmethod
    def of(cls, outcomes: np.ndarray, actions: int, observations: int) -> "Alphabet":
        """The alphabet of `outcomes`, whose rows are (action, observation, reward, done)."""
        costs = np.unique(-outcomes[:, 2])
        # Rewards that float32 cannot tell apart are one level.
        apart = np.diff(costs) > _SAME_REWARD * np.maximum(abs(costs[1:]), abs(costs[:-1]))
        cuts, levels = ((costs[1:] + costs[:-1]) / 2)[apart], costs[np.append(True, apart)]
        coded = outcomes.copy()
        coded[:, 2] = np.searchsorted(cuts, -outcomes[:, 2])
        action, observation, level, done = np.unique(coded, axis=0).astype(np.int32).T
        if len(action) > MAX_EVENTS:
            raise ValueError(
                f"the system has {len(action):,} distinct (action, observation, reward) events, "
                f"with {len(levels):,} values of reward; the limit is {MAX_EVENTS:,}"
            )
        table = np.zeros((actions, observations, len(levels), 2), np.int32)
        o, r, d = (axis[..., None] for axis in np.ogrid[:observations, : len(levels), :2])
        for a in np.unique(action):
            (own,) = np.nonzero(action == a)
            mismatch = 2 * (o != observation[own]) + (d != done[own])
            table[a] = own[(mismatch * len(levels) + abs(r - level[own])).argmin(-1)]
        return cls(action, observation, 0 - levels[level], done.astype(bool), cuts, table)

    @property
    def size(self) -> int:
        return self.action.shape[-1]

    @property
    def num_actions(self) -> int:
        return self.table.shape[-4]

    @property
    def num_observations(self) -> int:
        return self.table.shape[-3]

    def event(self, action: Array, observation: Array, cost: Array, done: Array = False) -> Array:
        """The index of the event for one step."""
        level = bisect(self.cuts, 0, len(self.cuts), cost)
        return entry(self.table, action, observation, level, jnp.asarray(done, jnp.int32))


def find_alphabet(key: Array, simulator: Simulator, steps: int) -> Alphabet:
    """The events seen in at most `steps` steps of random actions."""
    length = check_count("steps", steps, _WALKERS) // _WALKERS
    action, step = jax.device_get(_walk(jax.random.split(key, (_WALKERS, length)), simulator))
    if (bad := (step.observation < 0) | (step.observation >= simulator.num_observations)).any():
        raise ValueError(
            f"the simulator gave observation {step.observation[first_index(bad)]}, but its "
            f"num_observations is {simulator.num_observations}"
        )
    if (bad := ~np.isfinite(step.cost)).any():
        raise ValueError(
            f"action {action[first_index(bad)]} gave a cost that is not finite; a learner "
            "needs every action to be allowed in every state"
        )
    outcomes = np.stack([action, step.observation, -step.cost, step.done], -1, dtype=float)
    return Alphabet.of(outcomes.reshape(-1, 4), simulator.num_actions, simulator.num_observations)


@jax.jit
def _walk(keys: Array, simulator: Simulator) -> tuple[Array, Step]:
    """Walks that restart at every scale: short ones see past traps, and long ones reach far."""

    def one_walk(keys: Array, restart_every: Array) -> tuple[Array, Step]:
        def one_step(state: Array, inputs: tuple[Array, Array]) -> tuple[Array, tuple[Array, Step]]:
            (reset_key, action_key, step_key), number = jax.random.split(inputs[0], 3), inputs[1]
            state = select(number % restart_every == 0, simulator.begin(reset_key)[0], state)
            action = jax.random.randint(action_key, (), 0, simulator.num_actions, jnp.int32)
            step, _ = simulator.advance(state, step_key, action)
            return step.state, (action, replace(step, state=None))

        return jax.lax.scan(one_step, simulator.begin(keys[0])[0], (keys, jnp.arange(len(keys))))[1]

    return jax.vmap(one_walk)(keys, 4 << jnp.arange(len(keys)))
