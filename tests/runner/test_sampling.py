import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxmdp as jm
from jaxmdp.runner.sampling import Sampler, key_of, random_words, words_at


def test_step_keys_are_those_of_fold_in():
    stream, steps = (jnp.uint32(0xDEADBEEF), jnp.uint32(7)), jnp.array([0, 1, 12345, 2**31 - 1])
    expected = jax.vmap(jax.random.fold_in, (None, 0))(key_of(stream), steps)
    np.testing.assert_array_equal(
        np.stack(words_at(stream, steps), 1), jax.random.key_data(expected)
    )


def test_words_of_consecutive_keys_are_uniform_and_independent():
    first, second = jax.vmap(lambda seed: random_words(jax.random.key(seed)))(jnp.arange(64_000))
    counts = np.bincount(np.asarray((first >> 29) * 8 + (second >> 29)), minlength=64)
    assert ((counts - 1000) ** 2 / 1000).sum() < 110


@pytest.mark.parametrize("width", [1, 2, 3, 7, 10])
def test_draws_invert_the_distribution(width):
    rows = np.random.default_rng(width).dirichlet(np.ones(width), 3).astype(np.float32)
    words = (np.arange(4096) * 2**20 + 2**19).astype(np.uint32)
    drawn = jax.vmap(Sampler.of(jnp.array(rows)).draw, (None, 0))(2, words)
    np.testing.assert_array_equal(drawn, np.searchsorted(rows[2].cumsum(), words / 2**32))


def test_zero_is_never_drawn_and_a_tiny_chance_is_kept():
    sampler = Sampler.of(jnp.array([0, 1, 1e-8, 0], jnp.float32))
    assert [
        int(sampler.draw(0, np.uint32(word))) for word in (0, 2**32 - 50, 2**32 - 30, 2**32 - 1)
    ] == [1, 1, 2, 2]


@pytest.mark.parametrize("sparse", [False, True])
def test_a_pomdp_step_has_the_joint_law_of_its_tables(sparse):
    rng = np.random.default_rng(0)
    transition, observation = rng.dirichlet(np.ones(3), (3, 2)), rng.dirichlet(np.ones(4), (3, 2))
    reward, order = rng.normal(size=(3, 2, 3, 4)), [2, 0, 1]
    model = jm.POMDP(transition, observation, reward)
    if sparse:
        successor = np.broadcast_to(order, transition.shape)
        model = jm.POMDP(
            transition[..., order], observation, reward[:, :, order], successor=successor
        )
    keys = jax.random.split(jax.random.key(0), 200_000)
    step, _ = jax.jit(jax.vmap(jm.as_simulator(model).advance, (None, 0, None)))(2, keys, 1)
    shares = np.bincount(np.asarray(step.state * 4 + step.observation), minlength=12) / len(keys)
    np.testing.assert_allclose(
        shares.reshape(3, 4), transition[2, 1, :, None] * observation[:, 1], atol=0.004
    )
    np.testing.assert_allclose(step.cost, -reward[2, 1, step.state, step.observation], rtol=1e-6)
