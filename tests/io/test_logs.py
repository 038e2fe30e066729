import numpy as np
import pandas
import pytest

import jaxmdp as jm

TRAP = jm.zoo.trap()(0.5)
STEPS = [[0, 1], [1, 0], [1, 0]]


def read(tmp_path, text, model=TRAP, **options):
    (tmp_path / "log.csv").write_bytes(text.encode())
    return jm.io.read_log(tmp_path / "log.csv", model, **options)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("state,action,cost\n0,1,1.5\n1,0,0\n0,,\n", {}),
        ("\ufeff State ;Action;Reward;note\r\n0;1;-1,5;a\r\n\r\n;;;\r\n1;0;0;b\r\n0;1;7;c", {}),
        ('Run 7, "final"\n\nt,state,action,cost\n1,0,1,"1,5"\n2,1,0,0\n3,0,,\n', {}),
        ("T,state,action,Cost (EUR)\n20.5,0,1,1.5\n19.1,1,0,0\n22,0,,\n", {}),
        ("state\taction\tNext State\tcost\n1\t2\t2\t1.5\n2\t1\t1\t0\n", {}),
        ("state;action;cost, EUR\n1;1;1,5\n2;0;0\n1;;\n", {"columns": {"cost": "cost eur"}}),
        ("episode,state,action,cost\na\xa01,0,1,1.5\n \na 1,1,,\nb,1,0,0\nb,0,0,3\n", {}),
        (
            "où,action,cost\nNA,試す,1.5\nNone,wait,0\nNA,wait,1\n",
            {"labels": jm.Labels(("NA", "None"), ("wait", "試す")), "columns": {"state": "où"}},
        ),
    ],
)
def test_one_log_as_people_save_it(tmp_path, text, options):
    log = read(tmp_path, text, **options)
    assert (log.indices().tolist(), log.cost.tolist()) == (STEPS, [1.5, 0])


def test_a_data_frame():
    frame = pandas.DataFrame({"state": [0, 1, 0], "action": [1, 0, None]})
    assert jm.io.read_log(frame).indices().tolist() == STEPS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "first row must name the columns"),
        ("state,move\n0,1\n", "no column is named 'action'"),
        ("state,action\n0,1\n\n,0\n1,1\n", "row 4: the state is missing"),
        ("state,action\n0,1\n1,0,7\n", "line 3"),
        ("state,action\n0,0\n2,1\n1,0\n", "row 3: the state 2 is not one of 0 to 1"),
        ("state,action\nbusy,0\nidle,1\n", "row 2: the state 'busy' is not an index"),
        ("state,action\n1,1\n1,1\n", "from 0 or from 1"),
        ("state,action\n1,0\n1,0\n", "no state is 0"),
        ("episode_id,state,action\n1,0,0\n2,1,0\n", "seems to mark episodes"),
        ('state,action,cost\n0,0,"1,500"\n1,0,1\n', "row 2: in the cost '1,500', ',' may mark"),
        ("state;action;cost\n0;0;1.250\n1;0;1\n", "row 2: in the cost '1.250', '.' may mark"),
        ("state;action;cost\n0;0;1.250,5\n1;0;1\n", "row 2: the cost '1.250,5' is not a number"),
        ("A title\n\nstate,action\n0,1\n,0\n1,1\n", "row 5: the state is missing"),
        ("t,state,action\n1,0,0\n2,0,0\n5,0,0\n6,1,0\n", "row 4: there is a gap, since step 5"),
        ("t,state,action\n1,0,0\n2,1,0\nTotal,1,0\n", "row 4: 'Total' is no step"),
        ("step,state,action\n3,0,0\n2,0,0\n1,1,0\n", "row 3: the rows are out of order"),
        ("t,state,action\n2,0,0\n4,0,0\n1,1,0\n3,0,0\n", "row 4: the rows are out of order"),
        ("episode,state,action\na,0,0\na,0,0\nb,0,0\na,1,0\n", "row 5: episode 'a' comes back"),
    ],
)
def test_faults_name_their_row(tmp_path, text, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, text)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("action,observation,reward\ngo,NA,1\nstay,2,0\ngo,2,-2.5\n", {}),
        ("Obs;Actions;Cost\n2;;\nNA;go;-1\n2;stay;0\n2;go;2,5\n", {}),
        ("observation,action,reward\n2,go,1\nNA,stay,0\n2,go,-2.5\n2,,\n", {"observed": "before"}),
        ("obs,action,reward,next_obs\n2,go,1,NA\nNA,stay,0,2\n2,go,-2.5,2\n", {}),
    ],
)
def test_a_log_of_observations(tmp_path, text, options):
    log = read(tmp_path, text, None, **options)
    assert log.labels == jm.Labels((), ("go", "stay"), ("2", "NA"))
    assert (log.indices().tolist(), log.cost.tolist()) == (
        [[0, 1, 0], [0, 1, 0], [1, 0, 0]],
        [-1, 0, 2.5],
    )


