"""Each measurement has a process of its own, for a true cold time and peak memory."""

import multiprocessing
import os
import resource
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass

import jax
import numpy as np

import jaxmdp as jm
from experiments.common import timed

PATIENCE_SECONDS = 120


@dataclass(frozen=True)
class Case:
    """`set_up(who)` gives the call to time, for each of the `runners`; the first is the yardstick.

    A call does `work` million steps or solves, and returns figures whose mean is compared.
    It is repeated for about `seconds`.
    """

    name: str
    set_up: Callable
    runners: tuple[str, ...]
    work: float | None = None
    float64: bool = False
    seconds: float = 20


def measure(case, who):
    jax.config.update("jax_num_cpu_devices", os.cpu_count())
    jax.config.update("jax_enable_x64", case.float64)
    call = case.set_up(who)
    begun = time.perf_counter()
    result, cold, warm = timed(call, repeats=0)
    if (elapsed := time.perf_counter() - begun) < PATIENCE_SECONDS / 2:
        warm = timed(call, repeats=int(np.clip(case.seconds / elapsed, 1, 20)))[2]
    else:
        warm = np.nan
    unit = 2**20 if sys.platform == "darwin" else 2**10
    # A command runs in a child, and then it is the child's memory that counts.
    peak = max(
        resource.getrusage(who).ru_maxrss
        for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    )
    return np.mean(result), cold, warm, peak / unit


def compare(case):
    rows, yardstick = [], None
    for who in case.runners:
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            try:
                result, cold, warm, peak = pool.apply_async(measure, (case, who)).get(
                    PATIENCE_SECONDS
                )
            except multiprocessing.TimeoutError:
                rows.append((who, "none", f"over {PATIENCE_SECONDS}", "", "", "", ""))
                continue
        yardstick = yardstick or warm
        rate = f"{case.work / warm:.3g}" if case.work else ""
        times = f"{cold:.2f}", f"{warm:.4g}", rate, f"{yardstick / warm:.2f}"
        rows.append((who, f"{result:.8g}", *times, f"{peak:.0f}"))
    header = ("", "result", "cold, s", "warm, s", "M/s", "speed-up", "peak MiB")
    jm.report.print_table(case.name, header, rows)
