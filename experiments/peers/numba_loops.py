"""Compiled loops, parallel over seeds. Each returns a figure per seed to check against."""

import numba
import numpy as np

compiled = numba.njit(parallel=True, fastmath=True)


@numba.njit(inline="always")
def draw(cumulative, state, action):
    uniform, index = np.random.random(), 0  # noqa: NPY002, as Numba keeps one per thread
    while index < cumulative.shape[2] - 1 and uniform >= cumulative[state, action, index]:
        index += 1
    return index


@compiled
def control(transition, cost, logs, penalty, policy, period, seeds, steps):
    """The average cost. `logs` is float32 `[S, A, S, G]`; `transition` is cumulative."""
    average = np.zeros(seeds)
    for seed in numba.prange(seeds):
        scores = np.zeros(len(penalty), np.float32)
        state, best, total = 0, 0, 0.0
        for step in range(steps):
            if step % period == 0:
                weight, top = np.float32(np.sqrt(step)), np.float32(-1e30)
                for point in range(len(scores)):
                    value = scores[point] - weight * penalty[point]
                    if value > top:
                        top, best = value, point
            action = policy[best, state]
            arrived = draw(transition, state, action)
            total += cost[state, action, arrived]
            row = logs[state, action, arrived]
            for point in range(len(scores)):
                scores[point] += row[point]
            state = arrived
        average[seed] = total / steps
    return average


@compiled
def q_learning(transition, observation, reward, event, successor, initial, seeds, steps):
    """The reward per step of training. `transition` and `observation` are cumulative."""
    average, actions = np.zeros(seeds), reward.shape[1]
    for seed in numba.prange(seeds):
        q = np.full((len(successor), actions), initial, np.float32)
        state, history, total = 0, 0, 0.0
        for _ in range(steps):
            action = 0
            for other in range(1, actions):
                if q[history, other] > q[history, action]:
                    action = other
            if np.random.random() < 0.01:  # noqa: NPY002
                action = np.random.randint(actions)  # noqa: NPY002
            arrived = draw(transition, state, action)
            following = successor[history, event[state, action, draw(observation, arrived, action)]]
            future = q[following, 0]
            for other in range(1, actions):
                future = max(future, q[following, other])
            q[history, action] += 0.125 * (
                reward[state, action] + 0.9 * future - q[history, action]
            )
            total += reward[state, action]
            state, history = arrived, following
        average[seed] = total / steps
    return average
