"""Q-learning for average cost."""

import jax.numpy as jnp

from jaxmdp._base import Array, entry, pytree, take
from jaxmdp.adaptive.outline import Outline
from jaxmdp.runner import Transition
from jaxmdp.runner.sampling import random_words, uniform_of


@pytree
class RelativeQState:
    """`values` and `visits` `[S, A]`, and the estimated `gain`, on a cost scale from 0 to 1."""

    values: Array
    visits: Array
    gain: Array

    @property
    def policy(self) -> Array:
        return self.values.argmin(-1)


@pytree
class RelativeQ:
    """Q(i, u) moves towards c - g + min Q(j, ·), and the gain g by a share of the same step.

    After n visits the rate is n^-`decay`, and a state is explored with chance `exploration` / √n.
    """

    outline: Outline
    exploration: Array
    decay: Array

    @property
    def num_observations(self) -> int:
        return self.outline.support.shape[0]

    @property
    def num_actions(self) -> int:
        return self.outline.support.shape[1]

    @property
    def signature(self) -> list[Array]:
        return self.outline.signature

    def init(self, key: Array) -> RelativeQState:
        allowed = self.outline.allowed
        values = jnp.where(allowed, jnp.float32(0), jnp.inf)
        return RelativeQState(values, jnp.zeros(allowed.shape, jnp.int32), jnp.float32(0))

    def act(self, state: RelativeQState, key: Array, observation: Array) -> Array:
        whether, which = map(uniform_of, random_words(key))
        values, visits = take(state.values, observation), take(state.visits, observation)
        explores = whether**2 * visits.sum().astype(jnp.float32) < self.exploration**2
        choices = jnp.cumsum(
            jnp.where(explores, values < jnp.inf, values == values.min()), dtype=jnp.float32
        )
        return (choices <= which * choices[-1]).sum(dtype=jnp.int32)

    def update(self, state: RelativeQState, transition: Transition) -> RelativeQState:
        pair = transition.observation, transition.action
        visits = entry(state.visits, *pair) + 1
        target = self.outline.rescaled(transition.cost) - state.gain
        target += take(state.values, transition.next_observation).min()
        step = (target - entry(state.values, *pair)) * visits.astype(jnp.float32) ** -self.decay
        return RelativeQState(
            state.values.at[pair].add(step),
            state.visits.at[pair].set(visits),
            state.gain + step / state.values.size,
        )
