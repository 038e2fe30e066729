"""The lower bound: vectors that are each worth at most what some policy earns from every state."""

import numpy as np

from jaxmdp.psr.points.beliefs import Beliefs
from jaxmdp.psr.points.dynamics import by_action

_BLIND_SWEEPS = 200


class Lower:
    """The `vectors` `[V, S]` with the `action` that each begins with; `value` `[N]` is the most
    that they give at each point, and `worth` what they last gave at each successor. `witness`
    `[V]` is a point at which each is best."""

    def __init__(self, beliefs: Beliefs, discount: float) -> None:
        self._beliefs, self._discount = beliefs, discount
        self._sweeps = int(np.clip(0.1 / (1 - discount), 8, 48))
        action, self.worth = np.arange(len(beliefs.dynamics.reward)), np.zeros(0)
        vectors = 0 * beliefs.dynamics.reward
        for _ in range(_BLIND_SWEEPS):
            last, vectors = vectors, self._back_up_blindly(vectors, action)
        self._keep_best(
            np.vstack(list(map(self.with_the_rest, vectors[:, None], last[:, None]))), action
        )

    def take_in(self, actions: np.ndarray, ends: np.ndarray) -> None:
        """Take in new points, and the plans of repeating some walks whatever is observed.

        These carry a far reward back to the start at once.

        Args:
            actions: `[steps, walks]`.
            ends: `[walks, S]`, the beliefs that they ended in.
        """
        plans = [self.vectors[(ends @ self.vectors.T).argmax(1)]]
        for action in actions[::-1]:
            plans.append(self._back_up_blindly(plans[-1], action))
        self._keep_best(
            np.vstack([self.vectors, *plans[1:]]), np.append(self.action, actions[::-1])
        )

    def improve(self) -> None:
        """Back up every point, then follow the plans that this gives for some more steps."""
        beliefs = self._beliefs
        best, self.worth = beliefs.successors.best(self.vectors)
        action = beliefs.action_values(self.worth, self._discount).argmax(1)
        following = beliefs.successor[np.arange(len(action)), action]
        first, plan = distinct_plans(action, best[following])
        action, following = action[first], following[first]
        backed_up = self.back_up(self.vectors, action, best[following])
        # The new plans close into a graph: a successor that is no point takes the plan of a point
        # that shared its old vector.
        heir = plan[np.where(beliefs.same < 0, self.witness[best], beliefs.same)]
        followed, successor = backed_up, heir[following]
        for _ in range(self._sweeps):
            last, followed = followed, self.back_up(followed, action, successor)
        followed = self.with_the_rest(followed, last, 0)
        self._keep_best(
            np.vstack([followed, backed_up, self.vectors]),
            np.concatenate([action, action, self.action]),
        )

    def back_up(self, vectors: np.ndarray, action: np.ndarray, choice: np.ndarray) -> np.ndarray:
        """The value of each `action`, if outcome o leads on to `vectors[choice[:, o]]`."""
        dynamics = self._beliefs.dynamics
        future = by_action(action, lambda one, own: dynamics.back(vectors, one, choice[own]))
        return dynamics.reward[action] + self._discount * future

    def _back_up_blindly(self, vectors: np.ndarray, action: np.ndarray) -> np.ndarray:
        dynamics = self._beliefs.dynamics
        future = by_action(action, lambda one, own: dynamics.back_blindly(vectors[own], one))
        return dynamics.reward[action] + self._discount * future

    def with_the_rest(
        self, vectors: np.ndarray, last: np.ndarray, least: float = -np.inf
    ) -> np.ndarray:
        """Add MacQueen's lower bound on what endless further sweeps would."""
        change = vectors - last
        if not self._beliefs.dynamics.positive:
            change = self._beliefs.dense @ change.T
        rest = max(change.min(), least) * self._discount / (1 - self._discount)
        return vectors + rest * self._beliefs.dynamics.unit

    def _keep_best(self, vectors: np.ndarray, action: np.ndarray) -> None:
        owner, self.value = self._beliefs.points.best(vectors)
        kept, self.witness = np.unique(owner, return_index=True)
        self.vectors, self.action = vectors[kept], action[kept]


def distinct_plans(action: np.ndarray, choice: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One row for each different plan, and which of them each row has."""
    names = action + choice @ np.random.default_rng(0).integers(2**62, size=choice.shape[1])
    return np.unique(names, return_index=True, return_inverse=True)[1:]
