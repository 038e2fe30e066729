"""The gradient of a policy's average cost in 1,000 parameters, beside the cost alone."""

from functools import partial

import jax
import jax.numpy as jnp

import jaxmdp as jm
from experiments.benchmark import models
from experiments.benchmark.harness import Case


def tilted_cost(theta, mdp, policy):
    """θ, repeated, is added to the log-probabilities."""
    weight = mdp.probability * jnp.resize(jnp.exp(theta), mdp.probability.shape)
    field = "transition" if isinstance(mdp, jm.MDP) else "probability"
    return jm.average_cost(mdp.replace(**{field: weight / weight.sum(-1, keepdims=True)}), policy)


def set_up(make_model, who):
    mdp = jax.device_put(make_model())
    arguments = jnp.zeros(1000), mdp, jm.solve(mdp).policy
    function = jax.jit(tilted_cost if who == "cost" else jax.value_and_grad(tilted_cost))
    return lambda: jax.tree.leaves(jax.block_until_ready(function(*arguments)))[0]


MODELS = {
    "dense, S=16": partial(jm.zoo.garnet, 0, 16, 4, 8),
    "dense, S=200": partial(jm.zoo.garnet, 0, 200, 4, 8),
    "sparse, S=100,000": partial(models.scattered, 10**5, 4, 5),
    "a queue of 10,000": partial(models.queue, 10**4),
    "a grid of 100 by 100": partial(models.grid, 100),
}
CASES = tuple(
    Case(f"gradient, {name}", partial(set_up, model), ("cost and gradient", "cost"), float64=True)
    for name, model in MODELS.items()
)
