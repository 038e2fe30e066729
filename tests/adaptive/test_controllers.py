from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxmdp as jm
from jaxmdp.adaptive.grid import best_point

TRAP = jm.zoo.trap()


def rescaled_trap(theta, scale, offset):
    mdp = TRAP.make_mdp(theta)
    return replace(mdp, cost=mdp.cost * scale + offset)


@pytest.mark.parametrize("name", ["partitioned", "kumar"])
def test_table_1(name):
    family = jm.zoo.li_hu()
    agent = jm.adaptive.CONTROLLERS[name](family, exponent=0.5, refine=False)
    for theta, optimum in zip(
        (2, 1, 0, -1, -2), (9.5208, 9.36, 9.318, 9.3948, 9.5904), strict=True
    ):
        run = jm.simulate(0, agent, family(theta), 10_000, 32)
        assert run.average_cost.mean() == pytest.approx(optimum, abs=0.02)
        # θ and 0.293 - θ cannot be told apart.
        assert abs(run.final_state.estimate - 0.1465).mean() == pytest.approx(
            abs(theta - 0.1465), abs=0.1
        )


@pytest.mark.parametrize(("scale", "offset"), [(1.0, 0.0), (1e3, 0.0), (1e-3, 0.0), (1.0, -1e6)])
def test_the_bias_escapes_the_trap_in_any_unit(scale, offset):
    family = jm.Family(rescaled_trap, 0.05, 0.95, (scale, offset))
    runs = jm.adaptive.compare(
        0, family, 0.8, ["partitioned", "certainty-equivalent"], steps=20_000, seeds=256
    ).runs
    # The share of time in state 0 is the average cost, free of unit and offset.
    near = {
        name: np.mean(abs(run.final_state.counts[:, 0].sum((1, 2)) / 20_000 - 1 / 1.8) < 0.02)
        for name, run in runs.items()
    }
    assert near["partitioned"] >= 0.99
    assert 0.2 < near["certainty-equivalent"] < 0.7


def test_the_queue_is_run_within_three_per_cent():
    run = jm.adaptive.compare(0, jm.zoo.queue(), (0.31, 0.62), steps=20_000, seeds=256).runs[
        "partitioned"
    ]
    assert run.average_cost.mean() == pytest.approx(2.4577, rel=0.03)
    np.testing.assert_allclose(np.median(run.records[:, -1], 0), (0.31, 0.62), atol=0.03)


@pytest.mark.parametrize(
    ("name", "options", "wide"),
    [
        ("partitioned", {"period": 40, "grid": 5}, True),
        ("kumar", {"grid": 33, "refine": False}, False),
        ("thompson", {"period": 1, "growth": 0.1}, True),
    ],
)
def test_both_paths_agree(name, options, wide):
    with jax.enable_x64(wide):
        jm.testing.check_agent(jm.adaptive.CONTROLLERS[name](TRAP, **options), TRAP(0.45))


@pytest.mark.parametrize("steps", [400, 100_000])
def test_the_estimate_maximises_equation_5(steps):
    state = jm.simulate(
        1, jm.adaptive.partitioned(TRAP, bias=2.0, exponent=0.5, refine=False), TRAP(0.4), steps, 16
    ).final_state
    assert (state.counts.sum((1, 2, 3)) == steps).all()

    def objective(theta):
        stayed, escaped = state.counts[:, 0, 1].T[..., None]
        bias = 2 * np.sqrt(steps) / (1 / 1.5 - 1 / 1.95)
        return (
            stayed * np.log(1 - theta)
            + escaped * np.log(theta)
            - bias / (1 + np.maximum(theta, 0.5))
        )

    best = objective(np.linspace(0.05, 0.95, 256)).max(1, keepdims=True)
    np.testing.assert_allclose(objective(state.estimate.astype(float)), best, rtol=0, atol=2e-3)


