import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import jaxmdp as jm

TRAP, LABELS = jm.zoo.trap(), jm.Labels(("busy", "idle"), ("wait", "try"))


def operate(online, first, last):
    """The trap at θ = 0.8, with its luck fixed by the step. Gives the actions taken."""
    actions = []
    for step in range(first, last):
        actions.append(online.act("busy"))
        escapes = np.random.default_rng(step).random() < (0.8 if actions[-1] == "try" else 0.5)
        online.update(1, "idle" if escapes else "busy")
    return actions


@pytest.fixture(scope="module")
def agent():
    return jm.adaptive.thompson(TRAP)


def test_another_process_goes_on_exactly(agent, tmp_path):
    online = jm.Online(agent, LABELS, key=3)
    operate(online, 0, 5)
    jm.io.save(tmp_path / "agent.npz", online)
    program = (
        "import sys, jaxmdp as jm; from tests.runner.test_online import *;"
        "online = jm.io.load(sys.argv[1], jm.adaptive.thompson(TRAP));"
        "print(*operate(online, 5, 400), online.state.estimate)"
    )
    command = [sys.executable, "-c", program, tmp_path / "agent.npz"]
    resumed = subprocess.check_output(command, text=True, cwd=Path(__file__).parents[2]).split()
    actions = operate(online, 5, 400)
    assert resumed == [*actions, str(online.state.estimate)]
    assert actions[-100:] == ["try"] * 100


def test_a_file_of_format_1_still_opens(agent):
    online = jm.io.load(Path(__file__).parent / "online-format-1.npz", agent)
    assert (online.steps, online.state.counts.sum(), online.act("busy")) == (202, 202, "try")


def test_another_agent_or_a_broken_file_is_refused(agent, tmp_path):
    path = tmp_path / "agent.npz"
    jm.io.save(path, jm.Online(agent))
    with pytest.raises(ValueError, match="another agent"):
        jm.io.load(path, jm.adaptive.thompson(jm.Family(TRAP.make_mdp, 0.1, 0.9)))
    path.write_bytes(path.read_bytes()[:900])
    with pytest.raises(ValueError, match="not a whole file"):
        jm.io.load(path, agent)


def test_a_warm_start_from_counts_or_a_log():
    counts = np.array([[[0, 0], [2_777, 7_223]], [[7_223, 0], [0, 0]]])
    online = jm.Online(jm.adaptive.certainty_equivalent(TRAP, grid=4))
    online.warm_start(counts)
    assert (online.act(0), online.state.estimate[0]) == (1, pytest.approx(0.7223, abs=1e-4))
    learner = jm.Online(jm.adaptive.q_learning(TRAP))
    learner.warm_start(jm.Log.of_path([0, 1, 0, 0], [1, 0, 1], [1, 0, 1]))
    assert learner.state.visits.tolist() == [[0, 2], [1, 0]]
    with pytest.raises(ValueError, match="more than counts"):
        learner.warm_start(counts)


def test_bad_steps_change_nothing(agent):
    online = jm.Online(agent, LABELS)
    with pytest.raises(RuntimeError, match="must follow act"):
        online.update(1, "idle")
    online.act("busy")
    for cost, arrived, message in (
        (np.nan, "idle", "finite"),
        (1, "Idle", "unknown observation 'Idle'"),
    ):
        with pytest.raises(ValueError, match=message):
            online.update(cost, arrived)
    online.update(1, "idle", action="wait")
    assert online.state.counts.tolist() == [[[0, 1], [0, 0]], [[0, 0], [0, 0]]]


def test_a_sweep_is_simulate_at_each_theta_and_setting():
    settings = {"refine": False, "bias": [0.0, 4.0]}
    run = jm.sweep(5, jm.adaptive.partitioned, TRAP, [0.3, 0.6, 0.8], settings, steps=400, seeds=4)
    alone = jm.simulate(5, jm.adaptive.partitioned(TRAP, refine=False, bias=0.0), TRAP(0.8), 400, 4)
    assert run.regret.shape == (3, 2, 4, 100)
    np.testing.assert_array_equal(run.final_state.counts[2, 0], alone.final_state.counts)
    np.testing.assert_allclose(run.regret[2, 0], alone.regret, atol=1e-3)


def test_a_warm_start_goes_by_the_logs_own_labels():
    online = jm.Online(jm.adaptive.q_learning(TRAP), LABELS)
    online.warm_start(
        jm.Log([1], [0], [0], [1.0], labels=jm.Labels((), ("try",), ("idle", "busy")))
    )
    assert online.state.visits.tolist() == [[0, 1], [0, 0]]
    with pytest.raises(ValueError, match="unknown action 'run'"):
        online.warm_start(jm.Log([0], [0], [0], [1.0], labels=jm.Labels((), ("run",), ("busy",))))


def test_a_learner_of_another_kind_or_cost_range_is_refused(tmp_path):
    narrow, wide = (jm.adaptive.outline(2, 2, cost_range=(0, most)) for most in (1, 100))
    counters = [jm.psr.FiniteController(actions, [[1], [0]]) for actions in ([0, 1], [1, 0])]
    for saved, other in (
        (jm.adaptive.psrl(narrow), jm.adaptive.ucrl2(narrow)),
        (jm.adaptive.psrl(narrow), jm.adaptive.psrl(wide)),
        (jm.adaptive.q_learning(narrow), jm.adaptive.q_learning(wide)),
        counters,
        [jm.adaptive.psrl(jm.adaptive.outline(2, 2, cost=[row] * 2)) for row in ([0, 1], [1, 0])],
    ):
        jm.io.save(tmp_path / "agent", jm.Online(saved))
        assert jm.io.load(tmp_path / "agent", saved).steps == 0
        with pytest.raises(ValueError, match="another agent"):
            jm.io.load(tmp_path / "agent", other)


def test_a_logs_numbers_match_labels_that_spell_them():
    online = jm.Online(jm.adaptive.q_learning(TRAP), jm.Labels.numbered(TRAP(0.5)))
    online.warm_start(jm.Log([0], [0], [1], [1.0], labels=jm.Labels((), (1,), (0, 1))))
    assert online.state.visits.tolist() == [[0, 1], [0, 0]]
