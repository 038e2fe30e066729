"""What a policy's steps say about θ."""

import jax
import jax.numpy as jnp
import numpy as np

from jaxmdp._base import Array, program
from jaxmdp.exact import stationary_distribution
from jaxmdp.models import Family
from jaxmdp.sensitivity.local import checked

_ROUNDINGS = 64


def fisher_information(family: Family, theta: Array, policy: Array) -> Array:
    """The Fisher information `[D, D]` in one step of a long run of `policy`. Pure.

    It is Σ π(i) Φ(u | i) ∇p ∇pᵀ / p over the possible transitions, plus what the costs say if
    the family has a `cost_likelihood`. After n steps the maximum-likelihood estimate has
    covariance about its inverse over n.

    >>> from jaxmdp import zoo
    >>> fisher_information(zoo.trap(), 0.5, [0, 0]).tolist()
    [[0.0]]
    """
    return _information(family, *checked(family, theta, policy, None))


def unidentified_directions(family: Family, theta: Array, policy: Array) -> np.ndarray:
    """Unit vectors `[n, D]` spanning the small changes of θ that `policy` can never notice."""
    return blind_directions(family, np.asarray(fisher_information(family, theta, policy)))


def blind_directions(family: Family, information: np.ndarray) -> np.ndarray:
    """Unit vectors spanning the changes of the free parameters that have no `information`."""
    lower, upper = family.bounds()
    (free,) = np.nonzero(lower < upper)
    eps, width = np.finfo(information.dtype).eps, (upper - lower)[free]
    own = np.diag(information)[free] * width**2
    # Each parameter in units of its own uncertainty, unless its slope is mere rounding.
    felt = own > (_ROUNDINGS * eps) ** 2 * own.max(initial=0)
    unit = width / np.sqrt(np.where(felt, own, 1))
    values, vectors = np.linalg.eigh(
        information[np.ix_(free, free)] * np.outer(unit * felt, unit * felt)
    )
    blind = vectors.T[values <= _ROUNDINGS * eps * values.max(initial=0)]
    directions = np.zeros((len(blind), len(lower)))
    directions[:, free] = blind * unit
    sign = np.sign(directions[np.arange(len(blind)), abs(directions).argmax(1)])
    return directions * (sign / np.linalg.norm(directions, axis=1))[:, None] + 0


@program()
def _information(family: Family, theta: Array, policy: Array) -> Array:
    mdp = family(theta).canonical()
    slopes = jax.jacfwd(lambda theta: family(theta).canonical().merged().probability)(theta)
    share, probability = stationary_distribution(mdp, policy=policy), mdp.merged().probability
    taken = (
        policy if policy.ndim == 2 else jax.nn.one_hot(policy, mdp.num_actions, dtype=share.dtype)
    )
    possible = probability > 0
    visits = (share[:, None] * taken)[..., None]
    information = _outer(visits * possible / jnp.where(possible, probability, 1), slopes)
    if family.cost_likelihood is None:
        return information
    slopes = jax.jacfwd(lambda theta: family(theta).canonical().cost)(theta)
    visits = visits * mdp.probability if mdp.cost.ndim == 3 else visits[..., 0]
    return information + _outer(visits * family.cost_precision(mdp.cost), slopes)


def _outer(weight: Array, slopes: Array) -> Array:
    return jnp.einsum("...,...d,...e->de", weight, slopes, slopes, precision="highest")
