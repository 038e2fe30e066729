"""Policies from counts: for an optimistic model, or for one drawn from the posterior.

Costs are on a scale from 0 to 1, and all of it is float32: the noise in the counts is far larger.
"""

from collections.abc import Callable
from typing import Any, ClassVar

import jax
import jax.numpy as jnp

from jaxmdp._base import Array, matmul, pytree
from jaxmdp.adaptive.episodic import Plan
from jaxmdp.adaptive.outline import Outline
from jaxmdp.adaptive.tally import Tally
from jaxmdp.exact.lookahead import greedy
from jaxmdp.exact.policies import follow
from jaxmdp.runner.sampling import gamma

_TOLERANCE, _ROUNDING = 1e-4, 1e-6
_BACKUPS_PER_STATE = 4
_LAZINESS = 0.125
_NEWTON_STEPS = 4
_ROUNDS = 3

# From values `[S]`: the cost `[S, A]` of acting and going on, and the transitions assumed.
Backup = Callable[[Array], tuple[Array, Array]]


@pytree
class Optimism:
    """UCRL2 (Jaksch, Ortner and Auer, 2010), with their confidence sets times `width`."""

    delta: Array
    width: Array
    name: ClassVar = "ucrl2"

    def __call__(
        self, outline: Outline, tally: Tally, stream: Any, last: Plan
    ) -> tuple[Array, Array]:
        visits, seen = _frequencies(outline, tally)
        (states, actions), steps = visits.shape, jnp.maximum(tally.steps, 1).astype(jnp.float32)
        unit = self.width / jnp.sqrt(jnp.maximum(visits, 1))
        radius = unit * jnp.sqrt(14 * states * jnp.log(2 * actions * steps / self.delta))
        moved = jnp.where(visits > 0, jnp.minimum(radius / 2, 1), 1)
        bonus = unit * jnp.sqrt(3.5 * jnp.log(2 * states * actions * steps / self.delta))
        cost = _costs(outline, lambda: jnp.maximum(tally.costs()[1] - bonus, 0))

        def backup(values: Array) -> tuple[Array, Array]:
            # Mass goes to the best next state, and comes off the worst.
            outcome = jnp.broadcast_to(cost + values, seen.shape)
            raised = seen + moved[..., None] * _best(outline, outcome)
            ahead = _before(values if cost.shape[-1] == 1 else outcome)
            transition = jnp.clip(1 - (raised[..., None, :] * ahead).sum(-1), 0, raised)
            return (transition * outcome).sum(-1), transition

        return _iterate(outline, backup, last.values)


@pytree
class RewardBias:
    """RBMLE (Kumar and Lin, 1982): minimise α(t) J*(p) less the log-likelihood of p.

    With μ(i) the share of time in state i, that is an MDP in which each step may bend its row
    away from the frequencies at a price of n(i, u) / (α μ(i)) per unit of divergence. Starting
    from μ = 1, the most hopeful, μ and that MDP's solution are found in turn.
    """

    bias: Array
    name: ClassVar = "rbmle"

    def __call__(
        self, outline: Outline, tally: Tally, stream: Any, last: Plan
    ) -> tuple[Array, Array]:
        visits, seen = _frequencies(outline, tally)
        weight = self.bias * jnp.log(jnp.maximum(tally.steps, 2).astype(jnp.float32))

        def one_round(carry: tuple[Array, Array], _: None) -> tuple[tuple[Array, Array], Array]:
            share, values = carry
            price = jnp.minimum(visits / (weight * share[:, None]), 1 / _TOLERANCE**2)
            cost = _costs(outline, lambda: _hopeful_cost(tally.costs()[1], price))

            def backup(values: Array) -> tuple[Array, Array]:
                return _bend(outline, seen, price, jnp.broadcast_to(cost + values, seen.shape))

            policy, values = _iterate(outline, backup, values)
            return (_occupancy(follow(policy, backup(values)[1])), values), policy

        start = jnp.ones_like(last.values), last.values
        (_, values), policies = jax.lax.scan(one_round, start, length=_ROUNDS)
        return policies[-1], values


@pytree
class Posterior:
    """PSRL (Osband, Russo and Van Roy, 2013): Dirichlet rows of weight `prior`, and Beta costs."""

    prior: Array
    name: ClassVar = "psrl"

    def __call__(
        self, outline: Outline, tally: Tally, stream: Any, last: Plan
    ) -> tuple[Array, Array]:
        shapes = tally.counts.astype(jnp.float32) + self.prior
        if outline.cost is None:
            number, mean = tally.costs()
            mean = jnp.clip(mean, 0, 1)
            shapes = jnp.dstack([shapes, 1 + number * mean, 1 + number * (1 - mean)])
        drawn, states = gamma(stream, shapes), len(shapes)
        weight = jnp.where(outline.support, drawn[..., :states], 0)
        transition = weight / jnp.maximum(
            weight.sum(-1, keepdims=True), jnp.finfo(jnp.float32).tiny
        )
        cost = _costs(outline, lambda: drawn[..., -2] / drawn[..., -2:].sum(-1))
        expected = (transition * cost).sum(-1)
        return _iterate(
            outline, lambda v: (expected + (transition * v).sum(-1), transition), last.values
        )


