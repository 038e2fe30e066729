from dataclasses import astuple

import jax
import numpy as np
import pytest

import jaxmdp as jm


@pytest.mark.parametrize("name", jm.zoo.POMDPS)
def test_pomdps_equal_the_public_files(name, corpus):
    ours, file = jm.zoo.POMDPS[name](), jm.io.read_pomdp(corpus / f"{name}.95.POMDP")
    assert file.discount == jm.zoo.DISCOUNT
    for table in ("transition", "observation", "reward", "start"):
        np.testing.assert_allclose(
            getattr(ours, table), getattr(file.model, table), atol=1e-6, strict=True
        )


@pytest.mark.parametrize(
    ("name", "reward"),
    [("cheese", 0.010), ("shuttle", -0.169), ("4x3", -0.049), ("tiger", -30.333)],
)
def test_the_reward_of_random_actions(name, reward):
    pomdp = jm.zoo.POMDPS[name]()
    mdp = jm.MDP.from_rewards(pomdp.transition, pomdp.reward, start=pomdp.start)
    uniform = np.full(mdp.transition.shape[:2], 1 / mdp.num_actions)
    assert -jm.average_cost(mdp, uniform) == pytest.approx(reward, abs=1e-3)


@pytest.mark.parametrize(("theta", "cost"), [((0.31, 0.62), 2.4577), ((0.25, 0.3), 1.8734)])
def test_the_queues_optimum(theta, cost):
    assert jm.optimal_cost(jm.zoo.queue()(theta)) == pytest.approx(cost, abs=1e-4)


def test_li_hu_has_the_papers_entries():
    p = np.asarray(jm.zoo.li_hu()(1.0).transition)
    # The paper's (i, j, u), counted from 1, at θ = 1.
    entries = {
        0.9577: [(1, 2, 1), (2, 1, 5)],
        0.02: [(2, 2, 1), (1, 1, 4)],
        0.0472: [(1, 1, 2), (2, 2, 4)],
    }
    entries |= {0.04308: [(2, 2, 2), (2, 2, 3)], 0.0774: [(1, 1, 3), (1, 2, 5)]}
    for value, places in entries.items():
        assert [p[i - 1, u - 1, j - 1] for i, j, u in places] == pytest.approx(
            [value] * 2, abs=1e-6
        )


@pytest.mark.parametrize("name", jm.zoo.FAMILIES)
def test_families_are_valid_and_keep_float32(name, float64):
    family = jm.zoo.FAMILIES[name]()
    jm.validate(family)
    assert "garnet" in name or family(np.float32(family.upper)).transition.dtype == np.float32


def test_riverswim_by_detailed_balance():
    share = np.cumprod([1, 0.6 / 0.05, 7, 7, 7, 0.35 / 0.4])
    assert jm.optimal_cost(jm.zoo.riverswim()((0.35, 0.05))) == pytest.approx(
        -share[-1] / share.sum()
    )


def test_machine_replacement_by_renewal():
    # Replacing at the first wear: 1 / 0.3 free steps, then one that costs 12.
    mdp = jm.zoo.machine_replacement()((0.25, 0.05))
    assert jm.average_cost(mdp, [0] + [1] * 9) == pytest.approx(12 / (1 + 1 / 0.3))


def test_inventory_kept_full():
    # Each step orders the last demand, whose mean is 2, if there was any.
    cost = 4 * (1 - 0.75**8) + 2 * 2 + (8 - 2) - 8 * 2
    assert jm.average_cost(jm.zoo.inventory()(0.25), np.arange(9)[::-1]) == pytest.approx(
        cost, abs=1e-5
    )


def test_a_garnet_has_its_branching():
    assert ((jm.zoo.garnet(1, 12, 3, 4).transition > 0).sum(-1) == 4).all()


def test_a_garnet_is_the_same_in_either_precision():
    narrow = jm.zoo.garnet(0, 5, 2, 3).transition
    with jax.enable_x64():
        np.testing.assert_allclose(jm.zoo.garnet(0, 5, 2, 3).transition, narrow, atol=1e-6)


@pytest.mark.parametrize("name", jm.zoo.POMDPS)
def test_every_index_has_a_label(name):
    labels, numbered = jm.zoo.LABELS[name], jm.Labels.numbered(jm.zoo.POMDPS[name]())
    assert [len(set(names)) for names in astuple(labels)] == list(map(len, astuple(numbered)))
