"""The same loops as a `scan` under `jit(vmap(...))`, with the arguments of `numba_loops`."""

import jax
import jax.numpy as jnp


def draw(key, cumulative):
    return jax.random.categorical(key, jnp.log(jnp.diff(cumulative, prepend=0)))


def over_seeds(step, first, seeds, steps):
    def one_seed(key):
        return jax.lax.scan(step, first, (jax.random.split(key, steps), jnp.arange(steps)))[
            1
        ].mean()

    return jax.vmap(one_seed)(jax.random.split(jax.random.key(0), seeds))


@jax.jit(static_argnames=("seeds", "steps"))
def control(transition, cost, logs, penalty, policy, period, seeds, steps):
    def step(carry, inputs):
        (state, best, scores), (key, number) = carry, inputs
        best = jax.lax.cond(
            number % period == 0,
            lambda: jnp.argmax(scores - jnp.sqrt(number) * penalty),
            lambda: best,
        )
        action = policy[best, state]
        arrived = draw(key, transition[state, action])
        return (arrived, best, scores + logs[state, action, arrived]), cost[state, action, arrived]

    return over_seeds(step, (0, 0, jnp.zeros_like(penalty)), seeds, steps)


@jax.jit(static_argnames=("seeds", "steps"))
def q_learning(transition, observation, reward, event, successor, initial, seeds, steps):
    actions = reward.shape[1]

    def step(carry, inputs):
        (state, history, q), keys = carry, jax.random.split(inputs[0], 4)
        explore = jax.random.uniform(keys[0]) < 0.01
        action = jnp.where(
            explore, jax.random.randint(keys[1], (), 0, actions), q[history].argmax()
        )
        arrived = draw(keys[2], transition[state, action])
        seen = draw(keys[3], observation[arrived, action])
        following = successor[history, event[state, action, seen]]
        error = reward[state, action] + 0.9 * q[following].max() - q[history, action]
        return (arrived, following, q.at[history, action].add(0.125 * error)), reward[state, action]

    return over_seeds(step, (0, 0, jnp.full((len(successor), actions), initial)), seeds, steps)
