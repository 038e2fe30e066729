"""Events: the symbols that histories and tests are spelled in."""

from itertools import pairwise

import jax.numpy as jnp
import numpy as np

from jaxmdp._base import Array, apart, bisect, entry, matmul, pytree
from jaxmdp.runner import Transition

MAX_EVENTS = 4096
# An action's rewards stay exact up to the first number of values; more share the second of bins.
_MOST_VALUES, _BINS = 16, 8
_SAME_REWARD = 1e-6


@pytree
class Alphabet:
    """The `E` events of a system: each an action with its observation, level of reward and `done`.

    The reward is part of the event because a model of observations alone may be unable to
    predict it.

    Attributes:
        action, observation, done: `[E]`, sorted by action.
        reward: `[E]`, each event's mean reward.
        cuts: `[A, R - 1]`, the costs that separate each action's levels, padded with infinity.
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
    def of(
        cls, steps: Transition, actions: int, observations: int, *, exact: bool = False
    ) -> "Alphabet":
        """The alphabet of concrete `steps`. Unless it is `exact`, many rewards share a few bins."""
        action, observation, cost, done = map(
            np.ravel,
            np.broadcast_arrays(steps.action, steps.next_observation, steps.cost, steps.done),
        )
        cost, pairs = cost.astype(float), len(np.unique(action * observations + observation))
        room = max(1, MAX_EVENTS // (pairs * (1 + done.any())))
        limits = (np.inf, 0) if exact else (min(_MOST_VALUES, room), min(_BINS, room))
        own_cuts = [_cuts(cost[action == a], *limits) for a in range(actions)]
        cuts = np.full((actions, max(map(len, own_cuts))), np.inf)
        level = np.zeros(len(cost), int)
        for a, own in enumerate(own_cuts):
            cuts[a, : len(own)] = own
            level[action == a] = np.searchsorted(own, cost[action == a], "right")

        shape = (actions, observations, cuts.shape[1] + 1, 2)
        codes = np.ravel_multi_index((action, observation, level, done), shape)
        codes, first, event = np.unique(codes, return_index=True, return_inverse=True)
        if len(codes) > MAX_EVENTS:
            raise ValueError(
                f"there are {len(codes):,} distinct events, from {pairs:,} pairs of an action and "
                f"an observation; the limit is {MAX_EVENTS:,}"
            )
        mean = cost[first] + np.bincount(event, cost - cost[first][event]) / np.bincount(event)
        parts = np.array(np.unravel_index(codes, shape), np.int32)
        return cls(parts[0], parts[1], 0 - mean, parts[3] > 0, cuts, _nearest(shape, *parts))

    @property
    def size(self) -> int:
        return self.action.shape[-1]

    @property
    def num_actions(self) -> int:
        return self.table.shape[-4]

    @property
    def num_observations(self) -> int:
        return self.table.shape[-3]

    @property
    def membership(self) -> Array:
        """bool `[E, A]`, whether an event begins with an action."""
        return self.action[:, None] == np.arange(self.num_actions, dtype=np.int32)

    def mean_reward(self, chances: Array) -> Array:
        """Each action's expected reward `[A, ...]`, given the `chances` `[E, ...]` of events."""
        return matmul(jnp.where(self.membership.T, self.reward, 0).astype(chances.dtype), chances)

    def event(self, action: Array, observation: Array, cost: Array, done: Array = False) -> Array:
        """The index of the event for a step, elementwise."""
        width, action = self.cuts.shape[1], jnp.asarray(action, jnp.int32)
        level = apart(bisect(self.cuts.reshape(-1), action * width, width, cost))
        return entry(self.table, action, observation, level, jnp.asarray(done, jnp.int32))


def _cuts(costs: np.ndarray, most_values: float, bins: int) -> np.ndarray:
    """Costs that separate the distinct `costs`, or `bins` of them if there are too many."""
    values, times = np.unique(costs, return_counts=True)
    # Rewards that float32 cannot tell apart are one level.
    apart = np.diff(values) > _SAME_REWARD * np.maximum(abs(values[1:]), abs(values[:-1]))
    middles = (values[1:] + values[:-1]) / 2
    if apart.sum() < most_values:
        return middles[apart]

    def unevenness(first: int, last: int) -> tuple[float, int]:
        """A bin's total distance from its mean, and the first value past that mean."""
        own, weights = values[first:last], times[first:last]
        mean = np.average(own, weights=weights)
        split = first + int(np.clip(np.searchsorted(own, mean), 1, len(own) - 1))
        return float(weights @ abs(own - mean)) * (len(own) > 1), split

    edges = [0, len(values)]
    for _ in range(bins - 1):
        edges = sorted({*edges, max(unevenness(*ends) for ends in pairwise(edges))[1]})
    return middles[np.array(edges[1:-1], int) - 1]


def _nearest(
    shape: tuple[int, ...], action: Array, observation: Array, level: Array, done: Array
) -> np.ndarray:
    """For every outcome, the event of its action that differs least."""
    table, (_, observations, levels, _) = np.zeros(shape, np.int32), shape
    o, r, d = (axis[..., None] for axis in np.ogrid[:observations, :levels, :2])
    for a in np.unique(action):
        (own,) = np.nonzero(action == a)
        mismatch = 2 * (o != observation[own]) + (d != done[own])
        table[a] = own[(mismatch * levels + abs(r - level[own])).argmin(-1)]
    return table
