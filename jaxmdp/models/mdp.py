"""The dense Markov decision process."""

import jax
import jax.numpy as jnp
import numpy as np

from jaxmdp._base import Array, as_float, first_index, is_concrete, pytree
from jaxmdp.models._rows import check_finite, check_rows, check_shape, lists_to_arrays, normalise

_AXES = ("state", "action", "next state")


@pytree
class MDP:
    """A finite Markov decision process whose costs are to be minimised.

    Attributes:
        transition: `[S, A, S]` probabilities, next state last.
        cost: `[S, A]`, or `[S, A, S]` when it depends on the next state.
        allowed: bool `[S, A]`; all actions by default. The transitions and costs of a
            forbidden action are never read.
        start: `[S]` distribution of the first state; uniform by default.

    >>> MDP([[[0, 1]], [[1, 0]]], [[1], [3]]).num_states
    2
    """

    transition: Array
    cost: Array
    allowed: Array | None = None
    start: Array | None = None

    def __post_init__(self) -> None:
        lists_to_arrays(self)

    @classmethod
    def from_rewards(
        cls,
        transition: Array,
        reward: Array,
        allowed: Array | None = None,
        start: Array | None = None,
    ) -> "MDP":
        """The MDP whose cost is `-reward`."""
        given = cls(transition, reward)
        # A float factor, since negating an unsigned reward would wrap around.
        return cls(given.transition, -1.0 * given.cost, allowed, start)

    @property
    def num_states(self) -> int:
        return self.transition.shape[-1]

    @property
    def num_actions(self) -> int:
        return self.transition.shape[-2]

    def check(self) -> None:
        """Raise `ValueError` at the first fault. Under a JAX transform, only shapes are seen."""
        shape = np.shape(self.transition)
        if len(shape) != 3 or shape[0] != shape[2] or 0 in shape:
            raise ValueError(
                f"transition has shape {list(shape)}; it must be [states, actions, states], "
                "with the next state last"
            )
        check_shape("cost", self.cost, shape[:2], shape)
        if self.allowed is not None:
            check_shape("allowed", self.allowed, shape[:2])
        if self.start is not None:
            check_shape("start", self.start, shape[:1])
        if is_concrete(self):
            self._check_values()

    def _check_values(self) -> None:
        allowed = np.ones(self.cost.shape[:2], bool)
        if self.allowed is not None:
            allowed = np.asarray(self.allowed, bool)
        if (stuck := ~allowed.any(-1)).any():
            raise ValueError(f"state {first_index(stuck)[0]} has no allowed action")
        check_rows("transition", self.transition, _AXES, allowed)
        check_finite(
            "cost", self.cost, _AXES, allowed[..., None] if self.cost.ndim == 3 else allowed
        )
        if self.start is not None:
            check_rows("start", self.start, _AXES)

    def canonical(self) -> "MDP":
        """The same process with one float type, defaults filled in and rows rescaled to 1.

        A forbidden action becomes a free self-loop, and an invalid row becomes NaN.
        """
        transition, cost = as_float(self.transition, self.cost)
        states, dtype = self.num_states, transition.dtype
        allowed = jnp.ones(transition.shape[:2], bool)
        if self.allowed is not None:
            allowed = jnp.asarray(self.allowed, bool)
            stay = jnp.eye(states, dtype=dtype)[:, None]
            transition = jnp.where(allowed[..., None], transition, stay)
            cost = jnp.where(allowed[..., None] if cost.ndim == 3 else allowed, cost, 0)
        return MDP(
            normalise(transition), cost, allowed, start_distribution(self.start, states, dtype)
        )

    def is_finite(self) -> Array:
        """Whether a canonical MDP is valid: the traceable counterpart of `check`."""
        finite = [jnp.isfinite(leaf).all() for leaf in jax.tree.leaves(self)]
        return jnp.stack([*finite, jnp.any(jnp.asarray(self.allowed), -1).all()]).all()

    def expected_cost(self) -> Array:
        """The mean cost `[S, A]` of each state and action."""
        return self.cost if self.cost.ndim == 2 else (self.transition * self.cost).sum(-1)


def start_distribution(start: Array | None, states: int, dtype: np.dtype) -> Array:
    """`start` rescaled to sum to 1, or the uniform distribution."""
    if start is None:
        return jnp.full(states, 1 / states, dtype)
    return normalise(jnp.asarray(start, dtype))
