"""The system of `factors`, solved to rounding, and its transpose."""

from collections.abc import Callable
from dataclasses import replace

import jax
import jax.numpy as jnp

from jaxmdp._base import Array, pytree, select
from jaxmdp.exact.sparse import line, paths
from jaxmdp.exact.sparse.chain import Chain, Wide
from jaxmdp.exact.sparse.factors import Factors
from jaxmdp.exact.sparse.krylov import minimise_residual

_ROUNDINGS = 8
_MOST_CYCLES = 30
_ENOUGH = 1e-8
# A cycle that leaves more than this share of the error is the last.
_PROGRESS = 0.7


@pytree
class Solved:
    """g and h, and whether they are `accurate`."""

    gain: Array
    bias: Wide
    accurate: Array


def _assess(
    chain: Chain, right: Array, gain: Array, bias: Wide, exact: Array
) -> tuple[Array, Array]:
    """The residuals that stand out from rounding, and the largest in units of rounding."""
    floats, residual = jnp.finfo(right.dtype), right - gain + chain.change(bias)
    terms = bias.over_steps(chain, abs)
    # Exact factors are right even where a bias is too large for its residual to show it.
    blur = jnp.minimum(floats.eps * abs(bias.high), jnp.where(exact, jnp.inf, abs(right).max()))
    terms += abs(right) + abs(gain) + blur
    # An iteration cannot hold each equation to its own size, however small that is.
    terms += jnp.where(exact, 0, floats.eps * abs(right).max()) + floats.tiny / floats.eps
    size = abs(residual) / (floats.eps * terms)
    return jnp.where(size > 1, residual, 0), jnp.where(jnp.isnan(size), jnp.inf, size).max()


def solve(chain: Chain, factors: Factors, right: Array) -> Solved:
    """g and h for the right side `right`."""
    discounted = chain.ending is not None

    def image(right: Array) -> Array:
        gain, bias = factors.solve(right, discounted)
        return gain - chain.change(bias)

    def correct(residual: Array, error: Array) -> tuple[Array, Wide]:
        reduction = jnp.maximum(jnp.finfo(right.dtype).eps ** 0.5, 1 / (4 * error))
        preimage = jax.lax.cond(
            factors.exact | jnp.isinf(error),
            lambda: residual,
            lambda: minimise_residual(image, residual, reduction),
        )
        return factors.solve(preimage, discounted)

    found = _refine(chain, right, correct, factors.exact)
    return replace(found, accurate=(found.accurate | factors.exact) & factors.sound)


def solve_paths(chain: Chain, right: Array) -> Solved:
    """g, and h with long-run mean zero, for a chain with one successor to each state."""
    return _refine(chain, right, lambda residual, _: paths.solve(chain, residual), True)


def solve_line(chain: Chain, right: Array) -> Solved:
    """g, and h with long-run mean zero; not accurate unless the chain is a line of one class."""
    return jax.lax.cond(
        line.is_line(chain),
        lambda: _refine(chain, right, lambda residual, _: line.solve(chain, residual), True),
        lambda: Solved(right, Wide.of(right), jnp.array(False)),
    )


def _refine(
    chain: Chain, right: Array, correct: Callable[[Array, Array], tuple[Array, Wide]], exact: Array
) -> Solved:
    """Add `correct(residual, error)` until each equation holds as well as its terms allow."""

    def unfinished(carry: tuple) -> Array:
        _, _, error, cycle, progressing = carry
        return (error > _ROUNDINGS) & progressing & (cycle < _MOST_CYCLES)

    def improve(carry: tuple) -> tuple:
        (gain, bias), residual, error, cycle, _ = carry
        more_gain, more_bias = correct(residual, error)
        found = gain + more_gain, bias + more_bias
        new_residual, new_error = _assess(chain, right, *found, exact)
        before, after = (jnp.linalg.norm(x / abs(residual).max()) for x in (residual, new_residual))
        better = (after < _PROGRESS * before) | (new_error < _PROGRESS * error) | (cycle == 0)
        return *select(better, (found, new_residual, new_error), carry[:3]), cycle + 1, better

    zero = jnp.zeros_like(right)
    error = jnp.where((right == 0).all(), 0, jnp.inf).astype(right.dtype)
    start = (zero, Wide.of(zero)), right, error, jnp.int32(0), jnp.array(True)
    found, _, error, _, _ = jax.lax.while_loop(unfinished, improve, start)
    return Solved(*found, error <= _ROUNDINGS**2)


def solve_transposed(chain: Chain, factors: Factors, is_home: Array, right: Array) -> Array:
    """The transpose of `solve`, with g stored at each home; NaN if it fails."""
    eps, discounted = jnp.finfo(right.dtype).eps, chain.ending is not None

    def image(mass: Array) -> Array:
        # The flows out of and into each state.
        return precondition(mass, mass - chain.spread(mass))

    def precondition(for_gain: Array, for_bias: Array) -> Array:
        return factors.solve_transposed(
            None if discounted else for_gain, jnp.where(is_home, 0, for_bias)
        )

    first = precondition(jnp.where(is_home, right, 0), right)

    def improve(carry: tuple) -> tuple:
        mass, residual, size, cycle, _ = carry
        found = mass + minimise_residual(image, residual, eps**0.5)
        residual = first - image(found)
        smaller = abs(residual).sum() / abs(found).sum()
        better = smaller < _PROGRESS * size
        return *select(better, (found, residual, smaller), carry[:3]), cycle + 1, better

    def unfinished(carry: tuple) -> Array:
        _, _, size, cycle, progressing = carry
        return (size > _ROUNDINGS * eps) & progressing & (cycle < _MOST_CYCLES)

    size = jnp.where(factors.exact, 0, jnp.inf).astype(right.dtype)
    start = jnp.where(factors.exact, first, 0), first, size, jnp.int32(0), jnp.array(True)
    mass, _, size, _, _ = jax.lax.while_loop(unfinished, improve, start)
    return jnp.where(factors.sound & (size <= max(_ROUNDINGS**2 * eps, _ENOUGH)), mass, jnp.nan)
