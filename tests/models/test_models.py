import re
from dataclasses import replace

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxmdp as jm

TRANSITION = np.array([[[0.5, 0.5], [0.1, 0.9]], [[1.0, 0.0], [0.3, 0.7]]])
MDP = jm.MDP(TRANSITION, np.array([[1.0, 2.0], [0.0, 3.0]]))


def changed(array, index, value):
    array = np.array(array)
    array[index] = value
    return array


def coin(theta, scale=1.0):
    return jm.MDP(jnp.tile(jnp.array([theta[0], 1 - theta[0]]), (2, 1, 1)), scale * jnp.eye(2, 1))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (
            replace(MDP, transition=changed(TRANSITION, (1, 0, 1), 0.1)),
            "[1, 0] (state 1, action 0) sums to 1.1",
        ),
        (
            replace(MDP, transition=changed(TRANSITION, (0, 1, 1), np.nan)),
            "action 1, next state 1) is nan",
        ),
        (
            replace(MDP, transition=changed(TRANSITION, (0, 0), (1.5, -0.5))),
            "-0.5, a negative probability",
        ),
        (
            replace(MDP, cost=changed(MDP.cost, (1, 1), np.inf)),
            "cost[1, 1] (state 1, action 1) is inf",
        ),
        (
            replace(MDP, cost=np.zeros(2)),
            "cost has shape [2]; it must have shape [2, 2] or [2, 2, 2]",
        ),
        (replace(MDP, transition=np.ones((3, 2, 2)) / 2), "must be [states, actions, states]"),
        (replace(MDP, allowed=[[True, True], [False, False]]), "state 1 has no allowed action"),
        (replace(MDP, start=[0.5, 0.4]), "start sums to 0.9"),
        (
            replace(jm.zoo.tiger(), observation=np.full((2, 3, 2), 0.4)),
            "(next state 0, action 0) sums to 0.8",
        ),
        (replace(jm.zoo.tiger(), observation=np.full((3, 2, 2), 0.5)), "must have shape [2, 3, 2]"),
        (replace(jm.zoo.tiger(), reward=np.zeros((3, 2))), "reward has shape [3, 2]"),
        (replace(jm.zoo.tiger(), successor=np.full((2, 3, 2), 2)), "successor[0, 0, 0] is 2"),
        (jm.Family(coin, 0.0, 1.001), "invalid at theta = [1.00"),
        (
            jm.Family(lambda t: coin(1.001 - 10 * t**2 / (1 + 10 * t**2)), -1, 1),
            "invalid at theta = [-0.00",
        ),
        (jm.Family(coin, 1.0, 0.0), "lower[0] = 1 is above upper[0] = 0"),
        (jm.Family(coin, 0.0, np.inf), "upper[0] (parameter 0) is inf"),
        (jm.Family(lambda t: coin(t if t[0] > 0.5 else t / 2), 0, 1), "cannot be traced by JAX"),
        (jm.Family(coin, 0, 1, ("text",)), "args[0] is a str, not an array"),
        (jm.Family(lambda t: t, 0, 1), "must return a jaxmdp.MDP"),
    ],
)
def test_faults_are_named_with_their_place(model, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        jm.validate(model)


def test_a_forbidden_action_may_hold_anything():
    mdp = jm.MDP(
        changed(TRANSITION, (0, 1), np.nan), changed(MDP.cost, (0, 1), np.inf), [[1, 0], [1, 1]]
    )
    assert jm.optimal_cost(mdp) == pytest.approx(2 / 3)
    slope = jax.grad(lambda transition: jm.optimal_cost(replace(mdp, transition=transition)))
    assert np.isfinite(slope(mdp.transition)).all()


@pytest.mark.parametrize(
    ("theta", "message"),
    [
        ([0.3, 1.0], r"theta\[1\] = 1 is outside its bounds \[0.2, 0.9\]"),
        ([np.nan, 0.5], "nan is outside"),
        (0.3, "2 parameter"),
    ],
)
def test_theta_is_checked(theta, message):
    with pytest.raises(ValueError, match=message):
        jm.zoo.queue()(theta)


def test_bounds_rounded_to_float32_are_inside(float64):
    assert jm.zoo.queue()(np.float32([0.4, 0.2])).num_states == 20


def test_rewards_are_negated_even_when_unsigned():
    assert jm.MDP.from_rewards([[[1]]], np.array([[3]], np.uint8)).cost[0, 0] == -3


def test_new_arguments_and_bounds_do_not_retrace():
    chex.clear_trace_counter()
    cost = jax.jit(chex.assert_max_traces(lambda family: jm.optimal_cost(family(0.25)), 1))
    assert cost(jm.Family(coin, 0, 1, (1.0,))) == pytest.approx(0.25)
    assert cost(jm.Family(coin, 0.1, 0.9, (8.0,))) == pytest.approx(2)


def test_reading_a_parameter_that_the_box_lacks_is_refused():
    with pytest.raises(ValueError, match=r"past the end.*theta 1 parameter"):
        jm.validate(jm.Family(lambda theta: coin([theta[1]]), 0, 1))
