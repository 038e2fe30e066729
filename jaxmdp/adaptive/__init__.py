"""Control of an MDP whose state is seen and whose parameter θ is unknown."""

from jaxmdp.adaptive.cells import Partition, partition
from jaxmdp.adaptive.comparison import CONTROLLERS, Comparison, compare
from jaxmdp.adaptive.controllers import (
    Controller,
    ControllerState,
    certainty_equivalent,
    kumar,
    partitioned,
)
from jaxmdp.adaptive.likelihood import log_likelihood

__all__ = [
    "CONTROLLERS",
    "Comparison",
    "Controller",
    "ControllerState",
    "Partition",
    "certainty_equivalent",
    "compare",
    "kumar",
    "log_likelihood",
    "partition",
    "partitioned",
]
