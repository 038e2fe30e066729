"""What a log says about θ, and what to do about it."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np

from jaxmdp._base import Array, as_float, check_range, first_index, program
from jaxmdp._base.pytrees import summary
from jaxmdp.adaptive import goodness, region
from jaxmdp.adaptive.controllers import MAX_PARAMETERS
from jaxmdp.adaptive.hidden_costs import check_seen
from jaxmdp.adaptive.landscape import check_learnable
from jaxmdp.adaptive.likelihood import Likelihood, probabilities
from jaxmdp.adaptive.tally import Tally
from jaxmdp.exact import average_cost, solve
from jaxmdp.models import Family, Log, Process
from jaxmdp.models.family import describe
from jaxmdp.runner import Transition
from jaxmdp.sensitivity.information import blind_directions

_LEAST_P_VALUE = 0.005


@dataclass(frozen=True)
class Fit:
    """The unbiased maximum-likelihood `estimate` `[D]` of θ, and what follows from it.

    Attributes:
        intervals: `[D, 2]`, each parameter's range over the `confidence` region; see `contains`.
        unidentified: `[n, D]`, directions in which θ can move without the log noticing.
        alternatives: `[n, D]`, other maxima in the region, apart from the estimate.
        p_value: how often the fitted model would give a log that fits as badly. The family
            `fits` unless it is under 0.005.
        policy: int `[S]`, optimal at the estimate, where it costs `optimal_cost`.
        logged_cost: the cost there of the log's own action frequencies; `saving` is the
            difference. In a state that the log never reached, those follow `policy`.
        saving_range: the least and the most that `policy` saves at the points of the region tried.
    """

    estimate: np.ndarray
    confidence: float
    intervals: np.ndarray
    unidentified: np.ndarray
    alternatives: np.ndarray
    p_value: float
    policy: np.ndarray
    optimal_cost: float
    logged_cost: float
    saving_range: tuple[float, float]
    steps: int
    _evidence: tuple[Likelihood, Tally, float] | None = None

    __repr__ = summary

    @property
    def fits(self) -> bool:
        return self.p_value >= _LEAST_P_VALUE

    @property
    def saving(self) -> float:
        return self.logged_cost - self.optimal_cost

    def contains(self, theta: Array) -> bool:
        """Whether `theta` is in the confidence region, by the likelihood-ratio test."""
        if self._evidence is None:
            raise ValueError("a saved fit has no family to test theta in; use its intervals")
        likelihood, tally, floor = self._evidence
        likelihood.family(theta)
        return bool(region.scores(likelihood, tally, np.array(theta, float, ndmin=2))[0] >= floor)


def fit(family: Family, log: Log, *, confidence: float = 0.95) -> Fit:
    """Estimate θ from a log of any policy. This is `jaxmdp fit`.

    Raises:
        ValueError: naming the row, if the log holds what no θ allows.
    """
    check_range("confidence", confidence, 0, 1, "()")
    check_learnable(family)
    if family.num_parameters > MAX_PARAMETERS:
        raise ValueError(
            f"fit takes up to {MAX_PARAMETERS} parameters, not {family.num_parameters}"
        )
    likelihood, (points,) = Likelihood.of(family), as_float(family.survey())
    log.check(likelihood.shape[0], likelihood.shape[1], likelihood.reference is not None)
    outcome, tally = _tally(likelihood, log)
    peaks, heights = jax.device_get(
        (points, region.scores(likelihood, tally, points))
        if family.finite
        else region.summits(likelihood, tally, points)
    )
    estimate = peaks[np.nanargmax(heights)]
    mdp = family(estimate)
    probability = np.asarray(probabilities(mdp))
    _check_possible(likelihood, log, np.append(probability > 0, False)[outcome], outcome, estimate)

    blind, rank = np.zeros((0, len(estimate))), 1
    if not family.finite:
        blind = blind_directions(family, np.asarray(_information(likelihood, estimate, tally)))
        rank = family.num_free - len(blind)
        if likelihood.reference is None and len(blind):
            check_seen(family, estimate, blind, np.asarray(tally.counts).sum(-1))
    floor = np.nanmax(heights) - goodness.chi_square_quantile(max(rank, 1), confidence) / 2
    near = heights >= floor
    inside = np.where(near[:, None], peaks, estimate)
    if not family.finite:
        inside = np.vstack([inside, *np.asarray(region.edges(likelihood, tally, inside, floor))])

    counts, solution = np.asarray(tally.counts), solve(mdp)
    if not solution.converged:
        raise RuntimeError(
            f"the solver did not converge at theta = {describe(estimate)}; try float64"
        )
    policy = np.asarray(solution.policy)
    costs = _costs(family, np.vstack([estimate, inside]), policy, _habits(counts, policy))
    optimal, logged = np.asarray(costs, float).T
    return Fit(
        estimate=estimate,
        confidence=confidence,
        intervals=np.stack([inside.min(0), inside.max(0)], 1),
        unidentified=blind,
        alternatives=_apart(likelihood, tally, peaks[near][np.argsort(-heights[near])], floor),
        p_value=_p_value(
            family, inside, log, outcome, counts, probability, rank * (not family.finite)
        ),
        policy=policy,
        optimal_cost=float(optimal[0]),
        logged_cost=float(logged[0]),
        saving_range=(float(np.min(logged - optimal)), float(np.max(logged - optimal))),
        steps=len(outcome),
        _evidence=(likelihood, tally, floor),
    )


def _tally(likelihood: Likelihood, log: Log) -> tuple[np.ndarray, Tally]:
    """Each step's flat index, -1 if it has none, and their tally."""
    observation, action, arrived = log.indices()
    outcome, listed = likelihood.outcome(Transition(observation, action, None, arrived))
    outcome = np.where(True if listed is None else listed, outcome, -1)
    return outcome, _absorb(likelihood, *log.grouped())