def _iterate(outline: Outline, backup: Backup, values: Array) -> tuple[Array, Array]:
    """Modified policy iteration. Begun from the last plan's values, it needs few backups."""

    def improve(carry: tuple[Array, ...]) -> tuple[Array, ...]:
        values, _, backups, _ = carry
        costs, transition = backup(values)
        least, policy = greedy(jnp.where(outline.allowed, costs, jnp.inf))
        chain, change = follow(policy, transition), least - values
        unsettled = jnp.ptp(change) > _TOLERANCE + _ROUNDING * values.max()

        def sweep(_: Array, pair: tuple[Array, Array]) -> tuple[Array, Array]:
            values, change = pair
            onward = (chain * change).sum(-1)
            return values + (1 - _LAZINESS) * change, onward + _LAZINESS * (change - onward)

        values, _ = jax.lax.fori_loop(
            0, 2 * len(values) + 4, sweep, (values, change - change.min())
        )
        return values - values.min(), policy, backups + 1, unsettled

    def unfinished(carry: tuple[Array, ...]) -> Array:
        return carry[3] & (carry[2] < _BACKUPS_PER_STATE * len(values))

    start = values, jnp.zeros(len(values), jnp.int32), jnp.int32(0), jnp.array(True)
    values, policy, _, _ = jax.lax.while_loop(unfinished, improve, start)
    return policy, values


def _frequencies(outline: Outline, tally: Tally) -> tuple[Array, Array]:
    counts = tally.counts.astype(jnp.float32)
    return counts.sum(-1), counts / jnp.maximum(counts.sum(-1, keepdims=True), 1)


def _costs(outline: Outline, learned: Callable[[], Array]) -> Array:
    """`[S, A, 1]` or `[S, A, S]`."""
    cost = learned() if outline.cost is None else outline.rescaled(outline.cost)
    return cost if cost.ndim == 3 else cost[..., None]


def _best(outline: Outline, outcome: Array) -> Array:
    """Marks the cheapest next state that each row can reach."""
    cheapest = jnp.argmin(jnp.where(outline.support, outcome, jnp.inf), -1, keepdims=True)
    return jnp.arange(outcome.shape[-1]) == cheapest


def _before(values: Array) -> Array:
    """`[..., j, k]`: whether k comes before j in increasing order of `values`."""
    one, other = values[..., :, None], values[..., None, :]
    return (other < one) | ((other == one) & jnp.tri(values.shape[-1], k=-1, dtype=bool))


def _hopeful_cost(mean: Array, price: Array) -> Array:
    """The least of c + 2 `price` (c - `mean`)² over c ≥ 0."""
    lowered = jnp.clip(1 / (4 * price), 0, jnp.maximum(mean, 0))
    return mean - lowered + 2 * price * lowered**2


def _bend(outline: Outline, seen: Array, price: Array, outcome: Array) -> tuple[Array, Array]:
    """The least of p·`outcome` + `price` KL(`seen`, p) over rows p, and that p.

    It is p = `seen` / (excess + s) with the excess over the best outcome in units of the price;
    any mass left over at s = 0 goes to that outcome.
    """
    best = _best(outline, outcome)
    least = (best * outcome).sum(-1, keepdims=True)
    price = jnp.maximum(price, _TOLERANCE**2)[..., None]
    excess = jnp.maximum(outcome - least, 0) / price

    def rows(shift: Array) -> tuple[Array, Array]:
        inverse = jnp.where(seen > 0, 1 / (excess + shift), 0)
        return seen * inverse, inverse

    def newton(_: Array, shift: Array) -> Array:
        p, inverse = rows(shift)
        total, slope = p.sum(-1, keepdims=True), (p * inverse).sum(-1, keepdims=True)
        return jnp.where(total > 1, shift + total * (total - 1) / slope, shift)

    mean = (seen * excess).sum(-1, keepdims=True)
    below = jnp.maximum(
        (seen - excess).max(-1, keepdims=True), jnp.where(seen.any(-1, keepdims=True), 1 - mean, 0)
    )
    shift = jax.lax.fori_loop(0, _NEWTON_STEPS, newton, jnp.maximum(below, 0))
    p = rows(shift)[0]
    p = p / jnp.maximum(p.sum(-1, keepdims=True), 1)
    # The dual value, written so that a high price loses no digits.
    logs = jnp.where(seen > 0, seen * jnp.log1p(excess + (shift - 1)), 0).sum(-1, keepdims=True)
    value = least + price * (logs - (shift - 1))
    return value[..., 0], p + best * (1 - p.sum(-1, keepdims=True))


def _occupancy(chain: Array) -> Array:
    """The share of time in each state, by squaring; never quite 0."""

    def square(_: Array, power: Array) -> Array:
        power = matmul(power, power)
        return power / power.sum(-1, keepdims=True)

    lazy = (chain + jnp.eye(len(chain), dtype=chain.dtype)) / 2
    return jnp.maximum(jax.lax.fori_loop(0, 16, square, lazy).mean(0), _TOLERANCE)
