import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxmdp as jm


def coin(chance):
    """J is `chance`."""
    return jm.MDP(jnp.tile(jnp.array([chance, 1 - chance]), (2, 1, 1)), jnp.eye(2, 1))


@pytest.mark.parametrize(
    ("family", "epsilon"),
    [
        (jm.zoo.li_hu(), 0.2),
        (jm.zoo.queue(6), None),
        # The same at every corner and midpoint of the box.
        (jm.Family(lambda t: coin(0.5 + 0.4 * jnp.sin(4 * jnp.pi * t[1])), [0, 0], [1, 1]), 0.1),
    ],
)
def test_equations_2_and_3_hold_at_fresh_points(family, epsilon):
    cells = jm.adaptive.partition(family, epsilon)
    lower, upper = family.bounds()
    thetas = np.random.default_rng(5).uniform(lower, upper, (3000, len(lower)))
    home = np.asarray(jax.vmap(cells.locate)(thetas))
    assert ((cells.lower[home] <= thetas + 1e-6) & (thetas <= cells.upper[home] + 1e-6)).all()
    assert np.prod(cells.upper - cells.lower, 1).sum() == pytest.approx(np.prod(upper - lower))

    @jax.jit
    @jax.vmap
    def costs(theta, policy):
        return jnp.stack([jm.optimal_cost(family(theta)), jm.average_cost(family(theta), policy)])

    at_centre = costs(cells.theta[home], cells.policy[home])
    np.testing.assert_allclose(at_centre[:, 0], at_centre[:, 1], rtol=1e-5)
    worst = abs(costs(thetas, cells.policy[home]) - at_centre).max()
    assert 0.8 * cells.deviation < worst < cells.epsilon / 2
    assert not cells.proved

    few = jm.adaptive.partition(family, epsilon, criterion="loss")
    loss = np.diff(costs(thetas, few.policy[jax.vmap(few.locate)(thetas)]))
    assert max(loss.max(), few.loss) < few.epsilon
    assert len(few) < len(cells) / 4


def test_a_lipschitz_bound_finds_a_spike_that_no_point_hits():
    def spike(theta):
        return coin(0.5 + 40 * jnp.maximum(1e-4 - abs(theta[0] - 0.123), 0))

    family = jm.Family(spike, 0.0, 0.25)
    cells = jm.adaptive.partition(family, 0.004, lipschitz=40)
    home = cells.locate(0.123)
    assert cells.proved
    assert abs(cells.optimal_cost[home] - 0.504) <= cells.deviation < 0.002
    with pytest.raises(ValueError, match=r"is no bound: a policy's cost has slope 0.263"):
        jm.adaptive.partition(jm.zoo.trap(), 1e-2, lipschitz=0.1, criterion="loss")


def test_too_small_an_epsilon_names_one_within_reach():
    family = jm.zoo.queue(6)
    with pytest.raises(ValueError, match="more than 2,000 cells") as refusal:
        jm.adaptive.partition(family, 1e-6, capacity=2000)
    reachable = float(str(refusal.value).split()[-1])
    assert len(jm.adaptive.partition(family, reachable, capacity=2000)) > 500


def test_the_papers_example_needs_few_cells_and_one_policy():
    cells = jm.adaptive.partition(jm.zoo.li_hu(), epsilon=0.2)
    assert len(cells) <= 16
    assert (cells.policy == [3, 0]).all()


def test_the_default_epsilon_is_a_share_of_the_span():
    assert jm.adaptive.partition(jm.zoo.trap()).epsilon == pytest.approx(
        (1 / 1.5 - 1 / 1.95) / 20, rel=1e-4
    )


def test_a_parameter_that_does_not_matter_is_not_split():
    cells = jm.adaptive.partition(jm.Family(lambda t: coin(t[1]), [0, 0, 2], [1, 1, 2]), 0.2)
    assert len(cells) == 8


@pytest.mark.parametrize(
    ("family", "options", "message"),
    [
        (jm.zoo.trap(), {"epsilon": 1e-4, "capacity": 64}, "more than 64 cells"),
        (jm.zoo.trap(), {"epsilon": -1}, "epsilon must lie in"),
        (
            jm.Family(lambda t: coin(1.0 * (t[0] > 0.3)), 0, 1),
            {},
            r"jumps by 1 near theta = \[0.(3|2999)",
        ),
    ],
)
def test_impossible_partitions_are_refused(family, options, message):
    with pytest.raises(ValueError, match=message):
        jm.adaptive.partition(family, **options)
