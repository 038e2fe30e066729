"""Estimates between the grid's points.

Climbing is dear, so it is done only when the data have grown by a tenth. It leaves a few
*candidates*, whose likelihoods then run on beside the grid's. A hopeful candidate that the data
refute therefore loses its lead within a period, and not at the next climb.
"""

from collections.abc import Callable
from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.ndimage import map_coordinates

from jaxmdp._base import Array, matmul, program, pytree, take
from jaxmdp.adaptive.ascent import ascend, box, covariance
from jaxmdp.adaptive.cells import Partition
from jaxmdp.adaptive.grid import Grid, grid_shape
from jaxmdp.adaptive.landscape import Landscape, solve_at
from jaxmdp.adaptive.likelihood import Likelihood, logarithm
from jaxmdp.adaptive.tally import Tally
from jaxmdp.exact import optimal_cost, solve
from jaxmdp.models import Family

# The unbiased maximum; then biased ones, from the estimate in force, from the grid's leader, from
# a draw along what the data leave open, and from anywhere in the box.
CANDIDATES = 5
_ITERATIONS = 3
_GROWTH = 10
# The last candidate climbs this many times before it starts afresh.
_SCOUTING = 3
# Climbing begins when the grid could be this much log-likelihood off the maximum.
_MISFIT = 0.25


@pytree
class Candidates:
    """`theta` `[M, D]`, with a `policy` `[M, S]` and the `penalty` for J* at each.

    Attributes:
        scores: `[M]`, their log-likelihoods less the largest.
        lead: that largest, on the scale of the grid's scores.
        logs, costs: `[V + 1, M]` and `[S, A, ..., M]`, as in `Grid`.
        climbs, due: how many there have been, and the step of the next.
    """

    theta: Array
    policy: Array
    penalty: Array
    scores: Array
    lead: Array
    logs: Array
    costs: Array | None
    climbs: Array
    due: Array

    def chosen(self, index: Array) -> tuple[Array, Array]:
        return take(self.theta, index), take(self.policy, index)

    def add(self, more: Array, level: Array) -> "Candidates":
        """After gaining `more` `[M]`, while the grid's scores were lowered by `level`."""
        scores = self.scores + more
        return replace(self, scores=scores - scores.max(), lead=self.lead + (scores.max() - level))


