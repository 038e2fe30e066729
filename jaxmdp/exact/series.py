"""A quickly mixing chain's long-run values by repeated products, which beat factoring it.

As in `tiles`, the last axis of every array is a tile of models.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from jaxmdp._base import Array, matmul

PROBING_STEPS, _LEFT_OF_PROBE = 8, 1e-3
# Convergence is checked after each round of steps.
_STEPS_PER_ROUND, _MOST_ROUNDS = 4, 16


def settles(chain: Array, probe: Array) -> Array:
    """Whether every `chain` `[S, S, B]` soon levels out the arbitrary vector `probe` `[S, B]`."""

    def left(chain: Array, probe: Array) -> Array:
        return jnp.ptp(jax.lax.fori_loop(0, PROBING_STEPS, lambda _, x: matmul(chain, x), probe))

    return (_each(left, chain, probe) < _LEFT_OF_PROBE).all()


def evaluate(chain: Array, cost: Array) -> tuple[Array, Array, Array]:
    """The gain, the bias Σ Pᵏ (c - gain) and the stationary distribution of each chain."""
    return _each(_evaluate, chain, cost)


def _each(function: Callable[..., Any], *arrays: Array) -> Any:
    """`vmap` over the tile. A single model goes without, which halves the kernels it needs."""
    if arrays[0].shape[-1] > 1:
        return jax.vmap(function, -1, -1)(*arrays)
    return jax.tree.map(lambda x: x[..., None], function(*(array[..., 0] for array in arrays)))


def _evaluate(chain: Array, cost: Array) -> tuple[Array, Array, Array]:
    eps = jnp.finfo(cost.dtype).eps

    def step(_: Array, carry: tuple[Array, ...]) -> tuple[Array, ...]:
        share, term, bias = carry
        return matmul(share, chain), matmul(chain, term), bias + term

    def one_round(carry: tuple[Array, ...]) -> tuple[Array, ...]:
        share, term, bias = jax.lax.fori_loop(0, _STEPS_PER_ROUND, step, carry[:3])
        # Level parts of a term belong to the gain, and would cost the bias its digits.
        return share, term - term[0], bias, carry[3] + 1

    def unsettled(carry: tuple[Array, ...]) -> Array:
        return (abs(carry[1]) > rounding).any() & (carry[3] < _MOST_ROUNDS)

    rounding = eps * abs(cost).max()
    uniform, zeros = jnp.full_like(cost, 1 / len(cost)), jnp.zeros_like(cost)
    share, _, bias, _ = jax.lax.while_loop(unsettled, one_round, (uniform, cost, zeros, 0))
    share = share / share.sum()
    return matmul(share, cost), bias - matmul(share, bias), share
