"""The likelihood of what was seen, at any θ."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxmdp._base import (
    Array,
    add_at,
    apart,
    as_float,
    check_range,
    flat_index,
    matmul,
    program,
    pytree,
    static,
    sum_rows,
    take,
)
from jaxmdp.adaptive.tally import Tally
from jaxmdp.models import Family, Process, SparseMDP
from jaxmdp.models._rows import check_shape
from jaxmdp.runner import Transition

# Stands for log 0. It outweighs any bias, and unlike -inf it can be subtracted from itself.
IMPOSSIBLE = -1e9


def log_likelihood(family: Family, theta: Array, counts: Array) -> Array:
    """Σ n(i, u, j) log p(i, u, j, θ) for `counts` `[S, A, S]`; -inf if they are impossible.

    Differentiable in θ, with no NaN from transitions that have probability 0. For a sparse
    family `counts` is `[S, A, K]`, and a next state is counted at its first outcome.
    """
    mdp = family(theta)
    mdp.check()
    counts, probability = jnp.asarray(counts), probabilities(mdp)
    check_shape("counts", counts, probability.shape)
    check_range("counts", counts, 0, np.inf, "[)")
    return (counts.astype(probability.dtype) * jnp.log(jnp.where(counts > 0, probability, 1))).sum()


@pytree
class Prediction:
    """The probability `[U]` on each of a likelihood's curves, and the mean costs or None."""

    probability: Array
    cost: Array


