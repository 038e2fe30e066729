"""Sending a problem to the dense or the sparse solvers."""

from dataclasses import replace

import jax
import jax.numpy as jnp

from jaxmdp._base import Array, as_float, program
from jaxmdp.exact import search
from jaxmdp.exact.policies import centred, under_policy
from jaxmdp.exact.problem import Problem, Solution
from jaxmdp.exact.sparse import search as sparse_search
from jaxmdp.models import MDP, Process, SparseMDP

# Up to this many states a sparse model is solved as a dense one, which is quicker.
MOST_DENSIFIED = 64


def stays_sparse(mdp: Process) -> bool:
    return isinstance(mdp, SparseMDP) and mdp.num_states > MOST_DENSIFIED


def densified(mdp: Process) -> MDP:
    return mdp.to_dense() if isinstance(mdp, SparseMDP) else mdp  # type: ignore[return-value]


def default_limit(mdp: Process) -> int:
    return 100 + 4 * mdp.num_states


def optimise(problem: Problem) -> Solution:
    """The optimal policy and its differentiable values."""
    if not stays_sparse(problem.mdp):
        return _dense(problem)
    dtype = jax.eval_shape(as_float, problem.mdp.probability, problem.mdp.cost)[0].dtype
    ending, tolerance = jax.tree.map(
        lambda x: jnp.asarray(x, dtype), (problem.ending, problem.tolerance)
    )
    return sparse_search.optimise(replace(problem, ending=ending, tolerance=tolerance))


def values(mdp: Process, policy: Array, ending: Array | None = None) -> tuple[Array, Array]:
    """The gain and bias of `policy`; NaN if they could not be computed."""
    return (_values if stays_sparse(mdp) else _compiled_values)(mdp, policy, ending)


def _values(mdp: Process, policy: Array, ending: Array | None) -> tuple[Array, Array]:
    return _if_converged(
        optimise(Problem(under_policy(mdp, policy), None, default_limit(mdp), ending))
    )


_compiled_values = jax.jit(_values)


@program()
def _if_converged(found: Solution) -> tuple[Array, Array]:
    poison = jnp.where(found.converged, 1, jnp.nan)
    return found.gain * poison, found.bias * poison


@program()
def _dense(problem: Problem) -> Solution:
    """Discounting by γ is ending with probability 1 - γ at each step.

    In the MDP with a free last state that stands for the end, the bias is the discounted value.
    So the average-cost solver serves, with its accuracy and its derivatives, even where γ is
    within rounding of 1.
    """
    mdp, initial, ending = densified(problem.mdp), problem.initial, problem.ending
    if ending is None:
        return search.optimise(Problem(mdp, initial, problem.limit), False)
    given = mdp.canonical()
    mdp, offset = centred(given)
    ending = jnp.where((ending > 0) & given.is_finite(), ending, jnp.nan).astype(mdp.cost.dtype)
    ends = jnp.full((*mdp.cost.shape, 1), ending)
    running = jnp.concatenate([(1 - ending) * mdp.transition, ends], -1)
    ended = MDP(
        jnp.concatenate([running, jnp.zeros_like(running[:1]).at[..., -1].set(1)]),
        jnp.pad(mdp.cost, ((0, 1), (0, 0))),
        jnp.pad(jnp.asarray(mdp.allowed), ((0, 1), (0, 0)), constant_values=True),
    )
    initial = None if initial is None else jnp.pad(initial, (0, 1))
    found = search.optimise(Problem(ended, initial, problem.limit), True)
    value = found.bias[:-1] + offset / ending
    return replace(found, policy=found.policy[:-1], gain=found.gain[:-1], bias=value)
