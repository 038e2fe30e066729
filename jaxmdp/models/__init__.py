"""The model pytrees and their validation.

Axes: `S` states, `A` actions, `O` observations, `K` successors, `D` parameters.
"""

from jaxmdp.models._process import Process
from jaxmdp.models.family import Family, gaussian_costs
from jaxmdp.models.log import Labels, Log
from jaxmdp.models.mdp import MDP
from jaxmdp.models.pomdp import POMDP
from jaxmdp.models.sparse import SparseMDP
from jaxmdp.models.validation import validate

__all__ = [
    "MDP",
    "POMDP",
    "Family",
    "Labels",
    "Log",
    "Process",
    "SparseMDP",
    "gaussian_costs",
    "validate",
]
