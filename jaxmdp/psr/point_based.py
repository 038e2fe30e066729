"""The point-based planner, for a PSR and for a known POMDP."""

import math
from dataclasses import replace

import jax
import numpy as np

from jaxmdp._base import Array, check_count, check_range, pytree
from jaxmdp.models import POMDP
from jaxmdp.psr.controllers import FiniteController, evaluate_controller
from jaxmdp.psr.forecast import forecast
from jaxmdp.psr.graph import PolicyGraph, policy_graph
from jaxmdp.psr.model import PSR
from jaxmdp.psr.points.anchors import anchored
from jaxmdp.psr.points.dynamics import Known, Predictive
from jaxmdp.psr.points.search import Search
from jaxmdp.psr.policies import VectorPolicy

DISCOUNT, POINTS, TIME_LIMIT = 0.99, 400, 5.0
_DISCOUNT_FOR_AVERAGE = 0.999
# Of the points and all that follows them, in entries.
_MOST_MEMORY = 2**26
_TRIAL_STEPS = 2**15


def point_based(
    key: Array,
    psr: PSR,
    evidence: Array | None = None,
    *,
    discount: float = DISCOUNT,
    points: int = POINTS,
) -> VectorPolicy:
    """Value iteration over predictive states sampled from `psr`, with no further interaction.

    Args:
        key: for the samples.
        psr: one concrete model.
        evidence: from `Learned`. With it, the policy shuns what its log never tried.
        discount: near 1, so that the policy is good for the average reward too.
        points: the most predictive states to plan at.
    """
    check_range("discount", discount, 0, 1, "[)")
    points, psr = check_count("points", points, 1, 2**16), jax.device_get(psr)

    def planned(model: PSR) -> VectorPolicy:
        dynamics = Predictive(model)
        search = Search(dynamics, discount, _seed(key))
        search.run(points)
        room = (0, 0), (0, len(model.initial) - int(model.rank))
        vectors, witness = (np.pad(rows, room) for rows in (search.lower.vectors, search.witnesses))
        return VectorPolicy(psr, vectors, dynamics.actions[search.lower.action], witness)

    if psr.core_tests is None or psr.floor == 0:
        return planned(psr if evidence is None else _cautious(psr, evidence, discount))

    # A noisy model can mislead the search, and anchoring it blurs it. So both plans are tried.
    key = jax.random.key(_seed(key)[0])
    stable, anchors = jax.device_get(anchored(key, psr))
    safe = planned(stable)
    vectors = np.linalg.lstsq(anchors, (safe.vectors - safe.vectors[0]).T, 1e-5)[0].T
    plans = [planned(psr), replace(safe, vectors=vectors, witness=safe.witness @ anchors)]
    rewards = [
        forecast(key, psr, plan.padded(points), _TRIAL_STEPS).reward.mean() for plan in plans
    ]
    return plans[int(np.argmax(rewards))]


def _cautious(psr: PSR, evidence: Array, discount: float) -> PSR:
    """Charge the worst loss for an action in a hidden state, as far as it may be untried there."""
    worst = np.ptp(psr.alphabet.reward) / (1 - discount)
    return replace(psr, reward=psr.reward - worst * np.exp(-np.sum(evidence, -1)))


def _seed(key: Array) -> list[int]:
    whole = isinstance(key, int | np.integer)
    return [int(key)] if whole else np.ravel(jax.random.key_data(key)).tolist()


@pytree
class POMDPSolution:
    """A plan for a known POMDP. The optimal reward from its start lies in [`value`, `upper`].

    Attributes:
        converged: whether the bounds met, to a ten-thousandth of what planning gains.
        policy: the alpha vectors, as an agent that tracks the belief.
        graph: their policy graph, with a node for each.
    """

    value: Array
    upper: Array
    converged: Array
    policy: VectorPolicy
    graph: PolicyGraph

    @property
    def controller(self) -> FiniteController:
        """The graph as an agent. Until the search has converged it may earn less than `policy`."""
        return FiniteController(self.graph.action, self.graph.successor, self.graph.start)


def solve_pomdp(
    pomdp: POMDP,
    discount: float | None,
    *,
    time_limit: float = TIME_LIMIT,
    points: int | None = None,
    key: Array = 0,
) -> POMDPSolution:
    """Maximise the reward of a known POMDP, until the bounds meet or `time_limit` seconds pass.

    It plans at no more than `points` beliefs; by default, as many as fit in about a gigabyte.
    A `discount` of None asks for the average reward. The plan is then made at 0.999, and
    `value` is the exact average reward of its `controller`.

    >>> from jaxmdp import zoo
    >>> print(f"{solve_pomdp(zoo.tiger(), 0.95).value:.2f}")
    19.37
    """
    if not isinstance(pomdp, POMDP):
        raise TypeError(f"solve_pomdp takes a POMDP, not {type(pomdp).__name__}")
    pomdp.check()
    rate = _DISCOUNT_FOR_AVERAGE if discount is None else discount
    check_range("discount", rate, 0, 1, "[)")
    check_range("time_limit", time_limit, 0, math.inf, "(]")
    points = points if points is None else check_count("points", points, 1, 2**20)
    known = Known(pomdp)
    search = Search(known, float(rate), _seed(key), time_limit)
    room = _MOST_MEMORY // (known.predictor[..., 0].size + 8 * pomdp.num_states + 2048)
    converged = search.run(max(2, room) if points is None else points)
    assert search.upper is not None
    policy = VectorPolicy(pomdp, search.lower.vectors, search.lower.action, search.witnesses)
    value, upper = search.lower.value[0], search.upper.value[0]
    solution = POMDPSolution(
        value, max(value, upper), np.bool(converged), policy, policy_graph(policy, known)
    )
    if discount is not None:
        return solution
    value = np.asarray(evaluate_controller(pomdp, solution.controller.trimmed()), float)[()]
    return replace(solution, value=value, upper=max(value, (1 - rate) * search.upper.corners.max()))
