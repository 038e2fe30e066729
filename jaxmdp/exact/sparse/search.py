"""Choosing the method for a sparse model: sweeps if they converge, and elimination if not."""

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np

from jaxmdp._base import Array, is_concrete, program
from jaxmdp.exact.policies import under_policy
from jaxmdp.exact.problem import Problem, Solution, Start, finish, prepare
from jaxmdp.exact.sparse import iteration, sweeps
from jaxmdp.exact.sparse.chain import Wide
from jaxmdp.exact.sparse.derivatives import with_derivatives

# A solution, and what rounding took off its bias.
Found = tuple[Solution, Array]


def optimise(problem: Problem) -> Solution:
    """The optimal policy, found without derivatives, and its gain and bias with them."""
    if not is_concrete(problem, jnp.zeros(())):
        problem.mdp.check()
        return _traced(problem)
    # Called eagerly, a model that mixes fast is spared the compiling of the general method.
    found, settled = _quickly(problem)
    if np.isnan(found[0].residual):
        problem.mdp.check()
    return (found if settled else _carefully(problem, found))[0]


@program()
def _traced(problem: Problem) -> Solution:
    found, low = _search(jax.lax.stop_gradient(problem))
    return with_derivatives(under_policy(problem.mdp, found.policy), problem.ending, found, low)


# One model at a time, since batched loops would all run as long as the slowest.
@jax.custom_batching.sequential_vmap
def _search(problem: Problem) -> Found:
    found, settled = _quickly(problem)
    return jax.lax.cond(settled, lambda _, found: found, _carefully, problem, found)


@program()
def _quickly(problem: Problem) -> tuple[Found, Array]:
    start = prepare(problem)
    found = sweeps.attempt(problem, start)
    return _finish(found, start, problem.ending), found.converged | ~start.valid


@program()
def _carefully(problem: Problem, guess: Found) -> Found:
    start = prepare(problem)
    policy = guess[0].policy if start.policy is None else start.policy
    found = iteration.iterate(start.mdp, problem.ending, policy, problem.limit)
    return _finish(found, start, problem.ending)


def _finish(found: Solution, start: Start, ending: Array | None) -> Found:
    """The offset belongs to the gain or, with a discount, to the values."""
    bias = found.bias
    if ending is not None:
        bias, start = bias + Wide.of(start.offset / ending), replace(start, offset=0)
    return finish(replace(found, bias=bias.high), start), bias.low
