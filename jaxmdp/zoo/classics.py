"""Families from the textbooks. Their costs do not depend on θ, so controllers can learn them."""

import math

import jax.numpy as jnp
import numpy as np

from jaxmdp._base import Array, check_count
from jaxmdp.models import MDP, Family


def riverswim(states: int = 6) -> Family:
    """Strehl and Littman's river, with θ = (forward, back) in [0.1, 0.6] × [0.01, 0.3].

    Action 0 drifts one state downstream, and at the bank, state 0, it pays 0.005. Action 1
    swims upstream: it gains a state with probability θ[0] and loses one with θ[1]. At the ends
    it succeeds with probability 0.6 instead, and in the last state it pays 1. Rewards are
    negated into costs. The usual river is θ = (0.35, 0.05).
    """
    return Family(_riverswim, [0.1, 0.01], [0.6, 0.3], (_levels("states", states),))


def _riverswim(theta: Array, levels: Array) -> MDP:
    bank, source = levels == 0, levels == len(levels) - 1
    forward = jnp.where(bank, 0.6, jnp.where(source, 0, theta[0]))
    back = jnp.where(source, 0.4, jnp.where(bank, 0, theta[1]))
    swim = (
        _moves(levels + 1, forward) + _moves(levels - 1, back) + _moves(levels, 1 - forward - back)
    )
    drift = _moves(levels - 1, jnp.ones_like(forward))
    reward = jnp.stack([0.005 * bank, source], 1).astype(theta.dtype)
    return MDP.from_rewards(jnp.stack([drift, swim], 1), reward, start=bank.astype(theta.dtype))


def machine_replacement(levels: int = 10) -> Family:
    """A machine that wears out, with θ = (wear, breakdown) in [0.05, 0.6] × [0.001, 0.1].

    Action 0 runs it, at a cost of its level of wear. It then wears a level further with
    probability θ[0], or breaks down to the last level with θ[1]. Action 1 replaces it for 12.
    """
    return Family(_machine, [0.05, 0.001], [0.6, 0.1], (_levels("levels", levels),))


def _machine(theta: Array, levels: Array) -> MDP:
    sure = jnp.ones(len(levels), theta.dtype)
    run = _moves(levels + 1, theta[0] * sure) + _moves(levels + len(levels), theta[1] * sure)
    run += _moves(levels, (1 - theta.sum()) * sure)
    cost = jnp.stack([levels.astype(theta.dtype), 12 * sure], 1)
    return MDP(jnp.stack([run, _moves(0 * levels, sure)], 1), cost)


def inventory(capacity: int = 8) -> Family:
    """A shop whose demand is Binomial(`capacity`, θ), with θ in [0.05, 0.6].

    The state is the stock and the action an order, which arrives at once and may not overfill
    the shelves. An order costs 4, plus 2 a unit. A sale pays 8, unmet demand is lost, and each
    unit left over costs 1.
    """
    levels = np.arange(check_count("capacity", capacity, 1, 64) + 1, dtype=np.int32)
    ways = np.array([math.comb(int(capacity), n) for n in levels], float)
    return Family(_inventory, 0.05, 0.6, (levels, ways))


def _inventory(theta: Array, levels: Array, ways: Array) -> MDP:
    units = jnp.asarray(levels, theta.dtype)
    demand = jnp.asarray(ways, theta.dtype) * theta[0] ** units * (1 - theta[0]) ** units[::-1]
    stock, order, left = units[:, None, None], units[:, None], units
    outcome = jnp.maximum((stock + order)[..., None] - units, 0) == left[:, None]
    cost = 4 * (order > 0) + 2 * order + left - 8 * (stock + order - left)
    return MDP((outcome * demand).sum(-1), cost, units[:, None] + units < len(levels))


def _levels(name: str, count: int) -> np.ndarray:
    return np.arange(check_count(name, count, least=2), dtype=np.int32)


def _moves(target: Array, chance: Array) -> Array:
    """`[S, S]`, with each state's `chance` at its `target`, which is kept in range."""
    return (jnp.clip(target, 0, len(target) - 1)[:, None] == jnp.arange(len(target))) * chance[
        :, None
    ]
