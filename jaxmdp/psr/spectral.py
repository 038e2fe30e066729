"""The spectral learner: a PSR from the singular vectors of a Hankel matrix."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
from jax.scipy.linalg import solve_triangular

from jaxmdp._base import Array, add_at, check_count, matmul, take
from jaxmdp.psr.alphabet import Alphabet
from jaxmdp.psr.core import independent_rows
from jaxmdp.psr.hankel import Features, features
from jaxmdp.psr.learned import Learned, Spectrum
from jaxmdp.psr.model import PSR
from jaxmdp.psr.trace import Trace

MAX_RANK, TESTS, LENGTH = 32, 256, 4
_BLOCK = 1024
# Imagined occurrences of each history and test, so that rare ones cannot correlate by chance.
_RIDGE = 3
# A mean of fewer steps than this is drawn toward the mean of all.
_FEW = 20
_NOISE_MARGIN = 1.3


def learn_spectral(
    trace: Trace,
    alphabet: Alphabet,
    *,
    max_rank: int = MAX_RANK,
    tests: int = TESTS,
    length: int = LENGTH,
) -> Learned:
    """Learn a PSR from one trace in a few passes, with no search. Pure: `jit` and `vmap` it.

    The Hankel matrix holds p(history, test), each test weighted by the reciprocal of the chance
    that the log took its actions. After whitening, the rank is the number of singular values
    above those of the difference between two halves of the trace, which is pure noise.

    Args:
        trace, alphabet: from `spell`, or from `Trace.of` and `find_alphabet`.
        max_rank: the most core tests.
        tests: how many histories and tests to use, the commonest of each.
        length: the most events in one.
    """
    tests = check_count("tests", tests, 2, 1024)
    max_rank = min(check_count("max_rank", max_rank, 1, 256), tests - 1)
    seen = features(trace, alphabet, tests, check_count("length", length, 1, 16))
    spectrum, *subspace = _subspace(seen, max_rank)
    psr = _operators(trace, alphabet, seen, *_by_core_tests(seen, *subspace))
    converged = spectrum.values[max_rank] <= spectrum.cut
    return replace(Learned.from_trace(psr, trace, converged), spectrum=spectrum)


def _total(term: Callable[[Any, Array], Any], steps: Any, used: Array) -> Any:
    """Each half's part `[2, ...]` of a mean over the `used` steps, by `term(block, shares)`."""
    padding = -len(used) % (2 * _BLOCK)

    def blocks(leaf: Array) -> Array:
        padded = jnp.pad(leaf, [(0, padding)] + [(0, 0)] * (leaf.ndim - 1))
        # Each half takes every other run of steps, so that both see all parts of the log.
        runs = padded.reshape(-1, _BLOCK // 32, 2, 32, *leaf.shape[1:]).swapaxes(1, 2)
        return runs.reshape(-1, _BLOCK, *leaf.shape[1:])

    steps, used = jax.tree.map(
        blocks, (steps, used.astype(jnp.float32) / jnp.maximum(used.sum(), 1).astype(jnp.float32))
    )

    def add(totals: Any, inputs: tuple) -> tuple[Any, None]:
        return jax.tree.map(
            lambda old, new: old.at[inputs[0] % 2].add(new), totals, term(*inputs[1:])
        ), None

    shapes = jax.eval_shape(term, *jax.tree.map(lambda leaf: leaf[0], (steps, used)))
    zeros = jax.tree.map(lambda shape: jnp.zeros((2, *shape.shape), shape.dtype), shapes)
    return jax.lax.scan(add, zeros, (jnp.arange(len(used)), steps, used))[0]


def _subspace(seen: Features, max_rank: int) -> tuple[Spectrum, Array, Array, Array]:
    """The spectrum, and three tables.

    The first two `[N, K]` map histories to instruments and tests to states, whose mean product is
    the identity. The last `[K, N]` gives the chance of each test from the state.
    """
    size = len(seen.spelling)

    def products(block: tuple, share: Array) -> Array:
        history, test, weight = block
        index = jnp.hstack([history, size + 1 + test])
        value = jnp.hstack([jnp.ones_like(weight), weight])
        cell = index[:, :, None] * (2 * size + 2) + index[:, None]
        terms = (share[:, None] * value)[:, :, None] * value[:, None]
        return add_at(jnp.zeros((2 * size + 2) ** 2, jnp.float32), cell, terms).reshape(
            2, size + 1, 2, size + 1
        )

    halves = _total(products, (seen.history, seen.test, seen.weight), seen.whole)[:, :, :-1, :, :-1]
    moments, noise = halves[0] + halves[1], halves[0] - halves[1]
    steps = jnp.maximum(seen.whole.sum(), 1).astype(jnp.float32)

    def whitening(second: Array) -> Array:
        typical = jnp.where(second[0] > 0, jnp.diag(second) / second[0], 1)
        ridge = _RIDGE / steps * typical**2 + 1e-4 * jnp.diag(second)
        root = jnp.linalg.cholesky(second + jnp.diag(ridge))
        return solve_triangular(root, jnp.eye(size, dtype=root.dtype), lower=True)

    past, future = jax.lax.map(whitening, jnp.stack([moments[0, :, 0], moments[1, :, 1]]))
    left, values, right = jnp.linalg.svd(matmul(past, matmul(moments[0, :, 1], future.T)))
    cut = _NOISE_MARGIN * jnp.linalg.norm(matmul(past, matmul(noise[0, :, 1], future.T)), 2)
    kept = (values > cut).at[0].set(True)[:max_rank]
    instruments = matmul(past.T, left[:, :max_rank]) * jnp.where(kept, 1 / values[:max_rank], 0)
    states = matmul(future.T, right[:max_rank].T) * kept.astype(jnp.float32)
    return Spectrum(values, cut), instruments, states, matmul(instruments.T, moments[0, :, 1])


def _by_core_tests(
    seen: Features, instruments: Array, states: Array, outcomes: Array
) -> tuple[Array, Array, Array]:
    """The core tests, and both tables in their coordinates, with a last row of zeros."""
    used = abs(states).any(0)
    core = 1 + independent_rows(outcomes.T[1:], used.sum(dtype=jnp.int32), len(used))
    basis = jnp.where(
        used[:, None] & used, outcomes[:, core], jnp.eye(len(used), dtype=jnp.float32)
    )
    tables = jnp.linalg.solve(basis, instruments.T).T, matmul(states, basis)
    instruments, states = (jnp.pad(table, ((0, 1), (0, 0))) for table in tables)
    return jnp.where(used[:, None], take(seen.spelling, core), -1), instruments, states


def _operators(
    trace: Trace,
    alphabet: Alphabet,
    seen: Features,
    core_tests: Array,
    instruments: Array,
    states: Array,
) -> PSR:
    """Regress the state after each event on the state before it."""

    def sums(block: tuple, share: Array) -> tuple[Array, Array]:
        event, history, weight, next_test, next_weight = block
        now = jnp.hstack(
            [share[:, None], (share * weight)[:, None] * take(instruments, history).sum(1)]
        )
        after = (take(states, next_test) * next_weight[..., None]).sum(1)
        pairs = now[:, :, None] * jnp.hstack([jnp.ones_like(after[:, :1]), after])[:, None]
        return add_at(jnp.zeros((alphabet.size, *pairs.shape[1:]), jnp.float32), event, pairs)

    later = (jnp.roll(part, -1, 0) for part in (seen.test, seen.weight))
    inputs = jnp.maximum(trace.event, 0), seen.history, seen.weight[:, 1], *later
    table = _total(sums, inputs, seen.whole).sum(0)

    usual, starts = (
        table[:, 0, 1:].sum(0),
        (trace.fresh & seen.whole & (trace.episodes > 1))[:, None],
    )
    first = add_at(
        jnp.zeros(len(states), jnp.float32), seen.test, jnp.where(starts, seen.weight, 0)
    )
    initial = jnp.clip((matmul(first, states) + _FEW * usual) / (first[0] + _FEW), 0, 1)
    steps = jnp.maximum(trace.length, 1).astype(jnp.float32)
    recovery = (table[:, 0, 1:] + _FEW / steps * usual) / (table[:, 0, :1] + _FEW / steps)

    # Each action's chances must sum to the same, or an offset of the rewards would favour some.
    predictor, member = table[:, 1:, 0], jnp.asarray(alphabet.membership, jnp.float32)
    share = trace.shares(alphabet)[:, None]
    totals = take(matmul(member.T, predictor), alphabet.action)
    missing = share * ((table[:, 0, :1] * totals).sum(0) - totals)
    predictor, operator = (
        predictor + missing,
        table[:, 1:, 1:] + missing[..., None] * recovery[:, None],
    )
    operator = jnp.where(alphabet.done[:, None, None], predictor[..., None] * initial, operator)
    tables = (
        table.astype(trace.reward.dtype)
        for table in (initial, predictor, operator, jnp.clip(recovery, 0, 1))
    )
    initial, predictor, operator, recovery = tables
    rank, floor = (core_tests[:, 0] >= 0).sum(dtype=jnp.int32), jnp.minimum(steps**-0.5, 0.1)
    return PSR(
        alphabet,
        core_tests,
        rank,
        initial,
        predictor,
        operator,
        alphabet.mean_reward(predictor),
        recovery,
        floor,
    )
