import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.sparse

import jaxmdp as jm

# State 1 has no second action, and the move from 0 to 1 under action 0 is listed twice.
LISTED = ([0, 1, 0, 0, 0], [0, 0, 1, 0, 0], [1, 0, 0, 0, 1], [0.25, 1, 1, 0.5, 0.25])
COST = np.array([[1.0, 2.0], [3.0, 4.0]])
DENSE = [[[0.5, 0.5], [1, 0]], [[1, 0], [0, 1]]]


def test_builders_agree():
    rows = scipy.sparse.csr_array([[0.5, 0.5], [1, 0], [1, 0], [0, 0]])
    allowed = [[True, True], [True, False]]
    for mdp in (
        jm.SparseMDP.from_coordinates(*LISTED, COST),
        jm.SparseMDP.from_scipy(rows, COST),
        jm.SparseMDP.from_scipy([rows[::2], scipy.sparse.csc_matrix(rows[1::2])], COST),
        jm.SparseMDP.from_dense(jm.MDP(DENSE, COST, allowed)),
    ):
        dense = mdp.to_dense()
        assert (dense.transition.tolist(), dense.allowed.tolist()) == (DENSE, allowed)
        assert jm.optimal_cost(mdp) == pytest.approx(5 / 3)


def test_a_cost_for_each_transition():
    mdp = jm.SparseMDP.from_coordinates(*LISTED, cost=[4, 3, 2, 0, 8])
    assert mdp.to_dense().cost.tolist() == [[3, 2], [3, 0]]


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (
            lambda: jm.SparseMDP.from_coordinates(*LISTED[:2], [1, 0, 0, 2, 1], LISTED[3], COST),
            r"next_state\[3\] is 2",
        ),
        (
            lambda: jm.SparseMDP.from_coordinates(*LISTED[:3], [0.5] * 5, COST),
            r"state 0, action 0\) sums to 1.5",
        ),
        (
            lambda: jm.SparseMDP.from_coordinates([0], [0], [1], [1], [0]),
            "state 1 has no allowed action",
        ),
        (lambda: jm.SparseMDP.from_coordinates([10**8], [99], [0], [1], [0]), "exceed the limit"),
        (lambda: jm.SparseMDP.from_scipy([np.eye(2)] * 2, COST), r"matrices\[0\] must be a SciPy"),
        (lambda: jm.solve(jm.SparseMDP([[[0.0]]], [[[1]]], [[0]])), "successor must hold integers"),
    ],
)
def test_faults_are_named(build, message):
    with pytest.raises(ValueError, match=message):
        build()


def sparse_trap(theta):
    """`zoo.trap` with its outcomes reversed, and the first of them split in two."""
    dense = jm.zoo.trap()(theta)
    halves = dense.transition[..., jnp.array([1, 0, 1])] * jnp.array([0.5, 1, 0.5])
    return jm.SparseMDP(np.tile([1, 0, 1], (2, 2, 1)), halves, dense.cost, dense.allowed)


def test_a_sparse_family_is_studied_and_controlled_like_a_dense_one():
    dense = jm.zoo.trap()
    family = jm.Family(sparse_trap, dense.lower, dense.upper)
    np.testing.assert_allclose(
        *(jm.sensitivity.fisher_information(f, 0.8, [1, 0]) for f in (family, dense)), rtol=1e-5
    )
    run = jm.simulate(0, jm.adaptive.partitioned(family), family(0.8), 5000, 64)
    assert run.average_cost.mean() == pytest.approx(1 / 1.8, abs=0.01)
    assert jax.numpy.mean(run.final_state.estimate) == pytest.approx(0.8, abs=0.02)