@pytree
class Likelihood:
    """A family's likelihood, over the transitions that depend on θ and perhaps the costs.

    Attributes:
        varying: int `[V]`, their flat indices among the `shape` `[S, A, K]` of outcomes.
        curve: int `[V]`, which of the `U` distinct functions of θ each follows. A queue has
            many transitions and few curves.
        example: int `[U]`, the flat index of a transition on each curve.
        never: bool, the outcomes that no θ allows.
        successor: that of a sparse family.
        reference: what observed costs are measured from; None if they are not learned.
        priced: which of those costs depend on θ. The rest say nothing, and are left out.
    """

    family: Family
    varying: Array
    curve: Array
    example: Array
    never: Array
    successor: Array | None
    reference: Array
    priced: Array
    shape: tuple[int, ...] = static()

    @classmethod
    def of(cls, family: Family) -> "Likelihood":
        thetas = family.survey()
        mdp = jax.device_get(_canonical_at(family, thetas[-1]))
        first, varies, marks = _survey(family, thetas)
        varying = np.flatnonzero(varies).astype(np.int32)
        _, example, curve = np.unique(marks[varies], return_index=True, return_inverse=True)
        curves, never = (np.int32(curve), varying[example]), ~varies & (first <= 0)
        successor = mdp.successor if isinstance(mdp, SparseMDP) else None
        reference = None if family.cost_likelihood is None else mdp.cost
        if reference is not None and reference.ndim == 3 and successor is not None:
            raise ValueError("a sparse family with a cost_likelihood needs costs of shape [S, A]")
        priced = None if reference is None else family.changes(costs, thetas)
        return cls(
            family, varying, *curves, never, successor, reference, priced, mdp.probability.shape
        )

    def empty(self) -> Tally:
        return Tally.empty(self.shape, self.reference)

    def outcome(self, seen: Transition) -> tuple[Array, Array | None]:
        """The flat index of each transition and, for a sparse family, whether it has one."""
        slot, listed = seen.next_observation, None
        if self.successor is not None:
            matches = jnp.asarray(self.successor)[seen.observation, seen.action] == slot[:, None]
            slot, listed = jnp.argmax(matches, -1).astype(jnp.int32), matches.any(-1)
        index = flat_index(self.shape, seen.observation, seen.action, slot)
        return jnp.broadcast_to(index, seen.action.shape), listed

    def count(self, tally: Tally, seen: Transition, times: Array | None = None) -> Tally:
        """`tally` after the transitions `seen` `[n]`. One that has no index is only a step."""
        outcome, listed = self.outcome(seen)
        excess = (
            None if self.reference is None else seen.cost - self.cost_at(self.reference, outcome)
        )
        if listed is None:
            return tally.add(outcome, excess, times)
        times = jnp.ones_like(outcome) if times is None else times
        counted = tally.add(outcome, excess, jnp.where(listed, times, 0))
        return Tally(counted.counts, counted.sums, tally.steps + times.sum(dtype=jnp.int32))

    def absorb(self, indices: Array, cost: Array, times: Array) -> Tally:
        """The tally of a `grouped` log."""
        return self.count(self.empty(), Transition(indices[0], indices[1], cost, indices[2]), times)

    def cost_at(self, table: Array, outcome: Array) -> Array:
        """The entries of `table`, `[S, A, ...]` or `[S, A, K, ...]`, for flat `outcome`s."""
        shape = np.shape(self.reference)
        table = table.reshape(-1, *table.shape[len(shape) :])
        return take(table, outcome if len(shape) == 3 else outcome // self.shape[2])

    def predict(self, theta: Array) -> Prediction:
        mdp = self.family(theta)
        cost = None if self.reference is None else mdp.canonical().cost
        return Prediction(take(_unscaled(mdp).reshape(-1), self.example), cost)

    def score(self, prediction: Prediction, tally: Tally) -> Array:
        """The log-likelihood of `tally`, up to a constant."""
        total = sum_rows(
            jnp.multiply, self._counts(tally, prediction), logarithm(prediction.probability)
        )
        if self.reference is None:
            return total
        number, mean = tally.costs()
        return (
            total
            + (
                number
                * self.of_cost(mean + self.reference, prediction.cost, self.priced & (number > 0))
            ).sum()
        )

    def of_cost(self, observed: Array, mean: Array, used: Array) -> Array:
        """The log-likelihood of costs, elementwise."""
        assert self.family.cost_likelihood is not None
        logs = self.family.cost_likelihood(
            observed, jnp.where(used, mean, jax.lax.stop_gradient(mean))
        )
        # 0 log 0, where a cost is certain and was seen.
        logs = jnp.where(jnp.isnan(logs) & (observed == mean), 0, logs)
        return jnp.where(used, jnp.where(logs > IMPOSSIBLE, logs, IMPOSSIBLE), 0)

    def curvature(self, theta: Array, tally: Tally, expected: bool = False) -> Array:
        """The information `[D, D]` in `tally`: as observed, or as `expected` from its visits."""
        prediction, slopes = self.predict(theta), jax.jacfwd(self.predict)(theta)
        chance = jnp.where(prediction.probability > 0, prediction.probability, jnp.inf)
        weight = self._counts(tally, prediction) / chance / chance
        if expected:
            visits = take(tally.counts.sum(-1).reshape(-1), self.varying // self.shape[2])
            weight = self._by_curve(visits.astype(chance.dtype)) / chance
        terms = [(weight, slopes.probability)]
        if self.reference is not None:
            number, precision = tally.costs()[0], self.family.cost_precision(prediction.cost)
            terms.append(
                ((number * precision).reshape(-1), jnp.reshape(slopes.cost, (-1, len(theta))))
            )
        finite = [[jnp.nan_to_num(x, posinf=0, neginf=0) for x in term] for term in terms]
        return sum(matmul(weight * slope.T, slope) for weight, slope in finite)

    def _counts(self, tally: Tally, prediction: Prediction) -> Array:
        counts = self._by_curve(take(tally.counts.reshape(-1), self.varying))
        return counts.astype(prediction.probability.dtype)

    def _by_curve(self, counts: Array) -> Array:
        return add_at(jnp.zeros(len(self.example), counts.dtype), self.curve, counts)


def _survey(family: Family, thetas: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each transition's first probability, whether it changes, and a hash of all its values."""
    (first,), rng = family.map(_unscaled, thetas[:1]), np.random.default_rng(0)
    varies, marks = np.zeros(first.shape, bool), np.zeros(first.shape, np.uint64)
    for found in family.batches(_unscaled, thetas):
        varies |= (found != first).any(0)
        for table in found.view(f"u{found.itemsize}"):
            marks = (marks ^ (marks >> 32) ^ table) * (rng.integers(2**64, dtype=np.uint64) | 1)
    return first, varies, marks


def _unscaled(mdp: Process) -> Array:
    """`probabilities`, but dense rows stay as given, so that an entry can be computed alone."""
    if isinstance(mdp, SparseMDP):
        return probabilities(mdp)
    table = as_float(mdp.probability, mdp.cost)[0]
    return table if mdp.allowed is None else jnp.where(mdp.allowed[..., None], table, 0)


@program()
def _canonical_at(family: Family, theta: Array) -> Process:
    return family(theta).canonical()


@jax.custom_batching.custom_vmap
def _flat_logarithm(probability: Array) -> Array:
    """Taken over a whole batch as one vector: XLA does not vectorise it along a short axis."""
    flat = apart(probability.reshape(-1))
    return apart(jnp.where(flat > 0, jnp.log(flat), IMPOSSIBLE)).reshape(probability.shape)


logarithm: Any = jax.custom_jvp(_flat_logarithm)
_flat_logarithm.def_vmap(lambda size, batched, probability: (logarithm(probability), True))
logarithm.defjvps(lambda change, _, at: jnp.where(at > 0, change, 0) / jnp.where(at > 0, at, 1))


def costs(mdp: Process) -> Array:
    return mdp.canonical().cost


def probabilities(mdp: Process) -> Array:
    """The chance `[S, A, K]` of each next state; 0 under a forbidden action."""
    mdp = mdp.canonical().merged()
    return jnp.where(jnp.asarray(mdp.allowed)[..., None], mdp.probability, 0)
