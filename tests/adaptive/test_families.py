"""Families beyond one parameter on a grid: costs to learn, finite sets, many parameters."""

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxmdp as jm
from jaxmdp.adaptive.likelihood import Likelihood

TRAP = jm.zoo.trap()


def priced(theta):
    """Action 0 costs 1, and action 1 costs θ. State 1, a rest between choices, is free."""
    cost = jnp.stack([1, theta[0]]) * jnp.eye(2, 1)
    return jm.MDP(np.tile([[[0, 1]], [[1, 0]]], (1, 2, 1)), cost)


def poisson(observed, mean):
    return observed * jnp.log(mean) - mean


def test_a_cost_is_learned_from_the_costs_seen():
    family = jm.Family(priced, 0, 3, cost_likelihood=poisson)
    run = jm.sweep(0, jm.adaptive.partitioned, family, [0.4, 1.7], steps=40_000, seeds=2)
    # The bias balances the likelihood's slope, 20,000 d / 0.4, at d of about 0.004.
    np.testing.assert_allclose(run.final_state.estimate[0], 0.4 - 0.004, atol=2e-3)
    np.testing.assert_allclose(run.average_cost[:, 0, 0], [0.2, 0.5], atol=2e-3)


def sheltered(theta):
    """θ is seen only under the dear action 1, but sets the cost of action 0."""
    stay = jnp.array([0.5, theta[0]])[:, None]
    rows = jnp.hstack([stay, 1 - stay])
    return jm.MDP(jnp.stack([rows, rows]), jnp.tile(jnp.array([theta[0], 5]), (2, 1)))


@pytest.mark.parametrize(
    ("family", "message"),
    [
        (jm.Family(priced, 0, 3), "differ in their costs but not in their transitions"),
        (jm.Family(sheltered, 0.1, 0.9), "alters the optimal policy's costs.*cost_likelihood"),
        (jm.Family(priced, 0, 3, cost_likelihood=lambda c, m: -abs(c - m)), "be linear in it"),
    ],
)
def test_costs_that_cannot_be_learned_are_refused(family, message):
    with pytest.raises(ValueError, match=message):
        jm.adaptive.thompson(family)


def test_a_finite_set_of_models():
    family = jm.Family.of_models([TRAP(theta) for theta in (0.2, 0.9, 0.6)])
    cells = jm.adaptive.partition(family)
    assert [int(cells.locate(index)) for index in range(3)] == [0, 1, 2]
    assert cells.policy[:, 0].tolist() == [0, 1, 1]
    run = jm.sweep(0, jm.adaptive.partitioned, family, [1, 2], steps=4000, seeds=8)
    assert (run.final_state.estimate[:, 0, :, 0] == [[1], [2]]).all()
    with pytest.raises(ValueError, match="index of a model"):
        family(0.5)


def servers(theta):
    """`trap` with an action for each parameter, which only that action reveals."""
    escape = jnp.stack([theta, 0 * theta])
    return jm.MDP(jnp.stack([1 - escape, escape], -1), jnp.ones_like(escape) * jnp.eye(2, 1))


@pytest.mark.parametrize("name", ["partitioned", "thompson"])
def test_ten_parameters_need_no_grid(name):
    family = jm.Family(servers, [0.05] * 10, [0.95] * 10)
    thetas = np.random.default_rng(0).uniform(0.05, 0.95, (16, 10))
    run = jm.sweep(0, jm.adaptive.CONTROLLERS[name], family, thetas, steps=20_000, common=False)
    # A twentieth of the span of J*, which is 1 / 1.05 - 1 / 1.95.
    assert run.gap_regret[..., -1].max() < 0.022 * 20_000


def test_impossible_data_are_reported_and_do_no_harm():
    truth = TRAP(0.8)
    truth = truth.replace(transition=truth.transition.at[1].set(jnp.array([0.9, 0.1])))
    with pytest.warns(UserWarning, match="impossible under every model"):
        run = jm.simulate(0, jm.adaptive.partitioned(TRAP, refine=False), truth, 10_000, 4)
    np.testing.assert_allclose(run.final_state.estimate, 0.8, atol=0.03)


def test_transitions_that_share_a_curve_keep_the_likelihood_and_its_information():
    family, theta = jm.zoo.queue(8), np.array([0.2, 0.7])
    likelihood = Likelihood.of(family)
    assert len(likelihood.example) < len(likelihood.varying) / 2
    counts = np.random.default_rng(0).integers(50, size=likelihood.shape, dtype=np.int32)
    tally = replace(likelihood.empty(), counts=counts * ~likelihood.never)
    slope = jax.grad(lambda at: likelihood.score(likelihood.predict(at), tally))(theta)
    plain = jax.grad(jm.adaptive.log_likelihood, 1)(family, theta, tally.counts)
    np.testing.assert_allclose(slope, plain, rtol=1e-4)
    chance, slopes = family(theta).transition, jax.jacfwd(lambda at: family(at).transition)(theta)
    weight = tally.counts.sum(-1, keepdims=True) / np.where(chance > 0, chance, np.inf)
    expected = np.einsum("sat,satd,sate->de", weight, slopes, slopes)
    np.testing.assert_allclose(likelihood.curvature(theta, tally, True), expected, rtol=1e-4)
