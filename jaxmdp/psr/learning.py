"""Running a learner for many seeds."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import jax
import numpy as np

from jaxmdp._base import Array, check_choice, check_count
from jaxmdp._base.settings import check_settings
from jaxmdp.psr.alphabet import find_alphabet
from jaxmdp.psr.conversion import from_pomdp
from jaxmdp.psr.histories import MAX_HISTORIES, TOLERANCE, check_grouping, state_histories
from jaxmdp.psr.state_history import MAX_RANK, ROLLOUTS, SAMPLES, Learned, learn_state_histories
from jaxmdp.runner import Model, as_simulator
from jaxmdp.runner.seeds import Layout, as_key

_ALPHABET_STEPS = 2**18
# A seed's rollouts already fill the vector units, and seeds need different numbers of them.
_CPU_TILE = 1


def learn(
    key: Array, model: Model, learner: str = "state-history", *, seeds: int = 1, **settings: Any
) -> Learned:
    """Learn a PSR and its state histories for each seed, on every local device.

    Args:
        key: a JAX key or an integer.
        model: a `POMDP`, an `MDP` or a `Simulator`.
        learner: "state-history" sees the model only as a simulator, and takes the settings of
            `learn_state_histories`. "exact" converts a POMDP, as a yardstick, and takes those
            of `state_histories`.
        seeds: how many independent runs.
    """
    check_choice("learner", learner, LEARNERS)
    check_settings(settings, LEARNERS[learner])
    return LEARNERS[learner](as_key(key), model, check_count("seeds", seeds), **settings)


def _state_history(
    key: Array,
    model: Model,
    seeds: int,
    *,
    samples: int = SAMPLES,
    rollouts: int | None = None,
    tolerance: float = TOLERANCE,
    max_histories: int = MAX_HISTORIES,
    max_rank: int = MAX_RANK,
) -> Learned:
    samples = check_count("samples", samples, 10_000, 2**40)
    check_grouping(tolerance, max_histories)
    if rollouts is None:
        # Sharper estimates find more histories, so the steps grow faster than the rollouts.
        rollouts = max(32, int(ROLLOUTS * min(1, 2 * samples / SAMPLES) ** 0.5))
    simulator, (walk_key, key) = as_simulator(model), jax.random.split(key)
    walked = min(_ALPHABET_STEPS, samples // 256 * 16)
    alphabet = find_alphabet(walk_key, simulator, walked)

    layout = Layout.of(seeds, None, _CPU_TILE)
    shared = layout.share((key, simulator, alphabet, float(samples - walked), tolerance))
    sizes = (("rollouts", rollouts), ("max_histories", int(max_histories)), ("max_rank", max_rank))
    learned = layout.gather(_learn_seeds(layout, layout.indices(), shared, sizes))
    if (learned.rank == 0).any():
        raise ValueError(
            f"{samples:,} samples are too few to find a core test; give the learner more"
        )
    sweeps = np.round(learned.interaction_steps.astype(float) / rollouts).astype(np.int64)
    return replace(learned, interaction_steps=sweeps * int(rollouts) + walked)


@jax.jit(static_argnames=("layout", "sizes"))
def _learn_seeds(
    layout: Layout, indices: Array, shared: Any, sizes: tuple[tuple[str, int], ...]
) -> Learned:
    def one(index: Array, shared: Any) -> Learned:
        key, simulator, alphabet, samples, tolerance = shared
        key = jax.random.fold_in(key, index)
        return learn_state_histories(
            key, simulator, alphabet, samples=samples, tolerance=tolerance, **dict(sizes)
        )

    return layout.map(one, indices, shared)


def _exact(
    key: Array,
    model: Any,
    seeds: int,
    *,
    tolerance: float = TOLERANCE,
    max_histories: int = MAX_HISTORIES,
) -> Learned:
    check_grouping(tolerance, max_histories)
    psr = from_pomdp(model)
    histories = _state_histories(psr, tolerance=tolerance, max_histories=int(max_histories))
    learned = Learned(psr, histories, np.int64(0), np.True_)
    return jax.tree.map(lambda leaf: np.broadcast_to(leaf, (seeds, *np.shape(leaf))), learned)


_state_histories = jax.jit(state_histories, static_argnames="max_histories")

LEARNERS: dict[str, Callable[..., Learned]] = {"state-history": _state_history, "exact": _exact}
