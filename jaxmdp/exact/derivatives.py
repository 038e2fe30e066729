"""Implicit derivatives of a chain's long-run quantities, to any order.

With P* the limiting matrix and H the deviation matrix of P, a change dP that keeps the
closed classes gives dP* = P* dP H + H dP P* and dH = H dP H - P* dP H² - H² dP P*.
"""

from collections.abc import Callable
from functools import partial, reduce

import jax
import jax.numpy as jnp
from jax.scipy.linalg import lu_factor, lu_solve

from jaxmdp._base import Array, any_in_batch, matmul
from jaxmdp.exact import tiles
from jaxmdp.exact.elimination import differences, eliminate
from jaxmdp.exact.policies import typical

_LARGE_BIAS = 1024

# From c and d, the g and an h with (I - P) g = d and g + (I - P) h = c. Linear in both.
Values = Callable[[Array, Array], tuple[Array, Array]]


def tangents(
    values: Values, change: Callable[[Array], Array], forcing: Array, gain: Array, bias: Array
) -> tuple[Array, Array]:
    """The changes of a chain's `gain` and `bias`. `change(x)` is dP x, and `forcing` dc + dP h."""
    d_gain, d_relative = values(forcing, change(gain))
    # The bias has long-run mean zero under the changed chain too.
    none = jnp.zeros_like(bias)
    return d_gain, d_relative - values(d_relative + change(values(bias, none)[1]), none)[0]


def _product(*factors: Array) -> Array:
    # From the right, so that a final vector keeps every product cheap.
    return reduce(lambda right, left: matmul(left, right), reversed(factors))


@jax.custom_jvp
def limit_and_deviation(chain: Array) -> tuple[Array, Array]:
    """P* and H, both `[S, S]`."""
    reduced = eliminate(chain)
    return reduced.limit, reduced.deviation()


@limit_and_deviation.defjvp
def _matrices_jvp(primals: tuple[Array], tangents: tuple[Array]) -> tuple[tuple, tuple]:
    limit, deviation = limit_and_deviation(*primals)
    left, right = _product(limit, *tangents, deviation), _product(deviation, *tangents, limit)
    direct = _product(deviation, *tangents, deviation)
    d_deviation = direct - matmul(left, deviation) - matmul(deviation, right)
    return (limit, deviation), (left + right, d_deviation)


@jax.custom_jvp
def with_derivatives(
    chain: Array, cost: Array, gain: Array, bias: Array, quick: Array
) -> tuple[Array, Array]:
    """Make a `gain` and `bias` differentiable in the chain and cost.

    `quick` says that a plain factorisation was accurate enough to find them.
    """
    return gain, bias


@with_derivatives.defjvp
def _values_jvp(primals: tuple, changes: tuple) -> tuple[tuple, tuple]:
    gain, bias = with_derivatives(*primals)
    (chain, cost, *_, quick), (d_chain, d_cost, *_) = primals, changes

    def change(values: Array) -> Array:
        # Level values must give exactly 0, whatever the rows of `d_chain` round to.
        return matmul(d_chain, values - values[0])

    def by_elimination() -> tuple[Array, Array]:
        forcing = d_cost + (d_chain * _steps(chain, cost, bias)).sum(-1)
        return tangents(_eliminated(chain), change, forcing, gain, bias)

    def by_factors() -> tuple[Array, Array]:
        return tangents(_factored(chain), change, d_cost + change(bias), gain, bias)

    if len(chain) <= tiles.SMALL:
        return (gain, bias), by_elimination()
    return (gain, bias), jax.lax.cond(any_in_batch(~quick), by_elimination, by_factors)


def _steps(chain: Array, cost: Array, bias: Array) -> Array:
    """h(j) - h(i) for all pairs, with its digits even where the bias is far larger."""
    plain = bias - bias[:, None]
    chain, cost, fixed = jax.lax.stop_gradient((chain, cost - typical(cost), plain))
    exact = jax.lax.cond(
        any_in_batch(abs(fixed).max() > _LARGE_BIAS * abs(cost).max()),
        lambda: differences(eliminate(chain), cost)[1].value,
        lambda: fixed,
    )
    return exact + (plain - fixed)


def _eliminated(chain: Array) -> Values:
    limit, deviation = limit_and_deviation(chain)

    def values(cost: Array, drift: Array) -> tuple[Array, Array]:
        rerouted = matmul(deviation, drift)
        return matmul(limit, cost) + rerouted, matmul(deviation, cost - rerouted)

    return values


def _factored(chain: Array) -> Values:
    """For one closed class. The gain takes the place of the last state's bias, which is 0."""
    last = jnp.arange(len(chain)) == len(chain) - 1
    system = jnp.where(last, 1, jnp.eye(len(chain), dtype=chain.dtype) - chain)
    # One model at a time, since batched LAPACK calls on every CPU device can deadlock.
    one_by_one = jax.custom_batching.sequential_vmap
    factors = one_by_one(lambda matrix: lu_factor(matrix))(jax.lax.stop_gradient(system))
    forward = one_by_one(lambda factors, right: lu_solve(factors, right))
    backward = one_by_one(lambda factors, right: lu_solve(factors, right, trans=1))

    def values(cost: Array, _: Array) -> tuple[Array, Array]:
        stored = jax.lax.custom_linear_solve(
            partial(matmul, system),
            cost,
            lambda _, b: forward(factors, b),
            lambda _, b: backward(factors, b),
        )
        return jnp.full_like(cost, stored[-1]), jnp.where(last, 0, stored)

    return values
