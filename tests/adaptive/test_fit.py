import jax.numpy as jnp
import numpy as np
import pytest
import scipy.optimize
import scipy.stats

import jaxmdp as jm
from jaxmdp.adaptive.goodness import costs_p_value
from jaxmdp.sensitivity.information import blind_directions

pytestmark = pytest.mark.usefixtures("float64")
TRAP = jm.zoo.trap()


def log_of(counts):
    index = np.repeat(np.arange(np.size(counts)), np.ravel(counts))
    return jm.Log(*np.unravel_index(index, np.shape(counts)))


def test_a_coin_against_its_closed_form():
    found = jm.adaptive.fit(TRAP, log_of([[[50, 50], [30, 70]], [[120, 0], [0, 0]]]))

    def excess(p):
        ratio = scipy.stats.binom.logpmf(70, 100, 0.7) - scipy.stats.binom.logpmf(70, 100, p)
        return 2 * ratio - scipy.stats.chi2.ppf(0.95, 1)

    ends = [scipy.optimize.brentq(excess, 0.7, end) for end in (0.1, 0.9)]
    np.testing.assert_allclose(found.estimate, [0.7], rtol=1e-8)
    np.testing.assert_allclose(found.intervals, [ends], rtol=1e-5)
    assert [found.contains(ends[0] + shift) for shift in (-1e-3, 1e-3)] == [False, True]
    assert (found.policy[0], found.fits, len(found.unidentified)) == (1, True, 0)
    assert found.saving == pytest.approx(1 / 1.6 - 1 / 1.7)
    np.testing.assert_allclose(
        found.saving_range, [1 / (1.25 + p / 2) - 1 / (1 + p) for p in ends], rtol=1e-4
    )


def test_what_the_log_cannot_say_is_named():
    found = jm.adaptive.fit(TRAP, log_of([[[50, 50], [0, 0]], [[50, 0], [0, 0]]]))
    assert found.unidentified.tolist() == [[1]]
    np.testing.assert_allclose(found.intervals, [[0.05, 0.95]])


def test_a_wrong_family_does_not_fit():
    counts = [[[50, 50], [30, 70]], [[120, 0], [0, 0]]]
    log = log_of(counts)
    wrong_costs = jm.Log(log.observation, log.action, log.next_observation, 2.0 - log.observation)
    right_costs = jm.Log(log.observation, log.action, log.next_observation, 1.0 - log.observation)
    counts[0][0] = [80, 20]
    logs = (right_costs, wrong_costs, log_of(counts))
    assert [jm.adaptive.fit(TRAP, log).fits for log in logs] == [True, False, False]


def test_an_impossible_step_is_named():
    with pytest.raises(
        ValueError, match=r"step 2: the move from state 1 to state 1 .* every theta"
    ):
        jm.adaptive.fit(TRAP, jm.Log.of_path([0, 0, 1, 1], [0, 1, 0]))


def test_a_mirror_image_and_a_ridge():
    def coin(theta):
        heads = theta[0] ** 2 + theta[1] - theta[2]
        return jm.MDP(jnp.tile(jnp.array([heads, 1 - heads]), (2, 1, 1)), jnp.eye(2, 1))

    family = jm.Family(coin, [-0.9, 0.05, 0], [0.9, 0.1, 0.05])
    found = jm.adaptive.fit(family, log_of([[[2500, 2500]]] * 2))
    for theta in (found.estimate, *found.alternatives):
        assert family(theta).transition[0, 0, 0] == pytest.approx(0.5)
    assert (len(found.alternatives), len(found.unidentified)) == (1, 2)
    assert found.intervals[0, 0] < -0.7 < 0.7 < found.intervals[0, 1]


def priced_trap(theta):
    return TRAP.make_mdp(theta).replace(cost=jnp.array([[1, 1 + 5 * theta[-1]], [0, 0]]))


def test_a_cost_that_follows_theta_may_miss_by_the_estimates_error():
    log = log_of([[[50, 50], [30, 70]], [[120, 0], [0, 0]]])
    cost = np.array([[1, 1 + 5 * 0.75], [0, 0]])[log.observation, log.action]
    log = jm.Log(log.observation, log.action, log.next_observation, cost)
    assert jm.adaptive.fit(jm.Family(priced_trap, 0.05, 0.95), log).fits


def test_skewed_costs_are_seldom_called_a_misfit():
    rng, means = np.random.default_rng(0), 2.0 ** np.arange(8)
    rejected = 0
    for steps in (100, 300, 1000) * 200:
        entry = rng.choice(8, steps, p=means[::-1] / means.sum())
        allowed = np.tile(means[entry], (2, 1))
        rejected += costs_p_value(entry, rng.exponential(means[entry]), allowed) < 0.0025
    assert rejected <= 4
    assert costs_p_value(entry, rng.exponential(1.5 * means[entry]), allowed) < 1e-4


def test_a_weakly_known_parameter_is_not_called_unidentified():
    family = jm.Family(priced_trap, [0, 0], [1, 1])
    assert len(blind_directions(family, np.diag(np.float32([1e10, 600])))) == 0
