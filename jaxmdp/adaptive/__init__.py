"""Control of an MDP whose state is seen and whose transitions are unknown."""

from jaxmdp.adaptive.cells import Partition, partition
from jaxmdp.adaptive.comparison import CONTROLLERS, Comparison, compare
from jaxmdp.adaptive.controller import Controller, ControllerState
from jaxmdp.adaptive.controllers import certainty_equivalent, kumar, partitioned, thompson
from jaxmdp.adaptive.fitting import Fit, fit
from jaxmdp.adaptive.landscape import default_epsilon
from jaxmdp.adaptive.likelihood import log_likelihood
from jaxmdp.adaptive.nonparametric import psrl, q_learning, rbmle, ucrl2
from jaxmdp.adaptive.outline import Outline, outline

__all__ = [
    "CONTROLLERS",
    "Comparison",
    "Controller",
    "ControllerState",
    "Fit",
    "Outline",
    "Partition",
    "certainty_equivalent",
    "compare",
    "default_epsilon",
    "fit",
    "kumar",
    "log_likelihood",
    "outline",
    "partition",
    "partitioned",
    "psrl",
    "q_learning",
    "rbmle",
    "thompson",
    "ucrl2",
]
