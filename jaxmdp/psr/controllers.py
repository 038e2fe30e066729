"""Finite-state controllers on a known POMDP: their exact value, and improving it by gradient."""

from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np

from jaxmdp._base import (
    Array,
    check_count,
    check_range,
    is_concrete,
    matmul,
    program,
    pytree,
    select,
    take,
)
from jaxmdp.exact import average_cost, evaluate_discounted
from jaxmdp.models import MDP, POMDP, Process, SparseMDP
from jaxmdp.models._rows import (
    check_rows,
    check_shape,
    lists_to_arrays,
    normalise,
)
from jaxmdp.runner import Transition
from jaxmdp.runner.seeds import as_key

_MOST_DENSE_STATES, _MOST_ENTRIES = 4096, 2**26
_ALWAYS_DENSE = 256


@pytree
class FiniteController:
    """An `Agent` with `N` nodes of memory.

    Each field holds indices, or probabilities along one more axis.

    Attributes:
        action: `[N]` or `[N, A]`.
        successor: `[N, O]` or `[N, O, N]`, the next node after each observation.
        start: a node, or `[N]`.
    """

    action: Array
    successor: Array
    start: Array = 0
    needs_observation: ClassVar = False

    def __post_init__(self) -> None:
        lists_to_arrays(self)

    @classmethod
    def random(cls, key: Array, pomdp: POMDP, nodes: int) -> "FiniteController":
        """A controller of random probabilities, for `improve_controller` to start from."""
        shapes = (nodes, pomdp.num_actions), (nodes, pomdp.num_observations, nodes), (nodes,)
        keys = jax.random.split(as_key(key), 3)
        return cls(
            *(jax.nn.softmax(jax.random.normal(*pair)) for pair in zip(keys, shapes, strict=True))
        )

    @property
    def num_observations(self) -> int:
        return self.successor.shape[1]

    @property
    def signature(self) -> list[Array]:
        """Numbers that tell this controller from another, for `jaxmdp.io.load`."""
        return [np.ravel(x) @ np.arange(np.size(x)) for x in (self.action, self.successor)]

    def init(self, key: Array) -> tuple[Array, Array]:
        key, draw = jax.random.split(key)
        return _draw(draw, jnp.asarray(self.start)), key

    def act(self, state: tuple[Array, Array], key: Array, observation: Array) -> Array:
        return _draw(key, take(self.action, state[0]))

    def update(self, state: tuple[Array, Array], transition: Transition) -> tuple[Array, Array]:
        key, draw = jax.random.split(state[1])
        node = _draw(draw, take(self.successor, state[0])[transition.next_observation])
        return jnp.where(transition.done, _draw(draw, jnp.asarray(self.start)), node), key

    def tables(self, pomdp: POMDP) -> list[tuple[str, Array, tuple[int, ...]]]:
        """Each field's name and value, and its shape as probabilities."""
        nodes = len(self.action)
        shapes = (nodes, pomdp.num_actions), (nodes, pomdp.num_observations, nodes), (nodes,)
        return [(*field, shape) for field, shape in zip(vars(self).items(), shapes, strict=True)]

    def check(self, pomdp: POMDP) -> None:
        """Raise `ValueError` unless it fits `pomdp`."""
        for name, table, shape in self.tables(pomdp):
            check_shape(name, table, shape[:-1], shape)
            if np.ndim(table) < len(shape):
                if not jnp.issubdtype(jnp.result_type(table), jnp.integer):
                    raise ValueError(
                        f"{name} must hold integers, or probabilities of shape {list(shape)}"
                    )
                check_range(name, table, 0, shape[-1] - 1)
            elif is_concrete(table):
                check_rows(name, table, ("node", "observation", "next node"))

    def randomised(self, pomdp: POMDP, dtype: Any) -> "FiniteController":
        """The same controller with probabilities in every field."""
        return FiniteController(
            *(
                jax.nn.one_hot(table, shape[-1], dtype=dtype)
                if np.ndim(table) < len(shape)
                else normalise(jnp.asarray(table, dtype))
                for _, table, shape in self.tables(pomdp)
            )
        )


def _draw(key: Array, choice: Array) -> Array:
    return (jax.random.categorical(key, jnp.log(choice)) if choice.ndim else choice).astype(
        jnp.int32
    )


def evaluate_controller(
    pomdp: POMDP, controller: FiniteController, discount: Array | None = None
) -> Array:
    """The controller's exact reward from the start: per step in the long run, or with a `discount`.

    Its node and the state form one chain. Differentiable in the POMDP, in the controller's
    probabilities and in the discount.

    >>> from jaxmdp import zoo
    >>> always_listen = FiniteController([0], [[0, 0]])
    >>> print(f"{evaluate_controller(zoo.tiger(), always_listen, 0.95):.1f}")
    -20.0
    """
    pomdp.check()
    controller.check(pomdp)
    if discount is not None:
        check_range("discount", discount, 0, 1, "[)")
    return _evaluate(pomdp, controller, discount)


