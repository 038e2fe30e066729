import csv

import jax
import numpy as np
import pytest

import jaxmdp as jm


def event_matrices(pomdp, alphabet):
    """For each event, the chance `[S, S]` of it together with each move."""
    shape = (*pomdp.transition.shape, pomdp.num_observations)
    reward = np.broadcast_to(pomdp.reward_by_outcome(), shape)
    events = zip(alphabet.action, alphabet.observation, alphabet.reward, strict=True)
    return np.array(
        [
            pomdp.transition[:, a] * pomdp.observation[:, a, o] * (reward[:, a, :, o] == r)
            for a, o, r in events
        ]
    )


@pytest.mark.parametrize(("wide", "tolerance"), [(True, 1e-9), (False, 1e-3)])
@pytest.mark.parametrize(
    ("name", "rank"), [("cheese", 11), ("shuttle", 7), ("4x3", 11), ("tiger", 2)]
)
def test_it_predicts_as_the_belief_filter_does(name, rank, wide, tolerance):
    pomdp = jm.zoo.POMDPS[name]()
    psr = jm.psr.from_pomdp(pomdp)
    assert psr.rank == rank
    moves, rng = event_matrices(pomdp, psr.alphabet), np.random.default_rng(0)
    outcomes = [
        np.linalg.multi_dot([np.eye(len(pomdp.start)), *moves[test[test >= 0]]]).sum(1)
        for test in psr.core_tests
    ]
    with jax.enable_x64(wide):
        belief, vector, update = pomdp.start, psr.initial, jax.jit(psr.update)
        for _ in range(500):
            chances = (belief @ moves).sum(1)
            np.testing.assert_allclose(psr.predict(vector), chances, atol=tolerance)
            np.testing.assert_allclose(vector, outcomes @ belief, atol=tolerance)
            event = rng.choice(len(moves), p=chances / pomdp.num_actions)
            belief, vector = belief @ moves[event] / chances[event], update(vector, event)


def test_ranks_of_the_public_files(corpus):
    for row in csv.DictReader(
        (corpus / "reference.tsv").read_text("utf-8").splitlines(), delimiter="\t"
    ):
        if row["rank_with_reward"]:
            pomdp = jm.io.read_pomdp(corpus / row["file"]).model
            ranks = [jm.psr.from_pomdp(pomdp, rewards=rewards).rank for rewards in (False, True)]
            assert ranks == [int(row["rank_observations"]), int(row["rank_with_reward"])], row[
                "file"
            ]


def test_it_recovers_from_an_impossible_event():
    psr = jm.psr.from_pomdp(jm.zoo.shuttle())
    impossible = np.flatnonzero(psr.predict(psr.initial) < 1e-6)
    assert len(impossible) > 5
    for event in impossible:
        assert psr.predict(psr.update(psr.initial, event)).sum() == pytest.approx(3, abs=1e-4)


def test_cheese_has_sixteen_state_histories_and_an_exact_table():
    psr = jm.psr.from_pomdp(jm.zoo.cheese())
    histories = jm.psr.state_histories(psr)
    assert (histories.count, histories.complete) == (16, True)
    for state, vector in enumerate(histories.vector[:16]):
        assert histories.identify(vector) == state
        for event in np.flatnonzero(psr.predict(vector) > 1e-4):
            following = histories.vector[histories.successor[state, event]]
            np.testing.assert_allclose(following, psr.update(vector, event), atol=1e-4)


def test_a_full_table_is_reported():
    histories = jm.psr.state_histories(jm.psr.from_pomdp(jm.zoo.cheese()), max_histories=5)
    assert (histories.count, histories.complete) == (5, False)
