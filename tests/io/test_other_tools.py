from dataclasses import replace

import gymnasium
import numpy as np
import pytest
import scipy.sparse
from gymnasium.utils.env_checker import check_env

import jaxmdp as jm
from tests.psr.test_known_models import by_linear_equations

RNG = np.random.default_rng(0)
# As many actions as states, so that no shape can tell the layouts apart.
MOVES, REWARDS = RNG.dirichlet(np.ones(3), (3, 3)), RNG.normal(size=(3, 3, 3))
MEAN = (MOVES * REWARDS).sum(-1)


def assert_is(mdp, reward, allowed=True):
    transition, cost = np.zeros((3, 3, 3)), np.asarray(mdp.cost)
    successor = getattr(mdp, "successor", np.broadcast_to(np.arange(3), (3, 3, 3)))
    np.add.at(transition, (*np.indices(successor.shape)[:2], successor), mdp.probability)
    cost = (cost * mdp.probability).sum(-1) if cost.ndim == 3 else cost
    allowed = np.broadcast_to(allowed, (3, 3))
    assert (allowed == (True if mdp.allowed is None else mdp.allowed)).all()
    np.testing.assert_allclose(transition[allowed], MOVES[allowed])
    np.testing.assert_allclose(cost[allowed], -np.broadcast_to(reward, (3, 3))[allowed])


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_matrix, scipy.sparse.csr_array])
def test_pymdptoolbox(form):
    moves, rewards = ([form(table[:, a]) for a in range(3)] for table in (MOVES, REWARDS))
    assert_is(jm.io.from_mdptoolbox(moves, rewards), MEAN)
    assert_is(jm.io.from_mdptoolbox(moves, MEAN), MEAN)
    assert_is(jm.io.from_mdptoolbox(moves, MEAN[:, 0]), MEAN[:, :1])


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
def test_quantecon(form):
    allowed = np.array([[1, 0, 1], [1, 1, 1], [0, 1, 0]], bool)
    assert_is(jm.io.from_quantecon(np.where(allowed, MEAN, -np.inf), MOVES), MEAN, allowed)
    by_pairs = jm.io.from_quantecon(MEAN[allowed], form(MOVES[allowed]), *np.nonzero(allowed))
    assert_is(by_pairs, MEAN, allowed)


def test_npz_files(tmp_path):
    path = tmp_path / "model.npz"
    for layout, arrays in {
        "jaxmdp": {"transition": MOVES, "reward": MEAN},
        "mdptoolbox": {"P": MOVES.swapaxes(0, 1), "R": MEAN},
        "quantecon": {"Q": MOVES, "R": MEAN},
    }.items():
        np.savez(path, discount=0.9, **arrays)
        file = jm.io.read_npz(path, layout)
        assert_is(file.model, MEAN)
        assert (file.sense, file.discount) == ("reward", 0.9)
    with pytest.raises(ValueError, match="the jaxmdp layout needs 'transition'"):
        jm.io.read_npz(path)


def test_the_end_of_an_episode_under_both_criteria():
    cliff = gymnasium.make("CliffWalking-v1")
    # The best path is 13 steps that each cost 1, and the goal's own rows must never be used.
    absorbing = jm.io.from_gymnasium(cliff, "absorb")
    value = jm.solve_discounted(absorbing, 0.9).value @ absorbing.start
    assert value == pytest.approx((1 - 0.9**13) / 0.1, rel=1e-5)
    lake = jm.io.from_gymnasium(gymnasium.make("FrozenLake-v1", is_slippery=False), "restart")
    assert jm.optimal_cost(lake) == pytest.approx(-1 / 6)


@pytest.mark.parametrize("model", [jm.zoo.tiger(), jm.as_simulator(jm.zoo.cheese(), goals=[6])])
def test_our_models_pass_gymnasiums_checker(model):
    check_env(jm.io.to_gymnasium(model), skip_render_check=True)


def test_an_environment_pays_the_negated_cost():
    environment = jm.io.to_gymnasium(jm.MDP([[[0, 1]], [[1, 0]]], [[1], [3]], start=[1, 0]))
    assert environment.reset(seed=0)[0] == 0
    assert [environment.step(0)[:3] for _ in range(2)] == [(1, -1, False), (0, -3, False)]


def test_a_solution_is_read_back(tmp_path):
    tiger = jm.zoo.tiger()
    solution = jm.psr.solve_pomdp(tiger, 0.95, time_limit=np.inf)
    jm.io.write_alpha(tmp_path / "a", solution.policy)
    jm.io.write_pg(tmp_path / "g", solution.controller)
    policy = jm.io.read_alpha(tmp_path / "a", tiger)
    np.testing.assert_array_equal(policy.vectors, solution.policy.vectors)
    controller = jm.io.read_pg(tmp_path / "g", tiger, policy)
    assert by_linear_equations(tiger, controller, 0.95) == pytest.approx(19.3714, abs=1e-4)
    with pytest.raises(ValueError, match="a, line 2: expected 11 numbers"):
        jm.io.read_alpha(tmp_path / "a", jm.zoo.cheese())


@pytest.mark.parametrize(("name", "value"), [("tiger.95", 19.3714), ("cheese.95", 3.4862)])
def test_the_solutions_of_pomdp_solve(corpus, name, value):
    pomdp = jm.io.read_pomdp(corpus / f"{name}.POMDP").model
    policy = jm.io.read_alpha(corpus / "solutions" / f"{name}.alpha", pomdp)
    controller = jm.io.read_pg(corpus / "solutions" / f"{name}.pg", pomdp, policy)
    assert by_linear_equations(pomdp, controller, 0.95) == pytest.approx(value, abs=1e-3)


def test_a_forbidden_action_in_an_environment_stays_at_the_highest_cost():
    mdp = jm.MDP([[[0, 1]] * 2, [[1, 0]] * 2], [[1, 99], [3, 2]], [[1, 0], [1, 1]], start=[1, 0])
    environment = jm.io.to_gymnasium(mdp)
    check_env(environment, skip_render_check=True)
    assert environment.reset()[1]["action_mask"].tolist() == [1, 0]
    assert [environment.step(action)[:2] for action in (1, 0)] == [(0, -3), (1, -1)]


def test_a_saved_model_is_an_npz_model(tmp_path):
    jm.io.save(tmp_path / "a.npz", jm.MDP.from_rewards(MOVES, MEAN))
    file = jm.io.read_npz(tmp_path / "a.npz")
    jm.io.save(tmp_path / "b.npz", replace(file, discount=0.5))
    again = jm.io.read_npz(tmp_path / "b.npz")
    assert_is(again.model, MEAN)
    assert (again.sense, again.discount, again.labels) == ("cost", 0.5, file.labels)
