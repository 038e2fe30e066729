"""QuantEcon has no average cost, so it gets a discount near 1. Building models is not timed."""

import numpy as np
import scipy.sparse
from quantecon.markov import DiscreteDP

ENDING = 1e-7


def batch(transition, cost, tolerance):
    problems = [DiscreteDP(-c, p, 1 - ENDING) for p, c in zip(transition, cost, strict=True)]
    return lambda: [-ENDING * problem.solve("pi").v[0] for problem in problems]


def sparse(mdp, tolerance, method):
    states, actions, outcomes = mdp.successor.shape
    rows = (
        mdp.probability.ravel(),
        mdp.successor.ravel(),
        outcomes * np.arange(states * actions + 1),
    )
    matrix = scipy.sparse.csr_matrix(rows, (states * actions, states))
    problem = DiscreteDP(
        -mdp.cost.ravel(), matrix, 1 - ENDING, *np.indices((states, actions)).reshape(2, -1)
    )
    return lambda: (
        -ENDING * problem.solve(method, np.zeros(states), epsilon=tolerance / ENDING).v[0]
    )