@program()
def _evaluate(pomdp: POMDP, controller: FiniteController, discount: Array | None) -> Array:
    size = len(controller.action) * pomdp.num_states
    sparse = controller.action.ndim == 1 and controller.successor.ndim == 2 and size > _ALWAYS_DENSE
    width = max(pomdp.transition.shape[2], pomdp.num_observations)
    if 2 * size * width > _MOST_ENTRIES if sparse else size > _MOST_DENSE_STATES:
        raise ValueError(
            f"{len(controller.action):,} nodes on {pomdp.num_states:,} states are too many to "
            "evaluate exactly; simulate the controller instead"
        )
    chain = (_in_half_steps if sparse else _product_chain)(pomdp.canonical(), controller)
    policy = jnp.zeros(chain.num_states, jnp.int32)
    if discount is None:
        return -(1 + sparse) * average_cost(chain, policy)
    return -matmul(
        chain.start, evaluate_discounted(chain, policy, discount**0.5 if sparse else discount)
    )


def _product_chain(pomdp: POMDP, controller: FiniteController) -> Process:
    action, successor, start = vars(controller.randomised(pomdp, pomdp.reward.dtype)).values()
    rows = (*np.ogrid[: pomdp.num_states, : pomdp.num_actions, :1][:2], pomdp.successor)
    moves = (
        jnp.zeros_like(pomdp.reward, shape=(*pomdp.reward.shape, pomdp.num_states))
        .at[rows]
        .add(pomdp.transition)
    )
    chain = jnp.einsum(
        "na,sat,tao,nom->nsmt", action, moves, pomdp.observation, successor, precision="highest"
    )
    cost = -matmul(action, pomdp.reward.T).reshape(-1, 1)
    return MDP(
        chain.reshape(len(cost), 1, -1),
        cost,
        start=(start[:, None] * jnp.asarray(pomdp.start)).ravel(),
    )


def _in_half_steps(pomdp: POMDP, controller: FiniteController) -> Process:
    """A chain that moves the state and the node in turn, and so has few successors."""
    states, nodes = pomdp.num_states, len(controller.action)
    first, size = jnp.arange(nodes)[:, None, None] * states, nodes * states
    moves, arrived, seen = (
        table.swapaxes(0, 1)[controller.action]
        for table in (pomdp.transition, pomdp.successors(), pomdp.observation)
    )
    switched = controller.successor[:, None] * states + jnp.arange(states)[:, None]
    width = max(moves.shape[2], seen.shape[2])

    def stacked(*halves: Array) -> Array:
        rows = (half.reshape(size, 1, -1) for half in halves)
        return jnp.vstack(
            [jnp.pad(part, ((0, 0), (0, 0), (0, width - part.shape[2]))) for part in rows]
        )

    start = controller.start if controller.start.ndim else jax.nn.one_hot(controller.start, nodes)
    start = (start.astype(moves.dtype)[:, None] * jnp.asarray(pomdp.start)).ravel()
    cost = jnp.pad(-pomdp.reward.T[controller.action].ravel(), (0, size))[:, None]
    successor = stacked(size + first + arrived, switched).astype(jnp.int32)
    return SparseMDP(successor, stacked(moves, seen), cost, start=jnp.pad(start, (0, size)))


def improve_controller(
    pomdp: POMDP,
    controller: FiniteController,
    discount: Array | None = None,
    *,
    steps: int = 500,
    optimizer: Any = None,
) -> FiniteController:
    """The best controller met by gradient ascent on `evaluate_controller`, from `controller` on.

    Pure. It finds a local optimum, so `vmap` it over several `FiniteController.random`.

    Args:
        optimizer: an optax one, for the logits; by default Adam with a rate of 0.1.
    """
    import optax

    optimizer = optimizer or optax.adam(0.1, 0.8, 0.9, 1e-12)
    first = evaluate_controller(pomdp, controller, discount)
    controller = controller.randomised(pomdp, first.dtype)

    def value_of(logits: FiniteController) -> tuple[Array, FiniteController]:
        controller = jax.tree.map(jax.nn.softmax, logits)
        return _evaluate(pomdp, controller, discount), controller

    def ascend(_: Array, carry: tuple) -> tuple:
        logits, moments, best = carry
        found, slope = jax.value_and_grad(value_of, has_aux=True)(logits)
        change, moments = optimizer.update(jax.tree.map(jnp.negative, slope), moments, logits)
        logits = jax.tree.map(lambda a, b: jnp.clip(a + b, -12, 12), logits, change)
        return logits, moments, select(found[0] > best[0], found, best)

    # A sure choice has no gradient, so every other gets a small chance.
    logits = jax.tree.map(lambda table: jnp.log(table + 0.05 / table.shape[-1]), controller)
    start = logits, optimizer.init(logits), (first, controller)
    return jax.lax.fori_loop(0, check_count("steps", steps), ascend, start)[2][1]
