import itertools
from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxmdp as jm
from tests.psr.systems import logged, random_pomdp
from tests.psr.test_exact_psr import event_matrices

POMDP = random_pomdp(0)


def chance(moves, events):
    return np.linalg.multi_dot([POMDP.start, np.eye(3), *moves[list(events)]]).sum()


def test_tests_and_sequences_have_the_probabilities_of_the_hidden_model(float64):
    psr = jm.psr.from_pomdp(POMDP)
    moves = event_matrices(POMDP, psr.alphabet)
    tests = np.array(list(itertools.product(range(0, len(moves), 3), repeat=3)))
    expected = np.array([chance(moves, test) for test in tests])
    np.testing.assert_allclose(jax.jit(jax.vmap(psr.probability))(tests), expected, atol=1e-9)
    likeliest = tests[expected.argmax()]
    padded = np.append(likeliest, [-1, -1])
    assert psr.log_likelihood(padded) == pytest.approx(np.log(expected.max()))
    after = psr.filter(likeliest[:1])[-1]
    assert psr.probability(likeliest[1:], after) == pytest.approx(
        expected.max() / chance(moves, likeliest[:1])
    )
    assert np.isnan(psr.probability([len(moves)]))


def test_each_episode_of_a_trace_starts_afresh(float64):
    psr = jm.psr.from_pomdp(POMDP)
    trace = jm.psr.Trace.of(logged(POMDP, [3, 5]), psr.alphabet)
    moves, event = event_matrices(POMDP, psr.alphabet), np.asarray(trace.event)
    expected = np.log(chance(moves, event[:3]) * chance(moves, event[3:]))
    assert psr.log_likelihood(trace) == pytest.approx(expected)


def test_samples_follow_the_probabilities():
    psr, actions = jm.psr.from_pomdp(POMDP), np.array([1, 0])
    keys = jax.random.split(jax.random.key(0), 40_000)
    drawn = np.asarray(jax.jit(jax.vmap(psr.sample, (0, None)))(keys, actions))
    assert (psr.alphabet.action[drawn] == actions).all()
    tests, times = np.unique(drawn, axis=0, return_counts=True)
    moves = event_matrices(POMDP, psr.alphabet)
    np.testing.assert_allclose(times / 40_000, [chance(moves, t) for t in tests], atol=0.008)


def test_the_prediction_error_of_listening_twice():
    psr = jm.psr.from_pomdp(jm.zoo.tiger())
    left = psr.alphabet.event(0, 0, 1.0)
    expected = (2 * 0.5**2 + 2 * (1 - 0.745) ** 2) / 2
    assert psr.prediction_error(jnp.array([left, left, -1])) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("method", ["log_likelihood", "probability", "prediction_error"])
def test_derivatives_in_the_model(method, float64):
    # With no sure prediction, so that the model can move either way.
    psr = jm.psr.from_pomdp(POMDP, rewards=False)
    events = psr.sample(jax.random.key(0), np.array([0, 1, 1, 0]))
    direction = np.random.default_rng(0).normal(size=psr.operator.shape)

    @jax.jit
    def along(amount):
        return getattr(replace(psr, operator=psr.operator + amount * direction), method)(events)

    expected = float(along(1e-7) - along(-1e-7)) / 2e-7
    assert abs(expected) > 1e-4
    assert jax.grad(along)(0.0) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("values", [17, 10**5])
def test_many_rewards_share_eight_levels_that_keep_their_mean(values):
    rng = np.random.default_rng(0)
    cost = rng.choice(rng.lognormal(size=values), 5000)
    action = np.arange(5000) % 2
    cost[action == 1] = cost[action == 1] > 1
    trace, alphabet = jm.psr.spell(jm.Log(0 * action, action, 0 * action, cost))
    assert np.bincount(alphabet.action).tolist() == [8, 2]
    assert alphabet.reward[trace.event].mean() == pytest.approx(-cost.mean())
    assert np.corrcoef(alphabet.reward[trace.event], -cost)[0, 1] > 0.9


def test_the_derivative_through_sure_predictions_is_that_of_the_linear_model(float64):
    psr = jm.psr.from_pomdp(POMDP)
    events = np.asarray(psr.sample(jax.random.key(0), np.array([0, 1, 1, 0])))
    assert psr.filter(events).min() < 1e-12

    def unclipped(operator):
        vector, chance = psr.initial, 1
        for event in events:
            chance *= psr.predictor[event] @ vector / (psr.predictor.sum(0) @ vector) * 2
            vector = vector @ operator[event]
        return chance

    def clipped(operator):
        return replace(psr, operator=operator).probability(events)

    np.testing.assert_allclose(
        *(jax.grad(f)(psr.operator) for f in (clipped, unclipped)), atol=1e-9
    )
