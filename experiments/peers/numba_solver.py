"""Policy iteration as compiled loops. It assumes one closed class, and checks nothing."""

import numba
import numpy as np

from experiments.peers.numba_loops import compiled


@numba.njit(fastmath=True)
def solve_in_place(matrix, right):
    """Gaussian elimination with row swaps, which at these sizes beats calling LAPACK."""
    size = len(right)
    for k in range(size):
        pivot = k + np.argmax(np.abs(matrix[k:, k]))
        for j in range(k, size):
            matrix[k, j], matrix[pivot, j] = matrix[pivot, j], matrix[k, j]
        right[k], right[pivot] = right[pivot], right[k]
        top = matrix[k, k + 1 :]
        for i in range(k + 1, size):
            factor, row = matrix[i, k] / matrix[k, k], matrix[i, k + 1 :]
            for j in range(len(top)):
                row[j] -= factor * top[j]
            right[i] -= factor * right[k]
    for i in range(size - 1, -1, -1):
        for j in range(i + 1, size):
            right[i] -= matrix[i, j] * right[j]
        right[i] /= matrix[i, i]


@compiled
def policy_iteration(transition, cost):
    count, states, actions = cost.shape
    gains = np.zeros(count)
    for model in numba.prange(count):
        policy, bias, matrix = np.full(states, -1), np.zeros(states), np.empty((states, states))
        while True:
            changed = False
            for i in range(states):
                best, choice = np.inf, 0
                for action in range(actions):
                    value = cost[model, i, action]
                    for j in range(states):
                        value += transition[model, i, action, j] * bias[j]
                    if value < best:
                        best, choice = value, action
                changed, policy[i] = changed or choice != policy[i], choice
            if not changed:
                break
            for i in range(states):
                for j in range(states):
                    matrix[i, j] = (i == j) - transition[model, i, policy[i], j]
                matrix[i, 0], bias[i] = 1, cost[model, i, policy[i]]
            solve_in_place(matrix, bias)
            gains[model], bias[0] = bias[0], 0
    return gains


@compiled
def modified_policy_iteration(successor, probability, cost, tolerance):
    """One greedy backup, then eight sweeps, until the span of the residual is small."""
    states, actions, outcomes = successor.shape
    old, new, policy = np.zeros(states), np.zeros(states), np.zeros(states, np.int64)
    for sweep in range(10**9):
        for i in numba.prange(states):
            best = np.inf
            first, end = (0, actions) if sweep % 9 == 0 else (policy[i], policy[i] + 1)
            for action in range(first, end):
                value = cost[i, action]
                for k in range(outcomes):
                    value += probability[i, action, k] * old[successor[i, action, k]]
                if value < best:
                    best, policy[i] = value, action
            new[i] = best
        if sweep % 9 == 0 and (new - old).max() - (new - old).min() < tolerance:
            break
        old[:] = new - new[0]
    return (new - old).mean()


def batch(transition, cost, tolerance):
    return lambda: policy_iteration(transition, cost)


def sparse(mdp, tolerance, method):
    return lambda: modified_policy_iteration(mdp.successor, mdp.probability, mdp.cost, tolerance)
