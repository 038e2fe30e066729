"""What a log's column of steps or times says about the order of its rows."""

import warnings

import numpy as np

# A step may be off by this share of the usual one, as months are, or by so many median errors.
_SLACK, _MOST_JITTERS = 0.45, 12
_FEW = 0.1


def as_seconds(texts: np.ndarray) -> np.ndarray:
    """Dates and times as numbers, or NaN. The day comes first if that spaces them more evenly."""
    import pandas
    from pandas.tseries.api import guess_datetime_format

    with warnings.catch_warnings(action="ignore"):
        guesses = [guess_datetime_format(texts[0], dayfirst) for dayfirst in (False, True)]

    def read(form: str) -> np.ndarray:
        dates = pandas.to_datetime(texts, format=form, errors="coerce", utc=True)
        return (dates - dates.min()).total_seconds().to_numpy()

    def oddities(times: np.ndarray) -> tuple[int, int]:
        change = np.diff(times[~np.isnan(times)])
        return np.isnan(times).sum(), len(change) and _uneven(change, np.median(change)).sum()

    return min(map(read, dict.fromkeys(["ISO8601", *filter(None, guesses)])), key=oddities)


def backward(times: np.ndarray, within: np.ndarray, surely_a_clock: bool) -> np.ndarray:
    """The changes `within` episodes that go back. A column that wanders may be a measurement."""
    change = np.diff(times)
    one_way = max((change[within] > 0).mean(), (change[within] < 0).mean()) >= 1 - _FEW
    counts_rows = np.array_equal(np.sort(times), times.min() + np.arange(len(times)))
    return within & (change < 0) & (surely_a_clock or counts_rows or one_way)


def gaps(times: np.ndarray, within: np.ndarray) -> np.ndarray:
    """The changes `within` episodes that jump, in a column that otherwise counts evenly."""
    change = np.diff(times)
    usual = np.quantile(change[within], 0.5, method="lower")
    off = within & _uneven(change, usual)
    even = usual > 0 and off.sum() <= within.sum() * (0.5 if usual == 1 else _FEW)
    jitter = np.quantile(abs(change - usual)[within], 0.5, method="lower")
    return off & (abs(change - usual) > _MOST_JITTERS * jitter) & even


def _uneven(change: np.ndarray, usual: float) -> np.ndarray:
    return ~np.isclose(change, usual, _SLACK, 0)
