"""The point-based planner for a PSR."""

from dataclasses import replace

import jax
import numpy as np

from jaxmdp._base import Array, check_count, check_range
from jaxmdp.psr.forecast import forecast
from jaxmdp.psr.model import PSR
from jaxmdp.psr.points.anchors import anchored
from jaxmdp.psr.points.dynamics import Predictive
from jaxmdp.psr.points.search import Search
from jaxmdp.psr.policies import VectorPolicy
from jaxmdp.runner.seeds import as_key

DISCOUNT, POINTS = 0.99, 400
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
        search = Search(dynamics, discount, seed_of(key))
        search.run(points)
        room = (0, 0), (0, len(model.initial) - int(model.rank))
        vectors, witness = (np.pad(rows, room) for rows in (search.lower.vectors, search.witnesses))
        return VectorPolicy(psr, vectors, dynamics.actions[search.lower.action], witness)

    if psr.core_tests is None or psr.floor == 0:
        return planned(psr if evidence is None else _cautious(psr, evidence, discount))

    # A noisy model can mislead the search, and anchoring it blurs it. So both plans are tried.
    key = as_key(key)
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
    # Squared beliefs, so that many steps with a trace of a state do not count as a visit.
    visits = np.diagonal(evidence, 0, 1, 2)
    return replace(psr, reward=psr.reward - worst * np.exp(-3 * visits))


def seed_of(key: Array) -> list[int]:
    whole = isinstance(key, int | np.integer)
    return [int(key)] if whole else np.ravel(jax.random.key_data(key)).tolist()
