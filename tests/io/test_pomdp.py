import csv
import re
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jaxmdp as jm

PREAMBLE = "discount: 0.9\nvalues: reward\nstates: a b c\nactions: go stay\nobservations: 2\n"
TABLES = "T: * identity\nO: * uniform\n"


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("files") / "model.pomdp"

    def read(content):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return jm.io.read_pomdp(path)

    return read


def full_reward(model):
    return np.broadcast_to(
        model.reward_by_outcome(), (*model.transition.shape, model.num_observations)
    )


def test_every_public_file(corpus):
    for row in csv.DictReader(
        (corpus / "reference.tsv").read_text("utf-8").splitlines(), delimiter="\t"
    ):
        if row["note"] == "invalid model":
            with pytest.raises(ValueError, match=r"line \d+: .*(sums to 1.1|'OO')"):
                jm.io.read_pomdp(corpus / row["file"])
            continue
        file = jm.io.read_pomdp(corpus / row["file"])
        jm.validate(file.model)
        for axis in ("states", "actions", "observations"):
            assert len(getattr(file.labels, axis)) == int(row[axis])
        assert file.sense == row["values"].rstrip("s")
        assert file.discount == (
            None if row["file_discount"] == "missing" else float(row["file_discount"])
        )


@pytest.mark.parametrize(
    ("line", "start"),
    [
        ("", [1, 1, 1]),
        ("start: uniform", [1, 1, 1]),
        ("start: .5 2.5e-1\n0.25", [2, 1, 1]),
        ("start: 0 1 0", [0, 1, 0]),
        ("start: 0.333 0.333 0.333", [1, 1, 1]),
        ("start: b", [0, 1, 0]),
        ("start: 2", [0, 0, 1]),
        ("start: a c", [1, 0, 1]),
        ("start include: a 1", [1, 1, 0]),
        ("start exclude: a", [0, 1, 1]),
    ],
)
def test_start_beliefs_and_reset(read, line, start):
    model = read(f"{PREAMBLE}{line}\n{TABLES}T: go : c reset").model
    np.testing.assert_allclose(
        [model.start, model.transition[2, 0]], [np.divide(start, sum(start))] * 2
    )


def test_files_as_people_save_them(read):
    text = (
        PREAMBLE.replace("reward", "costs").replace("a b", "a # café\n b")
        + TABLES
        + "R:go:*:*:* - 3."
    )
    for content in (
        text.replace("\n", "\r\n").encode("utf-8-sig"),
        text.replace("\n", "\r").encode("latin-1"),
    ):
        file = read(content)
        assert (file.sense, file.labels.states) == ("cost", ("a", "b", "c"))
        np.testing.assert_array_equal(file.model.reward, [[3, 0]] * 3)


def test_an_mdp_file_gives_costs(read):
    text = "values: reward states: 2 actions: 2 start: 1 T: * uniform"
    text += " R: * 1 2 3 4 R: 1 : 0 5 6 R: 0 : 1 : 0 : * 7"
    file = read(text)
    assert file.discount is None
    np.testing.assert_array_equal(-file.model.cost, [[[1, 2], [5, 6]], [[7, 4], [3, 4]]])
    np.testing.assert_array_equal(file.model.start, [0, 1])


