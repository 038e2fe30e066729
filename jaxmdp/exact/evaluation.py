"""The long-run behaviour of a chain or of a fixed policy."""

import jax
import jax.numpy as jnp
import numpy as np

from jaxmdp._base import Array, as_float, first_index, is_concrete, matmul, pytree
from jaxmdp.exact.derivatives import limit_and_deviation, with_derivatives
from jaxmdp.exact.elimination import eliminate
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
    chain = _as_array(chain)
    check_shape("chain", chain, (len(chain) if chain.ndim else 1,) * 2)
    if is_concrete(chain):
        check_rows("chain", chain, ("state", "next state"))
    if start is not None:
        start = _as_array(start)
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


def checked_policy(mdp: MDP, policy: Array) -> Array:
    """`policy` as an array, refused if it does not fit `mdp`."""
    policy = _as_array(policy)
    check_shape("policy", policy, (mdp.num_states,), (mdp.num_states, mdp.num_actions))
    if policy.ndim == 1 and not jnp.issubdtype(policy.dtype, jnp.integer):
        raise ValueError(f"a policy of shape [states] must hold integers, not {policy.dtype}")
    if not is_concrete(policy, mdp.allowed):
        return policy
    given = np.asarray(policy)
    if given.ndim == 2:
        check_rows("policy", given, ("state", "action"))
    elif (bad := (given < 0) | (given >= mdp.num_actions)).any():
        (state,) = first_index(bad)
        raise ValueError(
            f"policy[{state}] is {given[state]}; actions are 0 to {mdp.num_actions - 1}"
        )
    used = given > 0 if given.ndim == 2 else given[:, None] == np.arange(mdp.num_actions)
    if mdp.allowed is not None and (bad := used & ~np.asarray(mdp.allowed, bool)).any():
        state, action = first_index(bad)
        raise ValueError(
            f"the policy takes action {action} in state {state}, where it is forbidden"
        )
    return policy


def centred_cost(mdp: MDP) -> tuple[Array, Array]:
    """A canonical MDP's expected costs `[S, A]` less a typical one, and that offset.

    Rounding then follows the spread of the costs and not their distance from zero.
    """
    cheapest = jnp.where(jnp.asarray(mdp.allowed), mdp.expected_cost(), jnp.inf).min(-1)
    offset = jax.lax.stop_gradient(jnp.clip(0, cheapest.min(), cheapest.max()))
    return MDP(mdp.transition, mdp.cost - offset).expected_cost(), offset


def follow(policy: Array, table: Array) -> Array:
    """The entries of `table` `[S, A, ...]` that `policy` takes or mixes, `[S, ...]`."""
    policy = policy.reshape(policy.shape + (1,) * (table.ndim - 2))
    if policy.ndim == table.ndim:
        return (policy * table).sum(1)
    return jnp.take_along_axis(table, policy[:, None], 1, mode="clip")[:, 0]


def _as_array(values: Array) -> Array:
    return np.asarray(values) if is_concrete(values) else jnp.asarray(values)


@jax.jit
def _stationary_distribution(chain: Array, start: Array | None) -> Array:
    (chain,) = as_float(chain)
    chain = normalise(chain)
    start = start_distribution(start, len(chain), chain.dtype)
    distribution = matmul(start, limit_and_deviation(chain)[0])
    return distribution * jnp.where(jnp.isfinite(chain).all(), 1, jnp.nan)


@jax.jit
def _evaluate(mdp: MDP, policy: Array) -> Evaluation:
    mdp = mdp.canonical()
    allowed = jnp.asarray(mdp.allowed)
    if policy.ndim == 2:
        policy = normalise(policy.astype(mdp.cost.dtype))
        usable = (allowed | (policy == 0)).all() & jnp.isfinite(policy).all()
    else:
        usable = ((policy >= 0) & (policy < mdp.num_actions) & follow(policy, allowed)).all()
    costs, offset = centred_cost(mdp)
    chain, cost = follow(policy, mdp.transition), follow(policy, costs)
    fixed_chain, fixed_cost = jax.lax.stop_gradient((chain, cost))
    gain, bias = with_derivatives(chain, cost, *eliminate(fixed_chain).gain_and_bias(fixed_cost))
    # A factor, so that derivatives are NaN too.
    poison = jnp.where(usable & mdp.is_finite(), 1, jnp.nan)
    return Evaluation((gain + offset) * poison, bias * poison)
