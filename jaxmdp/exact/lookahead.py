"""Choosing actions by what they gain over the policy in force, some steps ahead."""

import jax
import jax.numpy as jnp
import numpy as np

from jaxmdp._base import Array
from jaxmdp.models import Process

_ROUNDINGS = 8


# Compiled apart, since jaxlib 0.10 crashes on an inline reduction whose results go unused.
@jax.jit
def greedy(costs: Array) -> tuple[Array, Array]:
    """The least of `costs` `[S, A]` in each state, and the first action that attains it."""

    # As one reduction: XLA would compute `costs` anew for each of two.
    def lesser(one: tuple[Array, Array], other: tuple[Array, Array]) -> tuple[Array, Array]:
        first = (one[0] < other[0]) | ((one[0] == other[0]) & (one[1] < other[1]))
        return jnp.minimum(one[0], other[0]), jnp.where(first, one[1], other[1])

    actions = jax.lax.broadcasted_iota(jnp.int32, costs.shape, 1)
    nothing = np.array(np.inf, costs.dtype), np.int32(costs.shape[1] - 1)
    return jax.lax.reduce((costs, actions), nothing, lesser, (1,))


def merits(
    policy: Array, rivals: Array, drift: Array, drift_noise: Array, excess: Array, noise: Array
) -> Array:
    """What each action `[S, A]` changes: the gain if any lowers it, and otherwise the bias.

    Noise counts against a change, or a way there and back could seem to gain. An action that
    is no rival is infinite.
    """
    by_gain = (rivals & (drift < -drift_noise)).any()
    merit, doubt = jnp.where(by_gain, drift, excess), jnp.where(by_gain, drift_noise, noise)
    merit += doubt
    merit = jnp.where(rivals & (by_gain | (drift <= drift_noise)), merit, jnp.inf)
    return jnp.where(jnp.arange(merit.shape[1]) == policy[:, None], 0, merit)


def look_ahead(
    mdp: Process, merit: Array, policy: Array, sweeps: Array, discount: Array = 1
) -> Array:
    """The policy that value iteration on `merit` leads to.

    One improvement alone carries news one step along a corridor, for the price of an evaluation.
    """
    floats = jnp.finfo(merit.dtype)

    def sweep(carry: tuple[Array, ...]) -> tuple[Array, ...]:
        values, policy, count, _ = carry
        costs = merit + discount * mdp.expect(values)
        # Values are at most 0, so this favours the action in force.
        held = jnp.arange(mdp.num_actions) == policy[:, None]
        least, best = greedy(
            jnp.where(held, costs, costs * (1 - _ROUNDINGS * floats.eps) + floats.tiny)
        )
        return least, best, count + 1, (least < values * (1 + _ROUNDINGS * floats.eps)).any()

    start = jnp.zeros_like(merit[:, 0]), policy, jnp.int32(0), jnp.array(True)
    return jax.lax.while_loop(lambda carry: carry[3] & (carry[2] < sweeps), sweep, start)[1]