@pytest.mark.parametrize("size", [1, 5, 64, 1000])
def test_best_point_is_argmax_with_fair_ties(size):
    rng = np.random.default_rng(size)
    values = (rng.integers(-3, 1, (300, size)) + rng.integers(-1, 2, (300, 1))).astype(np.float32)
    favourite = rng.integers(size, size=300).astype(np.int32)
    distance = np.where(
        values == values.max(1, keepdims=True), np.arange(size) ^ favourite[:, None], 4096
    )
    np.testing.assert_array_equal(
        jax.jit(jax.vmap(best_point))(values, favourite), distance.argmin(1)
    )


def test_the_estimate_maximises_equation_5_between_grid_points():
    agent = jm.adaptive.partitioned(TRAP, grid=4, exponent=0.5)
    run = jm.simulate(0, agent, TRAP(0.72), 100_000, 16)
    stayed, escaped = run.final_state.counts[:, 0, 1].T
    share = escaped / (stayed + escaped)
    # To first order the bias moves the maximum by its slope over the information.
    slope = np.sqrt(100_000) / (1 / 1.5 - 1 / 1.95) / (1 + share) ** 2
    expected = share + slope * share * (1 - share) / (stayed + escaped)
    np.testing.assert_allclose(run.final_state.estimate[:, 0], expected, atol=1.5e-3)


def test_growing_periods_make_few_estimates():
    agent = jm.adaptive.thompson(TRAP, growth=1.0)
    made = jm.simulate(0, agent, TRAP(0.7), 1000, checkpoints=250, record=lambda s: s.estimated)
    assert np.unique(made.records).tolist() == [4, 8, 16, 32, 64, 128, 256, 512]


def test_impossible_transitions_and_a_flat_optimum():
    def gate(theta):
        opens = jnp.maximum(theta[0], 0)
        return jm.MDP(jnp.array([[[1 - opens, opens]], [[1, 0]]]), jnp.ones((2, 1)))

    family = jm.Family(gate, -1, 1)
    run = jm.simulate(0, jm.adaptive.partitioned(family), family(0.3), 40_000, 8)
    np.testing.assert_allclose(run.final_state.estimate, 0.3, atol=0.02)


def test_log_likelihood_and_its_slope():
    counts = np.array([[[0, 0], [3, 7]], [[7, 0], [0, 0]]])
    value, slope = jax.value_and_grad(jm.adaptive.log_likelihood, 1)(TRAP, 0.5, counts)
    assert (value, slope) == pytest.approx((10 * np.log(0.5), 8))
    counts[1, 0, 1] = 1
    assert jm.adaptive.log_likelihood(TRAP, 0.5, counts) == -np.inf


def test_bad_requests_are_refused():
    mirrored = jm.Family(lambda t: rescaled_trap(t**2, 2 + t[0], 0), -0.9, 0.9)
    with pytest.raises(ValueError, match="differ in their costs but not in their transitions"):
        jm.adaptive.kumar(mirrored)
    masked = jm.Family(
        lambda t: replace(TRAP.make_mdp(t), allowed=[[True, t[0] > 0.5], [True, True]]), 0.1, 0.9
    )
    with pytest.raises(ValueError, match="action 1 is allowed in state 0 depends on theta"):
        jm.adaptive.partitioned(masked)
    with pytest.raises(ValueError, match="outside jit"):
        jax.jit(lambda: jm.adaptive.partitioned(TRAP))()
    with pytest.raises(ValueError, match="another family"):
        jm.adaptive.partitioned(TRAP, cells=jm.adaptive.partition(jm.zoo.li_hu()))
    with pytest.raises(ValueError, match="built for num_actions = 2; the model has 5"):
        jm.simulate(0, jm.adaptive.partitioned(TRAP), jm.zoo.li_hu()(0), 10)
    for name, value in {"period": 0, "grid": 10**9, "bias": -1, "exponent": 1}.items():
        with pytest.raises(ValueError, match=f"{name} must"):
            jm.adaptive.partitioned(TRAP, **{name: value})
