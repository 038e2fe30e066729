"""Calling one stage of a learner for a single seed, or for many on every device."""

from collections.abc import Callable
from typing import Any, Protocol

import jax
import numpy as np

from jaxmdp._base import program
from jaxmdp.runner.saving import Entry
from jaxmdp.runner.seeds import Layout
from jaxmdp.runner.waves import Waves, seeds_per_process

# One seed already fills a core's vector units, and seeds need different amounts of work.
_CPU_TILE, _OTHER_TILE = 1, 256
# Between waves, progress is saved and Ctrl-C is heard.
_CPU_WAVE = 5


class Caller(Protocol):
    def __call__(self, stage: Callable[..., Any], own: Any, shared: Any, **sizes: Any) -> Any:
        """`stage(own, shared, **sizes)`, compiled."""


def for_one_seed(stage: Callable[..., Any], own: Any, shared: Any, **sizes: Any) -> Any:
    return _call(stage, None, tuple(sizes.items()), own, shared)


def for_each_seed(stage: Callable[..., Any], own: Any, shared: Any, **sizes: Any) -> Any:
    """The leaves of `own` and of the result, which is on the host, have an axis of seeds."""
    seeds = len(jax.tree.leaves(own)[0])
    on_cpu = jax.default_backend() == "cpu"
    layout = Layout.of(seeds_per_process(seeds), None, _CPU_TILE, _OTHER_TILE)
    layout = layout.wave(_CPU_WAVE if on_cpu else _OTHER_TILE)
    entry = Entry(stage.__qualname__, repr(sizes), own, shared, layout.tile, layout.seeds)
    shared = layout.share(shared)

    def one_wave(some: np.ndarray) -> Any:
        inputs = layout.spread(jax.tree.map(lambda leaf: leaf[some], own))
        return layout.gather(_call(stage, layout, tuple(sizes.items()), inputs, shared))

    return Waves(seeds, layout.seeds, entry).run(one_wave)


@program("stage", "layout", "sizes")
def _call(
    stage: Callable[..., Any], layout: Layout | None, sizes: tuple, own: Any, shared: Any
) -> Any:
    def one(own: Any, shared: Any) -> Any:
        return stage(own, shared, **dict(sizes))

    return one(own, shared) if layout is None else layout.map(one, own, shared)
