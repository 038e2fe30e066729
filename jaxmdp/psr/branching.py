"""Liu, Li and Liu's learner: state histories and a PSR, from a simulator alone."""

from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp

from jaxmdp._base import Array, check_count, matmul, pytree, take
from jaxmdp.psr.alphabet import Alphabet
from jaxmdp.psr.core import extended_tests, independent_rows, signal
from jaxmdp.psr.discovery import Groups, Row, discover
from jaxmdp.psr.histories import (
    MAX_HISTORIES,
    TOLERANCE,
    check_grouping,
    discriminant,
)
from jaxmdp.psr.learned import Learned
from jaxmdp.psr.model import PSR
from jaxmdp.psr.monte_carlo import MAX_TRIES, Bench, Dice
from jaxmdp.runner import Simulator

ROLLOUTS = 1024
SAMPLES = 500_000_000
MAX_RANK = 32
_MAX_ROUNDS = 16
# Eq. 3 inverts the core histories' estimates, so these get this many times the rollouts.
_CORE_REPEATS = 32


@pytree
class _Round:
    """The state histories under one choice of core tests, and the choice they suggest next."""

    dice: Dice
    tests: Array
    rank: Array
    groups: Any
    next_tests: Array
    next_rank: Array
    number: Array
    spent: Array


def learn_state_histories(
    key: Array,
    simulator: Simulator,
    alphabet: Alphabet,
    *,
    samples: Array = SAMPLES,
    rollouts: int = ROLLOUTS,
    tolerance: Array = TOLERANCE,
    max_histories: int = MAX_HISTORIES,
    max_rank: int = MAX_RANK,
) -> Learned:
    """Run the paper's section 3.2 for one seed. Pure: `jit` and `vmap` it as you like.

    Each round finds the state histories that the tests {ao, t, aot} tell apart, and takes
    the rank and new core tests t from their matrix. When the rank stops growing, eq. 3
    gives the model.

    Args:
        key: the seed.
        simulator: all that the learner knows of the system.
        alphabet: its events, from `find_alphabet`.
        samples: the most steps of the simulator to spend.
        rollouts: the particles that stand for a history, and so the sample size of an estimate.
        tolerance: histories whose predictions are all this close are one state.
        max_histories: the most state histories to keep, the likeliest first.
        max_rank: the most core tests.
    """
    check_grouping(tolerance, max_histories)
    rollouts, max_rank = (
        check_count("rollouts", rollouts, 8, 2**16),
        check_count("max_rank", max_rank, 1, 256),
    )
    budget = jnp.minimum(jnp.asarray(samples / rollouts), 2**30).astype(jnp.int32)
    reset_key, dice_key, scout_key = jax.random.split(key, 3)
    root = jax.vmap(simulator.begin)(jax.random.split(reset_key, rollouts))[0]

    def next_round(last: _Round) -> _Round:
        bench = Bench.of(simulator, alphabet, last.next_tests)
        return _round(
            jax.random.fold_in(scout_key, last.number),
            bench,
            last.dice,
            root,
            last.number,
            budget,
            tolerance,
            max_histories,
        )

    def unsettled(last: _Round) -> Array:
        upcoming = Bench.of(simulator, alphabet, last.next_tests)
        # A round that could not go as far as the last would only lose state histories.
        needed = jnp.maximum(
            _still_to_pay(upcoming, 2 * upcoming.rank), last.spent * (last.rank > 0)
        )
        affordable = needed <= (budget - last.dice.sweeps) // 2
        return (upcoming.rank > last.rank) & (last.number < _MAX_ROUNDS) & affordable

    no_tests, zero = jnp.full((max_rank, _MAX_ROUNDS), -1, jnp.int32), jnp.int32(0)
    before = _Round(
        Dice.of(dice_key, rollouts), no_tests, zero - 1, None, no_tests, zero, zero, zero
    )
    blank = jax.tree.map(jnp.zeros_like, jax.eval_shape(next_round, before).groups)
    last = jax.lax.while_loop(unsettled, next_round, replace(before, groups=blank))

    dice, psr = _parameters(
        Bench.of(simulator, alphabet, last.tests), last.dice, last.groups, budget
    )
    histories = discriminant(psr, last.groups, tolerance)
    steps = dice.sweeps.astype(float) * rollouts
    return Learned(psr, steps, last.next_rank <= last.rank, histories=histories)


