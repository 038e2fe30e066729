from dataclasses import replace

import jax
import numpy as np
import pytest

import jaxmdp as jm
from tests.psr.systems import logged, noisy_lever, remember_the_cue

TIGER = jm.zoo.tiger()
LEARNERS = ["spectral", "likelihood"]
STEPS = 30_000


def listening(psr, *heard):
    """The chances of hearing the tiger on the left, after a door and after each of `heard`."""
    events = np.append(
        psr.alphabet.event(1, 0, 100.0), psr.alphabet.event(0, np.array([*heard, 0]), 1.0)
    )
    return np.asarray(jax.vmap(psr.predict)(psr.filter(events)[1:-1]))[:, events[-1]]


def impatient(seen):
    """Listens on after hearing left, and mostly opens after hearing right twice."""
    return (
        [0.2, 0.7, 0.1]
        if seen[-2:] == [1, 1]
        else [0.9, 0.05, 0.05]
        if seen[-1] == 0
        else [0.5, 0.2, 0.3]
    )


def unequal_lengths():
    ends = np.cumsum(np.random.default_rng(0).integers(3, 40, STEPS))
    return np.diff([0, *ends[ends < STEPS], STEPS])


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize(
    ("lengths", "policy"), [([STEPS], None), ([STEPS], impatient), (unequal_lengths(), impatient)]
)
def test_the_model_is_right_however_the_log_was_made(learner, lengths, policy):
    learned = jm.psr.learn(0, logged(TIGER, lengths, policy), learner).seed(0)
    assert (learned.rank, learned.converged, learned.interaction_steps) == (2, True, STEPS)
    assert not learned.psr.alphabet.done.any()
    for heard, expected in (((0, 0), [0.745, 0.8289]), ((1, 1), [0.255, 0.1711])):
        np.testing.assert_allclose(listening(learned.psr, *heard)[1:], expected, atol=0.03)


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_million_steps_of_any_symbols_leave_a_model_usable(learner):
    psr = jm.psr.learn(0, jm.zoo.shuttle(), learner, seeds=2, samples=STEPS).seed(0).psr
    events = np.random.default_rng(0).integers(psr.alphabet.size, size=10**6)
    real = jm.psr.Trace.of(logged(jm.zoo.shuttle(), [500]), psr.alphabet).event
    vectors = jax.jit(psr.filter)(events)
    chances = np.asarray(jax.vmap(psr.predict)(vectors[::100]))
    assert np.isfinite(vectors).all()
    assert chances.min() > 0
    np.testing.assert_allclose(chances @ psr.alphabet.membership, 1, atol=1e-5)
    recovered, undisturbed = (psr.step_probabilities(real, v)[50:] for v in (vectors[-1], None))
    np.testing.assert_allclose(recovered, undisturbed, atol=1e-3)


@pytest.mark.parametrize(
    ("learner", "planner"),
    [
        ("likelihood", "point-based"),
        ("likelihood", "model-based"),
        ("spectral", "point-based"),
        ("spectral", "q-learning"),
    ],
)
def test_shuttle_from_one_run(learner, planner):
    options = {"seeds": 2, "steps": 300_000, "settings": {"samples": STEPS}}
    plan = jm.psr.learn_and_plan(0, jm.zoo.shuttle(), learner, planner, **options)
    assert plan.learned.rank.tolist() == [7, 7]
    assert (plan.interaction_steps == STEPS + 300_000 * (planner == "q-learning")).all()
    assert plan.average_reward.min() > 1.82


def test_both_learners_run_under_jit_and_vmap():
    simulator, alphabet = jm.as_simulator(TIGER), jm.psr.from_pomdp(TIGER).alphabet

    @jax.jit
    @jax.vmap
    def ranks(key, steps):
        trace = jm.psr.Trace.of(jm.psr.random_run(key, simulator, 8000), alphabet).first(steps)
        both = (
            jm.psr.learn_spectral(trace, alphabet, max_rank=4, tests=32, length=2),
            jm.psr.learn_likelihood(key, trace, alphabet, max_rank=4),
        )
        return [(learned.rank, learned.interaction_steps) for learned in both]

    for rank, steps in ranks(jax.random.split(jax.random.key(0)), np.array([8000, 5000])):
        assert (rank.tolist(), steps.tolist()) == ([2, 2], [8000, 5000])


