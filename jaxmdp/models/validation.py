"""One entry point for checking any model."""

from jaxmdp.models._process import Process
from jaxmdp.models.family import Family
from jaxmdp.models.pomdp import POMDP


def validate(model: Process | POMDP | Family) -> None:
    """Raise `ValueError`, naming the place, if `model` is malformed.

    Rows may be off by the rounding of six decimals; they are rescaled when used. A family
    is tried at about 2,000 points of its box, corners included.

    >>> from jaxmdp import MDP
    >>> validate(MDP([[[0.5, 0.6]], [[1, 0]]], [[1], [3]]))
    Traceback (most recent call last):
    ValueError: transition[0, 0] (state 0, action 0) sums to 1.1, not 1
    """
    if not isinstance(model, Process | POMDP | Family):
        raise TypeError(f"expected an MDP, a POMDP or a Family, not {type(model).__name__}")
    model.check()
