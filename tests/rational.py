"""Average costs in exact arithmetic: the independent answer that the solvers are held to."""

import itertools
from fractions import Fraction

import numpy as np


def fractions(array):
    return np.vectorize(lambda x: Fraction(float(x)), otypes=[object])(array)


def distributions(array):
    rows = fractions(array)
    return rows / rows.sum(-1, keepdims=True)


def solve_linear(matrix, right):
    table = np.concatenate([matrix, right], 1)
    for k in range(len(table)):
        pivot = next(i for i in range(k, len(table)) if table[i, k] != 0)
        table[[k, pivot]] = table[[pivot, k]]
        table[k] = table[k] / table[k, k]
        for i in range(len(table)):
            if i != k and table[i, k] != 0:
                table[i] = table[i] - table[i, k] * table[k]
    return table[:, len(matrix) :]


def limiting_matrix(chain):
    """By the textbook route: find the closed classes, then solve for each and for absorption."""
    size = len(chain)
    identity = fractions(np.eye(size))
    reach = np.linalg.matrix_power((chain != 0) | np.eye(size, dtype=bool), size)
    recurrent = (~reach | reach.T).all(1)
    limit = identity * 0
    for members in {tuple(np.flatnonzero(row)) for row in reach[recurrent]}:
        block = np.ix_(members, members)
        balance = (identity - chain)[block].T
        balance[0] = Fraction(1)
        limit[block] = solve_linear(balance, identity[: len(members), :1])[:, 0]
    if (transient := ~recurrent).any():
        leaving = (identity - chain)[np.ix_(transient, transient)]
        limit[transient] = solve_linear(leaving, chain[transient] @ limit)
    return limit


def gain_and_bias(chain, cost):
    limit = limiting_matrix(chain)
    gain = limit @ cost
    fundamental = fractions(np.eye(len(chain))) - chain + limit
    return gain, solve_linear(fundamental, (cost - gain)[:, None])[:, 0]


def gains_of_all_policies(transition, cost, allowed):
    transition, cost, states = distributions(transition), fractions(cost), np.arange(len(cost))
    return {
        policy: limiting_matrix(transition[states, policy]) @ cost[states, policy]
        for policy in itertools.product(*(np.flatnonzero(row).tolist() for row in allowed))
    }


def hard_model(rng, states, actions, coupling):
    """Many zeros, tied costs, forbidden actions, and some links as weak as `coupling`."""
    shape = (states, actions, states)
    weight = rng.integers(1, 4, shape) * (rng.random(shape) < rng.choice([0.0, 0.15, 0.4]))
    weight = weight + np.eye(states)[rng.integers(states, size=shape[:2])]
    weight = weight + coupling * rng.integers(1, 4, shape) * (rng.random(shape) < 0.2)
    allowed = rng.random(shape[:2]) < 0.85
    allowed[np.arange(states), rng.integers(actions, size=states)] = True
    return weight / weight.sum(-1, keepdims=True), rng.integers(-2, 4, shape[:2]) * 1.0, allowed
