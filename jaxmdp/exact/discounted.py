"""Discounted cost.

Discounting by γ is ending with probability 1 - γ at each step. In the MDP with a free last
state that stands for the end, the bias is the discounted value. So the average-cost solver
serves, with its accuracy and its derivatives, even where γ is within rounding of 1.
"""

import jax
import jax.numpy as jnp

from jaxmdp._base import Array, check_range, pytree
from jaxmdp.exact.policies import centred, checked_policy, under_policy
from jaxmdp.exact.search import optimise
from jaxmdp.exact.solver import starting_point
from jaxmdp.models import MDP


@pytree
class DiscountedSolution:
    """An optimal `policy` `[S]` and its `value` `[S]`; the rest is as in `Solution`."""

    policy: Array
    value: Array
    converged: Array
    residual: Array


def solve_discounted(
    mdp: MDP, discount: Array, *, initial: Array | None = None, max_iterations: int | None = None
) -> DiscountedSolution:
    """Minimise E Σ `discount`ᵗ cost(t) from every state, for a discount in [0, 1).

    The options and the derivatives are as for `solve`; the discount is differentiable too.

    >>> solve_discounted(MDP([[[0, 1]], [[1, 0]]], [[3], [0]]), 0.5).value.tolist()
    [4.0, 2.0]
    """
    return _solve(mdp, _chance_of_ending(discount), *starting_point(mdp, initial, max_iterations))


def evaluate_discounted(mdp: MDP, policy: Array, discount: Array) -> Array:
    """The discounted cost `[S]` of `policy`: int `[S]` actions, or float `[S, A]` probabilities."""
    mdp.check()
    return _evaluate(mdp, checked_policy(mdp, policy), _chance_of_ending(discount))


def _chance_of_ending(discount: Array) -> Array:
    check_range("discount", discount, 0, 1, "[)")
    # Before any narrowing to float32, which would keep few of this number's digits.
    return 1 - discount


@jax.jit
def _evaluate(mdp: MDP, policy: Array, ending: Array) -> Array:
    return _solve(under_policy(mdp, policy), ending, None, 1).value


@jax.jit
def _solve(mdp: MDP, ending: Array, initial: Array | None, limit: Array) -> DiscountedSolution:
    given = mdp.canonical()
    mdp, offset = centred(given)
    ending = jnp.where((ending > 0) & given.is_finite(), ending, jnp.nan).astype(mdp.cost.dtype)
    ends = jnp.full((*mdp.cost.shape, 1), ending)
    running = jnp.concatenate([(1 - ending) * mdp.transition, ends], -1)
    ended = MDP(
        jnp.concatenate([running, jnp.zeros_like(running[:1]).at[..., -1].set(1)]),
        jnp.pad(mdp.cost, ((0, 1), (0, 0))),
        jnp.pad(jnp.asarray(mdp.allowed), ((0, 1), (0, 0)), constant_values=True),
    )
    found = optimise(
        ended, None if initial is None else jnp.pad(initial, (0, 1)), limit, ending=True
    )
    value = found.bias[:-1] + offset / ending
    return DiscountedSolution(found.policy[:-1], value, found.converged, found.residual)
