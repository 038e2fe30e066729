"""The sparse solvers against closed forms, and the dense ones that exact arithmetic checks."""

import jax
import numpy as np
import pytest

import jaxmdp as jm
from tests.exact import models
from tests.exact.test_average_cost import CASES

pytestmark = pytest.mark.usefixtures("float64")

HARD = {
    "queue": models.queue(144),
    "overloaded queue": models.queue(144, 0.39, (0.1, 0.4)),
    "shuffled queue": models.shuffled(models.queue(144)),
    "cycle": models.cycle(144),
    "corridor": models.corridor(144),
    "grid": models.grid(12, 0.05),
    "slippery grid": models.grid(12, 0.9),
    "random": models.blocks(1, 144, 1),
    "separate blocks": models.blocks(2, 72, 0),
    "blocks coupled by 1e-6": models.blocks(2, 72, 1e-6),
    "blocks coupled by 1e-17": models.blocks(2, 72, 1e-17),
}


@pytest.mark.parametrize("name", HARD)
def test_hard_models(name):
    mdp = models.padded(HARD[name])
    agrees_with_the_dense_solver(mdp, mdp.to_dense())


def agrees_with_the_dense_solver(mdp, dense):
    found = jm.solve(mdp)
    assert found.converged
    np.testing.assert_allclose(found.gain, jm.solve(dense, initial=found.policy).gain, rtol=1e-12)
    bias = jm.evaluate(dense, found.policy).bias
    np.testing.assert_allclose(found.bias, bias, atol=1e-10 * abs(bias).max())
    for discount in (0, 0.9, 1 - 1e-9):
        found = jm.solve_discounted(mdp, discount)
        assert found.converged
        value = jm.solve_discounted(dense, discount, initial=found.policy).value
        np.testing.assert_allclose(found.value, value, rtol=1e-10)


@pytest.mark.parametrize("case", CASES["mdps"], ids=lambda case: case["name"])
def test_reported_faults(case):
    tiny = jm.SparseMDP.from_dense(
        jm.MDP(
            np.array(case["transition"], float), np.array(case["cost"], float), case.get("allowed")
        )
    )
    for mdp in (tiny, models.among_idle_states(tiny, 144)):
        found = jm.solve(mdp) if "gain" in case else jm.solve_discounted(mdp, case["discount"])
        values = found.gain if "gain" in case else found.value
        assert found.converged
        np.testing.assert_allclose(
            values[: tiny.num_states], case.get("gain", case.get("value")), rtol=1e-12
        )


@pytest.mark.parametrize("case", CASES["chains"], ids=lambda case: case["name"])
def test_reported_chains(case):
    chain = np.array(case["chain"], float)
    tiny = jm.SparseMDP.from_dense(jm.MDP(chain[:, None], 0 * chain[:, :1]))
    for mdp in (tiny, models.among_idle_states(tiny, 520)):
        start = np.pad(case["start"], (0, mdp.num_states - len(chain)))
        found = jm.stationary_distribution(mdp, start, policy=np.zeros(mdp.num_states, int))
        np.testing.assert_allclose(found[: len(chain)], case["distribution"], rtol=1e-11)


def test_rare_states_keep_their_digits():
    """Of a queue, which is eliminated, and of a machine that is often reset, which is swept."""
    ages, policy = np.arange(520), np.full(520, 0)
    successor = np.stack([0 * ages, np.minimum(ages + 1, 519)], -1)[:, None]
    machine = jm.SparseMDP(successor, np.tile([0.5, 0.5], (520, 1, 1)), np.zeros((520, 1)))
    for mdp in (models.queue(520, 0.3, (0.6,)), machine):
        found = jm.stationary_distribution(models.padded(mdp), np.eye(520)[0], policy=policy)
        np.testing.assert_allclose(found[:-1], 0.5 ** (ages[:-1] + 1), rtol=1e-11)


