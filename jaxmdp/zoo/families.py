"""Built-in families of MDPs."""

import jax.numpy as jnp
import numpy as np

from jaxmdp._base import Array, check_count
from jaxmdp.models import MDP, Family

# Per cent, as coefficients of θ², θ and 1.
_LI_HU_CURVES = np.array(
    [
        [-2.79, 4.8, 93.76],
        [1.98, -0.58, 0.60],
        [1.79, -0.31, 3.24],
        [1.878, -0.21, 2.64],
        [1.74, 0.77, 5.23],
    ]
)
# For each state and action: which curve applies, and whether it is the chance of staying.
_LI_HU_CURVE = np.array([[0, 2, 4, 1, 4], [1, 3, 3, 2, 0]], np.int32)
_LI_HU_STAYS = np.array([[0, 1, 1, 1, 0], [1, 1, 1, 1, 0]], bool)


def li_hu() -> Family:
    """The example of Li and Hu (2001): two states, five actions, θ in [-3, 3].

    The paper's table defines p(1, 1, 1) twice and p(1, 1, 4) never; the second is read as
    p(1, 1, 4). One policy is optimal for every θ, and under it θ and 0.293 - θ look alike.
    """
    return Family(_li_hu, -3.0, 3.0)


def _li_hu(theta: Array) -> MDP:
    curves = jnp.polyval(jnp.asarray(_LI_HU_CURVES.T, theta.dtype), theta[0]) / 100
    stay = jnp.where(_LI_HU_STAYS, curves[_LI_HU_CURVE], 1 - curves[_LI_HU_CURVE])[..., None]
    transition = jnp.where(np.eye(2, dtype=bool)[:, None], stay, 1 - stay)
    i, u, j = np.ogrid[1:3, 1:6, 1:3]
    return MDP(transition, jnp.asarray(12 + (2 - i) * (7.8 - 0.3 * u - 6 * j), theta.dtype))


def trap() -> Family:
    """Two states in which certainty equivalence locks in; θ in [0.05, 0.95].

    State 0 costs 1. State 1 is free and returns to state 0. Action 0 reaches state 1 with
    probability 0.5, and so says nothing about θ; action 1 reaches it with probability θ.
    J* = 1 / (1 + max(θ, 0.5)).
    """
    return Family(_trap, 0.05, 0.95)


def _trap(theta: Array) -> MDP:
    escape = jnp.array([[0.5, theta[0]], [0, 0]], theta.dtype)
    return MDP(jnp.stack([1 - escape, escape], -1), jnp.array([[1, 1], [0, 0]], theta.dtype))


def queue(places: int = 20) -> Family:
    """A queue with a slow free server and a dear one of unknown speed.

    θ = (λ, μ) lies in [0.1, 0.4] × [0.2, 0.9]. Each step a job arrives with probability λ.
    Independently, if the queue was not empty, one leaves with probability 0.35 (action 0)
    or μ (action 1). The length is capped at `places - 1`. A step costs the length, plus 6
    for action 1.
    """
    lengths = np.arange(check_count("places", places, least=2), dtype=np.int32)
    return Family(_queue, [0.1, 0.2], [0.4, 0.9], (lengths,))


def _queue(theta: Array, lengths: Array) -> MDP:
    arrival, length = theta[0], jnp.asarray(lengths)[:, None]
    service = jnp.where(length > 0, jnp.array([0.35, theta[1]], theta.dtype), 0)
    up = jnp.where(length < len(lengths) - 1, arrival * (1 - service), 0)
    down = (1 - arrival) * service
    move = (lengths - length)[:, None]
    chances = [chance[..., None] for chance in (down, 1 - down - up, up)]
    transition = sum(jnp.where(move == step, p, 0) for step, p in enumerate(chances, -1))
    return MDP(transition, (length + jnp.array([0, 6], jnp.int32)).astype(theta.dtype))
