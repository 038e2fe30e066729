"""Control finite Markov processes that you do not fully know."""

from typing import TYPE_CHECKING

from jaxmdp._lazy import lazily

if TYPE_CHECKING:
    from jaxmdp import adaptive, io, psr, report, sensitivity, testing, zoo
    from jaxmdp.exact import (
        DiscountedSolution,
        Evaluation,
        FiniteSolution,
        Solution,
        action_gaps,
        average_cost,
        evaluate,
        evaluate_discounted,
        evaluate_finite,
        optimal_cost,
        solve,
        solve_discounted,
        solve_finite,
        stationary_distribution,
    )
    from jaxmdp.models import MDP, POMDP, Family, Labels, Log, SparseMDP, gaussian_costs, validate
    from jaxmdp.runner import (
        Agent,
        Online,
        PeriodicAgent,
        Run,
        Simulator,
        Step,
        Transition,
        as_simulator,
        rollout,
        simulate,
        sweep,
    )

__all__ = [
    "MDP",
    "POMDP",
    "Agent",
    "DiscountedSolution",
    "Evaluation",
    "Family",
    "FiniteSolution",
    "Labels",
    "Log",
    "Online",
    "PeriodicAgent",
    "Run",
    "Simulator",
    "Solution",
    "SparseMDP",
    "Step",
    "Transition",
    "action_gaps",
    "adaptive",
    "as_simulator",
    "average_cost",
    "evaluate",
    "evaluate_discounted",
    "evaluate_finite",
    "gaussian_costs",
    "io",
    "optimal_cost",
    "psr",
    "report",
    "rollout",
    "sensitivity",
    "simulate",
    "solve",
    "solve_discounted",
    "solve_finite",
    "stationary_distribution",
    "sweep",
    "testing",
    "validate",
    "zoo",
]
__getattr__ = lazily(__name__, "models", "exact", "runner")


def __dir__() -> list[str]:
    return __all__
