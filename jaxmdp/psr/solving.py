"""The point-based planner for a known POMDP, with bounds."""

import time
from dataclasses import replace

import numpy as np

from jaxmdp._base import Array, check_count, check_range, pytree
from jaxmdp.models import POMDP
from jaxmdp.psr.controllers import FiniteController
from jaxmdp.psr.graph import PolicyGraph, as_walked, policy_graph
from jaxmdp.psr.point_based import seed_of
from jaxmdp.psr.points.closing import Closed
from jaxmdp.psr.points.dynamics import Known
from jaxmdp.psr.points.search import Search
from jaxmdp.psr.policies import VectorPolicy

TIME_LIMIT = 5.0
_DISCOUNT_FOR_AVERAGE = 0.999
# Of the points and all that follows them, in entries.
_MOST_MEMORY = 2**26
# The share of the time that is for searching, with a discount and without.
_SEARCHING, _SEARCHING_FOR_AVERAGE = 0.85, 0.5
# A controller may fall short of the vectors by this many of the search's tolerances.
_SHORTFALL = 10


@pytree
class POMDPSolution:
    """A plan for a known POMDP. The optimal reward from its start lies in [`value`, `upper`].

    Attributes:
        converged: whether the bounds met, to a ten-thousandth of what planning gains, and the
            graph is `closed`.
        closed: whether the graph, as a `controller`, earns `value`. If not, it may earn far less.
        policy: the alpha vectors, as an agent that tracks the belief.
        graph: their policy graph, with a node for each.
    """

    value: Array
    upper: Array
    converged: Array
    closed: Array
    policy: VectorPolicy
    graph: PolicyGraph

    @property
    def controller(self) -> FiniteController:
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

    A `discount` of None asks for the average reward. The plan is then made at 0.999, `value` is
    the average reward of its controller, and `converged` allows the gap that 0.999 leaves.

    >>> from jaxmdp import zoo
    >>> print(f"{solve_pomdp(zoo.tiger(), 0.95).value:.2f}")
    19.37
    """
    if not isinstance(pomdp, POMDP):
        raise TypeError(f"solve_pomdp takes a POMDP, not {type(pomdp).__name__}")
    rate = _DISCOUNT_FOR_AVERAGE if discount is None else discount
    check_range("discount", rate, 0, 1, "[)")
    check_range("time_limit", time_limit, 0, np.inf, "(]")
    pomdp.check()
    room = _MOST_MEMORY // (pomdp.observation[0].size + 8 * pomdp.num_states + 2048)
    points = max(2, room) if points is None else check_count("points", points, 1, 2**20)
    deadline, share = (
        time.perf_counter() + time_limit,
        _SEARCHING_FOR_AVERAGE if discount is None else _SEARCHING,
    )
    search = Search(Known(pomdp), float(rate), seed_of(key), share * time_limit)
    met = search.run(points)
    beliefs, lower, upper = search.beliefs, search.lower, search.upper
    assert upper is not None

    closed = Closed.of(beliefs, lower)
    halfway = (time.perf_counter() + deadline) / 2 if discount is None else deadline
    vectors = closed.values(beliefs, lower, search.tolerance * (1 - rate) / 100, halfway)
    value, bound = vectors[0] @ beliefs.dynamics.start, upper.value[0]
    good = value >= lower.value[0] - _SHORTFALL * search.tolerance
    if not good and discount is not None:
        policy = VectorPolicy(pomdp, lower.vectors, lower.action, search.witnesses)
        value, graph = lower.value[0], policy_graph(policy, beliefs.dynamics)
        return POMDPSolution(value, max(value, bound), np.False_, np.False_, policy, graph)

    policy = VectorPolicy(pomdp, vectors, closed.action, beliefs.dense[closed.point])
    observation, chance = (
        beliefs.dynamics.observation[closed.action],
        beliefs.chance[closed.point, closed.action],
    )
    graph = PolicyGraph(closed.action, observation, chance, closed.successor, np.int64(0))
    graph = as_walked(graph, beliefs.dynamics)
    solution = POMDPSolution(
        value, max(value, bound), np.bool(met and good), np.True_, policy, graph
    )
    if discount is not None:
        return solution
    value, settled = closed.average_reward(beliefs, deadline)
    bound = max(value, (1 - rate) * upper.corners.max())
    return replace(solution, value=value, upper=bound, converged=solution.converged & settled)
