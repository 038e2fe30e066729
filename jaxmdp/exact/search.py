"""Choosing the method: the quick one where it is certified, the general one elsewhere."""

from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp

from jaxmdp._base import Array, any_in_batch, map_tiles, pytree, select, static
from jaxmdp.exact import multichain, tiles, unichain
from jaxmdp.exact.derivatives import with_derivatives
from jaxmdp.exact.multichain import Solution
from jaxmdp.exact.policies import centred, follow, under_policy
from jaxmdp.models import MDP

_TILE_ENTRIES = 2**13


@pytree
class Problem:
    mdp: MDP
    initial: Array | None
    limit: Array
    ending: bool = static()


@jax.jit(static_argnames="ending")
def optimise(mdp: MDP, initial: Array | None, limit: Array, ending: bool = False) -> Solution:
    """The optimal policy, found without derivatives, and its gain and bias with them.

    `ending` promises that every policy ends in the last state, and that it is free.
    """
    found = _search(Problem(jax.lax.stop_gradient(mdp), initial, limit, ending))
    followed = under_policy(mdp, found.policy)
    chain, cost = followed.transition[:, 0], followed.cost[:, 0]
    gain, bias = with_derivatives(chain, cost, found.gain, found.bias)
    return replace(found, gain=gain, bias=bias)


@jax.custom_batching.custom_vmap
def _search(problem: Problem) -> Solution:
    tile = jax.tree.map(lambda leaf: jnp.asarray(leaf)[None], problem)
    return jax.tree.map(lambda leaf: leaf[0], _search_tile(tile))


@_search.def_vmap
def _search_batch(size: int, batched: list[Any], problem: Problem) -> tuple[Solution, Solution]:
    """On a CPU, take a batch in tiles that fit the cache; a hard model then slows only its own."""
    states, actions, tile = problem.mdp.num_states, problem.mdp.num_actions, size
    if jax.default_backend() == "cpu":
        # LAPACK gets one model at a time, since batched calls on every CPU device can deadlock.
        small = states <= tiles.SMALL
        tile = min(max(_TILE_ENTRIES // (states**2 * actions) // 16 * 16, 16), 256) if small else 1
    solution = map_tiles(_search_tile, tile, size, batched[0], problem)
    return solution, jax.tree.map(lambda _: True, solution)


@jax.jit
def _search_tile(problems: Problem) -> Solution:
    mdp, initial, offset, valid = jax.vmap(_prepare)(problems.mdp, problems.initial)
    limit = problems.limit
    if len(valid) == 1 and mdp.num_states <= tiles.SMALL:
        # For one small model, a second method would cost more to compile than it could save.
        policy = (
            jnp.where(jnp.asarray(mdp.allowed), mdp.cost, jnp.inf).argmin(-1)
            if initial is None
            else initial
        )
        found = jax.vmap(multichain.iterate)(mdp, policy.astype(jnp.int32), limit)
    else:
        found = _quickly_if_possible(Problem(mdp, initial, limit, problems.ending), valid)
    return jax.vmap(_finish)(found, offset, valid)


def _quickly_if_possible(problems: Problem, valid: Array) -> Solution:
    mdp, initial, limit = problems.mdp, problems.initial, problems.limit
    tables = mdp.transition, jnp.where(jnp.asarray(mdp.allowed), mdp.cost, jnp.inf), initial
    transition, cost, initial = jax.tree.map(lambda leaf: jnp.moveaxis(leaf, 0, -1), tables)
    quick = unichain.attempt(transition, cost, initial, limit.min(), problems.ending)
    bias = quick.bias.T
    gain = jnp.broadcast_to(quick.gain[:, None], bias.shape)
    found = Solution(quick.policy.T, gain, bias, quick.certified, quick.residual)
    doubtful = valid & ~quick.certified

    def carefully(found: Solution) -> Solution:
        careful = jax.vmap(multichain.iterate)(mdp, found.policy, jnp.where(doubtful, limit, 0))
        return jax.vmap(select)(doubtful, careful, found)

    return jax.lax.cond(any_in_batch(doubtful.any()), carefully, lambda found: found, found)


def _prepare(mdp: MDP, initial: Array | None) -> tuple[MDP, Array | None, Array, Array]:
    """The centred MDP, a usable `initial`, the cost that was taken off, and validity."""
    mdp = mdp.canonical()
    allowed = jnp.asarray(mdp.allowed)
    costs = jnp.where(allowed, mdp.expected_cost(), jnp.inf)
    if initial is not None:
        initial = jnp.clip(initial.astype(jnp.int32), 0, mdp.num_actions - 1)
        initial = jnp.where(follow(initial, allowed), initial, costs.argmin(-1).astype(jnp.int32))
    level, offset = centred(mdp)
    return level, initial, offset, mdp.is_finite()


def _finish(found: Solution, offset: Array, valid: Array) -> Solution:
    valid &= jnp.isfinite(found.bias).all()
    gain, bias, residual = (
        jnp.where(valid, x, jnp.nan) for x in (found.gain + offset, found.bias, found.residual)
    )
    return Solution(found.policy, gain, bias, found.converged & valid, residual)
