"""Making a noisy PSR safe to plan in.

Its operators give some futures a negative chance, and a search for the best plan finds those
and runs away. So some of its states serve as hidden states, and every other is read as a
mixture of them. Inside their hull the predictions are the same.
"""

from dataclasses import replace

import jax
import jax.numpy as jnp

from jaxmdp._base import Array, matmul, program, take
from jaxmdp.psr.model import PSR

_ANCHORS = 48
_WALKS, _DEPTH = 64, 48
_MIXING_STEPS = 64


@program()
def anchored(key: Array, psr: PSR) -> tuple[PSR, Array]:
    """A model of hidden states that predicts nearly as `psr` does, and their prediction vectors."""
    # After an event that is hardly above the noise, the updated state is mostly noise.
    wary = replace(psr, floor=psr.floor * 8)
    states = _sampled_states(key, wary)
    anchors = states[_far_apart(states)]
    events = jnp.arange(psr.alphabet.size)
    chance = jax.vmap(psr.predict)(anchors).T
    after = jax.vmap(jax.vmap(wary.update, (0, None)), (None, 0))(anchors, events)
    targets = jnp.concatenate([after, psr.recovery[:, None].astype(after.dtype)], 1)
    weights = jax.vmap(jax.vmap(lambda vector: _mixture(anchors, vector)))(targets)
    stable = PSR(
        psr.alphabet,
        None,
        jnp.int32(_ANCHORS),
        jnp.eye(_ANCHORS, dtype=chance.dtype)[0],
        chance,
        chance[..., None] * weights[:, :-1],
        jax.vmap(psr.expected_reward)(anchors).T,
        weights[:, -1],
        psr.floor,
    )
    return stable, anchors


def _sampled_states(key: Array, psr: PSR) -> Array:
    """The states along random walks, of which some repeat their actions and so reach further."""

    def walk(key: Array, stickiness: Array) -> Array:
        keys = jax.random.split(key, 3)
        actions = jax.random.choice(keys[0], jnp.asarray(psr.alphabet.action), (_DEPTH,))
        changes = jax.random.uniform(keys[1], (_DEPTH,)) > stickiness
        actions = actions[jax.lax.cummax(jnp.arange(_DEPTH) * changes)]
        return psr.filter(psr.sample(keys[2], actions))

    walks = jax.vmap(walk)(jax.random.split(key, _WALKS), jnp.linspace(0, 0.8, _WALKS))
    return walks.reshape(-1, walks.shape[-1])


def _far_apart(states: Array) -> Array:
    """The first state, and then each time the one furthest from all those before."""

    def choose(distance: Array, _: None) -> tuple[Array, Array]:
        furthest = jnp.argmax(distance)
        return jnp.minimum(distance, ((states - states[furthest]) ** 2).sum(1)), furthest

    return jax.lax.scan(choose, jnp.full(len(states), jnp.inf, states.dtype), length=_ANCHORS)[1]


def _mixture(anchors: Array, vector: Array) -> Array:
    """Weights whose mean of the `anchors` is nearest to `vector`, by pairwise Frank-Wolfe."""
    offsets = anchors - vector

    def shift(_: Array, weights: Array) -> Array:
        slope = matmul(offsets, matmul(weights, offsets))
        to, away = jnp.argmin(slope), jnp.argmax(jnp.where(weights > 0, slope, -jnp.inf))
        length = ((take(anchors, to) - take(anchors, away)) ** 2).sum()
        amount = jnp.minimum((slope[away] - slope[to]) / (length + 1e-12), weights[away])
        return weights.at[to].add(amount).at[away].add(-amount)

    nearest = jax.nn.one_hot(jnp.argmin((offsets**2).sum(1)), len(anchors), dtype=vector.dtype)
    return jax.lax.fori_loop(0, _MIXING_STEPS, shift, nearest)
