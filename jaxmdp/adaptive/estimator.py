"""The reward-biased maximum-likelihood estimate over a parameter grid."""

from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np

from jaxmdp._base import Array, check_count, check_range, pytree, static, take
from jaxmdp.adaptive.likelihood import GridLikelihood
from jaxmdp.adaptive.optimum import span
from jaxmdp.models import Family, Process
from jaxmdp.models.family import describe

MAX_GRID_POINTS = 2**16
_POINTS_FOR_ONE_PARAMETER = 256
_POINTS_FOR_SEVERAL = 1024


@pytree
class Estimator:
    """θ̂ = argmax of log-likelihood(θ) - α(t) J*(θ) (Li and Hu, eq. 5).

    α(t) = `bias` t^`exponent` / span(J*), which no change of the cost's unit or offset alters.

    Attributes:
        theta: `[G, D]`, a grid of the given `shape`.
        penalty: `[G]`, J* rescaled to [0, 1]; all 0 where J* is flat.
    """

    theta: Array
    likelihood: GridLikelihood
    penalty: Array
    bias: Array
    exponent: Array
    shape: tuple[int, ...] = static()

    @classmethod
    def of(
        cls,
        family: Family,
        shape: tuple[int, ...],
        optima: np.ndarray,
        bias: Array,
        exponent: Array,
    ) -> "Estimator":
        """The estimator on `family.grid(shape)`, where J* is `optima`."""
        check_range("bias", bias, 0, np.inf, "[)")
        check_range("exponent", exponent, 0, 1, "()")
        theta = family.grid(shape)
        likelihood = GridLikelihood.of(family, theta)
        _refuse_hidden_costs(family, theta, likelihood)
        penalty = ((optima - optima.min()) / (span(family, optima) or np.inf)).astype(np.float32)
        return cls(theta, likelihood, penalty, jnp.float32(bias), jnp.float32(exponent), shape)

    def biased(self, scores: Array, steps: Array, origin: Array) -> Array:
        """The objective `[G]` after `steps`, with the bias measured from grid point `origin`."""
        # A power, which XLA would not vectorise.
        weight = self.bias * jnp.exp(self.exponent * jnp.log(steps.astype(jnp.float32)))
        return scores - weight.astype(jnp.float32) * (self.penalty - take(self.penalty, origin))

    def refined(self, objective: Array, point: Array) -> Array:
        """θ at the top of a parabola through grid `point` and its neighbours, along each axis."""
        theta = take(self.theta, point)
        for axis, length in enumerate(self.shape):
            if length < 3:
                continue
            stride = int(np.prod(self.shape[axis + 1 :]))
            position = point // stride % length
            inward = jnp.clip(position, 1, length - 2) - position
            before, at, after = (take(objective, point + (inward + i) * stride) for i in (-1, 0, 1))
            curvature = 2 * at - before - after
            top = inward.astype(at.dtype) + (after - before) / (2 * curvature)
            shift = jnp.where(curvature > 0, jnp.clip(top, -0.5, 0.5), 0).astype(theta.dtype)
            theta = theta + shift * (self.theta[stride] - self.theta[0])
        return jnp.clip(theta, self.theta[0], self.theta[-1])


def best_point(objective: Array, favourite: Array) -> Array:
    """The index of the maximum. Ties go to `favourite`, or an index that shares its high bits.

    Ties are common, since data may say nothing about a parameter. Giving them to the first
    index would quietly lean every run towards the lower bound.

    The index rides in the last log₂ G bits of each float32, so that one fast `max` does the
    work of a slow `argmax`. Values within a factor of 1 + G 2⁻²³ may therefore tie.
    """
    low = (1 << (len(objective) - 1).bit_length()) - 1

    def flip(bits: Array) -> Array:
        return favourite ^ ~(bits >> 31)

    # An index in the last bits of zero would be a subnormal, which is flushed.
    tiny = np.finfo(np.float32).tiny
    bits = jnp.where(abs(objective) < tiny, tiny, objective).view(jnp.int32)
    tags = (jnp.arange(len(objective), dtype=jnp.int32) ^ flip(bits)) & low
    best = (bits & ~low | tags).view(jnp.float32).max().view(jnp.int32)
    return (best ^ flip(best)) & low


def grid_shape(family: Family, grid: int | Sequence[int] | None) -> tuple[int, ...]:
    """Points per axis, from a total or from a count for each axis."""
    if grid is None:
        several = np.less(*family.bounds()).sum() > 1
        grid = _POINTS_FOR_SEVERAL if several else _POINTS_FOR_ONE_PARAMETER
    if np.ndim(grid) == 0:
        shape = family.grid_shape(check_count("grid", grid, 2, MAX_GRID_POINTS))
    else:
        shape = tuple(check_count("grid", n, 2, MAX_GRID_POINTS) for n in np.ravel(grid))
    if len(shape) != family.num_parameters:
        raise ValueError(f"grid needs a total, or {family.num_parameters} count(s); it is {grid}")
    check_count("the number of grid points", np.prod(shape, dtype=float), 1, MAX_GRID_POINTS)
    return shape


def _refuse_hidden_costs(family: Family, thetas: np.ndarray, likelihood: GridLikelihood) -> None:
    """The bias would settle on the cheaper of two θ that differ only in cost, true or not."""
    columns = likelihood.table.T.round(6) + 0
    _, first, group = np.unique(columns, axis=0, return_index=True, return_inverse=True)
    twins = np.flatnonzero(first[group] != np.arange(len(thetas)))
    if len(twins) == 0:
        return
    pairs = thetas[first[group[twins]]], thetas[twins]
    one, other = (family.map(_expected_cost, side) for side in pairs)
    if (differ := abs(one - other).max((1, 2)) > 1e-4 * abs(one).max()).any():
        raise ValueError(
            f"theta = {' and '.join(describe(side[differ][0]) for side in pairs)} differ in their "
            "costs but not in their transitions, which are all that theta is learned from; "
            "narrow the bounds, or fix a parameter by giving it equal ones"
        )


def _expected_cost(mdp: Process) -> Array:
    return mdp.canonical().expected_cost()
