"""Plain policy iteration on a tile of models, and a certificate for its answers.

It assumes one closed class and quick mixing, which most models have. The certificate says
for which models that was good enough. Every array here has the tile as its *last* axis, so
that small models are vectorised across it.
"""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from jaxmdp._base import Array, matmul, pytree

# Up to this many states, sums are written out and LAPACK is not worth its call.
SMALL = 24
_SWEEPS = 3
_MOST_ITERATIONS = 24
_ROUNDINGS = 4
# Rounding may be amplified this much in the bias, and this much in the gain.
_BIAS_SLACK, _GAIN_SLACK = 1024, 128

Linear = Callable[[Array], Array]
_sum, _max = partial(jnp.sum, axis=0), partial(jnp.max, axis=0)


@pytree
class Attempt:
    """`gain` and `residual` `[B]`, `policy` and `bias` `[S, B]`; which are `certified`."""

    policy: Array
    gain: Array
    bias: Array
    residual: Array
    certified: Array


def attempt(transition: Array, cost: Array, initial: Array | None, limit: Array) -> Attempt:
    """Solve `transition` `[S, A, S, B]` and `cost` `[S, A, B]`, infinite where forbidden."""

    def unfinished(carry: tuple[Attempt, Array, Array]) -> Array:
        found, policy, iteration = carry
        moving = (policy != found.policy).any() | (iteration == 0)
        return moving & (iteration < jnp.minimum(limit, _MOST_ITERATIONS))

    def improve(carry: tuple[Attempt, Array, Array]) -> tuple[Attempt, Array, Array]:
        return *_improve(transition, cost, carry[1]), carry[2] + 1

    policy = _first_guess(transition, cost) if initial is None else initial
    unknown = jnp.full_like(cost[:, 0], jnp.nan)
    nothing = Attempt(policy, unknown[0], unknown, unknown[0], jnp.zeros(len(unknown[0]), bool))
    return jax.lax.while_loop(unfinished, improve, (nothing, policy, jnp.int32(0)))[0]


def _first_guess(transition: Array, cost: Array) -> Array:
    """A few sweeps of value iteration, which cost less than the factorisations they save."""
    values = jax.lax.fori_loop(
        0,
        _SWEEPS * (cost.shape[1] > 1),
        lambda _, values: _least(cost + _times(transition, values))[0],
        _least(cost)[0],
    )
    return _least(cost + _times(transition, values))[1]


def _improve(transition: Array, costs: Array, policy: Array) -> tuple[Attempt, Array]:
    eps = jnp.finfo(costs.dtype).eps
    cost = _pick(costs, policy)
    gain, bias, stationary, tame = _evaluate(_pick(transition, policy), cost)
    excess = costs - gain + _times(transition, bias) - bias[:, None]
    own = abs(_pick(excess, policy))
    rivals = jnp.where(jnp.arange(costs.shape[1])[:, None] == policy[:, None], jnp.inf, excess)
    best, rival = _least(rivals)
    rounding = _ROUNDINGS * eps * (abs(cost) + abs(bias) + _max(abs(bias)))

    # For any bias at all, the gain is off by the mean of `own`, and no policy is better by
    # more than the most negative excess. Both must be small beside the costs really paid.
    allowance = _GAIN_SLACK * eps * _sum(stationary * abs(cost))
    error = _sum(abs(stationary) * (own + eps * (abs(cost) + abs(bias))))
    doubt = _max(own + rounding - best)
    switch = tame & (best < -(own + rounding))
    certified = tame & (error <= allowance) & (doubt <= allowance) & ~switch.any(0)
    residual = jnp.maximum(_max(-best), 0)
    return Attempt(policy, gain, bias, residual, certified), jnp.where(switch, rival, policy)