def test_a_long_queue_in_float32():
    """With one speed, the length is geometric and the bias a parabola."""
    mdp = jax.tree.map(
        lambda x: x.astype(np.float32 if x.dtype == float else np.int32),
        models.shuffled(models.queue(10_000, 0.25, (0.5,))),
    )
    found, length = jm.solve(mdp), mdp.cost[:, 0] - 5.0
    assert found.converged
    assert found.gain.dtype == np.float32
    np.testing.assert_allclose(found.gain, 6, rtol=1e-6)
    near = length < 9_900
    np.testing.assert_allclose(
        found.bias[near], (2 * length * (length + 1) - 8)[near], rtol=1e-5, atol=1e-4
    )


def test_batches_and_failures_under_jit():
    good, slow = (models.padded(HARD[name]) for name in ("random", "cycle"))
    lost = good.replace(successor=np.where(good.successor == 7, 144, good.successor))
    batch = jax.tree.map(lambda *leaves: np.stack(leaves), good, slow, lost)
    found = jax.jit(jax.vmap(jm.solve))(batch)
    assert found.converged.tolist() == [True, True, False]
    np.testing.assert_allclose(
        found.gain[:, 0], [jm.solve(good).gain[0], jm.solve(slow).gain[0], np.nan]
    )
    with pytest.raises(ValueError, match=r"successor\[.*\] is 144; states are 0 to 143"):
        jm.solve(lost)
    assert not jm.solve(models.padded(HARD["corridor"]), max_iterations=1).converged


def test_a_tolerance_bounds_the_error():
    mdp = models.padded(HARD["random"])
    rough = jm.solve(mdp, tolerance=1e-3)
    assert rough.converged
    assert 1e-12 < rough.residual <= 1e-3
    np.testing.assert_allclose(rough.gain, jm.solve(mdp).gain, atol=1e-3)


def test_finite_horizons_and_gaps():
    mdp = models.padded(HARD["grid"])
    np.testing.assert_allclose(
        jm.solve_finite(mdp, 9).value, jm.solve_finite(mdp.to_dense(), 9).value
    )
    np.testing.assert_allclose(jm.action_gaps(mdp), jm.action_gaps(mdp.to_dense()), atol=1e-10)


def test_deterministic_models():
    rng = np.random.default_rng(0)
    near = np.arange(144)[:, None, None] // 6 * 6 + rng.integers(7, size=(144, 2, 1))
    islands = jm.SparseMDP(near % 144, np.ones((144, 2, 1)), rng.normal(size=(144, 2)))
    for mdp in (HARD["cycle"], HARD["corridor"], islands):
        agrees_with_the_dense_solver(mdp, models.padded(mdp).to_dense())


def narrowed(mdp):
    return jax.tree.map(
        lambda x: x.astype(np.float32) if x.dtype == float else x, models.padded(mdp)
    )


def lake():
    """Drift past pits to the one free corner; many actions change the gain by under a rounding."""
    floor, stuck = models.grid(12, 0.8), np.isin(np.arange(144), [17, 40, 70, 77, 101, 126, 143])
    successor = np.where(stuck[:, None, None], np.arange(144)[:, None, None], floor.successor)
    return jm.SparseMDP(successor, floor.probability, np.tile(1.0 - np.eye(144)[143, :, None], 4))


def test_hard_models_in_float32():
    river = jm.SparseMDP.from_dense(jax.device_get(jm.zoo.riverswim(144)([0.35, 0.05])))
    for mdp in (lake(), models.shuffled(river)):
        found, dense = jm.solve(narrowed(mdp)), models.padded(mdp).to_dense()
        best = jm.solve(dense, initial=found.policy).gain
        assert found.converged
        for gain in (found.gain, jm.evaluate(dense, found.policy).gain):
            np.testing.assert_allclose(gain, best, atol=2e-6)


def test_a_coupling_too_weak_for_float32_is_no_answer():
    assert not jm.solve(narrowed(HARD["blocks coupled by 1e-17"])).converged
