"""Garnets: random MDPs with a set number of successors (Archibald, McKinnon and Thomas)."""

from collections.abc import Callable
from dataclasses import replace

import jax
import jax.numpy as jnp

from jaxmdp._base import Array, check_count, matmul
from jaxmdp.models import MDP, Family
from jaxmdp.runner.seeds import as_key


def garnet(key: Array, states: int, actions: int, branching: int) -> MDP:
    """A random MDP. Pure, so `vmap` over keys gives a batch.

    Each action leads to `branching` distinct states, with probabilities uniform on the
    simplex, and has a cost uniform in [0, 1].
    """
    shape = check_count("states", states), check_count("actions", actions), int(states)
    branching = check_count("branching", branching, 1, shape[0])
    support_key, weight_key, cost_key = jax.random.split(as_key(key), 3)
    chosen = jnp.broadcast_to(jnp.arange(shape[0]) < branching, shape)
    support = jax.random.permutation(support_key, chosen, -1, independent=True)
    weight = support * -jnp.log(_drawn(jax.random.uniform, weight_key, shape) + 1e-30)
    return MDP(
        weight / weight.sum(-1, keepdims=True), _drawn(jax.random.uniform, cost_key, shape[:2])
    )


def garnet_family(
    key: Array = 0, states: int = 10, actions: int = 4, branching: int = 3, parameters: int = 2
) -> Family:
    """A `garnet` whose log-probabilities are tilted in random directions by θ in [-1, 1]ᴰ."""
    model_key, tilt_key = jax.random.split(as_key(key))
    base, parameters = (
        garnet(model_key, states, actions, branching),
        check_count("parameters", parameters),
    )
    tilts = (
        _drawn(jax.random.normal, tilt_key, (*base.transition.shape, parameters)) / parameters**0.5
    )
    return Family(_tilted, [-1.0] * parameters, [1.0] * parameters, (base, tilts))


def _drawn(law: Callable[..., Array], key: Array, shape: tuple[int, ...]) -> Array:
    # In float32, so that a key gives one model whatever the precision.
    return law(key, shape, jnp.float32).astype(float)


def _tilted(theta: Array, base: MDP, tilts: Array) -> MDP:
    weight = base.transition * jnp.exp(matmul(tilts, theta))
    return replace(base, transition=weight / weight.sum(-1, keepdims=True))
