"""Controllers that need no parametric form.

Each takes an `outline` of the system, or a `Family`, of which it is told only the sizes, the
allowed actions, and the costs if no θ changes them.
"""

import jax.numpy as jnp
import numpy as np

from jaxmdp._base import Array, check_count, check_range
from jaxmdp.adaptive.controllers import MAX_PERIOD
from jaxmdp.adaptive.episodic import Episodic, Planner
from jaxmdp.adaptive.outline import Outline, as_outline
from jaxmdp.adaptive.planners import Optimism, Posterior, RewardBias
from jaxmdp.adaptive.relative_q import RelativeQ
from jaxmdp.models import Family

_PERIOD = 16


def rbmle(
    known: Family | Outline, *, bias: Array = 6.0, use_support: bool = True, period: int = _PERIOD
) -> Episodic:
    """Reward-biased maximum likelihood over all kernels with a known support.

    The bias is `bias` S A log t, for costs on a scale from 0 to 1. A family's support is the
    transitions that some θ allows. A new episode can begin after each `period`.
    """
    outline = as_outline(known, use_support)
    weight = _positive("bias", bias) * outline.allowed.size
    return _episodic(outline, RewardBias(weight), period)


def ucrl2(
    known: Family | Outline,
    *,
    delta: Array = 0.05,
    width: Array = 1.0,
    use_support: bool = False,
    period: int = _PERIOD,
) -> Episodic:
    """Act optimally for the best model that the counts allow, with confidence 1 - `delta`.

    The published confidence sets are very wide; a `width` under 1 trades the guarantee for speed.
    """
    check_range("delta", delta, 0, 1, "()")
    planner = Optimism(jnp.float32(delta), _positive("width", width))
    return _episodic(as_outline(known, use_support), planner, period)


def psrl(
    known: Family | Outline, *, prior: Array = 1.0, use_support: bool = False, period: int = _PERIOD
) -> Episodic:
    """Act optimally for a model drawn from the posterior, in which each count starts at `prior`."""
    return _episodic(as_outline(known, use_support), Posterior(_positive("prior", prior)), period)


def q_learning(
    known: Family | Outline, *, exploration: Array = 3.0, decay: Array = 0.6
) -> RelativeQ:
    """Relative Q-learning, which keeps no model. See `RelativeQ` for the settings."""
    check_range("exploration", exploration, 0, np.inf, "[)")
    check_range("decay", decay, 0, 1, "(]")
    return RelativeQ(as_outline(known, False), jnp.float32(exploration), jnp.float32(decay))


def _episodic(outline: Outline, planner: Planner, period: int) -> Episodic:
    return Episodic(outline, planner, check_count("period", period, 1, MAX_PERIOD))


def _positive(name: str, value: Array) -> Array:
    check_range(name, value, 0, np.inf, "()")
    return jnp.float32(value)
