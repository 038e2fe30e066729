"""The long-run behaviour of a chain or of a fixed policy."""

import jax
import jax.numpy as jnp

from jaxmdp._base import Array, as_float, is_concrete, matmul, pytree
from jaxmdp.exact.derivatives import limit_and_deviation
from jaxmdp.exact.policies import as_array, checked_policy, under_policy
from jaxmdp.exact.search import optimise
from jaxmdp.models import MDP
from jaxmdp.models._rows import check_rows, check_shape, normalise
from jaxmdp.models.mdp import start_distribution


@pytree
class Evaluation:
    """A policy's average cost `gain` `[S]` from each state, and its `bias` `[S]`.

    They satisfy g = P g and g + h = c + P h, and the bias has long-run mean zero.
    """

    gain: Array
    bias: Array


def stationary_distribution(chain: Array, start: Array | None = None) -> Array:
    """The long-run share of time `[S]` in each state of `chain` `[S, S]`, from `start`.

    `start` is uniform by default and matters only when the chain has several closed classes.
    Small probabilities keep their relative accuracy.

    >>> stationary_distribution([[0.0, 1.0], [1.0, 0.0]]).tolist()
    [0.5, 0.5]
    """
    chain = as_array(chain)
    check_shape("chain", chain, (len(chain) if chain.ndim else 1,) * 2)
    if is_concrete(chain):
        check_rows("chain", chain, ("state", "next state"))
    if start is not None:
        start = as_array(start)
        check_shape("start", start, chain.shape[:1])
        if is_concrete(start):
            check_rows("start", start, ("state",))
    return _stationary_distribution(chain, start)


def evaluate(mdp: MDP, policy: Array) -> Evaluation:
    """The gain and bias of `policy`: int `[S]` actions, or float `[S, A]` probabilities.

    Differentiable in the model and in a randomised policy. Under a JAX transform, where
    nothing can be raised, an invalid model or policy gives NaN.

    >>> evaluate(MDP([[[0, 1]], [[1, 0]]], [[1], [3]]), [0, 0]).gain.tolist()
    [2.0, 2.0]
    """
    mdp.check()
    return _evaluate(mdp, checked_policy(mdp, policy))


def average_cost(mdp: MDP, policy: Array) -> Array:
    """J(Φ, θ), the scalar long-run average cost of `policy` from `mdp.start`."""
    return from_start(mdp, evaluate(mdp, policy).gain)


@jax.jit
def from_start(mdp: MDP, gain: Array) -> Array:
    """The mean of a per-state `gain` under the start distribution."""
    start = start_distribution(mdp.start, mdp.num_states, gain.dtype)
    return gain[0] + matmul(start, gain - gain[0])


@jax.jit
def _stationary_distribution(chain: Array, start: Array | None) -> Array:
    (chain,) = as_float(chain)
    chain = normalise(chain)
    start = start_distribution(start, len(chain), chain.dtype)
    distribution = matmul(start, limit_and_deviation(chain)[0])
    return distribution * jnp.where(jnp.isfinite(chain).all(), 1, jnp.nan)


@jax.jit
def _evaluate(mdp: MDP, policy: Array) -> Evaluation:
    solution = optimise(under_policy(mdp, policy), None, 1)
    return Evaluation(solution.gain, solution.bias)
