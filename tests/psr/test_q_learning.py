from dataclasses import replace

import jax
import numpy as np
import pytest

import jaxmdp as jm

# Fully observed and deterministic: action 1 swaps the state, and staying in state 1 pays.
SWITCH = jm.POMDP(
    [[[1, 0], [0, 1]], [[0, 1], [1, 0]]],
    np.tile(np.eye(2)[:, None], (1, 2, 1)),
    [[0, -1], [1, 0]],
    [1, 0],
)
SWITCH_Q = np.array([[7.2, 8], [10, 7.2]])


def test_the_table_converges_to_the_optimal_values():
    psr = jm.psr.from_pomdp(SWITCH)
    agent = jm.psr.q_learning(psr, jm.psr.state_histories(psr), exploration=0.5, initial=0.0)
    values = jm.simulate(0, agent, SWITCH, 20_000, 2).final_state.values
    np.testing.assert_allclose(values[:, :2], [SWITCH_Q] * 2, atol=1e-3)
    assert jm.simulate(0, agent.greedy(values[0]), SWITCH, 100).total_cost[0, -1] == -98


def test_the_cmac_converges_to_the_optimal_values():
    psr = jm.psr.from_pomdp(SWITCH)
    agent = jm.psr.cmac(psr, rate=0.005)
    values = jm.simulate(0, agent, SWITCH, 20_000).final_state.values[0]
    vectors = psr.initial, psr.update(psr.initial, psr.alphabet.event(1, 1, 1.0))
    np.testing.assert_allclose(
        [values[agent.features.rows(v)].sum(0) for v in vectors], SWITCH_Q, atol=1e-2
    )


@pytest.mark.parametrize(("distance", "shared"), [(0, 20), (0.025, 15), (0.05, 10), (0.1, 0)])
def test_the_cmac_generalises_in_proportion(distance, shared):
    rows = jm.psr.cmac(jm.psr.from_pomdp(SWITCH)).features.rows
    first, second = (
        set(rows(jax.numpy.array([0.3 + shift, 0.6])).tolist()) for shift in (0, distance)
    )
    assert (len(first), len(first & second)) == (20, shared)


def test_a_plan_scores_each_checkpoint_of_each_seed():
    learned = jm.psr.learn(0, SWITCH, "exact", seeds=3)
    plan = jm.psr.plan(
        0,
        learned,
        SWITCH,
        "q-learning",
        steps=5000,
        checkpoints=[0],
        scoring_steps=100,
        exploration=0.5,
    )
    # Untrained, every action ties, and random actions earn 0 on average.
    assert len(set(plan.rewards[:, 0])) == 3
    np.testing.assert_allclose(plan.rewards[:, 0], 0, atol=0.3)
    np.testing.assert_allclose(plan.rewards[:, 1], 0.98)
    assert plan.interaction_steps.tolist() == [5000] * 3
    np.testing.assert_allclose(
        jm.simulate(1, plan.policy, SWITCH, 100, 3, stacked=True).average_reward, 0.98
    )


def test_the_cmac_ignores_an_offset_of_the_rewards():
    def values(offset):
        model = replace(SWITCH, reward=SWITCH.reward + offset)
        agent = jm.psr.cmac(jm.psr.from_pomdp(model), rate=0.005)
        return jm.simulate(0, agent, model, 100).final_state.values * 20 - offset * 10

    np.testing.assert_allclose(values(3.0), values(0.0), atol=1e-3)


def test_new_settings_rebuild_the_histories():
    maze, options = jm.zoo.four_by_three(), {"scoring_steps": 100}
    first = jm.psr.plan(0, jm.psr.learn(0, maze, "exact"), maze, "model-based", **options)
    second = jm.psr.plan(0, first.learned, maze, "model-based", max_histories=8, **options)
    assert second.learned.histories.count <= 8 < first.learned.histories.count
