"""Calling one stage of a learner for a single seed, or for many on every local device."""

from collections.abc import Callable
from typing import Any, Protocol

import jax

from jaxmdp.runner.seeds import Layout

# One seed already fills a core's vector units, and seeds need different amounts of work.
_CPU_TILE = 1


class Caller(Protocol):
    def __call__(self, stage: Callable[..., Any], own: Any, shared: Any, **sizes: Any) -> Any:
        """`stage(own, shared, **sizes)`, compiled."""


def for_one_seed(stage: Callable[..., Any], own: Any, shared: Any, **sizes: Any) -> Any:
    return _call(stage, None, tuple(sizes.items()), own, shared)


def for_each_seed(stage: Callable[..., Any], own: Any, shared: Any, **sizes: Any) -> Any:
    """The leaves of `own` and of the result, which is on the host, have an axis of seeds."""
    layout = Layout.of(len(jax.tree.leaves(own)[0]), None, _CPU_TILE)
    inputs = layout.spread(own), layout.share(shared)
    return layout.gather(_call(stage, layout, tuple(sizes.items()), *inputs))


@jax.jit(static_argnames=("stage", "layout", "sizes"))
def _call(
    stage: Callable[..., Any], layout: Layout | None, sizes: tuple, own: Any, shared: Any
) -> Any:
    def one(own: Any, shared: Any) -> Any:
        return stage(own, shared, **dict(sizes))

    return one(own, shared) if layout is None else layout.map(one, own, shared)
