import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jaxmdp as jm


def outcomes(model):
    """The chance and the value of every (state, action, next state, observation)."""
    if isinstance(model, jm.POMDP):
        chance = model.transition[..., None] * model.observation.swapaxes(0, 1)
        return chance, model.reward_by_outcome() * (chance > 0)
    cost = model.cost.reshape(*model.cost.shape, *[1] * (3 - model.cost.ndim))
    return model.transition, cost * (model.transition > 0)


@settings(max_examples=100)
@given(
    seed=st.integers(0, 10**6),
    axes=st.integers(2, 4),
    hidden=st.booleans(),
    sense=st.sampled_from(["cost", "reward"]),
)
def test_a_model_comes_back_to_the_last_digit(tmp_path_factory, seed, axes, hidden, sense):
    rng, path = np.random.default_rng(seed), tmp_path_factory.getbasetemp() / "model.pomdp"
    states, actions, seen = rng.integers(1, 5, 3)
    moves, start = (
        rng.dirichlet(np.full(states, 0.05), (states, actions)),
        rng.dirichlet(np.ones(states)),
    )
    values = rng.normal(
        size=(states, actions, states, seen)[: min(axes, 3 + hidden)]
    ) * 10.0 ** rng.integers(-30, 30)
    model = jm.MDP(moves, values, start=start)
    if hidden:
        model = jm.POMDP(moves, rng.dirichlet(np.ones(seen), (states, actions)), values, start)
    jm.io.write_pomdp(path, model, discount=1 / 3, sense=sense)
    file = jm.io.read_pomdp(path)
    assert (file.discount, file.sense) == (1 / 3, sense)
    for found, expected in zip(
        (*outcomes(file.model), file.model.start), (*outcomes(model), start), strict=True
    ):
        np.testing.assert_array_equal(found, expected)


@settings(max_examples=100)
@given(
    names=st.lists(
        st.text(max_size=3) | st.sampled_from(["T", "reset", "a_b", "a b"]), min_size=4, max_size=4
    )
)
def test_no_label_breaks_the_file(tmp_path_factory, names):
    path, model = tmp_path_factory.getbasetemp() / "named.pomdp", jm.zoo.cheese()
    jm.io.write_pomdp(path, model, jm.Labels((), names))
    file = jm.io.read_pomdp(path)
    np.testing.assert_array_equal(file.model.transition, model.transition)
    assert len(set(file.labels.actions)) == 4
    assert ("a_b" not in names) or file.labels.actions[names.index("a_b")] == "a_b"


def test_a_sparse_row_that_lists_a_state_twice_is_merged(tmp_path):
    successor, chance = [[[1, 1, 0]], [[0, 0, 0]]], [[[0.25, 0.5, 0.25]], [[1, 0, 0]]]
    jm.io.write_pomdp(tmp_path / "a", jm.SparseMDP(successor, chance, [[[3.0, 6, 1]], [[2, 9, 9]]]))
    found = jm.io.read_pomdp(tmp_path / "a").model
    np.testing.assert_allclose(found.transition[:, 0], [[0.25, 0.75], [1, 0]])
    np.testing.assert_allclose(found.cost[:, 0], [[1, 5], [2, 0]])


def test_a_forbidden_action_is_refused(tmp_path):
    with pytest.raises(ValueError, match="cannot forbid an action"):
        jm.io.write_pomdp(tmp_path / "a", jm.MDP([[[1], [1]]], [[0, 0]], [[True, False]]))
