"""Plain policy iteration on a tile of models, and a certificate for its answers.

It assumes one closed class and quick mixing, which most models have. The certificate says
for which models that was good enough. Every array here has the tile as its *last* axis, so
that small models are vectorised across it.
"""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from jaxmdp._base import Array, apart, pytree
from jaxmdp.exact import series
from jaxmdp.exact.tiles import SMALL, Kernels, fold, least_of, pick, solvers, times

_SWEEPS = 3
_MOST_ITERATIONS = 24
_ROUNDINGS = 4
# Rounding may be amplified this much in the bias, and this much in the gain.
_BIAS_SLACK, _GAIN_SLACK = 1024, 128

# From the error of each state's equation, and how much better a rival action may be.
Certify = Callable[[Array, Array], Array]


_sum, _max = partial(fold, jnp.add), partial(fold, jnp.maximum)


@pytree
class Attempt:
    """`gain` and `residual` `[B]`, `policy` and `bias` `[S, B]`; which are `certified`."""

    policy: Array
    gain: Array
    bias: Array
    residual: Array
    certified: Array


def attempt(
    transition: Kernels, cost: Array, initial: Array | None, limit: Array, ending: bool
) -> Attempt:
    """Solve `transition` and `cost` `[S, A, B]`, infinite where forbidden.

    `ending` promises that every policy ends in the last state, which is free. The bias is then
    a total cost, and it is the bias that must be certified.
    """

    def unfinished(carry: tuple[Attempt, Array, Array]) -> Array:
        found, policy, iteration = carry
        moving = (policy != found.policy).any() | (iteration == 0)
        return moving & (iteration < jnp.minimum(limit, _MOST_ITERATIONS))

    def improve(carry: tuple[Attempt, Array, Array]) -> tuple[Attempt, Array, Array]:
        return *_improve(transition, cost, carry[1], ending), carry[2] + 1

    policy = _first_guess(transition, cost) if initial is None else initial
    unknown = jnp.full_like(cost[:, 0], jnp.nan)
    nothing = Attempt(policy, unknown[0], unknown, unknown[0], jnp.zeros(len(unknown[0]), bool))
    return jax.lax.while_loop(unfinished, improve, (nothing, policy, jnp.int32(0)))[0]


def _first_guess(transition: Kernels, cost: Array) -> Array:
    """A few sweeps of value iteration, which cost less than the factorisations they save."""
    values = jax.lax.fori_loop(
        0,
        _SWEEPS * (cost.shape[1] > 1),
        lambda _, values: least_of(cost + transition.times(values))[0],
        least_of(cost)[0],
    )
    return least_of(cost + transition.times(values))[1]


def _improve(
    transition: Kernels, costs: Array, policy: Array, ending: bool
) -> tuple[Attempt, Array]:
    eps = jnp.finfo(costs.dtype).eps
    cost = pick(costs, policy)
    gain, bias, tame, certify = (_total if ending else _average)(transition.pick(policy), cost)
    excess = costs - gain + transition.times(bias) - bias[:, None]
    own = abs(pick(excess, policy))
    rivals = jnp.where(jnp.arange(costs.shape[1])[:, None] == policy[:, None], jnp.inf, excess)
    best, rival = map(apart, least_of(rivals))
    rounding = _ROUNDINGS * eps * (abs(cost) + abs(bias) + _max(abs(bias)))
    switch = tame & (best < -(own + rounding))
    accurate = certify(own + eps * (abs(cost) + abs(bias)), jnp.maximum(own + rounding - best, 0))
    certified, residual = tame & accurate & ~switch.any(0), jnp.maximum(_max(-best), 0)
    return Attempt(policy, gain, bias, residual, certified), jnp.where(switch, rival, policy)


def _average(chain: Array, cost: Array) -> tuple[Array, Array, Array, Certify]:
    """The gain, the bias, whether the system was well conditioned, and the test of accuracy."""
    # A second closed class shows up in what the chain does to an arbitrary vector.
    arbitrary = np.cos(np.arange(1, len(chain) + 1) ** 2)[:, None].astype(cost.dtype)
    probe = jnp.broadcast_to(arbitrary, cost.shape)
    if len(chain) <= SMALL:
        gain, bias, stationary, growth = _by_factors(chain, cost, probe)
    else:
        gain, bias, stationary, growth = jax.lax.cond(
            series.settles(chain, probe), _by_series, _by_factors, chain, cost, probe
        )

    def certify(error: Array, doubt: Array) -> Array:
        # For any bias at all, the gain is off by the mean error, and no policy is better by
        # more than the largest doubt. Both must be small beside the costs really paid, and
        # a stationary probability under `blur` may be mere rounding.
        eps = jnp.finfo(cost.dtype).eps
        blur = _ROUNDINGS * eps * jnp.maximum(growth, 1)
        allowance = _GAIN_SLACK * eps * _sum(jnp.maximum(stationary - blur, 0) * abs(cost))
        return (_sum((abs(stationary) + blur) * error) <= allowance) & (_max(doubt) <= allowance)

    return gain, bias, growth <= _BIAS_SLACK, certify


def _by_series(chain: Array, cost: Array, probe: Array) -> tuple[Array, Array, Array, Array]:
    return *series.evaluate(chain, cost), jnp.full_like(cost[0], series.PROBING_STEPS)


def _by_factors(chain: Array, cost: Array, probe: Array) -> tuple[Array, Array, Array, Array]:
    """The gain, the bias, the stationary distribution, and how much a solve enlarges `probe`."""
    size = len(chain)
    solve, solve_transposed = solvers(
        jnp.eye(size, dtype=chain.dtype)[..., None] - chain + 1 / size
    )
    stationary = solve_transposed(jnp.full_like(cost, 1 / size))

    def values(cost: Array) -> tuple[Array, Array]:
        relative = solve(cost)
        return _sum(stationary * cost), relative - _sum(stationary * relative)

    gain, bias = values(cost)
    gain_error, bias_error = values(cost - gain + times(chain, bias) - bias)
    return gain + gain_error, bias + bias_error, stationary, _max(abs(solve(probe)))


def _total(chain: Array, cost: Array) -> tuple[Array, Array, Array, Certify]:
    """As `_average`, for a chain that ends in a free last state."""
    running = (np.arange(len(chain)) < len(chain) - 1)[:, None]
    solve, _ = solvers(jnp.eye(len(chain), dtype=chain.dtype)[..., None] - chain * running)

    def certify(error: Array, doubt: Array) -> Array:
        eps = float(jnp.finfo(cost.dtype).eps)
        allowance = max(_BIAS_SLACK, eps ** (-1 / 3)) * eps * solve(abs(cost))
        return (abs(solve((error + doubt) * running)) <= allowance).all(0)

    value = solve(cost)
    return jnp.zeros_like(cost[0]), value, jnp.isfinite(value).all(0), certify
