"""What a real system did."""

from dataclasses import KW_ONLY, dataclass

import numpy as np

from jaxmdp._base import Array, first_index, pytree, static
from jaxmdp.models._rows import check_finite, check_shape, lists_to_arrays

_MOST_LABELS = 2**12


@dataclass(frozen=True)
class Labels:
    """Names for a model's indices. In an MDP the observations are the states."""

    states: tuple[str, ...]
    actions: tuple[str, ...]
    observations: tuple[str, ...] = ()

    @classmethod
    def numbered(cls, model: Array) -> "Labels":
        """Each index of `model` as its own name."""
        sizes = model.num_states, model.num_actions, getattr(model, "num_observations", 0)
        return cls(*(tuple(map(str, range(size))) for size in sizes))

    @property
    def seen(self) -> tuple[str, ...]:
        """The names of what an agent observes."""
        return self.observations or self.states

    def __post_init__(self) -> None:
        for field, names in vars(self).items():
            listed = names.tolist() if hasattr(names, "tolist") else names
            object.__setattr__(self, field, tuple(listed))


@pytree
class Log:
    """Steps in the order they happened; each field is `[T]`. In an MDP an observation is a state.

    Attributes:
        cost: if it was recorded.
        done: whether the step was the last of its episode.
        row: where each step stands in its file, for messages.
        labels: the names of its actions and observations, if it was read with its own.

    >>> len(Log.of_path([0, 1, 1], [1, 0]))
    2
    """

    observation: Array
    action: Array
    next_observation: Array
    cost: Array | None = None
    _: KW_ONLY
    done: Array | None = None
    row: Array | None = None
    labels: Labels | None = static(default=None)

    def __post_init__(self) -> None:
        lists_to_arrays(self)

    @classmethod
    def of_path(cls, observations: Array, actions: Array, costs: Array | None = None) -> "Log":
        """One unbroken run: T + 1 observations, and the T actions and costs between them."""
        check_shape("actions", actions, (len(observations) - 1,))
        return cls(observations[:-1], actions, observations[1:], costs)

    def __len__(self) -> int:
        return len(self.action)

    def sizes(self) -> tuple[int, int]:
        """The numbers of observations and of actions, by the labels or else by the indices."""
        if self.labels:
            return len(self.labels.seen), len(self.labels.actions)
        self.check(_MOST_LABELS, _MOST_LABELS)
        before, actions, after = self.indices().max(1) + 1
        return int(max(before, after)), int(actions)

    def place(self, step: int) -> str:
        return f"step {step}" if self.row is None else f"row {self.row[step]}"

    def describe(self, step: int) -> str:
        """A step as text for a message."""
        return (
            f"{self.place(step)}: the move from state {self.observation[step]} to state "
            f"{self.next_observation[step]} under action {self.action[step]} (counted from 0)"
        )

    def check(self, observations: int, actions: int, needs_costs: bool = False) -> None:
        """Raise `ValueError`, naming the step, unless the log fits a model of these sizes."""
        if np.ndim(self.action) != 1 or len(self) == 0:
            raise ValueError("a log needs at least one step, and a vector for each field")
        for name, values in vars(self).items():
            if values is not None and name != "labels":
                check_shape(name, values, (len(self),))
                check_finite(name, values, ("step",))
        if needs_costs and self.cost is None:
            raise ValueError("costs are to be learned, but the log holds none")
        sizes = {"observation": observations, "action": actions, "next_observation": observations}
        for name, size in sizes.items():
            values = np.asarray(getattr(self, name))
            if (bad := (values < 0) | (values >= size) | (values % 1 != 0)).any():
                (step,) = first_index(bad)
                raise ValueError(
                    f"{self.place(step)}: {name} is {values[step]}, not one of 0 to {size - 1}"
                )

    def indices(self) -> np.ndarray:
        """int `[3, T]`: the observations, actions and next observations."""
        return np.array([self.observation, self.action, self.next_observation], np.int32)

    def ends(self) -> np.ndarray:
        """bool `[T]`: `done`, or no end at all."""
        return np.zeros(len(self), bool) if self.done is None else np.asarray(self.done, bool)

    def grouped(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The distinct `indices` `[3, n]`, with the mean cost of each and how often it occurs."""
        indices = self.indices()
        shape = indices.max(1) + 1
        keys, group, times = np.unique(
            np.ravel_multi_index(indices, shape), return_inverse=True, return_counts=True
        )
        total = np.bincount(group, np.zeros(len(self)) if self.cost is None else self.cost)
        return (
            np.array(np.unravel_index(keys, shape), np.int32),
            total / times,
            times.astype(np.int32),
        )
