"""Identifying the predictive state by discriminant analysis."""

from dataclasses import replace

import jax
import jax.numpy as jnp

from jaxmdp._base import Array, check_count, check_range, entry, matmul, pytree, take
from jaxmdp.psr.discovery import Groups, Row, discover
from jaxmdp.psr.model import PSR

TOLERANCE = 0.1
MAX_HISTORIES = 256


@pytree
class StateHistories:
    """One history for each predictive state, in `N` slots of which `count` are used.

    State 0 is the empty history.

    Attributes:
        parent, event: `[N]`; history n is history `parent[n]` followed by `event[n]`. Both are -1
            for a history that was reached by a random walk.
        vector: `[N, K]`, each one's prediction vector.
        mean, whitening: `[N, K]` and `[N, K, K]`; the mean of its group, and W such that
            WᵀW inverts the group's covariance.
        successor: int `[N, E]`, the state after each event.
        complete: whether the search ended by itself, and not for want of slots or samples.
    """

    count: Array
    parent: Array
    event: Array
    vector: Array
    mean: Array
    whitening: Array
    successor: Array
    complete: Array

    def identify(self, vector: Array) -> Array:
        """The state nearest to a prediction vector in Mahalanobis distance (eq. 5)."""
        whitened = jnp.einsum("nij,j->ni", self.whitening, vector, precision="highest")
        centre = jnp.einsum("nij,nj->ni", self.whitening, self.mean, precision="highest")
        distance = ((whitened - centre) ** 2).sum(-1)
        used = jnp.arange(len(distance)) < self.count
        return jnp.argmin(jnp.where(used, distance, jnp.inf)).astype(jnp.int32)


def state_histories(
    psr: PSR, *, tolerance: Array = TOLERANCE, max_histories: int = MAX_HISTORIES
) -> StateHistories:
    """The state histories of a PSR at hand, found from its own predictions. Pure.

    Args:
        psr: the model.
        tolerance: histories whose predictions are all this close are one state.
        max_histories: the most to keep, the likeliest first.
    """
    check_grouping(tolerance, max_histories)

    def row(vector: Array) -> Row:
        before = jnp.append(0, vector)[:, None]
        after = jnp.vstack([psr.predict(vector), matmul(vector, psr.operator).T])
        # What the model cannot tell from impossible leads nowhere new.
        after = jnp.where(after[0] > psr.floor, after, 0)
        return Row(jnp.clip(jnp.hstack([before, after]), 0, 1), jnp.zeros((), vector.dtype))

    def extend(_: None, vector: Array, event: Array) -> tuple[None, Array, Row]:
        vector = psr.update(vector, event)
        return None, vector, row(vector)

    initial = jnp.asarray(psr.initial)
    _, groups = discover(
        jax.random.key(0),
        None,
        initial,
        row(initial),
        extend,
        lambda *_: True,
        alphabet=psr.alphabet,
        tolerance=tolerance,
        capacity=max_histories,
    )
    return discriminant(psr, groups, tolerance)


def check_grouping(tolerance: Array = TOLERANCE, max_histories: int = MAX_HISTORIES) -> None:
    check_range("tolerance", tolerance, 0, 1, "()")
    check_count("max_histories", max_histories, 1, 4096)


def discriminant(psr: PSR, groups: Groups, tolerance: Array) -> StateHistories:
    """Fit each group, and tabulate the paper's online step.

    That step updates the vector (eq. 4), identifies the state (eq. 5) and adopts its vector.
    It always lands on a state history, so it can be worked out once.
    """
    row, shift = groups.row, groups.shift / groups.members[:, None]
    mean = row.tests + shift
    covariance = groups.scatter / groups.members[:, None, None] - shift[:, :, None] * shift[:, None]
    # A group of one, or a sure prediction, has no spread of its own.
    floor = mean * (1 - mean) * row.noise[:, None] + (tolerance / 2) ** 2
    identity = jnp.eye(mean.shape[1], dtype=mean.dtype)

    def whiten(covariance: Array) -> Array:
        return jax.lax.linalg.triangular_solve(
            jnp.linalg.cholesky(covariance), identity, left_side=True, lower=True
        )

    # One at a time: batched LAPACK calls on every CPU device at once can deadlock.
    whitening = jax.lax.map(whiten, covariance + floor[:, None] * identity)
    table = jnp.zeros(groups.pending.shape, jnp.int32)
    complete = groups.pending.max() == 0
    histories = StateHistories(
        groups.count, groups.parent, groups.event, row.tests, mean, whitening, table, complete
    )

    def fill(state: Array, table: Array) -> Array:
        def successor(event: Array) -> Array:
            updated = psr.update(take(row.tests, state), event)
            seen = entry(row.events, state, event) > 0
            return histories.identify(jnp.where(seen, updated, take(psr.recovery, event)))

        return table.at[state].set(
            jax.vmap(successor)(jnp.arange(psr.alphabet.size, dtype=jnp.int32))
        )

    table = jax.lax.fori_loop(jnp.int32(0), groups.count, fill, table)
    states = jnp.arange(len(table), dtype=jnp.int32)
    parent = jnp.where(groups.parent < 0, len(table), groups.parent)
    table = table.at[parent, groups.event].set(states, mode="drop")
    return replace(histories, successor=jnp.where(psr.alphabet.done, 0, table))
