import json
import subprocess
import sys

import numpy as np
import pytest
from typer.testing import CliRunner

import jaxmdp as jm
from jaxmdp.cli import app
from tests.psr.systems import logged

USER_FILE = """
import jaxmdp as jm

def narrow_trap():
    return jm.Family(jm.zoo.trap().make_mdp, 0.6, 0.9)

def leaky():
    return jm.Family(jm.zoo.trap().make_mdp, 0.6, 1.2)

def broken():
    return jm.Family(lambda theta: undefined, 0, 1)

def timid(family, *, period=8):
    return jm.adaptive.certainty_equivalent(family, period=period, refine=False)
"""
COSTS = "values: cost states: 1 actions: [a] T: * identity"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text(USER_FILE)
    (tmp_path / "bad.pomdp").write_text(COSTS)
    (tmp_path / "costs.pomdp").write_text(
        COSTS.replace("[a]", "a b observations: 1") + " O: * uniform R: a : 0 5 R: b : 0 2"
    )
    return tmp_path


def run(line):
    return CliRunner().invoke(app, line.split(), catch_exceptions=False)


def test_control_in_a_process_of_its_own(folder):
    line = "control li-hu --theta -2 --epsilon 0.2 --set refine=false --seeds 5 --steps 1000"
    line += " --out results --json"
    answer = json.loads(subprocess.check_output([sys.executable, "-m", "jaxmdp", *line.split()]))
    assert (answer["format_version"], answer["status"], answer["epsilon"]) == (1, "ok", 0.2)
    assert answer["optimal_cost"] == pytest.approx(9.5904, abs=1e-12)
    result = answer["results"]["partitioned"]
    assert np.shape(result["estimate"]) == (5, 1)
    np.testing.assert_allclose(
        result["regret"], (np.array(result["average_cost"]) - 9.5904) * 1000, atol=1e-6
    )
    assert json.loads((folder / "results/results.json").read_text()) == answer
    assert {path.name for path in (folder / "results").iterdir()} == {
        "results.json",
        "results.csv",
        "results.npz",
        "regret.png",
        "lock-in.png",
        "estimate-0.png",
    }


def test_a_users_family_and_controller_with_a_sweep():
    line = "control mine.py:narrow_trap --theta 0.8 --controller mine.py:timid"
    line += " --controller partitioned --set bias=0.5,2 --set refine=false --steps 800 --seeds 4"
    assert list(json.loads(run(line + " --json").stdout)["results"]) == [
        "mine.py:timid",
        "partitioned bias=0.5",
        "partitioned bias=2",
    ]
    assert "J* = 0.555556" in run(line).stdout


def test_psr_reports_in_the_files_sense(folder):
    line = "psr costs.pomdp --learner exact --planner q-learning --seeds 2 --steps 2e3"
    answer = json.loads(run(line + " --json --out out").stdout)
    assert (answer["rank"], answer["average_reward"], answer["interaction_steps"]) == (
        [1, 1],
        [-2, -2],
        [2000, 2000],
    )
    assert (folder / "out/reward.png").exists()
    assert "cost per step 2 2 2" in " ".join(run(line).stdout.split())


def test_info():
    answer = json.loads(run("info 4x3 --json").stdout)
    assert [answer[key] for key in ("states", "actions", "observations", "discount")] == [
        11,
        4,
        6,
        0.95,
    ]
    assert "POMDP with costs, no discount" in run("info costs.pomdp").stdout


def test_other_results_are_never_overwritten(folder):
    assert run("info tiger --out out").exit_code == run("info tiger --out out").exit_code == 0
    assert "holds other results" in run("info cheese --out out").stderr
    assert json.loads((folder / "out/results.json").read_text())["states"] == 2


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("control trap --theta 2", "theta[0] = 2 is outside its bounds [0.05, 0.95]"),
        ("control trap --theta nan", "nan is outside"),
        ("control trap --theta x", "--theta takes numbers"),
        ("control queue --theta 0.3", "2 parameter(s)"),
        ("control trp --theta 0.5", "unknown family 'trp'; choose from: li-hu"),
        ("control trap --theta 0.5 --controller best", "unknown controller 'best'"),
        ("control trap --theta 0.5 --set speed=1", "unknown setting 'speed'"),
        ("control trap --theta 0.5 --set bias", "--set takes NAME=V"),
        ("control trap --theta 0.5 --seeds 0", "seeds must be"),
        ("control mine.py:leaky --theta 0.7", "the family is invalid at theta = [1.000"),
        ("control mine.py:broken --theta 0.7", "mine.py, line 11: NameError"),
        ("control mine.py:absent --theta 0.7", "mine.py has no function 'absent'"),
        ("control absent.py:family --theta 0.7", "absent.py: No such file"),
        ("psr bad.pomdp", "bad.pomdp, line 1: '[a]' is not a name"),
        ("control trap --theta 0.5 --set bias=1x2", "bias must be a number"),
        ("psr tiger --goal 7", "unknown observation '7'"),
        ("psr tiger --planner best", "unknown planner 'best'"),
        ("psr tiger --planner cmac --set rate=2", "rate must lie in (0, 1]"),
        ("info absent.pomdp", "neither a file nor a built-in model"),
    ],
)
def test_bad_input_gets_one_message(line, message):
    result = run(line + " --json")
    assert result.exit_code == 1
    assert message in result.stderr
    assert result.stderr.count("\n") == 1
    assert json.loads(result.stdout)["status"] == "error"


