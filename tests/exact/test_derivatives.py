import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxmdp as jm
from tests import slopes

pytestmark = pytest.mark.usefixtures("float64")


def test_table_1_of_li_and_hu():
    family = jm.zoo.li_hu()
    optimum = jax.jit(jax.vmap(jax.value_and_grad(lambda theta: jm.optimal_cost(family(theta)))))
    cost, slope = optimum(jnp.array([2.0, 1, 0, -1, -2]))
    np.testing.assert_allclose(cost, [9.5208, 9.3600, 9.3180, 9.3948, 9.5904], atol=1e-4)
    np.testing.assert_allclose(slope, [0.2202, 0.1014, -0.0174, -0.1362, -0.2550], atol=1e-4)


def test_trap_against_its_closed_form():
    def cost(theta):
        return jm.optimal_cost(jm.zoo.trap()(theta))

    derivatives = jax.jit(
        lambda theta: (cost(theta), jax.grad(cost)(theta), jax.hessian(cost)(theta))
    )
    np.testing.assert_allclose(derivatives(0.8), (1 / 1.8, -1 / 1.8**2, 2 / 1.8**3), rtol=1e-12)
    np.testing.assert_allclose(derivatives(0.3), (2 / 3, 0, 0), atol=1e-12)


def test_multichain_derivatives_against_finite_differences():
    # Two transient states lead to a periodic class and an aperiodic one.
    support = np.zeros((6, 2, 6), bool)
    support[:2], support[2, :, 3], support[3, :, 2], support[4:, :, 4:] = True, True, True, True
    rng = np.random.default_rng(0)

    weights = rng.normal(size=18)

    def outcome(point):
        logits, cost = point[:144].reshape(2, *support.shape)
        mdp = jm.MDP(jax.nn.softmax(logits, where=support), cost)
        found = jm.evaluate(mdp, jax.nn.softmax(point[144:].reshape(6, 2)))
        shares = jm.stationary_distribution(mdp.transition[:, 0])
        return weights @ jnp.concatenate([found.gain, found.bias, shares])

    slopes.checker(outcome)(rng.normal(size=156))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_slope_of_a_nearly_decomposable_chain(dtype):
    """Two blocks are joined both ways alike, so the cost does not depend on how weakly."""

    def cost(t, e):
        rows = [
            [0.7 - t, 0.3 + t, 0, 0],
            [0.4, 0.6 - e, e, 0],
            [0, e, 0.8 - e, 0.2],
            [0, 0, 0.5, 0.5],
        ]
        mdp = jm.MDP(jnp.array(rows, dtype)[:, None], np.arange(4, dtype=dtype)[:, None])
        return jm.average_cost(mdp, np.zeros(4, int))

    found = jax.jit(jax.vmap(jax.grad(cost)))(np.zeros(3, dtype), dtype([1e-3, 1e-9, 1e-17]))
    np.testing.assert_allclose(found, 75 / 56, rtol=100 * np.finfo(dtype).eps)
