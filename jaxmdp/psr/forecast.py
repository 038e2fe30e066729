"""What a policy would do and earn, if a PSR were the truth."""

import jax
import jax.numpy as jnp

from jaxmdp._base import Array, program, pytree, take
from jaxmdp.psr.model import PSR
from jaxmdp.runner import Agent, Transition
from jaxmdp.runner.sampling import key_of, stream_of, words_at

_RUNS = 16


@pytree
class Forecast:
    """For every step of some runs, the prediction `vector`, the `action` and its mean `reward`."""

    vector: Array
    action: Array
    reward: Array


@program("steps")
def forecast(key: Array, psr: PSR, policy: Agent, steps: int) -> Forecast:
    """Run `policy` in `psr` for about `steps` in all."""
    simulator = psr.simulator()

    def one_step(carry: tuple, words: tuple[Array, Array]) -> tuple[tuple, Forecast]:
        vector, observation, state = carry
        action = policy.act(state, key_of(words[::-1]), observation)
        step, current = simulator.advance(vector, key_of(words), action)
        seen = Transition(observation, action, step.cost, step.observation, step.done)
        reward = take(psr.expected_reward(vector), action)
        return (step.state, current, policy.update(state, seen)), Forecast(vector, action, reward)

    def one_run(words: tuple[Array, Array]) -> Forecast:
        return jax.lax.scan(one_step, (*simulator.begin(key), policy.init(key)), words)[1]

    numbers = jnp.arange(steps // _RUNS * _RUNS).reshape(_RUNS, -1)
    runs = jax.vmap(one_run)(words_at(stream_of(key), numbers))
    return jax.tree.map(lambda leaf: leaf.reshape(-1, *leaf.shape[2:]), runs)
