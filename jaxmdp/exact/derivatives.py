"""Implicit derivatives of a chain's long-run quantities, to any order.

With P* the limiting matrix and H the deviation matrix of P, a change dP that keeps the
closed classes gives dP* = P* dP H + H dP P* and dH = H dP H - P* dP H² - H² dP P*.
"""

from functools import reduce

import jax

from jaxmdp._base import Array, matmul
from jaxmdp.exact.elimination import eliminate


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
def with_derivatives(chain: Array, cost: Array, gain: Array, bias: Array) -> tuple[Array, Array]:
    """Make a `gain` and `bias`, however they were found, differentiable in the chain and cost."""
    return gain, bias


@with_derivatives.defjvp
def _values_jvp(primals: tuple[Array, ...], tangents: tuple[Array, ...]) -> tuple[tuple, tuple]:
    gain, bias = with_derivatives(*primals)
    limit, deviation = limit_and_deviation(primals[0])
    d_chain, d_cost = tangents[:2]
    forcing = d_cost + matmul(d_chain, bias)
    # Zero unless the gain differs by state; centred so that rounding keeps it so.
    rerouted = _product(deviation, d_chain, gain - gain[0])
    d_gain = matmul(limit, forcing) + rerouted
    d_bias = matmul(deviation, forcing - rerouted) - _product(limit, d_chain, deviation, bias)
    return (gain, bias), (d_gain, d_bias)
