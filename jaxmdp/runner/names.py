"""Turning a user's labels into indices and back."""

from collections.abc import Hashable, Sequence
from typing import Any


class Names:
    """The indices of a set of labels; with none, the indices are their own names."""

    def __init__(self, kind: str, labels: Sequence[Hashable] | None, size: int | None) -> None:
        self._kind, self._labels = kind, labels
        self._indices = {label: index for index, label in enumerate(labels or ())}
        self.size = len(labels) if labels else size or 2**31 - 1
        if labels and (len(self._indices), size or self.size) != (self.size, self.size):
            raise ValueError(
                f"the agent needs {size or self.size} different {kind} labels, not {list(labels)}"
            )

    def index(self, name: Any) -> int:
        if self._labels:
            if name not in self._indices:
                raise ValueError(
                    f"unknown {self._kind} {name!r}; the labels are {list(self._labels)}"
                )
            return self._indices[name]
        if not (hasattr(name, "__index__") and 0 <= name < self.size):
            raise ValueError(
                f"an {self._kind} is a whole number from 0 to {self.size - 1}, not {name!r}"
            )
        return int(name)

    def of_log(self, names: Sequence[Any]) -> list[int]:
        """The indices of a log's labels, which are numbers wherever they looked like numbers."""
        if not self._labels and any(isinstance(name, str) for name in names):
            raise ValueError(f"the log names each {self._kind}, so give the agent labels too")
        own = {str(label): label for label in self._indices}
        return [self.index(own.get(str(name), name)) for name in names]

    def name(self, index: int) -> Any:
        if not 0 <= index < self.size:
            raise ValueError(f"the agent chose {self._kind} {index}, which does not exist")
        return self._labels[index] if self._labels else index
