"""Sparse models of the kinds that defeat one method or another."""

import jax
import numpy as np

import jaxmdp as jm
from experiments.benchmark.models import cycle, grid, queue  # noqa: F401


def side_by_side(batch):
    """A batch of dense models as one sparse model, in which they never meet."""
    models, states, actions, _ = batch.transition.shape
    first = states * np.arange(models)[:, None, None, None]
    successor = np.broadcast_to(first + np.arange(states), batch.transition.shape)
    tables = successor, batch.transition, batch.cost, batch.allowed
    return jm.SparseMDP(*(table.reshape(-1, actions, *table.shape[3:]) for table in tables))


def padded(mdp, actions=4, outcomes=5):
    """The same model in one shape for all, so that it is compiled once."""
    extra = (0, 0), (0, actions - mdp.num_actions), (0, outcomes - mdp.successor.shape[2])
    allowed = np.pad(
        np.ones(mdp.cost.shape, bool) if mdp.allowed is None else mdp.allowed, extra[:2]
    )
    successor = np.pad(mdp.successor.astype(np.int32), extra, constant_values=-1)
    return jm.SparseMDP(
        successor, np.pad(mdp.probability, extra), np.pad(mdp.cost, extra[:2]), allowed
    )


def shuffled(mdp):
    order = np.random.default_rng(0).permutation(mdp.num_states)
    return jm.SparseMDP(
        np.argsort(order)[mdp.successor[order]], mdp.probability[order], mdp.cost[order]
    )


def corridor(states):
    """Staying is cheaper than moving on, but the far end is free."""
    cost = np.tile([1.0, 1.5], (states, 1))
    cost[-1, 0] = 0
    return jm.SparseMDP(
        (np.arange(states)[:, None, None] + [[0], [1]]) % states, np.ones((states, 2, 1)), cost
    )


def blocks(count, size, coupling):
    """Random blocks of different cost; the last outcome may leave its block."""
    rng, shape = np.random.default_rng(0), (count * size, 3, 5)
    block = np.arange(count * size)[:, None, None] // size
    successor = np.where(
        np.arange(5) < 4,
        block * size + rng.integers(size, size=shape),
        rng.integers(count * size, size=shape),
    )
    weight = rng.exponential(size=shape) * [1, 1, 1, 1, coupling]
    return jm.SparseMDP(
        successor,
        weight / weight.sum(-1, keepdims=True),
        rng.random(shape[:2]) + 0.3 * block[..., 0],
    )


def among_idle_states(mdp, states):
    """A tiny model made large by free states that it never reaches."""
    idle = jm.SparseMDP(
        np.arange(states)[:, None, None], np.ones((states, 1, 1)), np.zeros((states, 1))
    )
    return jax.tree.map(lambda a, b: np.concatenate([a, b[len(a) :]]), padded(mdp), padded(idle))
