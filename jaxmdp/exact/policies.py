"""Checking a policy, and reading a model along it."""

import jax
import jax.numpy as jnp
import numpy as np

from jaxmdp._base import Array, first_index, is_concrete
from jaxmdp.models import MDP, Process, SparseMDP
from jaxmdp.models._rows import check_rows, check_shape, normalise


def checked_policy(mdp: Process, policy: Array) -> Array:
    """`policy` as an array, refused if it does not fit `mdp`."""
    policy = as_array(policy)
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


def follow(policy: Array, table: Array) -> Array:
    """The entries of `table` `[S, A, ...]` that `policy` takes or mixes, `[S, ...]`."""
    policy = policy.reshape(policy.shape + (1,) * (table.ndim - 2))
    if policy.ndim == table.ndim:
        return (policy * table).sum(1)
    return jnp.take_along_axis(table, policy[:, None], 1, mode="clip")[:, 0]


def as_array(values: Array) -> Array:
    return np.asarray(values) if is_concrete(values) else jnp.asarray(values)


def is_usable(mdp: Process, policy: Array) -> Array:
    """Whether `policy` keeps to the allowed actions of a canonical MDP."""
    allowed = jnp.asarray(mdp.allowed)
    if policy.ndim == 2:
        return (allowed | (policy == 0)).all()
    return ((policy >= 0) & (policy < mdp.num_actions) & follow(policy, allowed)).all()


@jax.jit
def under_policy(mdp: Process, policy: Array) -> Process:
    """The one-action MDP that `policy` makes of `mdp`; NaN if either is invalid."""
    whole = mdp.canonical()
    if policy.ndim == 2:
        policy = normalise(policy.astype(whole.cost.dtype))
    # A factor, so that derivatives are NaN too.
    poison = jnp.where(is_usable(whole, policy) & whole.is_finite(), 1, jnp.nan)
    if policy.ndim == 1:
        # Picked first and rescaled after, so that derivatives touch only these rows.
        rows = mdp.replace(allowed=None, start=None)
        taken = jax.tree.map(lambda table: follow(policy, table)[:, None], rows).canonical()
    elif isinstance(whole, SparseMDP):
        outcomes = whole.successor, policy[..., None] * whole.probability
        successor, probability = (table.reshape(len(policy), 1, -1) for table in outcomes)
        taken = SparseMDP(successor, probability, follow(policy, whole.expected_cost())[:, None])
    else:
        taken = MDP(
            *(follow(policy, x)[:, None] for x in (whole.probability, whole.expected_cost()))
        )
    return taken.replace(cost=taken.expected_cost() * poison)


def centred(mdp: Array) -> tuple[Array, Array]:
    """A canonical MDP with expected costs `[S, A]` less a typical one, and that cost.

    Rounding then follows the spread of the costs and not their distance from zero.
    """
    offset = typical(jnp.where(mdp.allowed, mdp.expected_cost(), jnp.inf).min(-1))
    return mdp.replace(cost=mdp.replace(cost=mdp.cost - offset).expected_cost(), start=None), offset


def typical(values: Array) -> Array:
    """The point of their range nearest to zero: taking it off makes none of them larger."""
    return jax.lax.stop_gradient(jnp.clip(0, values.min(), values.max()))
