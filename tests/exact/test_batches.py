"""The quick method, which serves batches and larger models, against independent answers."""

import jax
import numpy as np
import pytest

import jaxmdp as jm

pytestmark = pytest.mark.usefixtures("float64")


def relative_value_iteration(transition, cost):
    bias = np.zeros(cost.shape[:2])
    for _ in range(600):
        backed_up = (cost + np.einsum("nsaj,nj->nsa", transition, bias)).min(-1)
        gain, bias = backed_up - bias, (backed_up + bias) / 2 - bias[:, :1]
    return gain, bias - bias[:, :1]


@pytest.mark.parametrize(("models", "states"), [(77, 9), (4, 30)])
def test_tiles_against_value_iteration(models, states):
    rng = np.random.default_rng(0)
    transition = rng.dirichlet(np.full(states, 0.2), (models, states, 3))
    # Past 24 states, this one mixes quickly enough to be summed, and the next is factored.
    transition[0] = rng.dirichlet(np.ones(states), (states, 3))
    transition[1] = (transition[1] + np.eye(states)[:, None]) / 2
    cost = rng.normal(size=(models, states, 3))
    gain, bias = relative_value_iteration(transition, cost)
    # One model that the quick method must hand over: every state is a closed class.
    transition[-1], gain[-1], bias[-1] = np.eye(states)[:, None], cost[-1].min(-1), 0
    found = jax.jit(jax.vmap(jm.solve))(jm.MDP(transition, cost))
    assert found.converged.all()
    np.testing.assert_allclose(found.gain, gain, atol=1e-12)
    np.testing.assert_allclose(found.bias - found.bias[:, :1], bias, atol=1e-10)
    chain = transition[0, np.arange(states), np.asarray(found.policy[0])]
    assert np.linalg.matrix_power(chain, 4096)[0] @ found.bias[0] == pytest.approx(0, abs=1e-10)


def test_nested_batches_with_shared_arguments():
    family, thetas, policies = jm.zoo.trap(), np.array([0.2, 0.6, 0.9]), np.array([[0, 0], [1, 0]])
    over_policies = jax.vmap(
        lambda theta, policy: jm.average_cost(family(theta), policy), (None, 0)
    )
    costs = jax.jit(jax.vmap(over_policies, (0, None)))(thetas, policies)
    np.testing.assert_allclose(costs, np.stack([0 * thetas + 1 / 1.5, 1 / (1 + thetas)], 1))


def test_a_rare_cost_keeps_its_digits_in_a_float32_batch():
    """Only a full queue costs, and it is full once in 10¹¹ steps or less."""
    up, down = np.array([0.05, 0.02])[:, None, None], 0.5
    chain = up * np.eye(12, k=1) + down * np.eye(12, k=-1)
    chain += np.eye(12) * (1 - chain.sum(-1, keepdims=True))
    mdp = jm.MDP(np.float32(chain[:, :, None]), np.float32([np.eye(12)[11, :, None]] * 2))
    shares = (up[:, 0] / down) ** np.arange(12)
    np.testing.assert_allclose(
        jax.vmap(jm.optimal_cost)(mdp), shares[:, -1] / shares.sum(1), rtol=1e-5
    )


def test_a_rare_cost_keeps_its_digits_in_a_quickly_mixing_chain():
    share = np.append(np.full(39, (1 - 1e-12) / 39), 1e-12)
    chain = 0.9 * share + 0.1 * np.eye(40)
    mdp = jm.MDP(np.float32(chain[:, None]), np.float32(np.eye(40)[39, :, None]))
    assert jm.optimal_cost(mdp) == pytest.approx(1e-12, rel=1e-5, abs=0)
