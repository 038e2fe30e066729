"""How a family's cost and optimal policy move with θ.

Each function takes `discount=None` for average cost, or a discount for discounted cost. Both
are measured from the model's start distribution.
"""

from jaxmdp.sensitivity.analysis import Analysis, Profile, analyse
from jaxmdp.sensitivity.extremes import Extreme, best_theta, worst_theta
from jaxmdp.sensitivity.information import fisher_information, unidentified_directions
from jaxmdp.sensitivity.local import Derivatives, cost_at, derivatives, gaps_at, mismatch_loss
from jaxmdp.sensitivity.switches import Switches, policy_switches

__all__ = [
    "Analysis",
    "Derivatives",
    "Extreme",
    "Profile",
    "Switches",
    "analyse",
    "best_theta",
    "cost_at",
    "derivatives",
    "fisher_information",
    "gaps_at",
    "mismatch_loss",
    "policy_switches",
    "unidentified_directions",
    "worst_theta",
]
