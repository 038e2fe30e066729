"""Predictive state representations: building a state from actions and observations."""

from jaxmdp.psr.alphabet import Alphabet
from jaxmdp.psr.branching import learn_state_histories
from jaxmdp.psr.controllers import FiniteController, evaluate_controller, improve_controller
from jaxmdp.psr.conversion import from_pomdp
from jaxmdp.psr.exploration import find_alphabet, random_run
from jaxmdp.psr.from_log import Curve, LearnedPolicy, learn_policy
from jaxmdp.psr.graph import PolicyGraph, policy_graph
from jaxmdp.psr.histories import StateHistories, state_histories
from jaxmdp.psr.learned import Learned, Spectrum
from jaxmdp.psr.learning import learn
from jaxmdp.psr.likelihood import learn_likelihood
from jaxmdp.psr.model import PSR
from jaxmdp.psr.model_based import history_mdp, model_based
from jaxmdp.psr.planning import Plan, learn_and_plan, plan
from jaxmdp.psr.point_based import point_based
from jaxmdp.psr.policies import VectorPolicy
from jaxmdp.psr.q_learning import QLearning, cmac, q_learning
from jaxmdp.psr.solving import POMDPSolution, solve_pomdp
from jaxmdp.psr.spectral import learn_spectral
from jaxmdp.psr.spelling import spell
from jaxmdp.psr.trace import Trace

__all__ = [
    "PSR",
    "Alphabet",
    "Curve",
    "FiniteController",
    "Learned",
    "LearnedPolicy",
    "POMDPSolution",
    "Plan",
    "PolicyGraph",
    "QLearning",
    "Spectrum",
    "StateHistories",
    "Trace",
    "VectorPolicy",
    "cmac",
    "evaluate_controller",
    "find_alphabet",
    "from_pomdp",
    "history_mdp",
    "improve_controller",
    "learn",
    "learn_and_plan",
    "learn_likelihood",
    "learn_policy",
    "learn_spectral",
    "learn_state_histories",
    "model_based",
    "plan",
    "point_based",
    "policy_graph",
    "q_learning",
    "random_run",
    "solve_pomdp",
    "spell",
    "state_histories",
]
