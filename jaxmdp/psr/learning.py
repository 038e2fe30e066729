"""Running a learner for many seeds."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeAlias

import jax
import numpy as np

from jaxmdp._base import Array, check_choice, check_count
from jaxmdp._base.settings import check_settings
from jaxmdp.models import Log
from jaxmdp.psr import branching, likelihood, spectral
from jaxmdp.psr.alphabet import Alphabet
from jaxmdp.psr.conversion import from_pomdp
from jaxmdp.psr.exploration import alphabet_of, find_alphabet, random_run
from jaxmdp.psr.histories import MAX_HISTORIES, TOLERANCE, check_grouping
from jaxmdp.psr.learned import Learned
from jaxmdp.psr.spelling import FEWEST_STEPS, MOST_STEPS, spell
from jaxmdp.psr.spreading import for_each_seed
from jaxmdp.psr.trace import Trace
from jaxmdp.runner import Model, Simulator, Transition, as_simulator
from jaxmdp.runner.memory import check_room
from jaxmdp.runner.seeds import as_key

# A pair is a trace for each seed, with their alphabet.
Source: TypeAlias = Model | Log | tuple[Trace, Alphabet]

LEARNER = "likelihood"
_RUN_STEPS, _BYTES_A_STEP = 100_000, 80
_ALPHABET_STEPS = 2**18


def learn(
    key: Array, source: Source, learner: str = LEARNER, *, seeds: int = 1, **settings: Any
) -> Learned:
    """Learn a PSR for each seed, on every local device.

    Args:
        key: a JAX key or an integer.
        source: a `Log`, or a system to try actions on: a `POMDP`, an `MDP` or a `Simulator`.
        learner: "likelihood" and "spectral" read the log, or one random run of `samples` steps
            for each seed. "state-history" branches a simulator. They take the settings of
            `learn_likelihood`, `learn_spectral` and `learn_state_histories`. "exact" converts
            a POMDP, as a yardstick.
        seeds: how many independent runs.
    """
    check_choice("learner", learner, LEARNERS)
    check_settings(settings, LEARNERS[learner])
    if isinstance(source, Log | tuple) and learner not in ("likelihood", "spectral"):
        raise ValueError(f"the {learner} learner cannot read a log; use likelihood or spectral")
    return LEARNERS[learner](as_key(key), source, check_count("seeds", seeds), **settings)


def _keys(key: Array, seeds: int) -> np.ndarray:
    """The data of each seed's key."""
    return np.asarray(
        jax.random.key_data(jax.vmap(jax.random.fold_in, (None, 0))(key, np.arange(seeds)))
    )


def _traces(key: Array, source: Source, seeds: int, samples: int | None) -> tuple[Trace, Alphabet]:
    samples = (
        samples if samples is None else check_count("samples", samples, FEWEST_STEPS, MOST_STEPS)
    )
    if isinstance(source, Log):
        trace, alphabet = spell(source)
        source = _repeated(trace, seeds), alphabet
    if isinstance(source, tuple):
        return jax.tree.map(lambda leaf: leaf[:, :samples], source[0]), source[1]
    simulator, steps = as_simulator(source), samples or _RUN_STEPS
    check_room(f"{seeds:,} runs of {steps:,} steps", seeds * steps * _BYTES_A_STEP)
    runs = for_each_seed(_run, _keys(key, seeds), simulator, steps=steps)
    alphabet = alphabet_of(runs, simulator)
    return for_each_seed(Trace.of, runs, alphabet), alphabet


def _run(key: Array, simulator: Simulator, steps: int) -> Transition:
    return random_run(as_key(key), simulator, steps)


def _likelihood(
    key: Array,
    source: Source,
    seeds: int,
    *,
    samples: int | None = None,
    max_rank: int = likelihood.MAX_RANK,
) -> Learned:
    run_key, key = jax.random.split(key)
    traces, alphabet = _traces(run_key, source, seeds, samples)
    return likelihood.search(for_each_seed, _keys(key, seeds), traces, alphabet, max_rank).trimmed()


def _spectral(
    key: Array,
    source: Source,
    seeds: int,
    *,
    samples: int | None = None,
    max_rank: int = spectral.MAX_RANK,
    tests: int = spectral.TESTS,
    length: int = spectral.LENGTH,
) -> Learned:
    traces = _traces(jax.random.split(key)[0], source, seeds, samples)
    sizes = {"max_rank": max_rank, "tests": tests, "length": length}
    return for_each_seed(spectral.learn_spectral, *traces, **sizes).trimmed()


def _state_history(
    key: Array,
    model: Model,
    seeds: int,
    *,
    samples: int = branching.SAMPLES,
    rollouts: int | None = None,
    tolerance: float = TOLERANCE,
    max_histories: int = MAX_HISTORIES,
    max_rank: int = branching.MAX_RANK,
) -> Learned:
    samples = check_count("samples", samples, 10_000, 2**40)
    check_grouping(tolerance, max_histories)
    if rollouts is None:
        # Sharper estimates find more histories, so the steps grow faster than the rollouts.
        share = min(1, 2 * samples / branching.SAMPLES)
        rollouts = max(32, int(branching.ROLLOUTS * share**0.5))
    simulator, (walk_key, key) = as_simulator(model), jax.random.split(key)
    walked = min(_ALPHABET_STEPS, samples // 256 * 16)
    shared = (
        simulator,
        find_alphabet(walk_key, simulator, walked),
        float(samples - walked),
        tolerance,
    )
    sizes = {"rollouts": rollouts, "max_histories": int(max_histories), "max_rank": max_rank}
    learned = for_each_seed(_branch, _keys(key, seeds), shared, **sizes)
    if (learned.rank == 0).any():
        raise ValueError(
            f"{samples:,} samples are too few to find a core test; give the learner more"
        )
    sweeps = np.round(learned.interaction_steps.astype(float) / rollouts).astype(np.int64)
    return replace(learned, interaction_steps=sweeps * int(rollouts) + walked)


def _branch(key: Array, shared: tuple, **sizes: int) -> Learned:
    simulator, alphabet, samples, tolerance = shared
    return branching.learn_state_histories(
        as_key(key), simulator, alphabet, samples=samples, tolerance=tolerance, **sizes
    )


def _exact(key: Array, model: Any, seeds: int) -> Learned:
    return _repeated(Learned(from_pomdp(model), np.int64(0), np.True_), seeds)


def _repeated(tree: Any, seeds: int) -> Any:
    return jax.tree.map(lambda leaf: np.broadcast_to(leaf, (seeds, *np.shape(leaf))), tree)


LEARNERS: dict[str, Callable[..., Learned]] = {
    "likelihood": _likelihood,
    "spectral": _spectral,
    "state-history": _state_history,
    "exact": _exact,
}
