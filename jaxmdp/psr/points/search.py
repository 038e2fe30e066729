"""Growing the set of points and tightening the bounds, in turn."""

import time
from collections.abc import Callable
from functools import partial

import numpy as np

from jaxmdp.psr.points.beliefs import Beliefs
from jaxmdp.psr.points.dynamics import Dynamics, Known
from jaxmdp.psr.points.lower import Lower
from jaxmdp.psr.points.upper import Upper
from jaxmdp.psr.points.walks import walk

_GROWTH, _FEWEST_NEW = 0.5, 32
_BACKUPS = 3
_MOST_CORNERS = 32
_WALKERS, _DEEPEST = 16, 100
# The rounds that may pass without a new point.
_MOST_IDLE = 8
_PRECISION = 1e-4


class Search:
    """Value iteration for at most `seconds`. Only a `Known` model has an `upper` bound."""

    def __init__(
        self, dynamics: Dynamics, discount: float, seed: list[int], seconds: float = np.inf
    ) -> None:
        self._deadline, self._discount = time.perf_counter() + seconds, discount
        self._random, self.beliefs = np.random.default_rng(seed), Beliefs(dynamics)
        self._rounding = 1e-10 * abs(dynamics.reward.max(0)).max() / (1 - discount)
        self._seconds = {"explore": 0.0, "lower": 0.0, "upper": 0.0}
        self._depth, self.upper = int(min(_DEEPEST, 2 + 2 / (1 - discount))), None
        if isinstance(dynamics, Known):
            if len(dynamics.start) <= _MOST_CORNERS:
                self.beliefs.add_new(np.eye(len(dynamics.start)), _MOST_CORNERS)
            self.upper = Upper(
                self.beliefs, dynamics, discount, self._rounding, time.perf_counter() + seconds / 8
            )
        self.lower = Lower(self.beliefs, discount)
        self._blind = self.lower.value[0]
        self._first_gap = 0 if self.upper is None else self.upper.value[0] - self._blind

    @property
    def witnesses(self) -> np.ndarray:
        return self.beliefs.dense[self.lower.witness]

    @property
    def tolerance(self) -> float:
        """A share of what planning has gained over the best single action, or could."""
        value = self.lower.value[0]
        scale = min(value - self._blind + self._first_gap, 10 * abs(value))
        return _PRECISION * scale + self._rounding

    def run(self, most_points: int) -> bool:
        """Search until the bounds meet, nothing is gained or time is up; say whether they met."""
        idle = 0
        # A last round after the bounds meet is cheap, and gains digits.
        while not (met := self._met()) or self._has_time(explore=2, lower=4 * _BACKUPS, upper=2):
            size = len(self.beliefs)
            wanted = min(most_points - size, max(_FEWEST_NEW, int(_GROWTH * size)))
            # New points pay only if there is time left to back them up.
            if wanted > 0 and self._has_time(explore=2, lower=4 * _BACKUPS, upper=2):
                self._timed("explore", partial(self._explore, wanted, most_points - size))
            before = self._bounds()
            for _ in range(_BACKUPS):
                if not self._has_time(lower=2) or self._ran_away():
                    return self._met()
                self._timed("lower", self.lower.improve)
            if self.upper is not None and self._has_time(lower=2, upper=2):
                self._timed("upper", self.upper.improve)
            gain = max(
                np.ptp(np.append(new[: len(old)] - old, [0] * (self.upper is not None)))
                for new, old in zip(self._bounds(), before, strict=True)
            )
            idle = 0 if len(self.beliefs) > size else idle + 1
            settled = idle >= 3 and gain <= self.tolerance * (1 - self._discount)
            if met or settled or idle >= (_MOST_IDLE if self.upper is None else 100 * _MOST_IDLE):
                break
        return self._met()

    def _met(self) -> bool:
        return (
            self.upper is not None and self.upper.value[0] - self.lower.value[0] <= self.tolerance
        )

    def _bounds(self) -> list[np.ndarray]:
        return [bound.value for bound in (self.lower, self.upper) if bound is not None]

    def _ran_away(self) -> bool:
        """Whether a value is far beyond any that rewards allow, as a noisy model's can be."""
        most = abs(self.beliefs.dynamics.reward).sum(1).max() / (1 - self._discount)
        return bool(self.lower.value.max() > 10 * most)

    def _has_time(self, **times: int) -> bool:
        needed = sum(count * self._seconds[step] for step, count in times.items())
        return time.perf_counter() + needed < self._deadline

    def _timed(self, name: str, step: Callable[[], None]) -> None:
        begun = time.perf_counter()
        step()
        self._seconds[name] = time.perf_counter() - begun

    def _explore(self, wanted: int, room: int) -> None:
        depth, size = self._depth, len(self.beliefs)
        walkers = max(_WALKERS, 4 * wanted // depth)
        path, actions = walk(
            self._random, self.beliefs, self.lower, self.upper, depth, walkers, self.tolerance
        )
        # Each walk is cut short by chance, so that early steps weigh as the discount says.
        lateness = np.arange(1, depth + 1)[:, None] / self._random.exponential(size=walkers)
        if self.upper is not None and self.lower.value[0] <= self._blind + self._rounding:
            # No plan has paid yet, so the way to the best reward met is kept whole.
            paid = np.einsum("twb,twb->tw", path[:-1], self.beliefs.dynamics.reward[actions[1:]])
            step, walker = np.unravel_index(paid.argmax(), paid.shape)
            self.beliefs.add_new(path[step::-1, walker], room)
        self.beliefs.add_new(
            path.reshape(lateness.size, -1)[np.argsort(lateness.ravel())],
            min(wanted, size + room - len(self.beliefs)),
        )
        self.lower.take_in(actions[:, :_WALKERS], path[-1, :_WALKERS])
        if len(self.beliefs) < size + wanted:
            self._depth = min(2 * depth, _DEEPEST)
