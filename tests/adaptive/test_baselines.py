import jax
import numpy as np
import pytest
import scipy.optimize
import scipy.stats

import jaxmdp as jm
from jaxmdp.adaptive.grid import draw_point
from jaxmdp.adaptive.planners import _bend
from jaxmdp.runner.sampling import gamma

RIVER = jm.zoo.riverswim()


@pytest.mark.parametrize(
    ("name", "most"), [("rbmle", 0.01), ("psrl", 0.02), ("ucrl2", 0.1), ("q-learning", 0.15)]
)
def test_the_river_is_learned_with_unknown_costs(name, most):
    support = RIVER([0.35, 0.05]).transition > 0 if name == "rbmle" else None
    agent = jm.adaptive.CONTROLLERS[name](
        jm.adaptive.outline(6, 2, cost_range=(-1, 0), support=support)
    )
    run = jm.simulate(0, agent, RIVER([0.35, 0.05]), 400_000, 16, checkpoints=2)
    assert np.diff(run.gap_regret).mean() / 200_000 < most * 0.43


def test_both_paths_agree_and_forbidden_actions_are_left_alone():
    family = jm.zoo.inventory(2)
    jm.testing.check_agent(jm.adaptive.psrl(family, period=3), family(0.3), seeds=12)


def test_posterior_draws_follow_the_likelihood():
    scores, uniform = (
        np.log(np.float32([1, 0, 3, 2, 0, 0, 4]) + 1e-44),
        (np.arange(1000) + 0.5) / 1000,
    )
    drawn = jax.vmap(draw_point, (None, 0))(scores, uniform)
    assert np.bincount(drawn).tolist() == [100, 0, 300, 200, 0, 0, 400]


@pytest.mark.parametrize("shape", [0.3, 1.0, 7.5, 1e6])
def test_gamma_draws(shape):
    drawn = gamma((np.uint32(1), np.uint32(2)), np.full(20_000, shape, np.float32))
    assert scipy.stats.kstest(drawn, "gamma", (shape,)).pvalue > 0.01


@pytest.mark.parametrize("price", [0.1, 2.0, 50.0])
def test_the_hopeful_row_against_a_general_optimiser(price):
    seen, outcome = np.array([0.7, 0, 0.3]), np.array([2.0, 0.5, 1.0])

    def objective(logits):
        p = scipy.special.softmax(logits)
        return p @ outcome + price * scipy.special.rel_entr(seen, p).sum()

    best = scipy.optimize.minimize(objective, np.zeros(3), tol=1e-12)
    outline = jm.adaptive.outline(3, 1, cost_range=(0, 1))
    value, row = _bend(outline, seen[None, None], np.full((1, 1), price), outcome[None, None])
    assert value[0, 0] == pytest.approx(best.fun, rel=1e-4)
    np.testing.assert_allclose(row[0, 0], scipy.special.softmax(best.x), atol=1e-3)
