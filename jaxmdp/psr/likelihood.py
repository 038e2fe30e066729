"""The maximum-likelihood learner: hidden states are split, fitted and merged in rounds."""

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np

from jaxmdp._base import Array, check_count, is_concrete, pytree, select, take
from jaxmdp.psr import hidden, training
from jaxmdp.psr.alphabet import Alphabet
from jaxmdp.psr.hidden import Tables
from jaxmdp.psr.learned import Learned
from jaxmdp.psr.model import PSR
from jaxmdp.psr.spreading import Caller, for_one_seed
from jaxmdp.psr.trace import Trace
from jaxmdp.psr.training import Data, Fit
from jaxmdp.runner.sampling import stream_of, uniform_of, words_at
from jaxmdp.runner.seeds import as_key

MAX_RANK = 64
_CAPACITIES = (16, 32, 64, 128, 256)
_PATIENCE, _MAX_ROUNDS = 3, 24
# Held-out log-likelihoods closer than this, in nats, and a standard error are a tie.
_TIE = 2.0
# What one more state must gain.
_PRICE = 1.0
# A split model's chances are raised to this power, so that moves it ruled out can return.
_TEMPER = 0.4


def learn_likelihood(
    key: Array, trace: Trace, alphabet: Alphabet, *, max_rank: int = MAX_RANK
) -> Learned:
    """The likeliest model of hidden states for one trace. Pure: `jit` and `vmap` it as you like.

    Each round splits states, fits them by Adam and then EM, and merges them again for as long
    as a held-out fifth of the trace is explained no worse. When rounds stop gaining, the best
    model is fitted to the whole trace. It does not matter how the log chose its actions, so
    long as it chose by what it recorded.

    Args:
        key: for the splits.
        trace, alphabet: from `spell`, or from `Trace.of` and `find_alphabet`.
        max_rank: the most hidden states.
    """
    return search(for_one_seed, key, trace, alphabet, max_rank)


def search(call: Caller, key: Array, trace: Trace, alphabet: Alphabet, max_rank: int) -> Learned:
    """Search at each capacity in turn. Outside `jit`, only those that are needed are compiled."""
    max_rank, state = check_count("max_rank", max_rank, 1, _CAPACITIES[-1]), None
    for capacity in sorted({min(capacity, max_rank) for capacity in _CAPACITIES}):
        state = call(
            _grow, (key, trace, state), alphabet, capacity=capacity, last=capacity == max_rank
        )
        if is_concrete(state) and state.finished.all():
            break
    return call(_finish, (trace, state), alphabet, max_rank=max_rank)


@pytree
class _Search:
    """The `best` fit after some `rounds`; the last `failures`, with `splits`, gained nothing."""

    best: Fit
    rounds: Array
    failures: Array
    splits: Array

    @property
    def converged(self) -> Array:
        return (self.failures >= _PATIENCE) & (self.splits >= self.best.rank)

    @property
    def finished(self) -> Array:
        return self.converged | (self.rounds >= _MAX_ROUNDS)


def _begin(data: Data) -> _Search:
    zero, single = jnp.int32(0), data.prior(jnp.ones(1), 1.0)
    single = replace(single, leave=jnp.ones_like(single.leave))
    return _Search(Fit.untried(single, single), zero, zero, zero)