def test_numbers_stay_numbers_and_episodes_stay_apart(tmp_path):
    log = read(tmp_path, "episode,action,observation,reward\n1,10,-1,0\n1,9,3.0,0\n2,9,3,1\n", None)
    assert log.labels == jm.Labels((), (9, 10), (-1, 3))
    assert (log.action.tolist(), log.done.tolist()) == ([1, 0, 0], [False, True, True])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("action,observation\na,b\n", "no column is named 'reward'"),
        ("action,observation,reward\na,b,0\na,,0\n", "row 3: the observation is missing"),
        ("action,observation,reward\na,b,0\n,b,0\n", "row 3: the action is missing"),
        ("action,observation,reward,done\na,b,0,1\n", "'done' seems to mark episodes"),
        ("obs,action,reward,next_obs\na,a,0,b\na,a,0,b\n", "row 3: there is a gap"),
        (
            "action,observation,reward\n" + "".join(f"a,{i / 7},0\n" for i in range(2000)),
            "2,000 different",
        ),
    ],
    ids=lambda text: text[:40],
)
def test_faults_in_a_log_of_observations(tmp_path, text, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, text, None)


def test_the_last_step_of_an_episode_keeps_its_reward(tmp_path):
    text = "episode,observation,action,reward\n1,a,go,0\n1,b,go,5\n2,a,go,0\n2,b,,\n"
    log = read(tmp_path, text, None, observed="before")
    assert (log.cost.tolist(), log.done.tolist()) == ([0, -5, 0], [False, True, True])
    assert [log.labels.observations[o] for o in log.next_observation] == [
        "b",
        "(end of episode)",
        "b",
    ]


@pytest.mark.parametrize("form", ["%Y-%m-%dT%H:%M", "%d.%m.%Y %H:%M", "%m/%d/%Y", "%d/%m/%Y"])
@pytest.mark.parametrize(("spacing", "rows"), [("D", 12), ("D", 70), ("MS", 30)])
def test_dates_show_gaps_and_order(form, spacing, rows):
    times = pandas.date_range("2024-02-01", periods=rows, freq=spacing).strftime(form)
    frame = pandas.DataFrame({"Time": times, "state": 0, "action": 0})
    assert len(jm.io.read_log(frame)) == rows - 1
    with pytest.raises(ValueError, match="row 5: there is a gap"):
        jm.io.read_log(frame.drop(5))
    with pytest.raises(ValueError, match="row 1: the rows are out of order"):
        jm.io.read_log(frame[::-1])


@pytest.mark.parametrize("times", [["", "", ""], ["a", "b", "c"], ["12:00", "12:01", "12:02"]])
def test_a_time_that_is_no_date_is_ignored(times):
    assert len(jm.io.read_log(pandas.DataFrame({"time": times, "state": 0, "action": 0}))) == 2


def test_a_written_log_is_read_back(tmp_path):
    path, labels = tmp_path / "log.csv", jm.Labels((), ("007", "=run"), ("'tis", "1-2"))
    log = jm.Log.of_path([0, 1, 0], [1, 0], [1.5, -2.0])
    jm.io.write_csv(path, log)
    assert jm.io.read_log(path, TRAP).indices().tolist() == STEPS
    jm.io.write_csv(path, log, labels)
    read_back = jm.io.read_log(path)
    assert (read_back.labels, read_back.cost.tolist()) == (labels, [1.5, -2])


@pytest.mark.parametrize(
    "extra",
    [
        {"cost (cum)": np.arange(2000), "Cost (EUR)": 7},
        {"T (K)": np.linspace(350, 300, 2000), "T (in)": 1, "T (out)": 2},
        {"T": np.round(20 + 3 * np.sin(np.arange(2000) / 20))},
        {"time": 1 + (np.arange(2000) % 17 == 0)},
        {"time": np.random.default_rng(0).normal(10, 1.5, 2000).cumsum()},
    ],
)
def test_other_columns_change_nothing(extra):
    log = jm.io.read_log(pandas.DataFrame({"state": 0, "action": 0, "reward": 2, **extra}))
    assert (len(log), set(log.cost)) == (1999, {-2})


def test_a_users_own_apostrophe_stays(tmp_path):
    log = read(tmp_path, "action,observation,reward\ngo,'90s,1\n", None)
    assert log.labels.observations == ("'90s",)
