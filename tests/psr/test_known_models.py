import csv
import itertools
from dataclasses import replace

import jax
import numpy as np
import pytest
from jax.flatten_util import ravel_pytree

import jaxmdp as jm
from tests.psr.systems import random_pomdp
from tests.slopes import checker

TIGER = jm.zoo.tiger()
# Listens until one side has been heard twice more than the other.
COUNTER = jm.psr.FiniteController([0, 0, 0, 2, 1], [[1, 2], [3, 0], [0, 4], [0, 0], [0, 0]])


def by_linear_equations(pomdp, controller, discount):
    """The value of a controller of indices, from equations written out one by one."""
    states, nodes = pomdp.num_states, len(controller.action)
    shape = (*pomdp.transition.shape, pomdp.num_observations)
    reward = np.broadcast_to(pomdp.reward_by_outcome(), shape)
    matrix, paid = np.eye(nodes * states), np.zeros(nodes * states)
    for node, state, arrived, seen in np.ndindex(nodes, states, states, pomdp.num_observations):
        action = controller.action[node]
        chance = pomdp.transition[state, action, arrived] * pomdp.observation[arrived, action, seen]
        row = node * states + state
        matrix[row, controller.successor[node, seen] * states + arrived] -= discount * chance
        paid[row] += chance * reward[state, action, arrived, seen]
    return np.linalg.solve(matrix, paid).reshape(nodes, states)[controller.start] @ pomdp.start


def by_search(pomdp, belief, discount, depth):
    """The best reward of `depth` steps, by trying everything."""
    best = -np.inf
    for action in range(pomdp.num_actions * (depth > 0)):
        value = belief @ pomdp.mean_reward()[:, action]
        for joint in belief @ pomdp.transition[:, action] * pomdp.observation[:, action].T:
            value += discount * by_search(pomdp, joint, discount, depth - 1)
        best = max(best, value)
    return best if depth else 0


@pytest.mark.parametrize("seed", range(8))
def test_the_bounds_hold_the_value_found_by_search(seed):
    pomdp = random_pomdp(seed)
    solution = jm.psr.solve_pomdp(pomdp, 0.3, time_limit=np.inf)
    value, tail = by_search(pomdp, pomdp.start, 0.3, 7), 3 * 0.3**7 / 0.7
    assert solution.converged
    assert value - tail <= solution.upper <= solution.value + 1e-3
    assert solution.value <= value + tail
    assert by_linear_equations(pomdp, solution.controller, 0.3) == pytest.approx(value, abs=5e-3)


def test_tiger_at_any_unit_and_its_policy_as_an_agent():
    best = by_linear_equations(TIGER, COUNTER, 0.95)
    for unit in (1e-6, 1, 1e6):
        solution = jm.psr.solve_pomdp(
            replace(TIGER, reward=TIGER.reward * unit), 0.95, time_limit=np.inf
        )
        assert solution.converged
        assert solution.value / unit == pytest.approx(best, rel=3e-4)
        assert solution.value / unit - 1e-9 <= best <= solution.upper / unit + 1e-9
    agents = solution.policy, solution.controller, COUNTER
    assert len({jm.simulate(0, agent, TIGER, 2000).total_cost[0, -1] for agent in agents}) == 1


@pytest.mark.parametrize("discount", [0.9, None])
def test_the_controller_earns_the_value_where_moves_are_sure(discount):
    """Beliefs that share a vector but not a support need edges of their own."""
    for seed in range(25):
        rng = np.random.default_rng(seed)
        moves, seen = (
            np.eye(8)[rng.integers(8, size=(8, 3))],
            np.eye(3)[rng.integers(3, size=(8, 3))],
        )
        pomdp = jm.POMDP(moves, seen, rng.random((8, 3)), np.full(8, 1 / 8))
        solution = jm.psr.solve_pomdp(pomdp, discount, time_limit=np.inf, points=300)
        earned = by_linear_equations(pomdp, solution.controller, discount or 1 - 1e-8)
        assert solution.closed
        assert solution.value == pytest.approx(earned * (1 if discount else 1e-8), abs=1e-4)


def test_a_huge_penalty_does_not_blunt_the_search():
    tables = (np.concatenate([t, t[:, :1]], 1) for t in (TIGER.transition, TIGER.observation))
    pomdp = jm.POMDP(*tables, np.c_[TIGER.mean_reward(), [-1e12, -1e12]])
    solution = jm.psr.solve_pomdp(pomdp, 0.95, time_limit=np.inf)
    assert (solution.value, solution.upper) == pytest.approx((19.3714, 19.3714), abs=0.01)


def test_the_average_reward_of_tiger():
    # Two growls in a row agree with a chance of 0.745, and are both right with one of 0.7225.
    listening, right = 2 / 0.745, 0.7225 / 0.745
    expected = (10 * right - 100 * (1 - right) - listening) / (listening + 1)
    solution = jm.psr.solve_pomdp(TIGER, None, time_limit=np.inf)
    assert solution.value == pytest.approx(expected, abs=1e-4)
    assert expected <= solution.upper < expected + 0.1


