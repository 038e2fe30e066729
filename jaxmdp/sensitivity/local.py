"""The cost at one θ, and its derivatives. All of it is pure."""

import jax
import jax.numpy as jnp

from jaxmdp._base import Array, as_float, check_range, program, pytree
from jaxmdp.exact import (
    action_gaps,
    average_cost,
    evaluate_discounted,
    optimal_cost,
    solve,
    solve_discounted,
)
from jaxmdp.exact.evaluation import from_start
from jaxmdp.exact.policies import checked_policy
from jaxmdp.models import Family


@pytree
class Derivatives:
    """A scalar `cost` J with its `gradient` `[D]` and `hessian` `[D, D]` in θ.

    `elasticity` `[D]` is θ ∂J/∂θ / J, the per cent change of J for one per cent of each
    parameter. It is NaN where J is 0.
    """

    cost: Array
    gradient: Array
    hessian: Array
    elasticity: Array


def cost_at(
    family: Family, theta: Array, policy: Array | None = None, *, discount: Array | None = None
) -> Array:
    """J(`policy`, θ), or with no policy J*(θ)."""
    mdp = family(theta)
    if discount is None:
        return optimal_cost(mdp) if policy is None else average_cost(mdp, policy)
    if policy is not None:
        return from_start(mdp, evaluate_discounted(mdp, policy, discount))
    solution = solve_discounted(mdp, discount)
    return from_start(mdp, solution.value) * jnp.where(solution.converged, 1, jnp.nan)


def policy_at(
    family: Family, theta: Array, discount: Array | None, initial: Array | None = None
) -> Array:
    """An optimal policy: `initial` itself, if nothing beats it."""
    if discount is None:
        return solve(family(theta), initial=initial).policy
    return solve_discounted(family(theta), discount, initial=initial).policy


def derivatives(
    family: Family, theta: Array, policy: Array | None = None, *, discount: Array | None = None
) -> Derivatives:
    """The derivatives of J(`policy`, θ), or with no policy of J*(θ).

    At a switch of the optimal policy J* has a kink, and these are its derivatives on one side.

    >>> from jaxmdp import zoo
    >>> print(f"{derivatives(zoo.trap(), 0.8).elasticity[0]:.4f}")
    -0.4444
    """
    return _derivatives(family, *checked(family, theta, policy, discount), discount)


def checked(
    family: Family, theta: Array, policy: Array | None, discount: Array | None
) -> tuple[Array, Array | None]:
    """θ and the policy as arrays, checked now because a compiled function cannot raise."""
    mdp = family(theta)
    mdp.check()
    if discount is not None:
        check_range("discount", discount, 0, 1, "[)")
    (vector,) = as_float(jnp.atleast_1d(jnp.asarray(theta)))
    return vector, None if policy is None else checked_policy(mdp, policy)


@program()
def _derivatives(
    family: Family, theta: Array, policy: Array | None, discount: Array | None
) -> Derivatives:
    def slope(theta: Array) -> tuple[Array, tuple[Array, Array]]:
        cost, gradient = jax.value_and_grad(cost_at, 1)(family, theta, policy, discount=discount)
        return gradient, (cost, gradient)

    hessian, (cost, gradient) = jax.jacfwd(slope, has_aux=True)(theta)
    return Derivatives(
        cost, gradient, hessian, theta * gradient / jnp.where(cost == 0, jnp.nan, cost)
    )


def mismatch_loss(
    family: Family, assumed: Array, theta: Array, *, discount: Array | None = None
) -> Array:
    """What the optimal policy for `assumed` loses against the optimum when the truth is `theta`."""
    policy = policy_at(family, assumed, discount)
    return cost_at(family, theta, policy, discount=discount) - cost_at(
        family, theta, discount=discount
    )


def gaps_at(family: Family, theta: Array, *, discount: Array | None = None) -> Array:
    """What each action `[S, A]` loses, taken once, against the optimum; see `action_gaps`.

    `gaps_at(...) < epsilon` marks the ε-optimal actions of each state (Li and Hu, eq. 11). A
    policy is ε-optimal in their sense if it takes only those (eq. 12).
    """
    mdp = family(theta)
    if discount is None:
        return action_gaps(mdp)
    value, mdp = solve_discounted(mdp, discount).value, mdp.canonical()
    costs = mdp.expected_cost() + discount * mdp.expect_change(value)
    costs = jnp.where(jnp.asarray(mdp.allowed), costs, jnp.inf)
    return costs - costs.min(-1, keepdims=True)
