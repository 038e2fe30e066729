import itertools
from fractions import Fraction

import jax
import numpy as np
import pytest

import jaxmdp as jm
from tests import rational, slopes
from tests.exact.test_average_cost import CASES, CYCLE

pytestmark = pytest.mark.usefixtures("float64")
DTYPES = pytest.mark.parametrize("dtype", [np.float32, np.float64])


@DTYPES
@pytest.mark.parametrize(
    "case", [c for c in CASES["mdps"] if "value" in c], ids=lambda c: c["name"]
)
def test_hard_discounted_cases(case, dtype):
    mdp = jm.MDP(
        np.array(case["transition"], dtype), np.array(case["cost"], dtype), case.get("allowed")
    )
    solution = jm.solve_discounted(mdp, case["discount"])
    assert solution.converged
    assert solution.value.dtype == dtype
    for value in (solution.value, jm.evaluate_discounted(mdp, solution.policy, case["discount"])):
        np.testing.assert_allclose(value, case["value"], rtol=max(1e-12, 8 * np.finfo(dtype).eps))


@DTYPES
def test_random_discounted_models_against_enumeration(dtype):
    rng, solve = np.random.default_rng(3), jax.jit(jax.vmap(jm.solve_discounted))
    transition, cost, allowed = map(
        np.stack, zip(*(rational.hard_model(rng, 4, 2, 1e-6) for _ in range(120)), strict=True)
    )
    # Some huge penalties, which must not blur the values of states that avoid them.
    cost = abs(cost) * np.where(rng.random(cost.shape) < 0.1, 1e9, 1)
    transition, cost, discount = (
        transition.astype(dtype),
        cost.astype(dtype),
        rng.choice([0, 0.5, 0.95, 1 - 1e-9], 120),
    )
    found, states = jax.device_get(solve(jm.MDP(transition, cost, allowed), discount)), np.arange(4)
    assert found.converged.all()
    for i in range(120):
        moves = Fraction(discount[i]) * rational.distributions(transition[i])
        values = [
            rational.solve_linear(
                rational.fractions(np.eye(4)) - moves[states, policy],
                rational.fractions(cost[i][states, policy, None]),
            )
            for policy in itertools.product(*map(np.flatnonzero, allowed[i]))
        ]
        best = np.min(values, 0)[:, 0].astype(float)
        np.testing.assert_allclose(
            found.value[i], best, rtol=1e-4 if dtype == np.float32 else 1e-10
        )


def test_a_larger_model_against_value_iteration():
    mdp, value = jax.device_get(jm.zoo.garnet(0, 40, 3, 4)), np.zeros(40)
    for _ in range(400):
        value = (mdp.cost + 0.9 * mdp.transition @ value).min(1)
    np.testing.assert_allclose(jm.solve_discounted(mdp, 0.9).value, value, rtol=1e-12)
    np.testing.assert_allclose(jm.solve_finite(mdp, 400, discount=0.9).value[0], value, rtol=1e-12)


@pytest.mark.parametrize("places", [5, 30])
def test_derivatives_in_theta_and_the_discount(places):
    def outcome(point):
        mdp, discount = jm.zoo.queue(places)(point[:2]), point[2]
        finite = jm.solve_finite(mdp, 6, discount=discount).value[0]
        return (jm.solve_discounted(mdp, discount).value + finite)[1::2].sum()

    slopes.checker(outcome)(np.array([0.3, 0.6, 0.8]))


def test_a_finite_horizon_by_hand():
    # With one step left the cheap move is best, unless ending in state 1 is dear.
    free, dear = jm.solve_finite(CYCLE, 3), jm.solve_finite(CYCLE, 1, terminal=[0, 2])
    assert (free.value.tolist(), free.policy[:, 0].tolist()) == (
        [[5, 6.5], [3.5, 4], [1, 3], [0, 0]],
        [1, 0, 1],
    )
    assert (dear.value[0, 0], dear.policy[0, 0]) == (2.5, 0)
    np.testing.assert_array_equal(jm.evaluate_finite(CYCLE, free.policy), free.value)
    assert jm.evaluate_finite(CYCLE, [[[0.5, 0.5], [1, 0]]])[0].tolist() == [1.75, 3]


def test_bad_requests():
    with pytest.raises(ValueError, match=r"discount must lie in \[0, 1\), not 1"):
        jm.solve_discounted(CYCLE, 1)
    with pytest.raises(ValueError, match="at step 1, the policy takes action 1 in state 1"):
        jm.evaluate_finite(CYCLE, [[0, 0], [0, 1]])
    for discount in (1.0, -0.5):
        assert not jax.jit(jm.solve_discounted)(CYCLE, discount).converged
