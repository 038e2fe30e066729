"""The model-based planner: the state histories as an MDP."""

import jax
import jax.numpy as jnp
import numpy as np

from jaxmdp._base import Array, check_range, program
from jaxmdp.exact import solve_discounted
from jaxmdp.models import MDP
from jaxmdp.psr.histories import StateHistories
from jaxmdp.psr.model import PSR
from jaxmdp.psr.point_based import DISCOUNT
from jaxmdp.psr.q_learning import HistoryTable, QLearning


def history_mdp(psr: PSR, histories: StateHistories) -> MDP:
    """The MDP over state histories, with the probabilities and rewards that `psr` predicts."""
    size, alphabet = len(histories.vector), psr.alphabet
    used = jnp.arange(size) < histories.count
    vectors = jnp.where(used[:, None], histories.vector, histories.vector[0])
    chance = jax.vmap(psr.predict)(vectors)
    where = np.arange(size)[:, None], alphabet.action, histories.successor
    transition = jnp.zeros((size, psr.num_actions, size), chance.dtype).at[where].add(chance)
    tried = jnp.broadcast_to(alphabet.membership.any(0), transition.shape[:2])
    cost = -jax.vmap(psr.expected_reward)(vectors)
    return MDP(transition, cost, allowed=tried, start=jax.nn.one_hot(0, size, dtype=chance.dtype))


def model_based(psr: PSR, histories: StateHistories, *, discount: Array = DISCOUNT) -> QLearning:
    """The optimal policy of `history_mdp`, as an agent. Pure, and it needs no interaction."""
    check_range("discount", discount, 0, 1, "[)")
    policy = _optimal_policy(psr, histories, discount)
    values = jax.nn.one_hot(policy, psr.num_actions)
    return QLearning(
        psr.alphabet, HistoryTable(histories.successor), values, 0.0, discount, 0.0, True
    )


@program()
def _optimal_policy(psr: PSR, histories: StateHistories, discount: Array) -> Array:
    return solve_discounted(history_mdp(psr, histories), discount).policy
