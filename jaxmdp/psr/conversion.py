"""The exact PSR of a known POMDP."""

from collections.abc import Callable

import numpy as np

from jaxmdp.models import POMDP
from jaxmdp.models._rows import rescaled
from jaxmdp.psr.alphabet import Alphabet
from jaxmdp.psr.model import PSR
from jaxmdp.runner import Transition

_MAX_ENTRIES = 2**25


def from_pomdp(pomdp: POMDP, *, rewards: bool = True) -> PSR:
    """The smallest PSR that predicts as `pomdp` does from its start belief.

    Eager, since the rank is found from the values.

    Args:
        pomdp: the model.
        rewards: whether the reward is part of what is observed and predicted.

    >>> from jaxmdp import zoo
    >>> int(from_pomdp(zoo.shuttle()).rank)
    7
    """
    if not isinstance(pomdp, POMDP):
        raise ValueError(f"an exact PSR needs a POMDP, not {type(pomdp).__name__}")
    pomdp.check()
    states = pomdp.num_states
    start = rescaled(np.ones(states) if pomdp.start is None else pomdp.start)
    alphabet, moves = _event_matrices(pomdp, start, rewards)
    narrow = np.float32 in (pomdp.transition.dtype, pomdp.observation.dtype)
    tolerance = float(np.finfo(np.float32 if narrow else float).eps) ** (2 / 3)

    # Beliefs span only part of the state space, and tests need only differ on that part.
    def successors(belief: np.ndarray) -> np.ndarray:
        return rescaled(belief @ moves)

    beliefs, _, reachable = _closure(start[None], successors, np.eye(states), tolerance)
    outcomes, spellings, _ = _closure(
        moves.sum(-1), lambda test: moves @ test, reachable, tolerance
    )
    weights = np.linalg.pinv(reachable @ outcomes.T, rcond=0) @ reachable
    core_tests = np.full((len(outcomes), max(map(len, spellings))), -1, np.int32)
    for row, spelling in zip(core_tests, spellings, strict=True):
        row[: len(spelling)] = spelling
    predictor = moves.sum(-1) @ weights.T
    return PSR(
        alphabet,
        core_tests,
        np.int32(len(outcomes)),
        outcomes @ start,
        predictor,
        weights @ moves @ outcomes.T,
        (alphabet.membership.T * alphabet.reward) @ predictor,
        successors(beliefs.mean(0)) @ outcomes.T,
        np.float64(0),
    )


def _event_matrices(pomdp: POMDP, start: np.ndarray, rewards: bool) -> tuple[Alphabet, np.ndarray]:
    """The events that can occur, and for each the chance `[S, S]` of it with each move."""
    transition, observation = rescaled(pomdp.transition), rescaled(pomdp.observation)
    state, action, slot = np.nonzero(transition)
    arrived = np.asarray(pomdp.successors())[state, action, slot]
    reached, known = start > 0, 0
    while reached.sum() > known:
        known = int(reached.sum())
        reached[arrived[reached[state]]] = True
    move, seen = np.nonzero(observation[arrived, action] * reached[state, None])
    state, action, slot, arrived = (array[move] for array in (state, action, slot, arrived))

    shape = (*transition.shape, pomdp.num_observations)
    reward = np.broadcast_to(pomdp.reward_by_outcome(), shape)[state, action, slot, seen] * rewards
    steps = Transition(None, action, -reward, seen)
    alphabet = Alphabet.of(steps, pomdp.num_actions, pomdp.num_observations, exact=True)
    if alphabet.size * pomdp.num_states**2 > _MAX_ENTRIES:
        raise ValueError(
            f"an exact PSR of {pomdp.num_states:,} states and {alphabet.size:,} events would "
            f"exceed the limit of {_MAX_ENTRIES:,} entries"
        )
    event = alphabet.table[action, seen, (alphabet.cuts[action] <= -reward[:, None]).sum(1), 0]
    moves = np.zeros((alphabet.size, pomdp.num_states, pomdp.num_states))
    chance = transition[state, action, slot] * observation[arrived, action, seen]
    np.add.at(moves, (event, state, arrived), chance)
    return alphabet, moves


def _closure(
    seeds: np.ndarray,
    extend: Callable[[np.ndarray], np.ndarray],
    view: np.ndarray,
    tolerance: float,
) -> tuple[np.ndarray, list[tuple[int, ...]], np.ndarray]:
    """Vectors that span, as seen through `view`, all that repeated `extend` makes of `seeds`.

    The candidate furthest from the span so far is taken first, which keeps the choice well
    conditioned. Returns the vectors, the indices that spell each, and an orthonormal basis.
    """
    pool = seeds
    names: list[tuple[int, ...]] = [(i,) for i in range(len(seeds))]
    residual, basis, chosen = seeds @ view.T, np.zeros((0, len(view))), []
    while len(basis) < len(view):
        distance = np.linalg.norm(residual, axis=1)
        distance *= distance > tolerance * np.linalg.norm(pool, axis=1)
        if distance[best := int(distance.argmax())] == 0:
            break
        direction = residual[best] - residual[best] @ basis.T @ basis
        basis = np.vstack([basis, direction / np.linalg.norm(direction)])
        chosen.append(best)
        children = extend(pool[best])
        names += [(i, *names[best]) for i in range(len(children))]
        pool, residual = np.vstack([pool, children]), np.vstack([residual, children @ view.T])
        residual -= residual @ basis.T @ basis
    return pool[chosen], [names[i] for i in chosen], basis
