"""Stationary distributions, policy evaluation and optimal control of a known model."""

from jaxmdp.exact.evaluation import Evaluation, average_cost, evaluate, stationary_distribution
from jaxmdp.exact.solver import Solution, action_gaps, optimal_cost, solve

__all__ = [
    "Evaluation",
    "Solution",
    "action_gaps",
    "average_cost",
    "evaluate",
    "optimal_cost",
    "solve",
    "stationary_distribution",
]
