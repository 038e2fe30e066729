"""Stationary distributions, policy evaluation and optimal control of a known model."""

from jaxmdp.exact.discounted import DiscountedSolution, evaluate_discounted, solve_discounted
from jaxmdp.exact.evaluation import Evaluation, average_cost, evaluate, stationary_distribution
from jaxmdp.exact.finite_horizon import FiniteSolution, evaluate_finite, solve_finite
from jaxmdp.exact.solver import Solution, action_gaps, optimal_cost, solve

__all__ = [
    "DiscountedSolution",
    "Evaluation",
    "FiniteSolution",
    "Solution",
    "action_gaps",
    "average_cost",
    "evaluate",
    "evaluate_discounted",
    "evaluate_finite",
    "optimal_cost",
    "solve",
    "solve_discounted",
    "solve_finite",
    "stationary_distribution",
]
