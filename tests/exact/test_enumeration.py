"""2,000 random small models, dense and sparse, against all policies in exact arithmetic."""

import functools

import jax
import numpy as np
import pytest

import jaxmdp as jm
from tests import rational
from tests.exact.models import side_by_side

pytestmark = pytest.mark.usefixtures("float64")


@functools.cache
def models_and_gains(coupling):
    rng = np.random.default_rng(1)
    models = (rational.hard_model(rng, 4, 2, coupling) for _ in range(500))
    transition, cost, allowed = map(np.stack, zip(*models, strict=True))
    # In float32, so that one answer serves both precisions.
    transition = transition.astype(np.float32)
    return (
        transition,
        cost,
        allowed,
        list(map(rational.gains_of_all_policies, transition, cost, allowed)),
    )


@pytest.mark.parametrize("coupling", [0, 1e-2, 1e-4, 1e-9])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("sparse", [False, True])
def test_no_policy_beats_the_solution(coupling, dtype, sparse):
    transition, cost, allowed, gains = models_and_gains(coupling)
    batch = jm.MDP(transition.astype(dtype), cost.astype(dtype), allowed)
    found = jm.solve(side_by_side(batch)) if sparse else jax.vmap(jm.solve)(batch)
    # There, some biases pass 1e17, and two float32 cannot tell that the policy is the best.
    assert found.converged.all() != (sparse and dtype == np.float32 and coupling == 1e-9)
    policies = np.reshape(found.policy, (-1, 4)).tolist()
    best = np.array([np.min(list(each.values()), 0) for each in gains], float)
    attained = np.array(
        [each[tuple(policy)] for each, policy in zip(gains, policies, strict=True)], float
    )
    for gain in (found.gain.reshape(-1, 4), attained):
        np.testing.assert_allclose(gain, best, rtol=0, atol=200 * np.finfo(dtype).eps)
