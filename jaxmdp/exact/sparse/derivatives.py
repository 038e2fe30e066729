"""Implicit derivatives of a sparse chain's values: one linear system, and its transpose."""

from collections.abc import Callable
from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np

from jaxmdp._base import Array, pytree, take
from jaxmdp.exact.derivatives import Values, tangents
from jaxmdp.exact.problem import Solution
from jaxmdp.exact.sparse import line, linear
from jaxmdp.exact.sparse.chain import Chain, Wide
from jaxmdp.exact.sparse.factors import factorise
from jaxmdp.exact.sparse.sweeps import MOST_SWEEPS, lazily, settle
from jaxmdp.models import SparseMDP

_ROUNDINGS = 16


@jax.custom_jvp
def with_derivatives(
    followed: SparseMDP, ending: Array | None, found: Solution, low: Array
) -> Solution:
    """Make what was `found` differentiable in the one-action model that its policy makes.

    `low` is what rounding took off the bias.
    """
    return found


@with_derivatives.defjvp
def _values_jvp(primals: tuple, changes: tuple) -> tuple[Solution, Solution]:
    (followed, ending, _, low), (d_followed, d_ending, unchanged, _) = primals, changes
    found, values = with_derivatives(*primals), values_of(Chain.of(followed, None, ending))
    moved = followed.replace(probability=d_followed.probability)
    # Past this, even two floats have lost the differences between neighbours.
    eps = jnp.finfo(low.dtype).eps
    resolved = eps**1.75 * abs(found.bias).max() <= abs(followed.cost).max()
    shift = Wide(found.bias, low).over_steps(moved)[:, 0] * jnp.where(resolved, 1, jnp.nan)
    d_cost = d_followed.cost[:, 0]

    def change(values: Array) -> Array:
        return moved.expect_change(values)[:, 0]

    if ending is None:
        d_gain, d_bias = tangents(values, change, d_cost + shift, found.gain, found.bias)
        return found, replace(unchanged, gain=d_gain, bias=d_bias)
    forcing = d_cost + (1 - ending) * shift - d_ending * followed.expect(found.bias)[:, 0]
    rate, relative = values(forcing, 0 * d_cost)
    return found, replace(unchanged, bias=relative + rate / ending)


@pytree
class _System:
    """g + (I - P) h = b, with g stored at each `home`, where h is 0.

    A chain that settles within some number of `sweeps` is solved by them; otherwise that is 0.
    One that `is_line` is solved as a line, and any other by elimination.
    """

    chain: Chain
    home: Array
    undecided: Array
    sweeps: Array
    is_line: Array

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
    undecided = system.undecided.astype(chain.probability.dtype)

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
            return undecided * following, (gain, bias)

        if chain.ending is not None:
            return solve(cost)
        gains, biases = jax.lax.scan(stage, cost, np.arange(3) == 0)[1]
        return gains[0] + undecided * biases[1], biases[0] + undecided * biases[2]

    return values


@jax.custom_batching.sequential_vmap
@jax.jit
def _system(chain: Chain) -> _System:
    states, dtype = np.uint32(len(chain)), chain.probability.dtype
    probe = jnp.cos((jnp.arange(states, dtype=jnp.uint32) ** 2 % 1_000_003).astype(dtype))
    on_line = linear.solve_line(chain, probe)
    budget = jnp.where(on_line.accurate, 0, MOST_SWEEPS)
    _, sweeps, settled = settle(chain, probe, _ROUNDINGS * jnp.finfo(dtype).eps, budget)
    # With one closed class any state can be the home; on a line, one near the likely states.
    home = jnp.full(len(chain), jnp.argmin(abs(on_line.bias.high)) * on_line.accurate, jnp.int32)
    classes = home, jnp.zeros(len(chain), bool)

    def by_elimination() -> tuple[Array, Array]:
        factors = factorise(chain)
        return factors.home, factors.undecided()

    if chain.ending is None:
        classes = jax.lax.cond(settled | on_line.accurate, lambda: classes, by_elimination)
    return _System(chain, *classes, jnp.where(settled, sweeps, 0), on_line.accurate)


def _method(*solvers: Callable[[_System, Array], Array]) -> Callable[[_System, Array], Array]:
    """One solver from those by sweeps, for a line, and by elimination."""

    def solve(system: _System, right: Array) -> Array:
        choice = jnp.argmax(
            jnp.array([(right == 0).all(), system.sweeps > 0, system.is_line, True])
        )
        return jax.lax.switch(choice, [lambda _, zero: zero, *solvers], system, right)

    return jax.custom_batching.sequential_vmap(jax.jit(solve))


def _walk(system: _System, right: Array) -> Array:
    gain, bias = line.solve(system.chain, right)
    if system.chain.ending is not None:
        return bias.rounded
    return jnp.where(system.is_home, gain, bias - bias[system.home[0]])


def _walk_transposed(system: _System, right: Array) -> Array:
    return jax.vjp(lambda right: _walk(system, right), right)[1](right)[0]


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


_solve = _method(_sweep, _walk, _eliminate)
_solve_transposed = _method(_sweep_transposed, _walk_transposed, _eliminate_transposed)
