"""Means over seeds, with confidence intervals."""

import numpy as np

from jaxmdp._base import Array


def mean_interval(samples: Array) -> tuple[np.ndarray, np.ndarray]:
    """The mean over the first axis, and the half-width of its 95% Student interval.

    The half-width is NaN for a single sample.
    """
    samples = np.asarray(samples, float)
    count, mean = len(samples), samples.mean(0)
    if count == 1:
        return mean, mean * np.nan
    return mean, _student_quantile(count - 1) * samples.std(0, ddof=1) / np.sqrt(count)


def format_mean(samples: Array) -> str:
    """A mean with its 95% interval, to the digits that the interval supports.

    >>> format_mean([9.1, 9.3, 9.2, 9.4])
    '9.25 ± 0.21'
    """
    mean, half = map(float, mean_interval(samples))
    if not half > 1e-6 * abs(mean):
        return f"{mean:.6g}"
    decimals = max(0, 1 - int(np.floor(np.log10(half))))
    return f"{mean:.{decimals}f} ± {half:.{decimals}f}"


def _student_quantile(freedom: int) -> float:
    # With t = √ν tan φ, the density of |t| is proportional to cos φ ^ (ν - 1).
    edges = np.linspace(0, min(np.pi / 2, 10 / np.sqrt(freedom)), 4001)
    mass = np.cumsum(np.cos((edges[1:] + edges[:-1]) / 2) ** (freedom - 1))
    return np.sqrt(freedom) * np.tan(np.interp(0.95 * mass[-1], mass, edges[1:]))
