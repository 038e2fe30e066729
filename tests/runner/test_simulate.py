from dataclasses import dataclass, field, replace

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxmdp as jm

KEY = jax.random.key(3)
TRAP = jm.zoo.trap()(0.8)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Gambler:
    """Takes action 1 with probability `chance`, and counts steps, visits to 1 and episodes."""

    chance: float

    def init(self, key):
        return jnp.zeros(3, jnp.int32)

    def act(self, state, key, observation):
        return jax.random.bernoulli(key, self.chance)

    def update(self, state, transition):
        return state + jnp.array([1, transition.next_observation == 1, transition.done], jnp.int32)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class PeriodicGambler(Gambler):
    period: int = field(default=7, metadata={"static": True})
    slip: int = 0

    def update_period(self, state, transitions):
        return (
            state
            + jax.vmap(self.update, (None, 0))(0, transitions).sum(0, dtype=jnp.int32)
            + self.slip
        )


def itself(state):
    return state


def test_costs_and_regrets_against_closed_forms():
    run = jm.simulate(KEY, Gambler(0.25), TRAP, 20_000, 50)
    cost = 1 / (1 + 0.25 * 0.8 + 0.75 * 0.5)
    assert run.average_cost.mean() == pytest.approx(cost, abs=1e-3)
    assert run.regret.shape == run.gap_regret.shape == (50, 100)
    assert run.gap_regret[:, -1].mean() / 20_000 == pytest.approx(cost - 1 / 1.8, abs=3e-4)
    np.testing.assert_allclose(run.regret, run.total_cost - run.checkpoints / 1.8, atol=0.01)
    np.testing.assert_allclose(run.total_cost[:, -1], 20_000 - run.final_state[:, 1], atol=1.01)
    np.testing.assert_array_equal(run.average_reward, -run.average_cost)


def test_a_seed_is_the_rollout_of_its_index_however_the_run_is_cut():
    keys = jax.vmap(jax.random.fold_in, (None, 0))(KEY, jnp.arange(5))
    stops = [0, 3, 5, 23, 700, 9_001]
    pure = jax.jit(
        jax.vmap(
            lambda key: jm.rollout(key, Gambler(0.5), TRAP, 9_001, checkpoints=stops, record=itself)
        )
    )(keys)
    np.testing.assert_array_equal(pure.records[:, :, 0], [stops] * 5)
    for agent, seeds, tile in [
        (Gambler(0.5), 5, None),
        (PeriodicGambler(0.5), 7, 2),
        (PeriodicGambler(0.5, 20), 1, None),
    ]:
        run = jm.simulate(
            KEY, agent, TRAP, 9_001, seeds, checkpoints=stops, record=itself, tile=tile
        )
        np.testing.assert_array_equal(run.records[:5], pure.records[:seeds])
        np.testing.assert_allclose(run.regret[:5], pure.regret[:seeds], atol=0.01)


def test_totals_keep_their_digits_in_float32():
    mdp = jm.POMDP([[[1.0], [1.0]]], [[[1.0], [1.0]]], [[0.1, 0.1]])
    run = jm.simulate(KEY, PeriodicGambler(0.5, 16), mdp, 4_000_000)
    assert run.average_reward[0] == pytest.approx(0.1, rel=5e-6)
    assert run.regret is None


def test_stacked_agents_and_progress():
    calls = []
    run = jm.simulate(
        0,
        Gambler(np.array([0.0, 1.0, 0.0])),
        TRAP,
        100_000,
        3,
        stacked=True,
        progress=lambda *call: calls.append(call),
    )
    np.testing.assert_allclose(run.average_cost, [1 / 1.5, 1 / 1.8, 1 / 1.5], atol=0.005)
    assert calls == [(done, 100_000) for done in range(10_000, 100_001, 10_000)]


def test_new_values_and_lengths_do_not_recompile():
    chex.clear_trace_counter()
    record = chex.assert_max_traces(lambda state: state, 1)
    for key, chance, theta, steps in [(0, 0.1, 0.3, 100), (1, 0.9, 0.7, 12_345)]:
        run = jm.simulate(key, Gambler(chance), jm.zoo.trap()(theta), steps, 4, record=record)
        assert (run.records[:, -1, 0] == steps).all()


def test_a_users_simulator_resets_when_done():
    def step(position, key, action, goal):
        return jm.Step(position + 1, position + 1, cost=position, done=position + 1 == goal)

    walk = jm.Simulator(
        lambda key, goal: (0, 0), step, num_actions=2, num_observations=5, args=(4,)
    )
    run = jm.simulate(KEY, Gambler(0.5), walk, 40)
    assert run.average_cost[0] == 1.5
    assert run.final_state[0].tolist() == [40, 10, 10]


def test_goals_end_episodes():
    episodic = jm.as_simulator(replace(TRAP, start=[1, 0]), goals=[1])
    run = jm.simulate(KEY, Gambler(1.0), episodic, 10_000)
    assert run.average_cost[0] == 1
    assert run.final_state[0, 2] == pytest.approx(8000, abs=200)


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (replace(TRAP, allowed=[[True, False], [True, True]]), {}, "seed 0, by step .* forbidden"),
        (jm.MDP([[[1]]], [[0]]), {}, "unknown action"),
        (replace(TRAP, cost=TRAP.cost * np.nan), {}, r"cost\[0, 0\]"),
        (TRAP, {"steps": 0}, "steps must be"),
        (TRAP, {"seeds": 2.5}, "seeds must be"),
        (TRAP, {"checkpoints": [5, 200]}, "a checkpoint must be .* to 100, not 200"),
        (TRAP, {"stacked": True}, r"agent.chance has shape \[\]"),
    ],
)
def test_bad_runs_are_refused(model, options, message):
    with pytest.raises(ValueError, match=message):
        jm.simulate(KEY, Gambler(1.0), model, **{"steps": 100} | options)


def test_check_agent_finds_a_fast_path_that_disagrees():
    jm.testing.check_agent(PeriodicGambler(0.5), TRAP)
    with pytest.raises(AssertionError, match="final_state"):
        jm.testing.check_agent(PeriodicGambler(0.5, slip=1), TRAP)


def test_malformed_agents_and_simulators_are_explained():
    class Unregistered(Gambler):
        pass

    @jax.tree_util.register_dataclass
    @dataclass(frozen=True)
    class Traced(PeriodicGambler):
        period: int = 4

    def showing(observation):
        return jm.Simulator(
            lambda key: (0, 0),
            lambda *_: jm.Step(0, observation, cost=1.0),
            num_actions=2,
            num_observations=2,
        )

    for agent, model, message in [
        (Unregistered(0.5), TRAP, "register_dataclass"),
        (Traced(0.5), TRAP, "period must be a static int"),
        (Gambler(0.5), showing(2), "unknown observation"),
        (Gambler(0.5), showing(0.7), "an observation must be an integer scalar"),
    ]:
        with pytest.raises(ValueError, match=message):
            jm.simulate(0, agent, model, 10)
