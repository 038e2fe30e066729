"""Controllers that estimate θ once a period and act on the estimate."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeAlias

import jax
import jax.numpy as jnp
import numpy as np

from jaxmdp._base import Array, check_count, only_if, pytree, static, take
from jaxmdp.adaptive.cells import Partition, partition
from jaxmdp.adaptive.estimator import Estimator, best_point, grid_shape
from jaxmdp.adaptive.optimum import centred, solve_at
from jaxmdp.exact import solve
from jaxmdp.models import Family
from jaxmdp.runner import Transition

Grid: TypeAlias = int | Sequence[int] | None

MAX_PERIOD = 2**16
# Steps between renewals of the running log-likelihood from the exact counts.
_RENEWAL_STEPS = 2**15


@pytree
class ControllerState:
    """What a controller knows.

    Attributes:
        estimate: `[D]`, the current θ̂.
        policy: int `[S]`, the policy in force.
        counts: int `[S, A, S]`, the transitions seen.
        steps: their number.
        scores: `[G]`, the log-likelihood on the grid, up to a constant.
        leader: the grid point of θ̂.
        level: its score, still to be taken from all. Scores that matter then stay near zero,
            where float32 is precise.
        favourite: the grid point drawn as the first estimate, which also settles ties.
    """

    estimate: Array
    policy: Array
    counts: Array
    steps: Array
    scores: Array
    leader: Array
    level: Array
    favourite: Array


@pytree
class Controller:
    """A `PeriodicAgent` that holds, for each period, a policy for its estimate of θ.

    Attributes:
        policies: int `[G, S]`, the policy for each grid point.
        online: where policies come from instead, once the run is under way: a `Partition`
            to look the estimate up in, or a `Family` to solve at it.
    """

    estimator: Estimator
    policies: Array
    online: Partition | Family | None
    period: int = static()
    refine: bool = static()

    @property
    def num_observations(self) -> int:
        return self.estimator.likelihood.row.shape[-3]

    @property
    def num_actions(self) -> int:
        return self.estimator.likelihood.row.shape[-2]

    def init(self, key: Array) -> ControllerState:
        points = len(self.estimator.theta)
        favourite = jax.random.randint(key, (), 0, points, jnp.int32)
        return ControllerState(
            take(self.estimator.theta, favourite),
            take(self.policies, favourite),
            jnp.zeros(self.estimator.likelihood.row.shape, jnp.int32),
            jnp.int32(0),
            jnp.zeros(points, jnp.float32),
            favourite,
            jnp.float32(0),
            favourite,
        )

    def act(self, state: ControllerState, key: Array, observation: Array) -> Array:
        return take(state.policy, observation)

    def update(self, state: ControllerState, transition: Transition) -> ControllerState:
        state = self._observe(state, jax.tree.map(jnp.atleast_1d, transition))
        return only_if(state.steps % self.period == 0, self._estimate, state)

    def update_period(self, state: ControllerState, transitions: Transition) -> ControllerState:
        return self._estimate(self._observe(state, transitions))

    def _observe(self, state: ControllerState, seen: Transition) -> ControllerState:
        scores, counts = self.estimator.likelihood.add(
            state.scores - state.level, state.counts, seen
        )
        steps, level = state.steps + len(seen.action), jnp.zeros_like(state.level)
        return replace(state, scores=scores, counts=counts, steps=steps, level=level)

    def _estimate(self, state: ControllerState) -> ControllerState:
        estimator = self.estimator
        objective = estimator.biased(state.scores, state.steps, state.leader)
        point = best_point(objective, state.favourite)
        estimate = (
            estimator.refined(objective, point) if self.refine else take(estimator.theta, point)
        )
        scores = only_if(
            state.steps % max(_RENEWAL_STEPS, self.period) < self.period,
            lambda _: estimator.likelihood.relative_to(point, state.counts),
            state.scores,
        )
        policy = self._policy(point, estimate, state.policy)
        return replace(
            state,
            estimate=estimate,
            policy=policy,
            scores=scores,
            leader=point,
            level=take(scores, point),
        )

    def _policy(self, point: Array, estimate: Array, previous: Array) -> Array:
        if isinstance(self.online, Family):
            return solve(self.online(estimate), initial=previous).policy
        if isinstance(self.online, Partition):
            return take(self.online.policy, self.online.locate(estimate))
        return take(self.policies, point)


def partitioned(
    family: Family,
    *,
    cells: Partition | None = None,
    epsilon: float | None = None,
    period: int | None = None,
    grid: Grid = None,
    refine: bool = False,
    bias: Array = 1.0,
    exponent: Array = 0.5,
) -> Controller:
    """Li and Hu's controller: act by the stored policy of the cell that holds θ̂.

    θ̂ maximises log-likelihood(θ) - α(t) J*(θ), with α(t) = `bias` t^`exponent` / span(J*).
    Leaning towards cheap θ makes the controller try the actions that could refute them, and
    its average cost ends within ε of J* (theorem 4), as far as the grid resolves θ.

    Args:
        family: the MDPs that the true one is among.
        cells: a ready `partition` of `family`.
        epsilon: the accuracy of the partition to build when none is given.
        period: steps between estimates; by default the number of states, and at least 4.
        grid: about how many points to estimate over in all, or the points on each axis. By
            default 256 for one parameter and 1,024 for more.
        refine: whether to interpolate θ̂ between grid points.
        bias, exponent: data, so they can be swept without recompiling.
    """
    if cells is not None and epsilon is not None:
        raise ValueError("give cells or epsilon, not both")
    controller = _on_grid(family, period, grid, refine, bias, exponent)
    cells = partition(family, epsilon) if cells is None else cells
    box = np.min(cells.lower, 0), np.max(cells.upper, 0)
    if (
        cells.policy.shape[1] != controller.num_observations
        or np.shape(box) != np.shape(family.bounds())
        or not np.allclose(box, family.bounds(), atol=0)
    ):
        raise ValueError("cells is a partition of another family: its box or its states differ")
    home = np.asarray(_locate_all(cells, controller.estimator.theta))
    return replace(controller, policies=cells.policy[home], online=cells if refine else None)


def kumar(
    family: Family,
    *,
    period: int | None = None,
    grid: Grid = None,
    refine: bool = False,
    bias: Array = 1.0,
    exponent: Array = 0.5,
) -> Controller:
    """The paper's baseline: the estimate of `partitioned`, but the MDP is solved at each θ̂.

    Each solve starts from the policy in force.
    """
    return replace(_on_grid(family, period, grid, refine, bias, exponent), online=family)


def certainty_equivalent(
    family: Family, *, period: int | None = None, grid: Grid = None, refine: bool = False
) -> Controller:
    """Act optimally for the plain maximum-likelihood estimate.

    It can lock in: a wrong estimate may choose a policy whose data never refute it.
    """
    controller = _on_grid(family, period, grid, refine, 0.0, 0.5)
    return replace(controller, online=family) if refine else controller


def _on_grid(
    family: Family, period: int | None, grid: Grid, refine: bool, bias: Array, exponent: Array
) -> Controller:
    """The controller that holds the optimal policy of each grid point."""
    family, _ = centred(family)
    shape = grid_shape(family, grid)
    optima, policies = solve_at(family, family.grid(shape))
    period = max(4, policies.shape[1]) if period is None else period
    estimator = Estimator.of(family, shape, optima, bias, exponent)
    return Controller(
        estimator, policies, None, check_count("period", period, 1, MAX_PERIOD), bool(refine)
    )


_locate_all = jax.jit(jax.vmap(Partition.locate, (None, 0)))
