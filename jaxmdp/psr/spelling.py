"""From a log to a trace: its alphabet, and what the end of an episode means."""

import jax
import numpy as np

from jaxmdp._base import program
from jaxmdp.models import Log
from jaxmdp.psr.alphabet import Alphabet
from jaxmdp.psr.trace import Trace
from jaxmdp.runner import Transition

FEWEST_STEPS, MOST_STEPS = 16, 2**24
# The share of the uncertainty about an episode's end that its last event must explain.
_TELLING = 0.1


def spell(log: Log, *, episodic: bool | None = None) -> tuple[Trace, Alphabet]:
    """The log as a `Trace`, and the alphabet of its events.

    Args:
        log: whose `next_observation` is what each action led to.
        episodic: whether the system itself ends episodes and starts again, so that the end is
            an event to predict and plan for. If not, episodes are separate recordings of a
            system that would have gone on. By default it is so if the last event of an episode
            tells that it is the last.
    """
    log.check(*(sizes := log.sizes()), needs_costs=True)
    if not FEWEST_STEPS <= len(log) <= MOST_STEPS:
        fault = "is too thin to plan on" if len(log) < FEWEST_STEPS else "is too long"
        raise ValueError(
            f"the log {fault}: it has {len(log):,} steps, and a learner takes from "
            f"{FEWEST_STEPS} to {MOST_STEPS:,}"
        )
    _, action, seen = log.indices()
    done = log.ends()
    steps = Transition(None, action, np.asarray(log.cost, float), seen, done)
    alphabet = Alphabet.of(Transition(None, action, steps.cost, seen), sizes[1], sizes[0])
    trace = jax.device_get(_spell(steps, alphabet))
    if _tells_the_end(trace.event, done) if episodic is None else episodic:
        alphabet = Alphabet.of(steps, sizes[1], sizes[0])
        trace = jax.device_get(_spell(steps, alphabet))
    return trace, alphabet


@program()
def _spell(steps: Transition, alphabet: Alphabet) -> Trace:
    return Trace.of(steps, alphabet)


def _tells_the_end(event: np.ndarray, done: np.ndarray) -> bool:
    def surprise(ends: np.ndarray, steps: np.ndarray) -> float:
        counts = np.stack([ends, steps - ends])
        return -float((counts * np.log(np.maximum(counts, 1) / np.maximum(steps, 1))).sum())

    ends, steps = np.bincount(event, done), np.bincount(event)
    blind = surprise(ends.sum(), steps.sum())
    # Chance alone gives each event about half a nat.
    return blind - surprise(ends, steps) > _TELLING * blind + 5 + min(len(steps), 3 * ends.sum())