@pytest.mark.parametrize("sparse", [False, True])
def test_random_statements_against_plain_assignment(read, sparse, monkeypatch):
    if sparse:
        monkeypatch.setattr("jaxmdp.io.pomdp._MAX_DENSE_ENTRIES", 0)
    rng = np.random.default_rng(0)
    for _ in range(150):
        tables = {
            "T": np.tile(np.eye(3), (2, 1, 1)),
            "O": np.full((2, 3, 2), 0.5),
            "R": np.zeros((2, 3, 3, 2)),
        }
        text = PREAMBLE + TABLES
        for name in rng.choice(list(tables), 6):
            shape = tables[name].shape
            head = [
                rng.choice(["*", str(rng.integers(n))])
                for n in shape[: rng.integers(len(shape) - 2, len(shape) + 1)]
            ]
            writes = [(head, rng.integers(-2, 3, shape[len(head) :]))]
            if name != "R":
                rows = rng.multinomial(2, np.ones(shape[2]) / shape[2], shape[len(head) : 2]) / 2
                singly = [([*head[:2], str(column)], value) for column, value in enumerate(rows)]
                writes = [(head, rows)] if len(head) < 3 else [([*head[:2], "*"], 0.25), *singly]
            for fields, values in writes:
                tables[name][tuple(slice(None) if f == "*" else int(f) for f in fields)] = values
                text += f"{name}: {' : '.join(fields)} {' '.join(map(str, np.ravel(values)))}\n"
        model = read(text).model
        moves = (
            np.eye(3)[model.successor if sparse else np.tile(np.arange(3), (3, 2, 1))]
            * model.transition[..., None]
        )
        np.testing.assert_array_equal(moves.sum(2), tables["T"].swapaxes(0, 1))
        np.testing.assert_array_equal(model.observation, tables["O"].swapaxes(0, 1))
        weighted = np.einsum("sakn,sako->asno", moves, full_reward(model))
        np.testing.assert_array_equal(weighted, tables["T"][..., None] * tables["R"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "line 1: 'states:' must be given before the end of the file"),
        (
            PREAMBLE + TABLES + "\nT: go : a : b 0.1",
            "line 9: the T row of action go, state a sums to 1.1",
        ),
        (
            PREAMBLE + TABLES + "O: stay : c 0.85 0.14",
            "line 8: the O row of action stay, state c sums to 0.99",
        ),
        (PREAMBLE + "T: * identity", "the O row of action go, state a is never given"),
        (
            PREAMBLE + TABLES + "T: go : d uniform",
            "line 8: 'd' is not one of the 3 states (a, b, c)",
        ),
        (
            PREAMBLE + TABLES + "T: go : a\n1 0\nT: * identity",
            "line 8: this statement needs 3 number(s) and has 2",
        ),
        (PREAMBLE + TABLES + "T: go : a : a 1.5", "line 8: the probability 1.5"),
        (PREAMBLE + TABLES + "T: go : a : a : 1", "line 8: T takes at most 3 fields"),
        (PREAMBLE + TABLES + "R: go : a : a : 0 nan", "line 8: expected a number, found 'nan'"),
        (PREAMBLE + TABLES + "R: go : a : a : 0 1e999", "line 8: '1e999' is too large"),
        (PREAMBLE + TABLES + "O: go identity", "line 8: 'identity' cannot follow"),
        (PREAMBLE + TABLES + "start: a", "line 8: expected a T, O or R statement, found 'start'"),
        (PREAMBLE + "start: 0.5 0.2 0.2", "line 6: the start belief sums to 0.9"),
        (PREAMBLE + "start exclude: a b c", "line 6: the start belief leaves no state"),
        (PREAMBLE.replace("a b c", "a b a"), "line 3: 'a' is listed twice"),
        (PREAMBLE.replace("go stay", "go reset"), "line 4: 'reset' is a reserved word"),
        (PREAMBLE.replace("0.9", "1.5"), "line 1: the discount 1.5"),
        (
            PREAMBLE.replace("a b c", "1000000000"),
            "line 3: there must be from 1 to 1,048,576 states",
        ),
        (
            PREAMBLE.replace("a b c", "100000") + "T: * uniform",
            "line 6: the statements so far would take",
        ),
    ],
)
def test_faults_are_named_with_their_line(read, text, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        read(text)


WORDS = (
    (PREAMBLE + "start: 1 0 0\n" + TABLES + "T: go : a : * 0 T: 0 : 0 : 1 1 R: * : b : c 1 2")
    .replace(":", " : ")
    .split()
)


@settings(max_examples=400)
@given(
    st.lists(
        st.tuples(
            st.integers(0, len(WORDS) - 1),
            st.sampled_from([*WORDS, "", "-", "²", "reset", "exclude"]),
        ),
        max_size=3,
    )
)
def test_a_damaged_file_gives_a_model_or_a_located_error(read, edits):
    words = dict(enumerate(WORDS)) | dict(edits)
    try:
        model = read(" ".join(words.values())).model
    except ValueError as error:
        assert re.search(r"model.pomdp(, line 1: |: the . row)", str(error))
    else:
        jm.validate(model)


def test_a_large_mdp_comes_back_sparse(tmp_path):
    moves = "".join(f"T: 0 : {state} : {(state + 1) % 20_000} 1\n" for state in range(20_000))
    path = tmp_path / "ring.mdp"
    path.write_text(f"values: cost\nstates: 20000\nactions: 1\n{moves}R: 0 : 7 : 8 5\n")
    mdp = jm.io.read_pomdp(path).model
    assert (mdp.successor[7].tolist(), mdp.successor.shape) == ([[8]], (20_000, 1, 1))
    assert np.flatnonzero(mdp.expected_cost()).tolist() == [7]


def test_a_tiny_file_that_declares_a_billion_states_takes_no_memory(tmp_path):
    (tmp_path / "a").write_text("values: reward states: 1000000000 actions: 2 T: * uniform")
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=r"a, line 1: .*1,048,576"):
            jm.io.read_pomdp(tmp_path / "a")
        assert tracemalloc.get_traced_memory()[1] < 2**24
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("action", ["*", "1"])
def test_a_matrix_of_costs_in_a_sparse_mdp(action, tmp_path, monkeypatch):
    monkeypatch.setattr("jaxmdp.io.pomdp._MAX_DENSE_ENTRIES", 0)
    path = tmp_path / "ring.mdp"
    path.write_text(
        "values: cost states: 3 actions: 2 T: * 0 1 0 0 0 1 0.5 0.5 0 "
        f"R: {action} 1 2 3 4 5 6 7 8 9"
    )
    model = jm.io.read_pomdp(path).model
    assert isinstance(model, jm.SparseMDP)
    assert model.expected_cost()[:, 1].tolist() == [2, 6, 7.5]
