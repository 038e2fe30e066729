"""Choosing the method for a dense model: the quick one if it is certified, else the general."""

from dataclasses import replace
from functools import cache, partial
from typing import Any

import jax
import jax.numpy as jnp

from jaxmdp._base import Array, any_in_batch, map_tiles, select
from jaxmdp.exact import multichain, tiles, unichain
from jaxmdp.exact.derivatives import with_derivatives
from jaxmdp.exact.policies import under_policy
from jaxmdp.exact.problem import Problem, Solution, Start, cheapest, finish, prepare

_TILE_ENTRIES = 2**13


def optimise(problem: Problem, ends: bool) -> Solution:
    """The optimal policy, found without derivatives, and its gain and bias with them.

    `ends` promises that every policy ends in the last state, and that it is free.
    """
    found, quick = _search(ends)(jax.lax.stop_gradient(problem))
    followed = under_policy(problem.mdp, found.policy)
    chain, cost = followed.probability[:, 0], followed.cost[:, 0]
    gain, bias = with_derivatives(chain, cost, found.gain, found.bias, quick)
    return replace(found, gain=gain, bias=bias)


@cache
def _search(ends: bool) -> Any:
    search_tile = partial(_search_tile, ends=ends)

    @jax.custom_batching.custom_vmap
    def search(problem: Problem) -> tuple[Solution, Array]:
        tile = jax.tree.map(lambda leaf: jnp.asarray(leaf)[None], problem)
        return jax.tree.map(lambda leaf: leaf[0], search_tile(tile))

    @search.def_vmap
    def search_batch(size: int, batched: list[Any], problem: Problem) -> tuple[Any, Any]:
        found = map_tiles(search_tile, _tile_size(problem.mdp, size), size, batched[0], problem)
        return found, jax.tree.map(lambda _: True, found)

    return search


def _tile_size(mdp: Array, batch: int) -> int:
    """On a CPU, take a batch in tiles that fit the cache; a hard model then slows only its own."""
    if jax.default_backend() != "cpu":
        return batch
    # LAPACK gets one model at a time, since batched calls on every CPU device can deadlock.
    if mdp.num_states > tiles.SMALL:
        return 1
    return min(max(_TILE_ENTRIES // (mdp.num_states**2 * mdp.num_actions) // 16 * 16, 16), 256)


@jax.jit(static_argnames="ends")
def _search_tile(problems: Problem, ends: bool) -> tuple[Solution, Array]:
    """The solutions, and which of them the quick method found."""
    start = jax.vmap(prepare)(problems)
    if len(start.valid) == 1 and start.mdp.num_states <= tiles.SMALL:
        # For one small model, a second method would cost more to compile than it could save.
        policy = jax.vmap(cheapest)(start.mdp) if start.policy is None else start.policy
        found, quick = jax.vmap(multichain.iterate)(start.mdp, policy, problems.limit), ~start.valid
    else:
        found, quick = _quickly_if_possible(start, problems, ends)
    return jax.vmap(finish)(found, start), quick


def _quickly_if_possible(start: Start, problems: Problem, ends: bool) -> tuple[Solution, Array]:
    mdp, limit = start.mdp, problems.limit
    tables = jnp.where(mdp.allowed, mdp.cost, jnp.inf), start.policy
    cost, initial = jax.tree.map(lambda leaf: jnp.moveaxis(leaf, 0, -1), tables)
    quick = unichain.attempt(tiles.Kernels.of(mdp.transition), cost, initial, limit.min(), ends)
    bias = quick.bias.T
    gain = jnp.broadcast_to(quick.gain[:, None], bias.shape)
    found = Solution(quick.policy.T, gain, bias, quick.certified, quick.residual)
    doubtful = start.valid & ~quick.certified

    def carefully(found: Solution) -> Solution:
        # Prepared anew, which spares the quick method a copy of every model.
        again = jax.vmap(prepare)(problems).mdp
        careful = jax.vmap(multichain.iterate)(again, found.policy, jnp.where(doubtful, limit, 0))
        return jax.vmap(select)(doubtful, careful, found)

    return jax.lax.cond(any_in_batch(doubtful.any()), carefully, lambda x: x, found), ~doubtful
