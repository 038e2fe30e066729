import csv

import jax
import numpy as np
import pytest

import jaxmdp as jm


@pytest.fixture(scope="module")
def comparison():
    options = {"steps": 40, "seeds": 3, "checkpoints": 2, "settings": {"refine": False}}
    return jm.adaptive.compare(
        7, jm.zoo.trap(), 0.8, ["certainty-equivalent", "q-learning"], **options
    )


def test_runs_are_saved_with_their_settings_key_and_versions(comparison, tmp_path):
    jm.io.save(tmp_path / "runs", comparison, settings={"theta": np.array([0.8])}, key=7)
    loaded, header = jm.io.load(tmp_path / "runs"), jm.io.read_header(tmp_path / "runs")
    assert jm.io.to_frame(loaded).equals(jm.io.to_frame(comparison))
    states = (one.runs["certainty-equivalent"].final_state for one in (loaded, comparison))
    np.testing.assert_array_equal(*(state.tally.counts for state in states))
    assert (header["settings"], header["key"]) == ({"theta": [0.8]}, 7)
    assert header["versions"]["jax"] == jax.__version__


def test_a_tidy_table_has_a_row_for_each_controller_seed_and_checkpoint(comparison):
    frame, run = jm.io.to_frame(comparison), comparison.runs["certainty-equivalent"]
    assert len(frame) == 2 * 3 * 2
    row = frame.set_index(["controller", "seed", "step"]).loc["certainty-equivalent", 2, 20]
    assert (row.regret, row.estimate_0) == (run.regret[2, 0], run.records[2, 0, 0])
    assert "regret=[[" in repr(run)
    assert "'q-learning': Run(...)" in repr(comparison)


def test_labels_stay_text_in_a_spreadsheet(tmp_path):
    names = ("=1+1", "007", "1-2", "TRUE", "@x", "SEPT2", "待つ", "market, 2", "NA")
    steps = np.arange(len(names))
    log = jm.Log(0 * steps, steps, 0 * steps, -1.5 * steps, labels=jm.Labels((), names, (3,)))
    jm.io.write_csv(tmp_path / "log.csv", log)
    assert jm.io.to_frame(log).action.tolist() == list(names)
    assert (tmp_path / "log.csv").read_bytes().startswith(b"\xef\xbb\xbfstep")
    rows = list(csv.DictReader((tmp_path / "log.csv").read_text("utf-8-sig").splitlines()))
    assert [row["action"] for row in rows] == [f"'{name}" for name in names[:6]] + list(names[6:])
    assert (rows[1]["cost"], rows[1]["observation"]) == ("-1.5", "3")


def test_a_psr_as_a_table():
    psr = jm.psr.from_pomdp(jm.zoo.tiger())
    frame = jm.io.to_frame(psr, jm.Labels((), ("listen", "left", "right"), ("l", "r")))
    rows = frame[(frame.action == "listen") & (frame.observation == "r")]
    np.testing.assert_array_equal(
        rows.pivot(index="from", columns="to", values="operator"), psr.operator[1]
    )


def test_work_done_ahead_of_time_can_be_saved(tmp_path):
    family = jm.zoo.trap()
    cells, mdp = jm.adaptive.partition(family, 0.1), family(0.8)
    results = (
        cells,
        jm.evaluate(mdp, cells.policy[0]),
        jm.solve_finite(mdp, 3),
        jm.sensitivity.policy_switches(family, 0.1, 0.9),
    )
    jm.io.save(tmp_path / "ahead", results)
    loaded = jm.io.load(tmp_path / "ahead")
    jax.tree.map(np.testing.assert_array_equal, loaded, results)
    assert loaded[0].locate(0.8) == cells.locate(0.8)


def test_a_fit_is_saved_printed_and_tabulated(tmp_path):
    found = jm.adaptive.fit(jm.zoo.trap(), jm.Log.of_path([0, 1, 0, 0, 1], [1, 0, 1, 1]))
    jm.io.save(tmp_path / "fit", found)
    loaded = jm.io.load(tmp_path / "fit")
    assert repr(loaded) == repr(found)
    assert jm.io.to_frame(loaded).estimate.tolist() == [pytest.approx(2 / 3, abs=1e-3)]
    with pytest.raises(ValueError, match="a saved fit has no family"):
        loaded.contains(0.5)


def test_learned_models_have_a_table_by_seed():
    learned = jm.psr.learn(0, jm.zoo.tiger(), "exact", seeds=2)
    frame, one = jm.io.to_frame(learned), jm.io.to_frame(learned.seed(1))
    assert frame[frame.seed == 1].operator.tolist() == one.operator.tolist()