def _grow(
    own: tuple[Array, Trace, _Search | None], alphabet: Alphabet, capacity: int, last: bool
) -> _Search:
    """Run rounds for as long as `capacity` has a quarter to spare."""
    key, data = as_key(own[0]), Data.of(own[1], alphabet)
    search = own[2] or _begin(data)

    def one_round(search: _Search) -> _Search:
        best = search.best
        logits = _split(jax.random.fold_in(key, search.rounds), best, search.splits, data)
        # Merging takes longest, so after a failure it is spent only on a model that has gained.
        bar = jnp.where(search.failures > 0, best.held_out.sum(), -jnp.inf)
        found = _merge_down(training.climb(data, logits), data, bar)
        lead, error = _lead(found.held_out, best.held_out)
        price = _PRICE * (found.rank - best.rank).astype(jnp.float32)
        gained = (lead > _TIE + 2 * error + jnp.maximum(price, 0)) | (search.rounds == 0)
        margin = price + jnp.sign(price) * (_TIE + error)
        return _Search(
            select(gained | (lead > margin), found, best),
            search.rounds + 1,
            jnp.where(gained, 0, search.failures + 1),
            jnp.where(gained, 0, search.splits + jnp.maximum(capacity - best.rank, capacity // 4)),
        )

    wider = jnp.eye(len(search.best.losses), capacity, dtype=jnp.float32)
    best = Fit.untried(search.best.model.regrouped(wider), search.best.counts.regrouped(wider))
    return jax.lax.while_loop(
        lambda search: ~search.finished & (last | (4 * search.best.rank <= 3 * capacity)),
        one_round,
        replace(search, best=replace(best, held_out=search.best.held_out)),
    )


def _finish(own: tuple[Trace, _Search], alphabet: Alphabet, max_rank: int) -> Learned:
    trace, search = own
    fit = training.settle(Data.of(trace, alphabet), search.best, jnp.int32(4), jnp.bool(False))
    model, counts = jax.tree.map(
        lambda table: table.astype(trace.reward.dtype), (fit.model, fit.counts)
    )
    operator = hidden.operators(hidden.normalised(model, alphabet), alphabet)
    # One run says little of where another would start, so that is taken to be anywhere it went.
    initial = jnp.where(trace.episodes > 1, counts.start, 0) + counts.visits / counts.visits.sum()
    predictor, initial = operator.sum(2), initial / initial.sum()
    operator = jnp.where(alphabet.done[:, None, None], predictor[..., None] * initial, operator)
    recovery = counts.arrive + 1e-3 * initial
    recovery, reward = recovery / recovery.sum(1, keepdims=True), alphabet.mean_reward(predictor)
    floor = 0.1 / jnp.maximum(trace.length, 1).astype(initial.dtype)
    psr = PSR(alphabet, None, fit.rank, initial, predictor, operator, reward, recovery, floor)
    return Learned.from_trace(psr, trace, search.converged & (fit.rank < max_rank))


def _lead(held_out: Array, other: Array) -> tuple[Array, Array]:
    """How much better one model explains the held-out lanes, and the standard error of that."""
    lead = held_out - other
    return lead.sum(), lead.std() * len(lead) ** 0.5


def _split(key: Array, fit: Fit, first: Array, data: Data) -> Tables:
    """Logits that fill the capacity with shaken copies of the states, from the `first` on."""
    slots, alphabet = jnp.arange(len(fit.losses), dtype=jnp.int32), data.alphabet
    original = jnp.where(slots < fit.rank, slots, (slots + first) % fit.rank)
    copies = (original == slots[:, None]).astype(jnp.float32)
    model = fit.model.regrouped(copies)
    crowding = take(copies.sum(1), original)
    model = replace(model, move=model.move / crowding, start=model.start / crowding)

    # One draw for all the tables, since each is slow to compile.
    sizes = np.cumsum([alphabet.size, alphabet.size, alphabet.num_observations])
    shape = sizes[-1] + alphabet.num_actions * len(slots), len(slots)
    words = words_at(stream_of(key), jnp.arange(np.prod(shape)).reshape(shape))[0]
    leave, arrive, shared, move = jnp.split(3.5 * (uniform_of(words) - 0.5), sizes)
    arrive = 0.3 * arrive + take(shared, alphabet.observation)
    shaking = Tables(move.reshape(model.move.shape), 0.3 * leave, arrive, 0)
    temper = jnp.where(fit.rank == 1, 1, _TEMPER)
    return jax.tree.map(lambda p, shake: temper * jnp.log(p + 1e-20) + shake, model, shaking)


@pytree
class _Descent:
    """The smallest `fit` that ties with the `peak`, and the next `trial` with its `effort`."""

    fit: Fit
    peak: Array
    peak_rank: Array
    trial: Fit
    effort: Array
    pairs: Array


def _merge_down(trial: Fit, data: Data, bar: Array) -> Fit:
    """Merge states, several pairs at a time and then fewer, while the held-out fit allows.

    A `trial` whose held-out log-likelihood is under `bar` is left as it is.
    """
    capacity = jnp.int32(len(trial.losses))

    def attempt(last: _Descent) -> _Descent:
        first, tried = last.pairs > capacity, training.settle(data, last.trial, last.effort, True)
        lead, error = _lead(tried.held_out, last.peak)
        lead += _PRICE * (last.peak_rank - tried.rank).astype(jnp.float32)
        kept = first | (lead > -_TIE - error)
        fit = select(kept, tried, last.fit)
        peak = select(first | (lead > 0), (tried.held_out, tried.rank), (last.peak, last.peak_rank))
        pairs = jnp.minimum(jnp.where(kept, last.pairs, last.pairs // 2), (fit.rank + 2) // 4)
        # EM is slow to absorb a state that was a blend of others, so a near miss gets longer.
        again = ~kept & (last.pairs == 1) & (last.effort == 1) & (lead > -10 * (_TIE + error))
        following = select(
            again, (tried, jnp.int32(6), last.pairs), (_merged(fit, pairs), jnp.int32(1), pairs)
        )
        return _Descent(fit, peak[0], peak[1], *following)

    start = _Descent(trial, trial.held_out, capacity, trial, jnp.int32(2), capacity + 1)
    return jax.lax.while_loop(
        lambda descent: (descent.pairs > 0) & (descent.peak.sum() > bar), attempt, start
    ).fit


def _merged(fit: Fit, pairs: Array) -> Fit:
    """A guess at the fit after merging the `pairs` that lose least, none sharing a state."""
    slots = jnp.arange(len(fit.losses), dtype=jnp.int32)

    def merge(_: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
        target, free = carry
        losses = jnp.where(free[:, None] & free & (slots[:, None] < slots), fit.losses, jnp.inf)
        kept, gone = jnp.divmod(jnp.argmin(losses).astype(jnp.int32), len(slots))
        return jnp.where(slots == gone, kept, target), free & (slots != kept) & (slots != gone)

    target, _ = jax.lax.fori_loop(jnp.int32(0), pairs, merge, (slots, slots < fit.rank))
    position = jnp.cumsum(target == slots, dtype=jnp.int32) - 1
    shares = (take(position, target)[:, None] == slots).astype(jnp.float32)
    guess = jax.tree.map(
        lambda factor: (factor > 0).astype(jnp.float32), fit.model.regrouped(shares)
    )
    return Fit.untried(guess, fit.counts.regrouped(shares))
