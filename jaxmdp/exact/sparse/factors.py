"""Solving with a finished elimination, by replaying its steps.

The system, for a right side b: g + (I - P) h = b, where g is the same for all states with one
*home*, a root, at which h is 0. With a discount there is no g and no home.
"""

from dataclasses import replace

import jax
import jax.numpy as jnp

from jaxmdp._base import Array, add_at, pytree, take
from jaxmdp.exact.sparse.chain import Chain, Wide
from jaxmdp.exact.sparse.classes import homes
from jaxmdp.exact.sparse.reduction import Reduction, begin, finish


@pytree
class Factors:
    """A `Reduction` whose weights are shares of the leaving; arrays keep their spare entry.

    Attributes:
        attempts: one over the chance of leaving; 0 at a home.
        leak: the share of the leaving that is the discount's ending.
        home: int `[S]`.
        exact: whether these are the chain's own factors, and not a preconditioner.
        sound: whether every home is in a closed class, and the elimination was finished.
    """

    reduction: Reduction
    attempts: Array
    leak: Array
    home: Array
    exact: Array
    sound: Array

    @classmethod
    def of(cls, chain: Chain, r: Reduction) -> "Factors":
        states = jnp.arange(len(chain), dtype=jnp.int32)

        def inherit(rows: Array, basin: Array) -> Array:
            return basin.at[rows].set(take(basin, take(r.column, rows)[:, 0]))

        basin = r.replay(inherit, jnp.append(states, len(chain)), backwards=True)[:-1]
        unsure = (r.dropped | r.underflowed) & (r.is_root.sum() > 1) & r.finished
        home, ending, sound = basin, chain.ending, r.finished
        if ending is None:
            true_home, ending = jax.lax.cond(unsure, homes, lambda *_: basin, chain, r.is_root), 0
            # A well too deep for a float passes for a closed class: a guide, though no answer.
            home = jnp.where(r.dropped, true_home, basin)
            sound &= ~(r.is_root & (home != true_home)).any()
        # A root that only lost its exits leaves about as often as its basin's states do.
        outflow = (chain.probability * (take(basin, chain.successor) != basin[:, None])).sum(-1)
        total, members = (
            jax.ops.segment_sum(x, basin, len(chain)) for x in (outflow, 0 * outflow + 1)
        )
        open_root = r.is_root & (r.dropped if chain.ending is not None else home != states)
        guess = jnp.append(jnp.where(open_root, total / members, 0), 0)
        leaving = r.weight.sum(-1) + (ending + guess) * r.duration
        attempts = jnp.where(leaving > 0, 1 / leaving, 0).at[-1].set(0)
        leak = (ending + guess) * r.duration * attempts
        shares = replace(r, weight=r.weight * attempts[:, None])
        return cls(shares, attempts, leak, home, ~r.dropped, sound)

    def solve(self, right: Array, discounted: bool) -> tuple[Array, Wide]:
        """g and h."""
        gain = jnp.zeros_like(right)
        if not discounted:
            gain = take(self._carry(right) / self.reduction.duration, self.home)
        return gain, self._substitute(self._carry(right - gain))

    def solve_transposed(self, for_gain: Array | None, for_bias: Array) -> Array:
        """The transpose of `solve`."""
        through_bias = self._carry_transposed(self._substitute_transposed(for_bias))
        if for_gain is None:
            return through_bias
        at_home = jax.ops.segment_sum(for_gain - through_bias, self.home, len(self.leak))
        return through_bias + self._carry_transposed(at_home / self.reduction.duration)

    def undecided(self) -> Array:
        """The states that may end in another class than their home's: no home leads to them."""
        is_home = self.home == jnp.arange(len(self.home), dtype=jnp.int32)
        reached = self._carry_transposed(jnp.append(is_home, False).astype(self.leak.dtype)) > 0
        return ~reached & (is_home.sum() > 1)

    def _visit(self, step: Array) -> tuple[Array, Array, Array]:
        r = self.reduction
        source, share = (
            jax.lax.dynamic_slice_in_dim(x, r.visited[step], r.chunk) for x in (r.source, r.share)
        )
        rows = r.visits(step, r.visited[step + 1])
        return rows, source, jnp.where(rows == r.states, 0, share)

    def _carry(self, right: Array) -> Array:
        """What each state gathers of `right` until it next reaches a state removed later."""

        def replay(step: Array, sums: Array) -> Array:
            rows, source, share = self._visit(step)
            return add_at(sums, rows, share * take(sums, source))

        return jax.lax.fori_loop(0, self.reduction.steps, replay, jnp.append(right, 0))

    def _carry_transposed(self, mass: Array) -> Array:
        def replay(step: Array, mass: Array) -> Array:
            rows, source, share = self._visit(self.reduction.steps - 1 - step)
            return add_at(mass, source, share * take(mass, rows))

        return jax.lax.fori_loop(0, self.reduction.steps, replay, mass)[:-1]

    def _substitute(self, sums: Array) -> Wide:
        r, own = self.reduction, sums * self.attempts

        def replay(rows: Array, values: Wide) -> Wide:
            later, leak = values[take(r.column, rows)], take(self.leak, rows)
            # Measured from the likeliest exit, so that the sum is of differences.
            base = jax.tree.map(lambda part: jnp.where(leak[:, None] < 0.5, part[:, :1], 0), later)
            onward = (take(r.weight, rows) * (later - base)).sum(-1)
            base = jax.tree.map(lambda part: part[:, 0], base)
            found = base + Wide.of(take(own, rows) + onward - leak * base.rounded)
            return jax.tree.map(lambda whole, part: whole.at[rows].set(part), values, found)

        values = r.replay(replay, Wide.of(own), backwards=True)
        return jax.tree.map(lambda part: part[:-1], values)

    def _substitute_transposed(self, mass: Array) -> Array:
        r = self.reduction

        def replay(rows: Array, mass: Array) -> Array:
            sent = take(r.weight, rows) * take(mass, rows)[:, None]
            return add_at(mass, take(r.column, rows), sent)

        return r.replay(replay, jnp.append(mass, 0), backwards=False) * self.attempts


def factorise(chain: Chain) -> Factors:
    return Factors.of(chain, finish(begin(chain), chain.ending))
