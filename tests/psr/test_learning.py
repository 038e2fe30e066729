import jax
import numpy as np
import pytest

import jaxmdp as jm
from tests.psr.systems import noisy_lever, remember_the_cue

PAPER = "state-history", "q-learning"


@pytest.mark.parametrize(
    ("name", "rank", "reward"), [("cheese", 11, 0.186), ("shuttle", 7, 1.82), ("4x3", 11, 0.10)]
)
def test_the_papers_domains(name, rank, reward):
    plan = jm.psr.learn_and_plan(0, jm.zoo.POMDPS[name](), *PAPER, seeds=4)
    assert (plan.learned.rank == rank).all()
    assert plan.learned.converged.all()
    assert np.median(plan.average_reward) >= reward
    assert len(set(plan.interaction_steps)) > 1


def test_learning_under_jit_and_vmap_predicts_as_the_true_model_does():
    pomdp = jm.zoo.tiger()
    simulator, exact = jm.as_simulator(pomdp), jm.psr.from_pomdp(pomdp)
    alphabet = jm.psr.find_alphabet(jax.random.key(0), simulator, 10_000)
    np.testing.assert_array_equal(alphabet.table, exact.alphabet.table)

    @jax.jit
    @jax.vmap
    def predictions(key):
        psr = jm.psr.learn_state_histories(
            key, simulator, alphabet, max_rank=4, max_histories=16
        ).psr
        return psr.rank, psr.predict(psr.update(psr.update(psr.initial, 0), 0))

    ranks, found = predictions(jax.random.split(jax.random.key(1), 3))
    assert (ranks == 2).all()
    expected = exact.predict(exact.update(exact.update(exact.initial, 0), 0))
    np.testing.assert_allclose(found, [expected] * 3, atol=0.03)


def test_a_users_episodic_simulator():
    plan = jm.psr.learn_and_plan(
        0, remember_the_cue(None), *PAPER, seeds=2, steps=20_000, scoring_steps=3000
    )
    assert plan.learned.rank.tolist() == [5, 5]
    np.testing.assert_allclose(plan.average_reward, 1 / 3, rtol=1e-5)


def test_the_steps_reported_are_the_steps_taken_and_within_budget():
    tally = []
    learned = jm.psr.learn(
        0,
        remember_the_cue(tally),
        "state-history",
        samples=20_000,
        rollouts=16,
        max_rank=8,
        max_histories=16,
    )
    jax.effects_barrier()
    assert learned.interaction_steps[0] == sum(tally) <= 20_000


def test_too_little_room_for_the_rank_is_reported():
    learned = jm.psr.learn(0, jm.zoo.shuttle(), "state-history", max_rank=4, max_histories=32)
    assert (learned.rank[0], learned.converged[0]) == (4, False)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"learner": "oracle"},
            "unknown learner 'oracle'; choose from: likelihood, spectral, state-h",
        ),
        ({"settings": {"speed": 1}}, "unknown setting 'speed'"),
        ({"settings": {"samples": 10}}, "samples must be"),
        ({"planner": "model-based", "settings": {"tolerance": 0}}, "tolerance must lie"),
        ({"steps": -1}, "steps must be"),
    ],
)
def test_bad_requests_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        jm.psr.learn_and_plan(0, jm.zoo.tiger(), **options)


def test_continuous_rewards_share_a_few_levels():
    settings = {"samples": 2e7, "max_rank": 8, "max_histories": 32}
    plan = jm.psr.learn_and_plan(
        0, noisy_lever(), "state-history", "model-based", settings=settings
    )
    assert plan.learned.psr.alphabet.size == 2 * 8
    assert plan.average_reward[0] > 0.5


@pytest.mark.parametrize(("drift", "rollouts"), [(1.0, None), (0.6, 8192)])
def test_states_behind_look_alikes_are_found(drift, rollouts):
    """A blind corridor that pays at its far end; action 1 goes back to its start."""
    forward = drift * np.roll(np.eye(5), 1, 1) + (1 - drift) * np.eye(5)
    transition = np.stack([forward, np.eye(5)[[0] * 5]], 1)
    corridor = jm.POMDP(
        transition, np.ones((5, 2, 1)), np.eye(5)[4, :, None] * [1, 0], np.eye(5)[0]
    )
    assert jm.psr.from_pomdp(corridor).rank == 5
    assert jm.psr.learn(0, corridor, "state-history", seeds=2, rollouts=rollouts).rank.tolist() == [
        5,
        5,
    ]
    assert jm.psr.state_histories(jm.psr.from_pomdp(corridor)).count >= 5
