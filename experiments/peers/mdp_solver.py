"""mdpsolver's modified policy iteration for average reward. Only its C++ core is timed."""

import mdpsolver
import numpy as np

from experiments.common import Measured


def solve(successor, probability, cost, tolerance, parallel):
    """The gain and the core's seconds. A model is built anew, as it keeps its last solution."""
    model = mdpsolver.model()
    model.mdp(
        rewards=(-cost).tolist(),
        tranMatProbs=probability.tolist(),
        tranMatColumns=successor.tolist(),
    )
    model.solve(criterion="average", tolerance=tolerance, parallel=parallel)
    values, action = np.array(model.getValueVector()), model.getAction(0)
    change = probability[0, action] @ values[successor[0, action]] - values[0]
    return cost[0, action] - change, model.getRuntime() / 1000


def batch(transition, cost, tolerance):
    successor = np.broadcast_to(np.arange(transition.shape[1]), transition.shape[1:])

    def solve_all():
        gains, seconds = zip(
            *(solve(successor, *m, tolerance, False) for m in zip(transition, cost, strict=True)),
            strict=True,
        )
        return Measured(gains, sum(seconds))

    return solve_all


def sparse(mdp, tolerance, method):
    return lambda: Measured(*solve(mdp.successor, mdp.probability, mdp.cost, tolerance, True))
