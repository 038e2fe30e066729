"""Control finite Markov processes that you do not fully know."""

from jaxmdp import adaptive, io, psr, report, testing, zoo
from jaxmdp.exact import (
    Evaluation,
    Solution,
    action_gaps,
    average_cost,
    evaluate,
    optimal_cost,
    solve,
    stationary_distribution,
)
from jaxmdp.models import MDP, POMDP, Family, validate
from jaxmdp.runner import (
    Agent,
    PeriodicAgent,
    Run,
    Simulator,
    Step,
    Transition,
    as_simulator,
    rollout,
    simulate,
)

__all__ = [
    "MDP",
    "POMDP",
    "Agent",
    "Evaluation",
    "Family",
    "PeriodicAgent",
    "Run",
    "Simulator",
    "Solution",
    "Step",
    "Transition",
    "action_gaps",
    "adaptive",
    "as_simulator",
    "average_cost",
    "evaluate",
    "io",
    "optimal_cost",
    "psr",
    "report",
    "rollout",
    "simulate",
    "solve",
    "stationary_distribution",
    "testing",
    "validate",
    "zoo",
]
