"""Where the optimal policy changes."""

import numpy as np

from jaxmdp._base import Array, check_count, program, pytree
from jaxmdp.models import Family
from jaxmdp.sensitivity.local import checked, policy_at

_HALVINGS = 45
_MOST_SWITCHES = 10_000


@pytree
class Switches:
    """The `theta` `[n, D]` of each switch, and the `policy` `[n + 1, S]` on either side."""

    theta: Array
    policy: Array


def policy_switches(
    family: Family, start: Array, end: Array, *, discount: Array | None = None, points: int = 256
) -> Switches:
    """Follow the optimal policy along the segment from θ = `start` to `end`.

    A policy is kept until another beats it, so ties are not switches. Each switch is found by
    bisection. A policy that comes and goes again between two of the `points` can be missed.

    >>> from jaxmdp import zoo
    >>> print(f"{policy_switches(zoo.trap(), 0.05, 0.95).theta.item():.4f}")
    0.5000
    """
    start, end = (
        np.asarray(checked(family, theta, None, discount)[0], float) for theta in (start, end)
    )

    def optimal(position: float, policy: np.ndarray) -> np.ndarray:
        return np.asarray(
            _policy_at(family, (1 - position) * start + position * end, discount, policy)
        )

    policies, positions, low = [optimal(0, np.zeros(family(start).num_states, np.int32))], [], 0.0
    for target in np.linspace(0, 1, check_count("points", points, 2))[1:]:
        while (optimal(target, policies[-1]) != policies[-1]).any():
            high = target
            for _ in range(_HALVINGS):
                middle = (low + high) / 2
                kept = (optimal(middle, policies[-1]) == policies[-1]).all()
                low, high = (middle, high) if kept else (low, middle)
            low = high
            positions.append(high)
            policies.append(optimal(high, policies[-1]))
            if len(positions) > _MOST_SWITCHES:
                raise RuntimeError(f"more than {_MOST_SWITCHES:,} switches; take a shorter segment")
        low = target
    return Switches(start + np.outer(positions, end - start), np.stack(policies))


_policy_at = program()(policy_at)
