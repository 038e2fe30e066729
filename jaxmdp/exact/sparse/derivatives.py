"""Implicit derivatives of a sparse chain's values: one linear system, and its transpose."""

from collections.abc import Callable
from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np

from jaxmdp._base import Array, pytree, take
from jaxmdp.exact.derivatives import Values, tangents
from jaxmdp.exact.multichain import Solution
from jaxmdp.exact.sparse import linear
from jaxmdp.exact.sparse.chain import Chain, Wide
from jaxmdp.exact.sparse.factors import factorise
from jaxmdp.exact.sparse.sweeps import MOST_SWEEPS, lazily, settle
from jaxmdp.models import SparseMDP

_ROUNDINGS = 16


@jax.custom_jvp
def with_derivatives(followed: SparseMDP, ending: Array | None, found: Solution) -> Solution:
    """Make what was `found` differentiable in the one-action model that its policy makes."""
    return found


@with_derivatives.defjvp
def _values_jvp(primals: tuple, changes: tuple) -> tuple[Solution, Solution]:
    (followed, ending, _), (d_followed, d_ending, unchanged) = primals, changes
    found, chain = with_derivatives(*primals), Chain.of(followed, None, ending)
    moved = followed.replace(probability=d_followed.probability)
    d_cost, values = d_followed.cost[:, 0], values_of(chain)

    def change(values: Array) -> Array:
        return moved.expect_change(values)[:, 0]

    if ending is None:
        d_gain, d_bias = tangents(values, change, d_cost, found.gain, found.bias)
        return found, replace(unchanged, gain=d_gain, bias=d_bias)
    forcing = (1 - ending) * change(found.bias) - d_ending * followed.expect(found.bias)[:, 0]
    rate, relative = values(d_cost + forcing, 0 * d_cost)
    return found, replace(unchanged, bias=relative + rate / ending)


@pytree
class _System:
    """g + (I - P) h = b, with g stored at each `home`, where h is 0.

    A chain that settles within some number of `sweeps` is solved by them; otherwise that is 0.
    """

    chain: Chain
    home: Array
    sweeps: Array

    @property
    def is_home(self) -> Array:
        own = self.home == jnp.arange(len(self.home), dtype=jnp.int32)
        return own & (self.chain.ending is None or self.sweeps > 0)

    def unpack(self, stored: Array) -> tuple[Array, Array]:
        return take(jnp.where(self.is_home, stored, 0), self.home), jnp.where(
            self.is_home, 0, stored
        )


def values_of(chain: Chain) -> Values:
    """The gain and a bias of `chain` as a linear, differentiable function of its costs."""
    system = _system(jax.lax.stop_gradient(chain))
    several = (system.is_home.sum() > 1).astype(chain.probability.dtype)

    def apply(stored: Array) -> Array:
        gain, bias = system.unpack(stored)
        return gain - chain.change(Wide.of(bias))

    def solve(right: Array) -> tuple[Array, Array]:
        forward, backward = (
            lambda _, right, method=method: method(system, right)
            for method in (_solve, _solve_transposed)
        )
        return system.unpack(jax.lax.custom_linear_solve(apply, right, forward, backward))

    # Each class's gain, then what transient states' gains differ from their home's, and then
    # what that does to the bias. With one class the last two are 0, and cost nothing.
    def values(cost: Array, drift: Array) -> tuple[Array, Array]:
        def stage(right: Array, first: Array) -> tuple[Array, tuple[Array, Array]]:
            gain, bias = solve(right)
            following = jnp.where(first, drift + chain.change(Wide.of(gain)), -bias)
            return several * following, (gain, bias)

        if chain.ending is not None:
            return solve(cost)
        gains, biases = jax.lax.scan(stage, cost, np.arange(3) == 0)[1]
        return gains[0] + several * biases[1], biases[0] + several * biases[2]

    return values


@jax.custom_batching.sequential_vmap
@jax.jit
def _system(chain: Chain) -> _System:
    dtype = chain.probability.dtype
    probe = jnp.cos(
        jnp.arange(len(chain), dtype=dtype) ** 2 % 1021 + jnp.arange(len(chain), dtype=dtype)
    )
    _, sweeps, settled = settle(chain, probe, _ROUNDINGS * jnp.finfo(dtype).eps, MOST_SWEEPS)
    home = jnp.zeros(len(chain), jnp.int32)
    if chain.ending is None:
        home = jax.lax.cond(settled, lambda: home, lambda: factorise(chain).home)
    return _System(chain, home, jnp.where(settled, sweeps, 0))


def _method(by_sweeps: Callable, by_factors: Callable) -> Callable[[_System, Array], Array]:
    def solve(system: _System, right: Array) -> Array:
        choice = jnp.where((right == 0).all(), 0, jnp.where(system.sweeps > 0, 1, 2))
        return jax.lax.switch(choice, [lambda _, zero: zero, by_sweeps, by_factors], system, right)

    return jax.custom_batching.sequential_vmap(jax.jit(solve))


def _sweep(system: _System, right: Array) -> Array:
    def sweep(_: Array, bias: Array) -> Array:
        backed_up = right + system.chain.expect(bias)
        return lazily(bias, backed_up - backed_up[0])

    bias = jax.lax.fori_loop(0, system.sweeps, sweep, right - right[0])
    return bias.at[0].set((right + system.chain.expect(bias))[0])


def _sweep_transposed(system: _System, right: Array) -> Array:
    ending = 0 if system.chain.ending is None else system.chain.ending
    source = right.at[0].set(ending * right[0] - right[1:].sum())
    start = jnp.full_like(right, right[0] / len(right))
    return jax.lax.fori_loop(
        0, system.sweeps, lambda _, x: lazily(x, source + system.chain.spread(x)), start
    )


def _eliminate(system: _System, right: Array) -> Array:
    found = linear.solve(system.chain, factorise(system.chain), right)
    stored = jnp.where(system.is_home, found.gain, found.bias.rounded)
    return jnp.where(found.accurate, stored, jnp.nan)


def _eliminate_transposed(system: _System, right: Array) -> Array:
    return linear.solve_transposed(system.chain, factorise(system.chain), system.is_home, right)


_solve = _method(_sweep, _eliminate)
_solve_transposed = _method(_sweep_transposed, _eliminate_transposed)