def _still_to_pay(bench: Bench, histories: Array) -> Array:
    """The most sweeps that two more extensions, and a second look at `histories`, can take."""
    return 2 * MAX_TRIES + (2 + histories) * bench.cost()


def _round(
    key: Array,
    bench: Bench,
    dice: Dice,
    root: Any,
    number: Array,
    budget: Array,
    tolerance: Array,
    capacity: int,
) -> _Round:
    rollouts, max_rank = len(dice.words[0]), len(bench.tests)
    before = dice.sweeps
    limit = before + (budget - before) // 2

    def observe(dice: Dice, particles: Any, distinct: Array) -> tuple[Dice, Any, Row]:
        dice, shares = bench.shares(dice, particles)
        return dice, particles, Row(shares, 1 / distinct.astype(jnp.float32))

    dice, groups = discover(
        key,
        *observe(dice, root, jnp.int32(rollouts)),
        lambda *history: observe(*bench.condition(*history)),
        lambda dice, count: dice.sweeps + _still_to_pay(bench, count + 1) <= limit,
        alphabet=bench.alphabet,
        tolerance=jnp.float32(tolerance),
        capacity=capacity,
    )
    dice, again = _estimate(
        bench, dice, groups, jnp.arange(capacity, dtype=jnp.int32), groups.count, 1
    )
    halves = jnp.stack([groups.row.table, again])
    rank, matrix = signal(halves.reshape(2, capacity, -1), 2 * rollouts)
    kept = jnp.minimum(rank, max_rank)
    tests = extended_tests(
        bench.tests, independent_rows(matrix.T, kept, max_rank), kept, bench.alphabet.size
    )
    groups = replace(groups, row=replace(groups.row, table=halves.mean(0)))
    return _Round(
        dice, bench.tests, bench.rank, groups, tests, rank, number + 1, dice.sweeps - before
    )


def _estimate(
    bench: Bench, dice: Dice, groups: Groups, histories: Array, count: Array, repeats: Array
) -> tuple[Dice, Array]:
    """For each of the first `count` `histories`, the sum of `repeats` fresh estimates."""

    def one(index: Array, carry: tuple[Dice, Array]) -> tuple[Dice, Array]:
        slot = index % count
        particles = groups.handle_of(take(histories, slot))
        dice, shares = bench.shares(carry[0], particles)
        return dice, carry[1].at[slot].add(shares)

    totals = jnp.zeros((len(histories), *groups.row.table.shape[1:]), jnp.float32)
    return jax.lax.fori_loop(jnp.int32(0), count * repeats, one, (dice, totals))


def _parameters(bench: Bench, dice: Dice, groups: Groups, budget: Array) -> tuple[Dice, PSR]:
    """Choose the core histories and solve eq. 3."""
    size, rank, rows = len(bench.tests), bench.rank, groups.row
    core = independent_rows(rows.tests, rank, size)
    repeats = jnp.minimum(
        (budget - dice.sweeps) // (jnp.maximum(rank, 1) * bench.cost()), _CORE_REPEATS
    )
    dice, totals = _estimate(bench, dice, groups, core, rank, repeats)
    at_core = (totals + 2 * rows.table[core]) / (repeats + 2).astype(jnp.float32)
    at_core = jnp.where(jnp.arange(size)[:, None, None] < rank, at_core, 0)

    inverse = jnp.linalg.pinv(at_core[:, 1:, 0], rtol=1e-4)
    weights = matmul(inverse, jnp.moveaxis(at_core[:, :, 1:], 2, 0))
    pooled = rows.table.sum(0)[:, 1:].T
    recovery = jnp.where(pooled[:, :1] > 0, pooled[:, 1:] / pooled[:, :1], rows.tests[0])
    floor = jnp.float32(1 / len(dice.words[0]))
    return dice, PSR(
        bench.alphabet,
        bench.tests,
        rank,
        rows.tests[0],
        weights[..., 0],
        weights[..., 1:],
        bench.alphabet.mean_reward(weights[..., 0]),
        recovery,
        floor,
    )
