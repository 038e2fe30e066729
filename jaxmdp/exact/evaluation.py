"""The long-run behaviour of a chain or of a fixed policy."""

import jax.numpy as jnp
import numpy as np

from jaxmdp._base import Array, is_concrete, matmul, program, pytree
from jaxmdp.exact import methods
from jaxmdp.exact.derivatives import limit_and_deviation
from jaxmdp.exact.policies import as_array, checked_policy, under_policy
from jaxmdp.exact.sparse import stationary
from jaxmdp.exact.sparse.chain import Chain
from jaxmdp.models import MDP, Process, SparseMDP
from jaxmdp.models._rows import check_rows, check_shape, start_distribution

# Up to this many states dense elimination is quick enough, and it is right at any coupling.
_MOST_DENSE_CHAIN = 512


@pytree
class Evaluation:
    """A policy's average cost `gain` `[S]` from each state, and its `bias` `[S]`.

    They satisfy g = P g and g + h = c + P h, and the bias has long-run mean zero.
    """

    gain: Array
    bias: Array


def stationary_distribution(
    chain: Array | Process, start: Array | None = None, *, policy: Array | None = None
) -> Array:
    """The long-run share of time `[S]` in each state of `chain`, from `start`.

    `chain` is a matrix `[S, S]`, or an MDP under `policy`; one with a single action needs none.
    `start` is the MDP's own or uniform by default, and matters only when the chain has several
    closed classes. Small probabilities keep their relative accuracy.

    >>> stationary_distribution([[0.0, 1.0], [1.0, 0.0]]).tolist()
    [0.5, 0.5]
    """
    mdp = chain if isinstance(chain, Process) else _as_mdp(as_array(chain))
    mdp = mdp if start is None else mdp.replace(start=as_array(start))
    mdp.check()
    if policy is None and mdp.num_actions > 1:
        raise ValueError(f"the model has {mdp.num_actions} actions, so a policy is needed")
    policy = np.zeros(mdp.num_states, np.int32) if policy is None else policy
    return _stationary_distribution(mdp, checked_policy(mdp, policy))


def _as_mdp(chain: Array) -> MDP:
    check_shape("chain", chain, (len(chain) if chain.ndim else 1,) * 2)
    if is_concrete(chain):
        check_rows("chain", chain, ("state", "next state"))
    return MDP(chain[:, None], np.zeros((len(chain), 1), chain.dtype))


def evaluate(mdp: Process, policy: Array) -> Evaluation:
    """The gain and bias of `policy`: int `[S]` actions, or float `[S, A]` probabilities.

    Differentiable in the model and in a randomised policy. Under a JAX transform, where
    nothing can be raised, an invalid model or policy gives NaN.

    >>> evaluate(MDP([[[0, 1]], [[1, 0]]], [[1], [3]]), [0, 0]).gain.tolist()
    [2.0, 2.0]
    """
    mdp.check()
    return Evaluation(*methods.values(mdp, checked_policy(mdp, policy)))


def average_cost(mdp: Process, policy: Array) -> Array:
    """J(Φ, θ), the scalar long-run average cost of `policy` from `mdp.start`."""
    return from_start(mdp, evaluate(mdp, policy).gain)


@program()
def from_start(mdp: Process, gain: Array) -> Array:
    """The mean of a per-state `gain` under the start distribution."""
    start = start_distribution(mdp.start, mdp.num_states, gain.dtype)
    return gain[0] + matmul(start, gain - gain[0])


@program()
def _stationary_distribution(mdp: Process, policy: Array) -> Array:
    followed = under_policy(mdp, policy)
    start = start_distribution(mdp.start, mdp.num_states, followed.cost.dtype)
    if isinstance(mdp, SparseMDP) and mdp.num_states > _MOST_DENSE_CHAIN:
        shares = stationary.distribution(Chain.of(followed, None, None), start)
    else:
        shares = matmul(start, limit_and_deviation(methods.densified(followed).transition[:, 0])[0])
    return shares * jnp.where(jnp.isfinite(followed.cost).all(), 1, jnp.nan)
