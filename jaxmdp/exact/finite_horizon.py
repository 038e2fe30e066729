"""A fixed number of steps, by backward induction."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np

from jaxmdp._base import Array, check_count, check_range, pytree
from jaxmdp.exact.policies import as_array, centred, checked_policy, follow, is_usable, typical
from jaxmdp.models import Process
from jaxmdp.models._rows import check_shape, normalise


@pytree
class FiniteSolution:
    """`policy` `[T, S]` for each step, and `value` `[T + 1, S]`, the cost to go from each step."""

    policy: Array
    value: Array


def solve_finite(
    mdp: Process, horizon: int, *, terminal: Array | None = None, discount: Array = 1.0
) -> FiniteSolution:
    """Minimise the cost of `horizon` steps, plus the `terminal` cost `[S]` of the last state.

    >>> from jaxmdp import MDP
    >>> solve_finite(MDP([[[0, 1]], [[1, 0]]], [[1], [3]]), 3).value[0].tolist()
    [5.0, 7.0]
    """
    terminal = _checked(mdp, terminal, discount)
    return _solve(mdp, terminal, discount, check_count("horizon", horizon))


def evaluate_finite(
    mdp: Process, policies: Array, *, terminal: Array | None = None, discount: Array = 1.0
) -> Array:
    """The cost to go `[T + 1, S]` of a policy for each step: int `[T, S]` or float `[T, S, A]`."""
    terminal, policies = _checked(mdp, terminal, discount), as_array(policies)
    if policies.ndim < 2 or len(policies) == 0:
        raise ValueError(
            f"policies has shape {list(policies.shape)}; it needs a policy for each step"
        )
    for step, policy in enumerate(policies if isinstance(policies, np.ndarray) else policies[:1]):
        try:
            checked_policy(mdp, policy)
        except ValueError as error:
            raise ValueError(f"at step {step}, {error}") from None
    return _evaluate(mdp, terminal, discount, policies)


def _checked(mdp: Process, terminal: Array | None, discount: Array) -> Array:
    mdp.check()
    check_range("discount", discount, 0, 1)
    terminal = as_array([0] * mdp.num_states if terminal is None else terminal)
    check_shape("terminal", terminal, (mdp.num_states,))
    check_range("terminal", terminal, -np.inf, np.inf, "()")
    return terminal


@jax.jit(static_argnames="horizon")
def _solve(mdp: Process, terminal: Array, discount: Array, horizon: int) -> FiniteSolution:
    mdp = mdp.canonical()

    def best(costs: Array, _: Array) -> Array:
        return jnp.where(jnp.asarray(mdp.allowed), costs, jnp.inf).argmin(-1).astype(jnp.int32)

    return _backwards(mdp, terminal, discount, best, jnp.zeros(horizon))


@jax.jit
def _evaluate(mdp: Process, terminal: Array, discount: Array, policies: Array) -> Array:
    mdp = mdp.canonical()
    if policies.ndim == 3:
        policies = normalise(policies.astype(mdp.cost.dtype))
    usable = jax.vmap(is_usable, (None, 0))(mdp, policies).all()
    value = _backwards(mdp, terminal, discount, lambda _, policy: policy, policies).value
    return value * jnp.where(usable, 1, jnp.nan)


def _backwards(
    mdp: Process,
    terminal: Array,
    discount: Array,
    choose: Callable[[Array, Array], Array],
    steps: Array,
) -> FiniteSolution:
    """Values are carried as a level and the differences from it, which decide the actions."""
    level_mdp, offset = centred(mdp)
    terminal, discount = (jnp.asarray(x, mdp.cost.dtype) for x in (terminal, discount))

    def back(
        carry: tuple[Array, Array], step: Array
    ) -> tuple[tuple[Array, Array], tuple[Array, Array]]:
        relative, level = carry
        costs = level_mdp.cost + discount * mdp.expect(relative)
        policy = choose(costs, step)
        chosen, level = follow(policy, costs), offset + discount * level
        shift = typical(chosen)
        return (chosen - shift, level + shift), (policy, chosen + level)

    last = terminal - typical(terminal), typical(terminal)
    policy, value = jax.lax.scan(back, last, steps, reverse=True)[1]
    return FiniteSolution(
        policy, jnp.vstack([value, terminal]) * jnp.where(mdp.is_finite(), 1, jnp.nan)
    )