def test_sensitivity(folder):
    printed = " ".join(run("sensitivity trap --theta 0.3 --out out").stdout.split())
    assert "0.05 to 0.5" in printed
    assert "cannot identify θ along [1]" in printed
    answer = json.loads((folder / "out/results.json").read_text())
    assert (answer["optimal_cost"], answer["gradient"]) == (pytest.approx(2 / 3), [0])
    assert (folder / "out/sensitivity-0.png").exists()


def test_solve(folder):
    (folder / "cycle.mdp").write_text(
        "values: reward states: 2 actions: go start: 0 T: go 0 1 1 0 R: go : 0 : * 3"
    )
    assert "pass --discount or --average" in run("solve cycle.mdp").stderr
    assert "optimal reward from the start is 1.5" in run("solve cycle.mdp --average").stdout
    answer = json.loads(run("solve cycle.mdp --discount 0.5 --json").stdout)
    assert (answer["sense"], answer["value"], answer["converged"]) == ("reward", 4, True)


def test_solve_another_librarys_arrays():
    np.savez("cycle.npz", P=[[[0, 1], [1, 0]]], R=[[3], [0]])
    assert "the layouts are jaxmdp, mdptoolbox" in run("solve cycle.npz --average").stderr
    assert "the start is 1.5" in run("solve cycle.npz --average --layout mdptoolbox").stdout


def test_solve_on_the_public_mdps(corpus):
    for name, values in {
        "corner.MDP": [0, -0.987654, -0.987654, 0],
        "zmdp-test12.mdp": [15.789474] * 3 + [0],
    }.items():
        assert json.loads(run(f"solve {corpus / name} --json").stdout)["values"] == pytest.approx(
            values, abs=1e-5
        )


@pytest.mark.usefixtures("float64")
def test_fit_names_states_and_actions_as_the_log_does(folder):
    rows = ["busy;try", "idle;wait"] * 8 + ["busy;try"] * 3
    (folder / "log.csv").write_text("\n".join(["Zustand;action", *rows]))
    line = "fit mine.py:narrow_trap log.csv --column state=zustand"
    line += " --states busy,idle --actions wait,try"
    answer = json.loads(run(f"{line} --json").stdout)
    assert (answer["estimate"], answer["policy"][0]) == ([pytest.approx(0.8)], 1)
    assert "mine.py, line 11: NameError" in run("fit mine.py:broken log.csv").stderr


def test_solve_a_pomdp_of_costs_and_write_its_files(folder):
    answer = json.loads(run("solve costs.pomdp --discount 0.5 --out out --json").stdout)
    assert (answer["sense"], answer["converged"], answer["first_action"]) == ("cost", True, "b")
    assert answer["value"] == answer["bound"] == pytest.approx(4)
    action, vector = (folder / "out/costs.alpha").read_text().split()
    assert (action, float(vector)) == ("1", pytest.approx(-4))
    assert (folder / "out/costs.pg").read_text() == "0 1 0\n"
    assert "reward of the plan found 19.37" in " ".join(run("solve tiger").stdout.split())


def test_learn(folder):
    log, names = logged(jm.zoo.tiger(), [6000]), np.array(["listen", "$left$", "右"])
    rows = zip(names[log.action], log.next_observation + 1, -log.cost, strict=True)
    lines = ["action,observation,reward", *(",".join(map(str, row)) for row in rows)]
    (folder / "log.csv").write_text("\n".join(lines), "utf-8")
    result = run("learn log.csv --learner spectral --actions listen,$left$,右,wait --out out")
    assert "never tries action 'wait'" in result.stderr
    answer = json.loads((folder / "out/results.json").read_text())
    assert (answer["rank"], answer["logged_reward"]) == (2, pytest.approx(-log.cost.mean()))
    assert answer["held_out"] > answer["memoryless"]
    assert answer["predicted_reward"] > answer["logged_reward"] + 25
    assert len(list((folder / "out").glob("*.png"))) == 4
    online = jm.io.load(folder / "out/policy.npz").online()
    for _ in range(6):
        if (action := online.act()) != "listen":
            break
        online.update(reward=-1, next_observation=1)
    assert action == "右"
