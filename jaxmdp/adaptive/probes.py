"""How far the cost strays within boxes of θ, from values and slopes on a lattice in each."""

import itertools
from dataclasses import dataclass

import numpy as np

from jaxmdp._base import first_index, pytree
from jaxmdp.adaptive.landscape import Landscape, solve_at
from jaxmdp.exact import average_cost
from jaxmdp.models.family import describe

# Unless they are proved, bounds are held with room for what lies between the points tried.
_MARGIN = 0.95


@pytree
class Boxes:
    """Boxes `[n, D]`, the optimal policy and J* at their centres, and what was found in them.

    Attributes:
        deviation: the worst left side of eqs. 2 and 3.
        loss: the worst J(policy, θ) - J*(θ).
        error: the least ε that the box meets.
        axis: the one to cut.
    """

    lower: np.ndarray
    upper: np.ndarray
    policy: np.ndarray
    optimal_cost: np.ndarray
    deviation: np.ndarray
    loss: np.ndarray
    error: np.ndarray
    axis: np.ndarray


@dataclass(frozen=True)
class Prober:
    """Judges boxes by the loss, or else by eqs. 2 and 3; with a `lipschitz` bound, rigorously."""

    landscape: Landscape
    by_loss: bool
    lipschitz: np.ndarray | None

    def probe(self, lower: np.ndarray, upper: np.ndarray, home: np.ndarray | None = None) -> Boxes:
        """Try three points an axis in each box, and the survey's points whose `home` it is."""
        family, width = self.landscape.family, upper - lower
        ticks = [(0, 0.5, 1) if varies else (0.5,) for varies in np.less(*family.bounds())]
        lattice = np.array(list(itertools.product(*ticks)))
        thetas = (1 - lattice) * lower[:, None] + lattice * upper[:, None]
        policy, values, slopes = self._evaluate(thetas)
        centre = values[0, :, len(lattice) // 2]
        found = _measures(values - centre[:, None])
        rises = _measures(slopes * width[:, None] / 4)

        # Each point stands for those within a quarter of the box of it; its tangent shows a peak.
        climb = np.maximum(rises * (lattice < 1), -rises * (lattice > 0)).sum(-1)
        worst, bound = found.max(-1), (found + climb).max(-1)
        if self.lipschitz is not None:
            worst = bound = worst + np.outer([1, 1, 1, 1, 2], self._reach(width / 4))
        if home is not None and (inside := home >= 0).any():
            points, home = self.landscape.points[inside], home[inside]
            held = family.map(average_cost, points, policy[home], slopes=True)[0]
            surveyed = _measures(np.stack([self.landscape.optima[inside], held]) - centre[home])
            np.maximum.at(worst.T, home, surveyed.T)

        judged = slice(4, 5) if self.by_loss else slice(0, 4)
        error = np.maximum(worst, bound)[judged].max(0) * (1 if self.by_loss else 2)
        axis = self._axis(found[judged], rises[judged], list(map(len, ticks)), width, error)
        error = np.nan_to_num(error, nan=np.inf) / (_MARGIN if self.lipschitz is None else 1)
        return Boxes(lower, upper, policy, centre, worst[:4].max(0), worst[4], error, axis)

    def _evaluate(self, thetas: np.ndarray) -> tuple[np.ndarray, ...]:
        """Each box's policy, then J* and that policy's cost `[2, n, P]`, and their slopes."""
        family, (boxes, points, size) = self.landscape.family, thetas.shape
        # Neighbouring boxes share their faces, and often their policies.
        distinct, place = np.unique(thetas.reshape(-1, size), axis=0, return_inverse=True)
        policies, optimal = np.unique(solve_at(family, distinct)[1], axis=0, return_inverse=True)
        optimal = optimal[place].reshape(boxes, points)
        held = optimal[:, points // 2]
        pairs = np.stack([optimal, held[:, None].repeat(points, 1)]) * len(distinct)
        needed, back = np.unique(pairs + place.reshape(boxes, points), return_inverse=True)
        which, where = np.divmod(needed, len(distinct))
        values, slopes = family.map(average_cost, distinct[where], policies[which], slopes=True)
        # A family may have no derivative on a face of its box.
        slopes = np.nan_to_num(slopes, posinf=0, neginf=0)
        self._check_slopes(distinct[where], slopes)
        return policies[held], values[back], slopes[back]

    def _reach(self, distance: np.ndarray) -> np.ndarray:
        """The most that a cost can change over `distance` `[n, D]`."""
        bound = np.asarray(self.lipschitz)
        return distance @ bound if bound.ndim else bound * np.linalg.norm(distance, axis=1)

    def _check_slopes(self, thetas: np.ndarray, slopes: np.ndarray) -> None:
        if self.lipschitz is None:
            return
        slopes = abs(slopes) * np.less(*self.landscape.family.bounds())
        steepness = slopes if self.lipschitz.ndim else np.linalg.norm(slopes, axis=1)
        if (steeper := steepness > 1.001 * self.lipschitz).any():
            index = first_index(steeper)
            raise ValueError(
                f"lipschitz = {describe(self.lipschitz)} is no bound: a policy's cost has slope "
                f"{steepness[index]:.4g} at theta = {describe(thetas[index[0]])}"
            )

    def _axis(
        self,
        found: np.ndarray,
        rises: np.ndarray,
        shape: list[int],
        width: np.ndarray,
        error: np.ndarray,
    ) -> np.ndarray:
        """The axis along which the cost moves most, by slopes or by steps between points."""
        shaped = found.reshape(*found.shape[:2], *shape)
        steps = [
            abs(np.diff(shaped, axis=2 + d)).reshape(*found.shape[:2], -1)
            for d in range(len(shape))
        ]
        variation = np.stack([step.max((0, 2), initial=0) for step in steps], 1)
        variation = np.maximum(variation, abs(rises).max((0, 2)))
        if self.lipschitz is not None:
            variation += self.lipschitz * width / 2
        lower, upper = self.landscape.family.bounds()
        # Where the lattice sees little of what the survey found, it cannot name the axis.
        informed = variation.max(1, keepdims=True) > error[:, None] / 16
        return np.where(
            informed, variation, width / np.where(upper > lower, upper - lower, 1)
        ).argmax(1)


def _measures(costs: np.ndarray) -> np.ndarray:
    """From J* and a policy's cost: both with either sign, and the loss."""
    return np.concatenate([costs, -costs, costs[1:] - costs[:1]])
