"""State elimination without subtraction, for any finite chain.

As in the algorithm of Grassmann, Taksar and Heyman, states are removed one at a time and a
pivot is the sum of the exits, never one minus a self-loop. Zeros stay exact and small
probabilities keep their relative accuracy. A state left with no exit is the *root* of a
closed class, so multichain and periodic chains need no separate treatment.
"""

import jax
import jax.numpy as jnp

from jaxmdp._base import Array, matmul, pytree, take


@pytree
class Elimination:
    """A chain reduced to its roots.

    Attributes:
        limit: `[S, S]`, the long-run distribution from each state.
        visits: `[S, S]`, the expected visits to each state before a root is reached.
        root: bool `[S]`.
        order: int `[S]`, the states in the order of removal, roots last.
        rows: `[S, S]`, for each removal: where the state leaves to among those that remain,
            and its expected visits to itself and to removed states until then.
    """

    limit: Array
    visits: Array
    root: Array
    order: Array
    rows: Array

    def gain_and_bias(self, cost: Array) -> tuple[Array, Array]:
        gain = matmul(self.limit, cost)
        relative = matmul(self.visits, cost - gain)
        return gain, relative - matmul(self.limit, relative)

    def deviation(self) -> Array:
        """The matrix that maps costs to biases: the group inverse of I - P."""
        relative = self.visits - matmul(self.visits, self.limit)
        return relative - matmul(self.limit, relative)


def eliminate(chain: Array) -> Elimination:
    """Remove every state of `chain` `[S, S]` that has an exit."""
    size = len(chain)
    states = jnp.arange(size, dtype=jnp.int32)
    other = states[:, None] != states

    def remove_one(carry: tuple[Array, ...], _: None) -> tuple[tuple[Array, ...], tuple]:
        table, duration, remaining, handled = carry
        exits = jnp.where(other & remaining, table, 0).sum(-1)
        # Quickest to leave goes first. The root is then a state that is reached soon, and
        # no bias is the difference of two long sums.
        pivot = jnp.argmax(jnp.where(handled, -1, exits / duration)).astype(jnp.int32)
        is_pivot, leaving = states == pivot, take(exits, pivot)
        removed = is_pivot & (leaving > 0)
        attempts = jnp.where(leaving > 0, 1 / leaving, 0)
        row = jnp.where(is_pivot, 1, take(table, pivot)) * attempts
        entering = jnp.where(is_pivot, 1, take(table.T, pivot))
        table = jnp.where(removed[:, None] | removed, 0, table) + entering[:, None] * row
        duration = duration + entering * (take(duration, pivot) * attempts)
        return (table, duration, remaining & ~removed, handled | is_pivot), (pivot, row)

    start = (chain, jnp.ones(size, chain.dtype), jnp.ones(size, bool), jnp.zeros(size, bool))
    (table, _, root, _), (order, rows) = jax.lax.scan(remove_one, start, length=size)
    identity = jnp.eye(size, dtype=chain.dtype)
    cycle = jnp.where(root, identity, table)
    stationary = jnp.where(root[:, None], cycle / cycle.sum(-1, keepdims=True), 0)
    absorption = jnp.where(root[:, None], identity, jnp.where(root, table, 0))
    limit = matmul(absorption / absorption.sum(-1, keepdims=True), stationary)
    return Elimination(limit, jnp.where(root[:, None] | root, 0, table), root, order, rows)


@pytree
class Differences:
    """`value[i, j]` = v(j) - v(i), and `scale[i, j]`, the size of the terms summed to get it."""

    value: Array
    scale: Array


def differences(reduced: Elimination, cost: Array) -> tuple[Differences, Differences]:
    """The differences of gain and of bias between all pairs of states.

    Where two groups of states are weakly coupled their biases are far apart, and subtracting
    entries of a vector would lose the differences within a group. These keep them.
    """
    gain, bias = reduced.gain_and_bias(cost)
    order, size = reduced.order, len(cost)
    position = jnp.argsort(order)
    steps = jnp.arange(size)
    later = position > steps[:, None]
    leave, stay = jnp.where(later, reduced.rows, 0), jnp.where(later, 0, reduced.rows)
    gain_scale = matmul(reduced.limit, abs(cost))
    cost_scale = abs(cost) + gain_scale
    bias_scale = matmul(reduced.limit, matmul(reduced.visits, cost_scale))
    nothing = jnp.zeros_like(cost)
    # Four matrices follow one recursion: gain, bias, and the scale of each.
    on_the_way = jnp.stack(
        [nothing, matmul(stay, cost - gain), nothing, matmul(stay, cost_scale)], 1
    )
    mirror = jnp.array([-1, -1, 1, 1], cost.dtype)[:, None]
    at_roots = jnp.stack([gain, bias, gain_scale, bias_scale])
    apart = reduced.root[:, None] & reduced.root & (steps[:, None] != steps)
    pairs = jnp.where(apart, at_roots[:, :, None] + (mirror * at_roots)[:, None, :], 0)

    def put_back(pairs: Array, removal: tuple[Array, ...]) -> tuple[Array, None]:
        state, known, leave, on_the_way = removal
        row = on_the_way[:, None] + (leave[:, None] * pairs).sum(1)
        new = ((steps == state) & ~reduced.root)[:, None] & known
        pairs = jnp.where(new, row[:, None, :], pairs)
        return jnp.where(new.T, (mirror * row)[:, :, None], pairs), None

    pairs, _ = jax.lax.scan(put_back, pairs, (order, later, leave, on_the_way), reverse=True)
    return Differences(-pairs[0], pairs[2]), Differences(-pairs[1], pairs[3])
