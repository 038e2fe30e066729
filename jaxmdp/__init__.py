"""Control finite Markov processes that you do not fully know."""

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
from jaxmdp import adaptive, zoo
from jaxmdp.runner import Agent, PeriodicAgent, Run, Simulator, Step, Transition, as_simulator, rollout, simulate
