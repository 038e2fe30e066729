"""Predictive state representations: building a state from actions and observations."""

from jaxmdp.psr.alphabet import Alphabet, find_alphabet
from jaxmdp.psr.conversion import from_pomdp
from jaxmdp.psr.histories import StateHistories, state_histories
from jaxmdp.psr.learning import learn
from jaxmdp.psr.model import PSR
from jaxmdp.psr.planning import Plan, learn_and_plan, plan
from jaxmdp.psr.q_learning import QLearning, cmac, q_learning
from jaxmdp.psr.state_history import Learned, learn_state_histories

__all__ = [
    "PSR",
    "Alphabet",
    "Learned",
    "Plan",
    "QLearning",
    "StateHistories",
    "cmac",
    "find_alphabet",
    "from_pomdp",
    "learn",
    "learn_and_plan",
    "learn_state_histories",
    "plan",
    "q_learning",
    "state_histories",
]