def test_a_users_simulator_with_continuous_rewards():
    plan = jm.psr.learn_and_plan(0, noisy_lever(), settings={"samples": STEPS, "max_rank": 4})
    psr = plan.learned.seed(0).psr
    assert (psr.rank, psr.alphabet.size) == (2, 16)
    # Each hidden state pays 1 for one lever and -1 for the other, though no level's mean does.
    np.testing.assert_allclose(np.sort(psr.reward), [[-1, 1]] * 2, atol=0.06)
    assert plan.average_reward[0] > 0.72


@pytest.mark.parametrize("learner", LEARNERS)
def test_episodes_that_the_system_ends_are_planned_for(learner):
    system = remember_the_cue(None)
    run = jax.device_get(jm.psr.random_run(jax.random.key(0), system, 9000))
    log = jm.Log(run.observation, run.action, run.next_observation, run.cost, done=run.done)
    found = jm.psr.learn_policy(0, log, learner)
    assert found.episodic
    assert found.predicted_reward == pytest.approx(1 / 3, abs=0.02)
    assert jm.simulate(0, found.policy, system, 3000).average_reward[0] == pytest.approx(1 / 3)


def test_the_report_on_a_log_and_its_saved_policy(tmp_path):
    log = logged(TIGER, [STEPS])
    names = jm.Labels((), ("listen", "left", "right", "run"), ("growl left", "growl right"))
    found = jm.psr.learn_policy(0, replace(log, cost=log.cost - 1000, labels=names))
    assert found.logged_reward == pytest.approx(1000 - log.cost.mean())
    assert found.predicted_reward == pytest.approx(1001.08, abs=0.5)
    exact = jm.psr.from_pomdp(TIGER)
    truth = np.log(exact.step_probabilities(jm.psr.Trace.of(log, exact.alphabet)))[STEPS * 4 // 5 :]
    assert found.held_out == pytest.approx(truth.mean(), abs=2e-3)
    assert found.memoryless < found.held_out - 0.02
    assert found.warnings == ("the log never tries action 'run', so the policy never does",)

    jm.io.save(tmp_path / "policy.npz", found)
    online, taken = jm.io.load(tmp_path / "policy.npz").online(), []
    while not taken or taken[-1] == "listen":
        taken.append(online.act())
        online.update(reward=999, next_observation="growl left")
    assert taken == ["listen", "listen", "right"]


def test_a_policy_keeps_to_what_its_log_tried():
    # Action 1 in state 1 is ruinous, but the log never shows it.
    transition = np.eye(2)[[[1, 0], [1, 0]]] * 0.9 + 0.05
    seen = np.tile(np.eye(2)[:, None], (1, 2, 1))
    pomdp = jm.POMDP(transition, seen, np.array([[0.0, 1], [-0.1, -100]]), np.eye(2)[0])
    log = logged(pomdp, [STEPS], lambda seen: [1, 0] if seen[-1] else [0.5, 0.5])
    found = jm.psr.learn_policy(0, log, settings={"max_rank": 4})
    assert "the log never tries 1 after 1" in found.warnings[0]
    # Half the time in each state, for 1 and for -0.1.
    assert jm.simulate(0, found.policy, pomdp, 5000).average_reward[0] == pytest.approx(
        0.45, abs=0.1
    )


def test_a_thin_log_is_called_thin():
    names = jm.Labels((), ("listen", "Open", "open."), ("left", "right"))
    found = jm.psr.learn_policy(0, replace(logged(TIGER, [600]), labels=names), "spectral")
    assert found.warnings[0] == "'Open' and 'open.' are taken for different labels"
    assert any("too thin to plan on" in warning for warning in found.warnings)
    with pytest.raises(ValueError, match="too thin to plan on: it has 5 steps"):
        jm.psr.learn_policy(0, logged(TIGER, [5]))


def test_a_gain_that_is_only_noise_is_called_so():
    rng = np.random.default_rng(0)
    action = rng.integers(8, size=8000)
    found = jm.psr.learn_policy(
        0, jm.Log(0 * action, action, 0 * action, rng.normal(size=8000)), "spectral"
    )
    # That of one action's 1,000 rewards, or less as far as the policy takes a second one.
    assert 2000**-0.5 < found.reward_error < 1.1 * 1000**-0.5
    assert "within the noise" in found.warnings[-1]


def test_ends_may_be_given_as_numbers():
    log = logged(jm.zoo.tiger(), [3000, 3000])
    found = [
        jm.psr.learn_policy(0, replace(log, done=np.asarray(log.done, kind)), "spectral").warnings
        for kind in (bool, int, float)
    ]
    assert found[0] == found[1] == found[2]