_absorb = program()(Likelihood.absorb)


def _check_possible(
    likelihood: Likelihood,
    log: Log,
    possible: np.ndarray,
    outcome: np.ndarray,
    estimate: np.ndarray,
) -> None:
    if possible.all():
        return
    never = ~possible & ~np.isin(outcome, likelihood.varying)
    (step,) = first_index(never if never.any() else ~possible)
    cause = (
        "is impossible under every theta"
        if never.any()
        else f"is impossible at theta = {describe(estimate)}, and no theta explains the whole log"
    )
    raise ValueError(f"{log.describe(step)} {cause}; {(~possible).sum():,} step(s) are impossible")


def _apart(likelihood: Likelihood, tally: Tally, peaks: np.ndarray, floor: float) -> np.ndarray:
    """The peaks that a valley in the likelihood parts from every higher one."""
    if likelihood.family.finite:
        return peaks[1:]
    kept, shares = peaks[:1], np.linspace(0, 1, 16)[:, None]
    width = np.ptp(likelihood.family.bounds(), axis=0)
    for peak in peaks[1:]:
        if (abs(kept - peak) <= 1e-3 * width).all(1).any():
            continue
        paths = ((1 - shares) * other + shares * peak for other in kept)
        if all(region.scores(likelihood, tally, path).min() < floor for path in paths):
            kept = np.vstack([kept, peak])
    return kept[1:]


def _habits(counts: np.ndarray, policy: np.ndarray) -> np.ndarray:
    taken = counts.sum(-1)
    taken = np.where(taken.any(-1, keepdims=True), taken, np.eye(taken.shape[1])[policy])
    return taken / taken.sum(-1, keepdims=True)


def _p_value(
    family: Family,
    region: np.ndarray,
    log: Log,
    outcome: np.ndarray,
    counts: np.ndarray,
    probability: np.ndarray,
    fitted: int,
) -> float:
    p_value = goodness.transitions_p_value(counts, probability, fitted)
    if log.cost is None:
        return p_value
    costs = family.map(_outcome_costs, region)
    entry = outcome if costs.ndim == 4 else outcome // counts.shape[2]
    allowed = np.stack([costs.min(0), costs.max(0)]).reshape(2, -1)[:, entry].astype(float)
    return min(1.0, 2 * min(p_value, goodness.costs_p_value(entry, log.cost, allowed)))


def _outcome_costs(mdp: Process) -> Array:
    return mdp.canonical().merged().cost


@program()
def _information(likelihood: Likelihood, theta: Array, tally: Tally) -> Array:
    return likelihood.curvature(theta, tally, expected=True)


@program()
def _costs(family: Family, thetas: Array, policy: Array, habits: Array) -> Array:
    policies = jnp.stack([jax.nn.one_hot(policy, habits.shape[1], dtype=habits.dtype), habits])
    return jax.lax.map(
        lambda at: jax.lax.map(lambda p: average_cost(family(at), p), policies), thetas
    )
