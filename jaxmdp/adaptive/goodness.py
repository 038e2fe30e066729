"""Whether a log could have come from a fitted model at all."""

import math

import numpy as np

_RESAMPLES = 999
_FEWEST_COSTS = 30
_ROWS_AT_ONCE = 2**11


def transitions_p_value(counts: np.ndarray, probability: np.ndarray, fitted: int) -> float:
    """How often counts drawn from the model stray as far from it as these, by their deviance.

    Drawing them stays right where counts are too small for the χ² law. Fitting a parameter takes
    about 1 off the deviance, so that much is put back.
    """
    rng, used = np.random.default_rng(0), (counts.sum(-1) > 0) & ((probability > 0).sum(-1) > 1)
    if not used.any():
        return 1.0
    order = np.argsort(-probability[used], -1)[:, : (probability > 0).sum(-1).max()]
    counts, probability = (np.take_along_axis(x[used], order, -1) for x in (counts, probability))
    probability = probability / probability.sum(-1, keepdims=True, dtype=float)
    drawn = np.zeros(_RESAMPLES)
    for rows in np.array_split(np.arange(len(counts)), -(-counts.size // _ROWS_AT_ONCE)):
        samples = rng.multinomial(counts[rows].sum(-1), probability[rows], (_RESAMPLES, len(rows)))
        drawn += _deviance(samples, probability[rows])
    if ((probability > 0).sum(-1) - 1).sum() <= fitted:
        fitted = 0
    return float(
        (1 + (drawn >= _deviance(counts, probability) + fitted - 1e-9).sum()) / (1 + _RESAMPLES)
    )


def _deviance(counts: np.ndarray, probability: np.ndarray) -> np.ndarray:
    expected = counts.sum(-1, keepdims=True) * probability
    ratio = np.divide(counts, expected, where=counts > 0, out=np.ones(counts.shape))
    return 2 * (counts * np.log(ratio)).sum((-2, -1))


def costs_p_value(entry: np.ndarray, observed: np.ndarray, allowed: np.ndarray) -> float:
    """Whether each `entry`'s mean cost lies in the range `[2, T]` that the region allows.

    Only entries that were seen often are judged, since costs may be skewed.
    """
    _, first, group, size = np.unique(
        entry, return_index=True, return_inverse=True, return_counts=True
    )
    mean = np.bincount(group, observed) / size
    variance = np.bincount(group, (observed - mean[group]) ** 2) / np.maximum(size - 1, 1)
    low, high = allowed[:, first]
    # Costs in a log may have been rounded.
    miss = np.maximum(low - mean, mean - high) - 1e-3 * np.ptp(allowed) - 1e-6 * abs(mean)
    # A sample that missed its rare large costs shows too little spread, or none.
    level = variance <= (1e-6 * mean) ** 2
    unseen = abs(miss) * np.maximum(abs(miss), level * np.ptp(observed))
    spread = np.sqrt((variance + unseen) / size) + np.finfo(float).tiny
    standard = np.where(size >= _FEWEST_COSTS, np.maximum(miss, 0) / spread, 0)
    return min(1.0, len(size) * math.erfc(standard.max() / math.sqrt(2)))


def chi_square_quantile(freedom: int, level: float) -> float:
    """The value that a χ² variable stays under with probability `level`."""
    edges = np.linspace(0, math.sqrt(freedom) + 9, 100_001)
    length = (edges[1:] + edges[:-1]) / 2
    logs = (freedom - 1) * np.log(length) - length**2 / 2
    mass = np.cumsum(np.exp(logs - logs.max()))
    return float(np.interp(level * mass[-1], mass, edges[1:])) ** 2