def _evaluate(chain: Array, cost: Array) -> tuple[Array, Array, Array, Array]:
    """The gain, bias and stationary distribution, and whether the system was well conditioned."""
    size = len(chain)
    system = jnp.eye(size, dtype=chain.dtype)[..., None] - chain + 1 / size
    solve, solve_transposed = _invert(system) if size <= SMALL else _factor(system)
    stationary = solve_transposed(jnp.full_like(cost, 1 / size))

    def values(cost: Array) -> tuple[Array, Array]:
        relative = solve(cost)
        return _sum(stationary * cost), relative - _sum(stationary * relative)

    gain, bias = values(cost)
    gain_error, bias_error = values(cost - gain + _times(chain, bias) - bias)
    # A second closed class makes the system singular, which an arbitrary vector shows up.
    probe = np.cos(np.arange(1, size + 1) ** 2)[:, None].astype(cost.dtype)
    tame = _max(abs(solve(jnp.broadcast_to(probe, cost.shape)))) <= _BIAS_SLACK
    return gain + gain_error, bias + bias_error, stationary, tame


def _invert(system: Array) -> tuple[Linear, Linear]:
    """By Gauss and Jordan. With one closed class no leading minor is 0, so no row is swapped."""

    def sweep(k: Array, table: Array) -> Array:
        is_k = (jnp.arange(len(table), dtype=jnp.int32) == k)[:, None]
        row = jnp.where(is_k, 1, table[k]) / table[k, k]
        column = jnp.where(is_k, -1, table[:, k])
        return jnp.where(is_k[:, None] | is_k, 0, table) - column[:, None] * row

    inverse = jax.lax.fori_loop(jnp.int32(0), jnp.int32(len(system)), sweep, system)
    return lambda b: _times(inverse, b), lambda b: _times(inverse.swapaxes(0, 1), b)


def _factor(system: Array) -> tuple[Linear, Linear]:
    # Factoring the transpose spares LAPACK, which stores by column, a copy.
    factors, _, order = jax.lax.linalg.lu(system.T)

    def through(b: Array, lower: bool, transposed: bool) -> Array:
        return jax.lax.linalg.triangular_solve(
            factors, b, left_side=True, lower=lower, transpose_a=transposed, unit_diagonal=lower
        )

    def solve(b: Array) -> Array:
        permuted = through(through(b.T[..., None], False, True), True, True)[..., 0]
        return jnp.put_along_axis(permuted, order, permuted, 1, inplace=False, mode="clip").T

    def solve_transposed(b: Array) -> Array:
        permuted = jnp.take_along_axis(b.T, order, 1, mode="clip")[..., None]
        return through(through(permuted, True, False), False, False)[..., 0].T

    return solve, solve_transposed


def _times(matrix: Array, vector: Array) -> Array:
    """`matrix` `[..., S, B]` times `vector` `[S, B]`."""
    if len(vector) > SMALL:
        rows = jnp.moveaxis(matrix.reshape(-1, *vector.shape), -1, 0)
        return matmul(rows, vector.T[..., None])[..., 0].T.reshape(*matrix.shape[:-2], -1)
    return sum(matrix[..., j, :] * vector[j] for j in range(len(vector)))


def _pick(table: Array, policy: Array) -> Array:
    """The entries of `table` `[S, A, ..., B]` that `policy` `[S, B]` takes."""
    policy = jnp.expand_dims(policy, range(1, table.ndim - 2))
    if table.shape[1] > SMALL or len(table) > SMALL:
        return jnp.take_along_axis(table, policy[:, None], 1, mode="clip")[:, 0]
    picked = table[:, 0]
    for action in range(1, table.shape[1]):
        picked = jnp.where(policy == action, table[:, action], picked)
    return picked


def _least(values: Array) -> tuple[Array, Array]:
    """The minimum of `values` `[S, A, B]` over actions, and the first action that attains it."""
    if values.shape[1] > SMALL:
        return values.min(1), values.argmin(1).astype(jnp.int32)
    least, choice = values[:, 0], jnp.zeros(values[:, 0].shape, jnp.int32)
    for action in range(1, values.shape[1]):
        lower = values[:, action] < least
        least, choice = jnp.where(lower, values[:, action], least), jnp.where(lower, action, choice)
    return least, choice
