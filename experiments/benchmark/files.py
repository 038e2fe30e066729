"""Generated inputs for the readers and the commands."""

import jax
import numpy as np
import pandas

import jaxmdp as jm


def random_pomdp(states):
    """Three actions of three outcomes each, and four observations of which a state shows two."""
    rng = np.random.default_rng(1)
    successor = (np.arange(states)[:, None, None] + np.arange(9).reshape(3, 3) ** 2) % states
    shown = np.eye(4)[rng.integers(4, size=(2, states, 1))]
    return jm.POMDP(
        rng.dirichlet(np.full(3, 0.5), (states, 3)),
        np.repeat(0.85 * shown[0] + 0.15 * shown[1], 3, 1),
        rng.integers(3, size=(states, 3)).astype(float),
        successor=successor,
    )


def write_model(path, states):
    jm.io.write_pomdp(path, random_pomdp(states), discount=0.95)


def write_log(path, steps):
    run = jm.psr.random_run(jax.random.key(0), jm.as_simulator(random_pomdp(6)), steps)
    names = np.array(["wait", "push", "pull"])
    columns = {"action": names[run.action], "observation": run.next_observation, "cost": run.cost}
    pandas.DataFrame(columns).to_csv(path, index=False)


def write_log_of_states(path, steps):
    mdp = jm.zoo.queue()((0.3, 0.6))
    run = jm.psr.random_run(jax.random.key(0), jm.as_simulator(mdp), steps)
    pandas.DataFrame({"state": run.observation, "action": run.action}).to_csv(path, index=False)