@pytree
class Refiner:
    """The tables that climbing needs.

    Attributes:
        level: the family with centred costs.
        optima: J* on a grid, to interpolate; or None to solve for it.
        lowest, scale: the penalty is (J* - `lowest`) `scale`.
        cells: where policies are looked up; or None to solve for them.
        slot: int `[S A K]`, each outcome's row in `Candidates.logs`.
        first: the step of the first climb.
    """

    level: Family
    optima: Array | None
    lowest: Array
    scale: Array
    cells: Partition | None
    slot: Array
    first: Array

    @classmethod
    def of(
        cls, landscape: Landscape, likelihood: Likelihood, shape: tuple[int, ...] | None
    ) -> "Refiner":
        family, optima, first = landscape.family, None, 1.0
        if (table := grid_shape(family, None)) and shape:
            table = max(table, shape, key=np.prod)
            optima = solve_at(family, family.grid(table))[0].reshape(table)
            spacing = np.ptp(family.bounds(), axis=0) / np.maximum(np.array(shape) - 1, 1)
            misfit = _misfit(likelihood, landscape.points[-256:], spacing / 2)
            first = _MISFIT / max(np.quantile(misfit, 0.9), 1e-6)
        slot = np.full(np.prod(likelihood.shape), len(likelihood.varying), np.int32)
        slot[likelihood.varying] = np.arange(len(likelihood.varying))
        scale = 1 / (landscape.span or np.inf)
        return cls(family, optima, landscape.optima.min(), scale, None, slot, np.int32(first))

    def begin(self, likelihood: Likelihood, theta: Array, policy: Array) -> Candidates:
        """Candidates that cannot lead, until the first climb."""
        zero = jnp.zeros(CANDIDATES, jnp.float32)
        costs = likelihood.reference
        return Candidates(
            jnp.tile(theta, (CANDIDATES, 1)),
            jnp.tile(policy, (CANDIDATES, 1)),
            zero,
            zero,
            jnp.float32(-jnp.inf),
            jnp.zeros((len(likelihood.varying) + 1, CANDIDATES), jnp.float32),
            None if costs is None else jnp.repeat(costs[..., None], CANDIDATES, -1),
            jnp.int32(0),
            jnp.asarray(self.first),
        )

    def penalty(self, theta: Array) -> Array:
        """J*, rescaled to about [0, 1]."""
        if self.optima is None:
            cost = optimal_cost(self.level(theta))
        else:
            lower, upper = box(self.level, theta.dtype)
            # Just inside the last point, where there is still a slope.
            last = (np.array(self.optima.shape, theta.dtype) - 1) * (1 - 1e-6)
            place = (theta - lower) / jnp.where(upper > lower, upper - lower, 1) * last
            cost = map_coordinates(self.optima, list(place), 1, "nearest")
        return ((cost - self.lowest) * self.scale).astype(theta.dtype)

    def maximise(
        self,
        old: Candidates,
        likelihood: Likelihood,
        tally: Tally,
        weight: Array,
        bonus: Callable[[Array], Array],
        starts: Array,
        key: Array,
    ) -> Array:
        """New θ `[M, D]`, for the `bonus` of a penalty. `starts` are the estimate and leader."""
        lower, upper = box(self.level, starts.dtype)
        draw_key, scout_key = jax.random.split(key)
        unbiased = jnp.where(old.climbs == 0, starts[1], old.theta[0])
        drawn = _draw(likelihood, tally, unbiased, jnp.sqrt(1 + weight), draw_key, 1)
        anywhere = jax.random.uniform(scout_key, lower.shape, lower.dtype, lower, upper)
        scout = jnp.where(old.climbs % _SCOUTING == 0, anywhere, old.theta[-1])

        def climb(theta: Array, biased: Array) -> Array:
            return _climb(
                likelihood,
                tally,
                theta,
                lambda at: biased * bonus(self.penalty(at)),
                biased * weight,
            )

        biased = np.arange(CANDIDATES) > 0
        return jax.vmap(climb)(jnp.vstack([unbiased, starts, drawn, scout]), biased)

    def sample(self, old: Candidates, likelihood: Likelihood, tally: Tally, key: Array) -> Array:
        """The maximum, and then draws from the normal law that approximates the posterior."""
        centre = _climb(likelihood, tally, old.theta[0], lambda _: 0, 0)
        return jnp.vstack([centre, _draw(likelihood, tally, centre, 1, key, CANDIDATES - 1)])

    def adopt(
        self,
        old: Candidates,
        theta: Array,
        likelihood: Likelihood,
        grid: Grid,
        tally: Tally,
        leader: Array,
    ) -> Candidates:
        """Candidates at `theta`, with a `lead` measured from the θ of the grid's `leader`."""
        predictions = jax.vmap(likelihood.predict)(jnp.vstack([theta, leader]))
        scores = jax.vmap(likelihood.score, (0, None))(predictions, tally)
        best, logs = scores[:-1].max(), logarithm(predictions.probability[:-1] / grid.ceiling)
        if self.cells is None:
            policy = jax.vmap(lambda at: solve(self.level(at)).policy)(theta)
        else:
            policy = take(self.cells.policy, jax.vmap(self.cells.locate)(theta))
        return Candidates(
            theta,
            policy,
            jax.vmap(self.penalty)(theta).astype(jnp.float32),
            (scores[:-1] - best).astype(jnp.float32),
            (best - scores[-1]).astype(jnp.float32),
            jnp.pad(take(logs.T, likelihood.curve), ((0, 1), (0, 0))).astype(jnp.float32),
            None if predictions.cost is None else jnp.moveaxis(predictions.cost[:-1], 0, -1),
            old.climbs + 1,
            tally.steps + jnp.minimum(tally.steps // _GROWTH + 1, 2**31 - 1 - tally.steps),
        )


def _climb(
    likelihood: Likelihood, tally: Tally, theta: Array, bonus: Array, weight: Array
) -> Array:
    def objective(theta: Array) -> Array:
        return _score(likelihood, tally, theta) + bonus(theta)

    def curvature(theta: Array) -> Array:
        return likelihood.curvature(theta, tally).astype(theta.dtype)

    return ascend(
        objective,
        curvature,
        box(likelihood.family, theta.dtype),
        theta,
        _ITERATIONS,
        1 + weight / 8,
    )[0]


@jax.custom_jvp
def _score(likelihood: Likelihood, tally: Tally, theta: Array) -> Array:
    return likelihood.score(likelihood.predict(theta), tally).astype(theta.dtype)


@_score.defjvp
def _forward_slope(primals: tuple, tangents: tuple) -> tuple[Array, Array]:
    """Forward mode reaches only the curves' entries; reverse mode would fill whole tables."""
    return _score(*primals), (jax.jacfwd(_score.fun, 2)(*primals) * tangents[2]).sum()


def _draw(
    likelihood: Likelihood, tally: Tally, centre: Array, spread: Array, key: Array, count: int
) -> Array:
    """Normal draws about `centre`, folded into the box. With no data they fill it."""
    lower, upper = box(likelihood.family, centre.dtype)
    width = jnp.where(upper > lower, upper - lower, 1)
    information = likelihood.curvature(centre, tally, expected=True).astype(centre.dtype)
    variance = covariance(information, upper - lower, 4.0)

    # Cholesky's factor, a column at a time: batched LAPACK calls on every CPU device can deadlock.
    def column(rest: Array, k: Array) -> tuple[Array, Array]:
        root = jnp.where(rest[k, k] > 0, rest[k] * jax.lax.rsqrt(rest[k, k]), 0)
        return rest - jnp.outer(root, root), root

    roots = jax.lax.scan(column, variance, jnp.arange(len(centre)))[1]
    noise = jax.random.normal(key, (count, len(centre)), centre.dtype)
    place = (centre + jnp.asarray(spread, centre.dtype) * matmul(noise, roots) - lower) / width
    return jnp.clip(lower + width * (1 - abs(place % 2 - 1)), lower, upper)


@program()
def _misfit(likelihood: Likelihood, thetas: Array, offset: Array) -> Array:
    """About what a step loses of log-likelihood, at an `offset` from the true θ."""
    once = likelihood.empty()
    once = replace(once, counts=once.counts.at[..., 0].set(1))

    def at(theta: Array) -> Array:
        information = likelihood.curvature(theta, once, expected=True)
        return matmul(jnp.diag(information), offset**2) / 2 / likelihood.shape[0]

    return jax.lax.map(at, thetas)
