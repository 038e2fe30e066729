"""Growing the tree of a partition, and foreseeing its size."""

from dataclasses import dataclass

import jax
import numpy as np

from jaxmdp.adaptive.probes import Boxes, Prober
from jaxmdp.models.family import describe

_NARROWEST = 2.0**-20
# A forecast follows this many boxes down the tree.
_BEAM = 48
_FINEST_SHARE = 1e-3


@dataclass
class Tree:
    """Leaves, each with its `node`; and the `axis`, `cut` and `child` of every node."""

    leaves: Boxes
    node: np.ndarray
    axis: np.ndarray
    cut: np.ndarray
    child: np.ndarray


def bisect(prober: Prober, epsilon: float, capacity: int, spare: int) -> Tree:
    """Halve boxes until all meet `epsilon`, and then the worst until there are `spare`."""
    points, (lower, upper) = prober.landscape.points, prober.landscape.family.bounds()
    home, nothing = np.zeros(len(points), int), np.zeros(1, np.int32)
    root = prober.probe(lower[None], upper[None], home)
    tree, foreseen = Tree(root, nothing, nothing.copy(), np.zeros(1), nothing.copy()), False
    while len(split := _to_split(tree.leaves, epsilon, min(spare, capacity), upper - lower)):
        overflows = len(tree.node) + len(split) > capacity
        if overflows or (len(split) > _BEAM and not foreseen):
            _check_size(prober, tree.leaves, epsilon, capacity, overflows)
            foreseen = True
        home = _split(prober, tree, split, home)
    tree.child[tree.node] = -1 - np.arange(len(tree.node))
    return tree


def _to_split(leaves: Boxes, epsilon: float, spare: int, full: np.ndarray) -> np.ndarray:
    width = (leaves.upper - leaves.lower)[np.arange(len(leaves.axis)), leaves.axis]
    narrow, failing = width <= _NARROWEST * full[leaves.axis], leaves.error >= epsilon
    if (jumps := np.flatnonzero(narrow & failing)).size:
        centre = (leaves.lower + leaves.upper)[jumps[0]] / 2
        raise ValueError(
            f"the average cost jumps by {leaves.deviation[jumps[0]]:.3g} near theta = "
            f"{describe(centre)}, so no cell there meets epsilon = {epsilon:g}; "
            "keep the bounds away from that point, or raise epsilon"
        )
    if failing.any():
        return np.flatnonzero(failing)
    error = np.where(narrow, 0, leaves.error)
    worst = np.argsort(-error)[: max(spare - len(error), 0)]
    return worst[error[worst] > max(error.max() / 2, _FINEST_SHARE * epsilon)]


def _split(prober: Prober, tree: Tree, split: np.ndarray, home: np.ndarray) -> np.ndarray:
    """Replace some leaves by their halves; give the new leaf of each of the survey's points."""
    parents, nodes = _rows(tree.leaves, split), tree.node[split]
    cut = (parents.lower + parents.upper)[np.arange(len(split)), parents.axis] / 2
    children = len(tree.child) + np.arange(2 * len(split))
    tree.axis[nodes], tree.cut[nodes], tree.child[nodes] = parents.axis, cut, children[::2]
    tree.axis, tree.cut, tree.child = (
        np.pad(x, (0, len(children))) for x in (tree.axis, tree.cut, tree.child)
    )

    position = np.full(len(tree.node), -1)
    position[split] = np.arange(len(split))
    kept, parent = position < 0, position[home]
    above = prober.landscape.points[np.arange(len(home)), parents.axis[parent]] >= cut[parent]
    half = np.where(parent >= 0, 2 * parent + above, -1)
    halves = prober.probe(*_halves(parents), half)
    tree.leaves = jax.tree.map(lambda a, b: np.concatenate([a[kept], b]), tree.leaves, halves)
    tree.node = np.concatenate([tree.node[kept], children])
    return np.where(half >= 0, kept.sum() + half, np.cumsum(kept)[home] - 1)


def _check_size(
    prober: Prober, leaves: Boxes, epsilon: float, capacity: int, overflows: bool
) -> None:
    """Follow a weighted sample of boxes down the tree, as Knuth did to size a search."""
    rng, cells, room = np.random.default_rng(0), len(leaves.error), 0.7 * capacity
    boxes, weight, ceiling = leaves, np.ones(cells), np.full(cells, np.inf)
    errors, weights, reachable = np.zeros(0), np.zeros(0), epsilon
    for _ in range(64):
        # A box is split only if all those that hold it are.
        error = np.minimum(boxes.error, ceiling)
        errors, weights = np.append(errors, error), np.append(weights, weight)
        order = np.argsort(-errors)
        too_many = errors[order][cells + np.cumsum(weights[order]) > room]
        reachable = max(epsilon, too_many.max(initial=0))
        needed = cells + weights[errors >= epsilon].sum()
        work = weight * np.where(
            error >= (reachable if needed > 1.5 * capacity else epsilon), error, 0
        )
        if not work.any():
            break
        chance = np.minimum(1, _BEAM * work / work.sum())
        drawn = np.diff(np.floor(rng.random() + np.cumsum(np.append(0, chance)))) > 0
        weight, ceiling = (np.repeat(x, 2) for x in (weight[drawn] / chance[drawn], error[drawn]))
        boxes = prober.probe(*_halves(_rows(boxes, drawn)))
    if overflows or needed > 1.5 * capacity:
        raise ValueError(
            f"epsilon = {epsilon:g} needs more than {capacity:,} cells; raise the capacity, or "
            f"epsilon to about {1.1 * reachable:.2g}"
        )


def _rows(boxes: Boxes, index: np.ndarray) -> Boxes:
    return jax.tree.map(lambda field: field[index], boxes)


def _halves(boxes: Boxes) -> tuple[np.ndarray, np.ndarray]:
    lower, upper = boxes.lower, boxes.upper
    along, middle = np.arange(lower.shape[1]) == boxes.axis[:, None], (lower + upper) / 2
    pairs = (lower, np.where(along, middle, lower)), (np.where(along, middle, upper), upper)
    below, above = (np.stack(pair, 1).reshape(-1, lower.shape[1]) for pair in pairs)
    return below, above
