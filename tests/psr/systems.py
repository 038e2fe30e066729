"""Small systems with known answers, and logs of them."""

import jax
import jax.numpy as jnp
import numpy as np

import jaxmdp as jm


def remember_the_cue(tally):
    """An episode shows a cue, then a blank, and then pays for naming the cue."""

    def reset(key):
        return {"cue": jax.random.bernoulli(key).astype(jnp.int32), "time": jnp.int32(0)}, 2

    def step(state, key, action):
        if tally is not None:
            jax.debug.callback(lambda _: tally.append(1), jax.random.key_data(key))
        seen, done = jnp.where(state["time"] == 0, state["cue"], 2), state["time"] == 2
        return jm.Step(
            state | {"time": state["time"] + 1},
            seen,
            cost=-1.0 * (done & (action == state["cue"])),
            done=done,
        )

    return jm.Simulator(reset, step, num_actions=2, num_observations=3)


def noisy_lever():
    """One of two levers pays 1 and the other -1, in normal noise. They swap once in 20 steps."""

    def step(good, key, action):
        noise, swap = jax.random.split(key)
        reward = jnp.where(action == good, 1.0, -1.0) + jax.random.normal(noise)
        return jm.Step(good ^ jax.random.bernoulli(swap, 0.05).astype(jnp.int32), 0, cost=-reward)

    return jm.Simulator(lambda key: (jnp.int32(0), 0), step, num_actions=2, num_observations=1)


def random_pomdp(seed, states=3, actions=2, observations=2):
    rng = np.random.default_rng(seed)
    return jm.POMDP(
        rng.dirichlet(np.full(states, 0.4), (states, actions)),
        rng.dirichlet(np.full(observations, 0.4), (states, actions)),
        rng.integers(-3, 4, (states, actions, states)).astype(float),
        rng.dirichlet(np.ones(states)),
    )


def logged(pomdp, lengths, policy=None, seed=0):
    """Episodes of these `lengths`. `policy(observations so far)` gives each action's chance."""
    rng, rows = np.random.default_rng(seed), []
    shape = (*pomdp.transition.shape, pomdp.num_observations)
    reward = np.broadcast_to(pomdp.reward_by_outcome(), shape)

    def draw(chances):
        return int(np.searchsorted(np.cumsum(chances)[:-1], rng.random()))

    for length in lengths:
        state, seen = draw(pomdp.start), [0]
        for step in range(length):
            action = draw(policy(seen)) if policy else rng.integers(pomdp.num_actions)
            arrived = draw(pomdp.transition[state, action])
            seen.append(draw(pomdp.observation[arrived, action]))
            cost = -reward[state, action, arrived, seen[-1]]
            rows.append((seen[-2], action, seen[-1], cost, step == length - 1))
            state = arrived
    *columns, done = map(np.array, zip(*rows, strict=True))
    return jm.Log(*columns, done=done)
