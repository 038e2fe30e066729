import json
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxmdp as jm
from tests import rational

CASES = json.loads((Path(__file__).parent / "cases.json").read_text("utf-8"))
CYCLE = jm.MDP(
    [[[1, 0], [0, 1]], [[1, 0], [1, 0]]], [[2.5, 1], [3, 3]], [[True, True], [True, False]]
)


@pytest.fixture(params=["float32", "float64"])
def dtype(request, float64):
    return np.dtype(request.param)


@pytest.mark.parametrize("case", [c for c in CASES["mdps"] if "gain" in c], ids=lambda c: c["name"])
def test_hard_cases(case, dtype):
    mdp = jm.MDP(np.array(case["transition"], dtype), np.array(case["cost"], dtype))
    solution = jm.solve(mdp)
    assert solution.converged
    assert solution.gain.dtype == solution.bias.dtype == dtype
    for gain in (solution.gain, jm.evaluate(mdp, solution.policy).gain):
        np.testing.assert_allclose(gain, case["gain"], rtol=20 * np.finfo(dtype).eps)


@pytest.mark.parametrize("case", CASES["chains"], ids=lambda c: c["name"])
def test_hard_chains(case, dtype):
    found = jm.stationary_distribution(np.array(case["chain"], dtype), case["start"])
    np.testing.assert_allclose(
        found, case["distribution"], rtol=1e-6 if dtype == "float32" else 1e-11
    )


def test_tiny_stationary_probabilities_keep_their_digits(dtype):
    chain = np.diag(np.full(24, 0.05), 1) + np.diag(np.full(24, 0.5), -1)
    chain += np.diag(1 - chain.sum(1))
    found = jm.stationary_distribution(chain.astype(dtype))
    np.testing.assert_allclose(found, 0.9 * 0.1 ** np.arange(25), rtol=100 * np.finfo(dtype).eps)


def test_randomised_policy_and_next_state_costs(float64):
    rng = np.random.default_rng(2)
    for _ in range(20):
        transition, _, _ = rational.hard_model(rng, 5, 3, 0)
        cost, policy = rng.normal(size=transition.shape), rng.dirichlet(np.ones(3), 5)
        policy[:3] = np.eye(3)
        joint = rational.distributions(policy)[..., None] * rational.distributions(transition)
        gain, bias = rational.gain_and_bias(
            joint.sum(1), (joint * rational.fractions(cost)).sum((1, 2))
        )
        found = jm.evaluate(jm.MDP(transition, cost), policy)
        np.testing.assert_allclose(found.gain, gain.astype(float), atol=1e-12)
        np.testing.assert_allclose(found.bias, bias.astype(float), atol=1e-10)


def test_average_cost_follows_the_start():
    mdp = jm.MDP([[[1, 0]], [[0, 1]]], [[1], [5]], start=[0.25, 0.75])
    assert jm.average_cost(mdp, [0, 0]) == jm.optimal_cost(mdp) == 4


@pytest.mark.parametrize(("scale", "offset"), [(1e-20, 0), (1e20, 0), (1, 1e6), (1, -1e6)])
def test_unit_and_offset_leave_the_policy_alone(scale, offset):
    mdp = jm.zoo.queue()([0.31, 0.62])
    moved = jm.MDP(mdp.transition, mdp.cost * scale + offset)
    np.testing.assert_array_equal(jm.solve(moved).policy, jm.solve(mdp).policy)


def test_action_gaps_by_hand():
    np.testing.assert_allclose(jm.action_gaps(CYCLE), [[0.5, 0], [0, np.inf]])


def test_optimal_actions_have_no_gap_at_all():
    assert (jm.action_gaps(jm.zoo.queue()([0.31, 0.62])).min(1) == 0).all()


def test_stopping_early_is_reported():
    stopped = jm.solve(CYCLE, initial=[0, 0], max_iterations=1)
    assert not stopped.converged
    assert stopped.residual == pytest.approx(1)


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        ([0, 2], r"policy\[1\] is 2"),
        ([0, 1], "action 1 in state 1"),
        ([0.0, 0.0], "integers"),
        ([[0.5, 0.4], [1, 0]], "sums to 0.9"),
    ],
)
def test_bad_policies_are_refused(policy, message):
    with pytest.raises(ValueError, match=message):
        jm.evaluate(CYCLE, policy)


def test_under_jit_bad_input_is_nan():
    leaky = jm.MDP(CYCLE.transition * 0.9, CYCLE.cost)
    assert not jax.jit(jm.solve)(leaky).converged
    assert np.isnan(jax.jit(jm.optimal_cost)(leaky))
    assert np.isnan(jax.jit(jm.stationary_distribution)(leaky.transition[:, 0])).all()
    for policy in ([0, 1], [2, 0], [-1, 0], [[1.0, 0.0], [0.5, 0.5]]):
        assert np.isnan(jax.jit(jm.average_cost)(CYCLE, jnp.array(policy)))


def test_entering_a_dearer_class_has_an_infinite_gap():
    fork = jm.MDP(np.eye(3)[[[1, 2], [1, 1], [2, 2]]], [[0, 0], [0, 0.5], [1, 1]])
    np.testing.assert_allclose(jm.action_gaps(fork), [[0, np.inf], [0, 0.5], [0, 0]])
    dear_start = jm.MDP(fork.transition, [[2e5, 2e5], [0, 0.5], [1, 1]])
    assert jm.action_gaps(dear_start)[0].tolist() == [0, np.inf]
