import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxmdp as jm
from tests import slopes
from tests.exact import models

pytestmark = pytest.mark.usefixtures("float64")
RNG = np.random.default_rng(0)
TILT, WEIGHTS = RNG.normal(size=(100, 4, 5)), RNG.normal(size=(2, 100))


def with_two_exits(mdp):
    absorbing = np.isin(np.arange(100), [0, 55])[:, None, None]
    return mdp.replace(successor=np.where(absorbing, np.arange(100)[:, None, None], mdp.successor))


# Solved by sweeps, by exact elimination, by a Krylov method, and with several closed classes.
MODELS = {
    "random": models.blocks(1, 100, 1),
    "queue": models.queue(100, 0.3, (0.3, 0.31)),
    "blocks": models.blocks(2, 50, 1e-3),
    "exits": with_two_exits(models.grid(10, 0.9)),
}


def outcome(theta, mdp, discount):
    """θ moves the probabilities, the costs, a randomised policy and the discount."""
    weight = mdp.probability * jnp.exp(0.1 * theta[0] * TILT) + ~mdp.allowed[..., None]
    mdp = mdp.replace(
        probability=weight / weight.sum(-1, keepdims=True),
        cost=mdp.cost * jnp.exp(theta[1] * TILT[..., 0]),
    )
    policy = jax.nn.softmax(theta[2] * TILT[..., 1], where=mdp.allowed)
    if discount is not None:
        return WEIGHTS[0] @ jm.evaluate_discounted(mdp, policy, discount + 1e-4 * theta[0])
    found = jm.evaluate(mdp, policy)
    return WEIGHTS[0] @ found.gain + WEIGHTS[1] @ found.bias / 1e3


check = slopes.checker(outcome)


@pytest.mark.parametrize("discount", [None, 0.999])
@pytest.mark.parametrize("name", MODELS)
def test_two_orders_against_finite_differences(name, discount):
    check(np.full(3, 0.1), models.padded(MODELS[name]), discount)


def test_the_optimum_of_a_long_queue_against_its_closed_form():
    """Fast service is free, so J* is the mean length, arrival / (0.6 - arrival)."""
    base = models.queue(300, 0.3, (0.4, 0.6))

    def optimum(arrival):
        probability = base.probability + (arrival - 0.3) * np.array([0, -1, 1])
        return jm.optimal_cost(
            base.replace(probability=probability, cost=np.arange(300.0)[:, None] + [0, 0])
        )

    np.testing.assert_allclose(
        jax.jit(jax.value_and_grad(optimum))(0.2), (0.5, 0.6 / 0.4**2), rtol=1e-12
    )


def test_an_offset_leaves_a_float32_slope_alone():
    mdp = models.padded(MODELS["random"])

    def value(theta, offset):
        weight = (
            jnp.float32(mdp.probability) * jnp.exp(theta * np.float32(TILT))
            + ~mdp.allowed[..., None]
        )
        cost = np.float32(np.round(8 * mdp.cost)) + offset
        tilted = mdp.replace(probability=weight / weight.sum(-1, keepdims=True), cost=cost)
        return jm.evaluate_discounted(tilted, np.zeros(100, int), 0.999)[0]

    slope = jax.jit(jax.grad(value))
    np.testing.assert_allclose(*(slope(np.float32(0), np.float32(x)) for x in (1e5, 0)), rtol=1e-4)
