import jax.numpy as jnp
import numpy as np
import pytest

import jaxmdp as jm
from jaxmdp import sensitivity

pytestmark = pytest.mark.usefixtures("float64")
TRAP = jm.zoo.trap()


def test_the_trap_against_its_closed_forms():
    found = sensitivity.analyse(TRAP, 0.8)
    np.testing.assert_allclose(found.derivatives.hessian, [[2 / 1.8**3]])
    np.testing.assert_allclose(found.derivatives.elasticity, [-0.8 / 1.8])
    np.testing.assert_allclose(found.gaps, [[0.3 / 1.8, 0], [0, 0]], atol=1e-15)
    np.testing.assert_allclose(found.information, [[1 / 1.8 / (0.8 * 0.2)]])
    np.testing.assert_allclose([found.worst.theta[0], found.worst.cost], [0.05, 1 / 1.05])
    np.testing.assert_allclose([found.best.theta[0], found.best.cost], [0.95, 1 / 1.95])
    (line,) = found.profiles
    np.testing.assert_allclose(line.switches.theta, [[0.5]], atol=1e-12)
    np.testing.assert_allclose(line.kept_cost, 1 / (1 + line.values))
    assert line.switches.policy[:, 0].tolist() == [0, 1]
    assert sensitivity.mismatch_loss(TRAP, 0.3, 0.8) == pytest.approx(1 / 1.5 - 1 / 1.8)


def test_the_discounted_trap():
    # From state 0 the value is 1 / ((1 - γ)(1 + γθ)), and from state 1 it is γ times that.
    value = 1 / (0.5 * 1.4)
    found = sensitivity.derivatives(TRAP, 0.8, discount=0.5)
    np.testing.assert_allclose(
        [found.cost, found.gradient[0]], [0.75 * value, -0.75 * value * 0.5 / 1.4]
    )
    assert sensitivity.gaps_at(TRAP, 0.8, discount=0.5)[0, 0] == pytest.approx(
        0.5 * 0.3 * 0.5 * value
    )


def test_an_interior_optimum():
    # J* is a parabola, least where its policy's curve 1.98 θ² - 0.58 θ is.
    assert sensitivity.best_theta(jm.zoo.li_hu()).theta[0] == pytest.approx(0.58 / 3.96, abs=1e-5)


def test_several_switches_between_two_points():
    def tangents(theta):
        touch = jnp.array([0.0, 0.2, 0.6, 1.0])
        return jm.MDP(jnp.ones((1, 4, 1)), (touch**2 - 2 * touch * theta[0])[None])

    found = sensitivity.policy_switches(jm.Family(tangents, 0, 1), 0, 1, points=2)
    np.testing.assert_allclose(found.theta[:, 0], [0.1, 0.4, 0.8])
    assert found.policy[:, 0].tolist() == [0, 1, 2, 3]


def test_directions_that_a_policy_cannot_identify():
    queue, theta = jm.zoo.queue(5), (0.3, 0.6)
    assert sensitivity.unidentified_directions(queue, theta, [0] * 5).tolist() == [[0, 1]]
    assert sensitivity.unidentified_directions(queue, theta, np.full((5, 2), 0.5)).shape == (0, 2)
    summed = jm.Family(lambda t: TRAP.make_mdp(t[:1] + 1e-6 * t[1]), [0.1, 0], [0.5, 4e5])
    (direction,) = sensitivity.unidentified_directions(summed, (0.3, 1e5), [1, 0])
    np.testing.assert_allclose(direction, [-1e-6, 1])


def test_the_extremes_of_a_finite_family_are_its_models():
    family = jm.Family.of_models([jm.zoo.trap()(theta) for theta in (0.6, 0.9, 0.55, 0.8)])
    worst, best = jm.sensitivity.worst_theta(family), jm.sensitivity.best_theta(family)
    assert (worst.theta.tolist(), best.theta.tolist()) == ([2], [1])
    assert (worst.cost, best.cost) == pytest.approx((1 / 1.55, 1 / 1.9))


def test_observed_costs_carry_information():
    def priced(theta):
        return jm.MDP(np.ones((1, 2, 1)), np.array([[1.0, 0]]) + np.array([[0, 3.0]]) * theta[0])

    family = jm.Family(priced, 0, 3, cost_likelihood=jm.gaussian_costs(0.5))
    assert jm.sensitivity.fisher_information(family, 1.0, [1]) == pytest.approx(3**2 / 0.5**2)
    assert [len(jm.sensitivity.unidentified_directions(family, 1.0, [a])) for a in (0, 1)] == [1, 0]
