"""A POMDP's solution in the .alpha and .pg formats of pomdp-solve."""

from os import PathLike

import numpy as np

from jaxmdp.io.atomic import replacing
from jaxmdp.psr import FiniteController, VectorPolicy


def write_alpha(path: str | PathLike[str], policy: VectorPolicy) -> None:
    """Each vector as a line with its action, a line with its rewards, and a blank line."""
    rows = zip(np.asarray(policy.action).tolist(), np.asarray(policy.vectors).tolist(), strict=True)
    text = "".join(f"{action}\n{' '.join(map(repr, vector))}\n\n" for action, vector in rows)
    with replacing(path) as file:
        file.write(text.encode())


def write_pg(path: str | PathLike[str], controller: FiniteController) -> None:
    """Each node as a line with its number, its action, and the next node for each observation."""
    if (np.ndim(controller.action), np.ndim(controller.successor)) != (1, 2):
        raise ValueError("a .pg file cannot hold a controller that chooses at random")
    nodes = np.arange(len(controller.action))
    with replacing(path) as file:
        np.savetxt(file, np.column_stack([nodes, controller.action, controller.successor]), "%d")
