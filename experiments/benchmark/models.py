"""Large sparse models."""

import numpy as np

import jaxmdp as jm


def scattered(states, actions, outcomes):
    """Successors drawn at random, so it mixes in a few steps."""
    rng, shape = np.random.default_rng(0), (states, actions, outcomes)
    probability = rng.dirichlet(np.ones(outcomes), shape[:2])
    return jm.SparseMDP(
        rng.integers(states, size=shape, dtype=np.int32), probability, rng.random(shape[:2])
    )


def queue(states, arrival=0.3, service=(0.2, 0.35, 0.6)):
    """A customer costs 1 a step, and a speed 20 times its square."""
    length, service = np.arange(states, dtype=np.int32), np.array(service)
    successor = np.clip(
        length[:, None, None] + np.int32([[-1, 0, 1]] * len(service)), 0, states - 1
    )
    rates = np.stack([service, 1 - service - arrival, 0 * service + arrival], -1)
    return jm.SparseMDP(
        successor, np.tile(rates, (states, 1, 1)), length[:, None] + 20 * service**2
    )


def cycle(states):
    """Go one or two places round, at random costs."""
    successor = (np.arange(states)[:, None, None] + [[1], [2]]) % states
    cost = np.random.default_rng(0).random((states, 2))
    return jm.SparseMDP(successor.astype(np.int32), np.ones((states, 2, 1)), cost)


def grid(side, slip=0.2):
    """Random costs on a slippery floor, so that cheap spots are traps."""
    places = np.stack(np.divmod(np.arange(side**2), side), -1)[:, None]
    moves = np.array([[1, 0], [-1, 0], [0, 1], [0, -1]])
    neighbours = (np.clip(places + moves, 0, side - 1) @ [side, 1]).astype(np.int32)
    probability = np.tile(np.eye(4) * (1 - slip) + slip / 4, (side**2, 1, 1))
    cost = np.random.default_rng(0).random((side**2, 4))
    return jm.SparseMDP(neighbours[:, None].repeat(4, 1), probability, cost)
