"""A family of MDPs indexed by a parameter in a box."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxmdp._base import (
    Array,
    as_float,
    check_leaves,
    check_range,
    first_index,
    is_concrete,
    map_in_batches,
    program,
    pytree,
    static,
)
from jaxmdp.models._process import Process, is_valid
from jaxmdp.models._rows import check_finite

SURVEY_POINTS = 1024
MAX_PARAMETERS = 4096
_ENTRIES_PER_BATCH = 2**17
_MOST_AXES = 32


@pytree
class Family:
    """The MDPs `make_mdp(theta, *args)` for θ `[D]` between `lower` and `upper`.

    `make_mdp` must be traceable by JAX. `args` are leaves, so new values do not retrace.

    Attributes:
        cost_likelihood: `cost_likelihood(observed, mean)`, the log-density of an observed cost
            given the model's, such as `gaussian_costs(scale)`. Learners then use the costs too.
        finite: whether θ is the index of one of a few models; see `of_models`.

    >>> from jaxmdp import MDP
    >>> def coin(theta):
    ...     return MDP(jnp.tile(jnp.array([theta[0], 1 - theta[0]]), (2, 1, 1)), [[0], [1]])
    >>> Family(coin, 0.0, 1.0)(0.25).transition[0, 0].tolist()
    [0.25, 0.75]
    """

    make_mdp: Callable[..., Process] = static()
    lower: Array
    upper: Array
    args: tuple[Any, ...] = ()
    _: KW_ONLY
    cost_likelihood: Callable[[Array, Array], Array] | None = static(default=None)
    finite: bool = static(default=False)

    def __post_init__(self) -> None:
        for name in ("lower", "upper"):
            bound = getattr(self, name)
            if isinstance(bound, int | float | list | tuple | np.generic):
                vector = np.array(bound, float, ndmin=1) if is_concrete(bound) else jnp.array(bound)
                object.__setattr__(self, name, vector)

    @classmethod
    def of_models(
        cls,
        models: Sequence[Process],
        *,
        cost_likelihood: Callable[[Array, Array], Array] | None = None,
    ) -> "Family":
        """A finite set of MDPs of one shape. θ is the index of one of them."""
        if not models or not all(isinstance(model, Process) for model in models):
            raise ValueError("models must be a list of one or more MDPs")
        layouts = [
            (type(m), {k: np.shape(v) for k, v in vars(m).items() if v is not None}) for m in models
        ]
        for index, layout in enumerate(layouts):
            if layout != layouts[0]:
                raise ValueError(
                    f"models[{index}] has shapes {layout[1]}, but models[0] {layouts[0][1]}"
                )
        stack = jax.tree.map(lambda *leaves: np.stack(leaves), *models)
        return cls(
            _pick, 0, len(models) - 1, (stack,), cost_likelihood=cost_likelihood, finite=True
        )

    @property
    def num_free(self) -> int:
        """How many parameters are not fixed by equal bounds."""
        return int(np.less(*self.bounds()).sum())

    @property
    def num_parameters(self) -> int:
        return np.size(self.lower)

    def __call__(self, theta: Array) -> Process:
        """The MDP at `theta`. A concrete `theta` outside the box is refused."""
        (vector,) = as_float(jnp.atleast_1d(jnp.asarray(theta)))
        if vector.shape != (self.num_parameters,):
            raise ValueError(
                f"theta has shape {list(vector.shape)}, but the family has "
                f"{self.num_parameters} parameter(s)"
            )
        if is_concrete(theta, self.lower, self.upper):
            self.check_inside(np.asarray(theta, vector.dtype).reshape(-1))
        mdp = self.make_mdp(vector, *self.args)
        if not isinstance(mdp, Process):
            raise ValueError(
                f"make_mdp must return a jaxmdp.MDP or SparseMDP, not {type(mdp).__name__}"
            )
        return mdp

    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """`lower` and `upper` as host vectors."""
        return np.array(self.lower, float, ndmin=1), np.array(self.upper, float, ndmin=1)

    def grid(self, shape: tuple[int, ...]) -> np.ndarray:
        """Evenly spaced points `[prod(shape), D]` that reach the box's faces."""
        axes = map(np.linspace, *self.bounds(), shape)
        return np.stack(np.meshgrid(*axes, indexing="ij"), -1).reshape(-1, len(shape))

    def grid_shape(self, points: int) -> tuple[int, ...]:
        """The points per axis of a grid of about `points`. A fixed parameter gets one."""
        free = np.less(*self.bounds())
        side = max(2, round(points ** (1 / max(free.sum(), 1))))
        return tuple(side if varies else 1 for varies in free)

    def cost_precision(self, mean: Array) -> Array:
        """The Fisher information that one observed cost holds about its `mean`, elementwise."""
        density = self.cost_likelihood
        assert density is not None
        slope = jax.grad(lambda at: density(mean, at).sum())
        precision = -jax.jvp(slope, (mean,), (jnp.ones_like(mean),))[1]
        return jnp.nan_to_num(precision, posinf=0, neginf=0)

    def survey(self) -> np.ndarray:
        """The points `[n, D]` at which claims about the whole box are checked.

        A grid reaches the corners, or some of them if there are too many; as many scattered
        points break its regularity.
        """
        (lower, upper), rng = self.bounds(), np.random.default_rng(0)
        if self.finite:
            return np.arange(lower[0], upper[0] + 1)[:, None]
        scattered = rng.uniform(lower, upper, (SURVEY_POINTS, len(lower)))
        if len(lower) > _MOST_AXES or 2**self.num_free > SURVEY_POINTS:
            corners = np.where(rng.random(scattered.shape) < 0.5, lower, upper)
            return np.vstack([lower, upper, corners, scattered])
        return np.concatenate([self.grid(self.grid_shape(SURVEY_POINTS)), scattered])

    def map(
        self,
        function: Callable[..., Any],
        thetas: np.ndarray,
        *rows: np.ndarray,
        slopes: bool = False,
    ) -> Any:
        """`function(self(theta), *row)` for each θ, in compiled batches, as host arrays.

        With `slopes`, a scalar comes with its gradient in θ.
        """
        return map_in_batches(
            lambda *batch: _map(function, slopes, self, *batch), self._batch_size(), thetas, *rows
        )

    def batches(self, function: Callable[[Process], Any], thetas: np.ndarray) -> Iterator[Any]:
        """`map` a part at a time, for results too large to hold."""
        size = self._batch_size()
        return (self.map(function, thetas[at : at + size]) for at in range(0, len(thetas), size))

    def changes(self, function: Callable[[Process], Any], thetas: np.ndarray) -> Any:
        """Which entries of `function(self(theta))` are not the same for all `thetas`."""
        first = self.map(function, thetas[:1])
        changed = jax.tree.map(lambda leaf: np.zeros(leaf.shape[1:], bool), first)
        for found in self.batches(function, thetas):
            changed = jax.tree.map(lambda c, a, b: c | (a != b).any(0), changed, first, found)
        return changed

    def _batch_size(self) -> int:
        entries = int(_outcomes(self, self.bounds()[0]))
        return int(np.clip(_ENTRIES_PER_BATCH // entries, 1, 256))

    def check(self, thetas: np.ndarray | None = None) -> None:
        """Raise `ValueError` if the box is malformed or an MDP in it is invalid.

        The MDPs tried are those at `thetas`, by default the `survey`.
        """
        if not is_concrete(self, jnp.zeros(())):
            raise ValueError(
                "a family is checked, and its agents built, outside jit, vmap and grad"
            )
        if not isinstance(self.args, tuple):
            raise ValueError(f"args must be a tuple, not {type(self.args).__name__}")
        check_leaves("args", self.args, "bind sizes and text with functools.partial")
        self._check_box()
        thetas = self.survey() if thetas is None else thetas
        self._check_at(thetas[0])
        self._check_reach(thetas[0])
        try:
            valid = self.map(is_valid, thetas)
        except (TypeError, jax.errors.JAXIndexError) as error:
            raise ValueError(
                "make_mdp cannot be traced by JAX: use jax.numpy on theta, jnp.where in place "
                f"of `if`, and no sizes from args ({str(error).splitlines()[0]})"
            ) from error
        for theta in thetas[~valid]:
            self._check_at(theta)

    def _check_at(self, theta: np.ndarray) -> None:
        try:
            self(theta).check()
        except ValueError as error:
            raise ValueError(
                f"the family is invalid at theta = {describe(theta)}: {error}"
            ) from None

    def _check_reach(self, theta: np.ndarray) -> None:
        """JAX reads an index past the end as the last one, where NumPy objects."""
        try:
            self.make_mdp(np.asarray(as_float(theta)[0]), *self.args)
        except IndexError as error:
            raise ValueError(
                f"make_mdp reads past the end of an array; the bounds give theta {len(theta)} "
                f"parameter(s) ({error})"
            ) from error
        except (AttributeError, TypeError):
            pass  # It uses what only a JAX array has, such as `.at`.

    def _check_box(self) -> None:
        lower, upper = self.bounds()
        if lower.ndim != 1 or lower.shape != upper.shape or not 1 <= lower.size <= MAX_PARAMETERS:
            raise ValueError(
                f"lower and upper must be vectors of one length, from 1 to {MAX_PARAMETERS}; "
                f"their shapes are {list(lower.shape)} and {list(upper.shape)}"
            )
        check_finite("lower", lower, ("parameter",))
        check_finite("upper", upper, ("parameter",))
        if (lower > upper).any():
            (i,) = first_index(lower > upper)
            raise ValueError(f"lower[{i}] = {lower[i]:g} is above upper[{i}] = {upper[i]:g}")

    def check_inside(self, theta: np.ndarray) -> None:
        """Raise `ValueError` unless the vector `theta` lies in the box."""
        lower, upper = self.bounds()
        if self.finite and theta[0] % 1:
            raise ValueError(f"theta is the index of a model, so it cannot be {theta[0]:g}")
        # A bound that has been through float32 must still count as inside.
        slack = np.finfo(np.float32).eps * np.maximum(abs(lower), abs(upper))
        if (outside := ~((lower - slack <= theta) & (theta <= upper + slack))).any():
            (i,) = first_index(outside)
            raise ValueError(
                f"theta[{i}] = {theta[i]:g} is outside its bounds [{lower[i]:g}, {upper[i]:g}]"
            )


def describe(theta: Array, digits: int = 6) -> str:
    """θ as text for a message."""
    return "[" + ", ".join(f"{value:.{digits}g}" for value in np.ravel(theta)) + "]"


@program("function", "slopes")
def _map(
    function: Callable[..., Any], slopes: bool, family: Family, thetas: Array, *rows: Array
) -> Any:
    def at(theta: Array, *row: Array) -> Any:
        return function(family(theta), *row)

    return jax.vmap(jax.value_and_grad(at) if slopes else at)(thetas, *rows)


@program()
def _outcomes(family: Family, theta: Array) -> Array:
    return np.float32(np.size(family(theta).probability))


def _pick(theta: Array, models: Process) -> Process:
    return jax.tree.map(
        lambda leaf: jnp.asarray(leaf)[jnp.round(theta[0]).astype(jnp.int32)], models
    )


@dataclass(frozen=True)
class gaussian_costs:
    """The `cost_likelihood` of costs seen with normal noise of standard deviation `scale`."""

    scale: float

    def __post_init__(self) -> None:
        check_range("scale", self.scale, 0, np.inf, "()")

    def __call__(self, observed: Array, mean: Array) -> Array:
        return -0.5 * ((observed - mean) / self.scale) ** 2
