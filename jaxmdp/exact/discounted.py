"""Discounted cost."""

from jaxmdp._base import Array, check_range, pytree
from jaxmdp.exact.methods import optimise, values
from jaxmdp.exact.policies import checked_policy
from jaxmdp.exact.solver import checked_problem
from jaxmdp.models import Process


@pytree
class DiscountedSolution:
    """An optimal `policy` `[S]` and its `value` `[S]`; the rest is as in `Solution`."""

    policy: Array
    value: Array
    converged: Array
    residual: Array


def solve_discounted(
    mdp: Process,
    discount: Array,
    *,
    initial: Array | None = None,
    max_iterations: int | None = None,
    tolerance: Array = 0.0,
) -> DiscountedSolution:
    """Minimise E Σ `discount`ᵗ cost(t) from every state, for a discount in [0, 1).

    The options and the derivatives are as for `solve`; the discount is differentiable too. A
    `tolerance` leaves the value off by at most `tolerance` / (1 - `discount`).

    >>> from jaxmdp import MDP
    >>> solve_discounted(MDP([[[0, 1]], [[1, 0]]], [[3], [0]]), 0.5).value.tolist()
    [4.0, 2.0]
    """
    ending = _chance_of_ending(discount)
    found = optimise(checked_problem(mdp, initial, max_iterations, tolerance, ending))
    return DiscountedSolution(found.policy, found.bias, found.converged, found.residual)


def evaluate_discounted(mdp: Process, policy: Array, discount: Array) -> Array:
    """The discounted cost `[S]` of `policy`: int `[S]` actions, or float `[S, A]` probabilities."""
    mdp.check()
    return values(mdp, checked_policy(mdp, policy), _chance_of_ending(discount))[1]


def _chance_of_ending(discount: Array) -> Array:
    check_range("discount", discount, 0, 1, "[)")
    # Before any narrowing to float32, which would keep few of this number's digits.
    return 1 - discount