@pytest.mark.parametrize("part", range(4))
def test_the_public_files_against_sarsop(corpus, part):
    rows = csv.DictReader(
        (corpus / "reference.tsv").read_text("utf-8").splitlines(), delimiter="\t"
    )
    for row in list(rows)[part::4]:
        if row["converged"] == "yes" or row["file"] in ("hallway.POMDP", "cheng.D3-5.POMDP"):
            file = jm.io.read_pomdp(corpus / row["file"])
            found = jm.psr.solve_pomdp(
                file.model, float(row["discount"]), time_limit=np.inf, points=1000
            )
            low, high = sorted(
                float(row[end]) * (-1) ** (file.sense == "cost") for end in ("lower", "upper")
            )
            rounding = 1e-5 * abs(low) + 1e-9
            assert low - max(0.01 * abs(low), 1e-3) <= found.value <= high + rounding, row["file"]
            assert found.upper >= low - rounding, row["file"]
            if file.model.num_states <= 20 and row["converged"] == "yes":
                earned = by_linear_equations(file.model, found.controller, float(row["discount"]))
                assert earned == pytest.approx(found.value, rel=1e-3, abs=1e-6), row["file"]


@pytest.mark.parametrize("nodes", [4, 100])
def test_a_controllers_value(nodes, float64):
    rng, pomdp = np.random.default_rng(nodes), random_pomdp(1)
    controller = jm.psr.FiniteController(
        rng.integers(2, size=nodes), rng.integers(nodes, size=(nodes, 2)), 2
    )
    expected = by_linear_equations(pomdp, controller, 0.9)
    assert jm.psr.evaluate_controller(pomdp, controller, 0.9) == pytest.approx(expected, abs=1e-8)
    expected = 1e-8 * by_linear_equations(pomdp, controller, 1 - 1e-8)
    assert jm.psr.evaluate_controller(pomdp, controller) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("discount", [None, 0.9])
def test_its_gradient_in_the_controller_and_the_model(discount, float64):
    pomdp = random_pomdp(2)
    logits = jax.tree.map(np.log, jm.psr.FiniteController.random(jax.random.key(0), pomdp, 2))

    point, unflatten = ravel_pytree((logits, np.log(pomdp.observation)))

    def value(point):
        logits, seen = unflatten(point)
        model = replace(pomdp, observation=jax.nn.softmax(seen))
        return jm.psr.evaluate_controller(model, jax.tree.map(jax.nn.softmax, logits), discount)

    checker(value)(point)


def test_a_randomised_controller_earns_its_value():
    pomdp = random_pomdp(3)
    controller = jm.psr.FiniteController.random(jax.random.key(0), pomdp, 3)
    earned = jm.simulate(0, controller, pomdp, 5000, 32).average_reward.mean()
    assert earned == pytest.approx(float(jm.psr.evaluate_controller(pomdp, controller)), abs=0.02)


def test_improving_finds_the_best_controller_of_its_size():
    pomdp = random_pomdp(4)
    best = max(
        by_linear_equations(pomdp, jm.psr.FiniteController([a, b], np.reshape(edges, (2, 2))), 0.9)
        for a, b, *edges in itertools.product(range(2), repeat=6)
    )

    def improved(key):
        start = jm.psr.FiniteController.random(key, pomdp, 2)
        return jm.psr.evaluate_controller(pomdp, jm.psr.improve_controller(pomdp, start, 0.9), 0.9)

    assert jax.jit(jax.vmap(improved))(jax.random.split(jax.random.key(0), 8)).max() > best - 0.01


@pytest.mark.parametrize(
    ("controller", "message"),
    [
        (([3], [[0, 0]]), r"action must lie in \[0, 2\], not 3"),
        (([0], [[0, 0, 0]]), r"successor has shape \[1, 3\]"),
        (([[0.5, 0.2, 0.2]], [[0, 0]]), "sums to 0.9"),
    ],
)
def test_a_controller_that_does_not_fit(controller, message):
    with pytest.raises(ValueError, match=message):
        jm.psr.evaluate_controller(TIGER, jm.psr.FiniteController(*controller))


def test_the_state_histories_of_cheese_are_an_mdp_with_the_pomdps_value(float64):
    psr = jm.psr.from_pomdp(jm.zoo.cheese())
    mdp = jm.psr.history_mdp(psr, jm.psr.state_histories(psr, max_histories=32))
    assert -jm.solve_discounted(mdp, 0.95).value[0] == pytest.approx(3.4862, abs=1e-4)


def test_the_plan_for_a_psr_does_not_hang_on_the_first_points_sampled():
    psr = jm.psr.from_pomdp(jm.zoo.four_by_three())
    policies = [jm.psr.point_based(key, psr, discount=0.95, points=100) for key in range(20)]
    # Values are counted from the reward of a typical first step.
    level = np.median(psr.reward @ psr.initial) / 0.05
    values = [(policy.vectors @ psr.initial).max() + level for policy in policies]
    np.testing.assert_allclose(values, 1.89, atol=0.02)


def test_a_graphs_chances_are_those_of_its_runs():
    graph = jm.psr.solve_pomdp(jm.zoo.cheese(), 0.95).graph
    cheese = graph.shares() @ graph.chance[:, jm.zoo.LABELS["cheese"].observations.index("cheese")]
    # The best policy finds the cheese on 0.1887 of its steps.
    assert cheese == pytest.approx(0.1887, abs=0.01)


def test_a_model_of_jax_arrays():
    tiger = jax.device_put(jm.zoo.tiger())
    assert jm.psr.solve_pomdp(tiger, 0.95, time_limit=np.inf).value == pytest.approx(19.3714, 1e-4)
