"""The agent that estimates θ once a period and acts on the estimate."""

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np

from jaxmdp._base import Array, entry, only_if, pytree, select, static, take
from jaxmdp.adaptive.bias import Bias
from jaxmdp.adaptive.grid import Grid, add_rows, best_point, draw_point
from jaxmdp.adaptive.likelihood import IMPOSSIBLE, Likelihood
from jaxmdp.adaptive.refinement import Candidates, Refiner
from jaxmdp.adaptive.tally import RENEWAL_STEPS, Tally
from jaxmdp.exact import solve
from jaxmdp.models import Family
from jaxmdp.runner import Transition
from jaxmdp.runner.sampling import key_of, stream_of, uniform_of, words_at

_WARM_CLIMBS = 6


@pytree
class ControllerState:
    """What a controller knows.

    Attributes:
        estimate: `[D]`, the current θ̂, which was made at step `estimated`.
        policy: int `[S]`, the policy in force.
        scores: `[G]`, the log-likelihood on the grid, up to a constant.
        leader: the grid point last chosen.
        level: its score, still to be taken from all. Scores that matter then stay near zero,
            where float32 is precise.
        favourite: the grid point drawn as the first estimate, which also settles ties.
        stream: the source of the controller's own draws.
    """

    estimate: Array
    estimated: Array
    policy: Array
    tally: Tally
    scores: Array
    leader: Array
    level: Array
    favourite: Array
    candidates: Candidates | None
    stream: tuple[Array, Array]

    @property
    def counts(self) -> Array:
        """int `[S, A, S]`, or `[S, A, K]` for a sparse family: the transitions seen."""
        return self.tally.counts

    @property
    def steps(self) -> Array:
        return self.tally.steps


@pytree
class Controller:
    """A `PeriodicAgent` that holds, for each period, a policy for its estimate of θ.

    Attributes:
        policies: int `[G, S]`, the policy for each grid point.
        bias: with none, θ̂ is drawn from the posterior instead of maximising.
        refiner: finds estimates off the grid.
        online: a family to solve at each estimate, in place of stored policies.
        growth: the share by which the steps must grow between estimates.
    """

    likelihood: Likelihood
    grid: Grid
    policies: Array
    bias: Bias | None
    refiner: Refiner | None
    online: Family | None
    growth: Array | None
    period: int = static()

    @property
    def num_observations(self) -> int:
        return self.likelihood.shape[0]

    @property
    def num_actions(self) -> int:
        return self.likelihood.shape[1]

    @property
    def needs_costs(self) -> bool:
        return self.likelihood.reference is not None

    @property
    def signature(self) -> list[Array]:
        """A few numbers by which a saved state knows the agent that it belongs to."""
        ratios = np.exp(
            np.asarray(self.grid.table, float)[np.asarray(self.grid.row)[self.likelihood.varying]]
        )
        lean = -1 if self.bias is None else np.mean(self.bias.penalty) + float(self.bias.scale > 0)
        places = [*np.mean(self.grid.theta, 0), *np.std(self.grid.theta, 0)]
        ceilings = np.asarray(self.grid.ceiling)[self.likelihood.curve]
        return [*places, ratios.sum(), ceilings.sum(), lean, self.online is not None]

    def init(self, key: Array) -> ControllerState:
        points, zero = len(self.grid.theta), jnp.int32(0)
        favourite = jax.random.randint(key, (), 0, points, jnp.int32)
        estimate, policy = take(self.grid.theta, favourite), take(self.policies, favourite)
        return ControllerState(
            estimate=estimate,
            estimated=zero,
            policy=policy,
            tally=self.likelihood.empty(),
            scores=jnp.zeros(points, jnp.float32),
            leader=favourite,
            level=jnp.float32(0),
            favourite=favourite,
            candidates=self.refiner.begin(self.likelihood, estimate, policy)
            if self.refiner
            else None,
            stream=stream_of(jax.random.fold_in(key, 1)),
        )

    def act(self, state: ControllerState, key: Array, observation: Array) -> Array:
        # Each seed has its own policy, so choosing among many entries costs more than a lookup.
        return (entry if len(state.policy) <= 8 else take)(state.policy, observation)

    def update(self, state: ControllerState, transition: Transition) -> ControllerState:
        state = self._observe(state, jax.tree.map(jnp.atleast_1d, transition))
        return only_if(state.steps % self.period == 0, self._end_period, state)

    def update_period(self, state: ControllerState, transitions: Transition) -> ControllerState:
        return self._end_period(self._observe(state, transitions))

    def warm_start(self, state: ControllerState, seen: Transition, times: Array) -> ControllerState:
        """The state after the transitions `seen` `[n]`, each so many `times`."""
        state = replace(state, tally=self.likelihood.count(state.tally, seen, times))

        def catch_up(_: Array, state: ControllerState) -> ControllerState:
            scores = self.grid.relative_to(state.leader, self.likelihood, state.tally)
            due = state.candidates and replace(state.candidates, due=jnp.int32(0))
            return self._estimate(replace(state, scores=scores, candidates=due))

        return jax.lax.fori_loop(0, _WARM_CLIMBS, catch_up, state)

    def compact(self, state: ControllerState) -> ControllerState:
        """The state without its scores and candidates, which follow from its counts."""
        return replace(state, scores=None, candidates=None)

    def unexplained(self, state: ControllerState) -> Array:
        """How many transitions are impossible even at the grid point that explains the most."""
        counts = np.reshape(state.counts, (*np.shape(state.steps), -1))
        never = np.ravel(self.likelihood.never)
        left = state.steps - counts.sum(-1) + counts[..., never].sum(-1)
        impossible = np.asarray(self.grid.table) == IMPOSSIBLE
        if not impossible.any(0).all():
            return left
        varying = np.asarray(self.likelihood.varying)
        return left + (counts[..., varying] @ impossible[np.asarray(self.grid.row)[varying]]).min(
            -1
        )

    def _observe(self, state: ControllerState, seen: Transition) -> ControllerState:
        likelihood, candidates = self.likelihood, state.candidates
        outcome, listed = likelihood.outcome(seen)

        def of_costs(costs: Array | None) -> Array:
            if costs is None:
                return 0
            used = likelihood.cost_at(likelihood.priced, outcome)[:, None]
            logs = likelihood.of_cost(seen.cost[:, None], likelihood.cost_at(costs, outcome), used)
            return logs.sum(0).astype(jnp.float32)

        scores = self.grid.add(state.scores - state.level, outcome, listed) + of_costs(
            self.grid.costs
        )
        if self.refiner is not None and candidates is not None:
            slots = take(self.refiner.slot, outcome)
            slots = slots if listed is None else jnp.where(listed, slots, len(candidates.logs) - 1)
            logs = add_rows(
                of_costs(candidates.costs) + jnp.zeros_like(candidates.scores),
                candidates.logs,
                slots,
            )
            candidates = candidates.add(logs, state.level)
        tally, level = likelihood.count(state.tally, seen), jnp.zeros_like(state.level)
        return replace(state, scores=scores, tally=tally, level=level, candidates=candidates)

    def _end_period(self, state: ControllerState) -> ControllerState:
        if self.growth is None:
            return self._renew(self._estimate(state))
        since = (state.steps - state.estimated).astype(jnp.float32)
        due = since >= self.growth * state.estimated.astype(jnp.float32)
        return self._renew(only_if(due, self._estimate, state))

    def _renew(self, state: ControllerState) -> ControllerState:
        def from_counts(_: Array) -> Array:
            return self.grid.relative_to(state.leader, self.likelihood, state.tally) + level

        level = take(state.scores, state.leader)
        due = state.steps % max(RENEWAL_STEPS, self.period) < self.period
        return replace(state, scores=only_if(due, from_counts, state.scores), level=level)

    def _estimate(self, state: ControllerState) -> ControllerState:
        state = self._draw(state) if self.bias is None else self._maximise(state, self.bias)
        if self.online is not None:
            policy = solve(self.online(state.estimate), initial=state.policy).policy
            state = replace(state, policy=policy)
        return replace(state, estimated=state.steps)

    def _maximise(self, state: ControllerState, bias: Bias) -> ControllerState:
        weight, refiner = bias.weight(state.steps), self.refiner
        origin = (
            self._unbiased_penalty(state, bias)
            if bias.concave
            else take(bias.penalty, state.leader)
        )

        def bonus(penalty: Array) -> Array:
            return weight * bias.worth(origin - penalty)

        point = best_point(state.scores + bonus(bias.penalty), state.favourite)
        on_grid, score = self._at_point(state, point), take(state.scores, point)
        if refiner is None or state.candidates is None:
            return on_grid

        def climb(old: Candidates) -> Candidates:
            starts, key = jnp.stack([state.estimate, on_grid.estimate]), self._key(state)
            theta = refiner.maximise(old, self.likelihood, state.tally, weight, bonus, starts, key)
            new = refiner.adopt(old, theta, self.likelihood, self.grid, state.tally, starts[1])
            return replace(new, lead=new.lead + score)

        found = only_if(state.steps >= state.candidates.due, climb, state.candidates)
        objective = found.scores + bonus(found.penalty)
        ahead = found.lead + objective.max() > score + bonus(take(bias.penalty, point))
        estimate, policy = select(
            ahead, found.chosen(jnp.argmax(objective)), (on_grid.estimate, on_grid.policy)
        )
        return replace(on_grid, estimate=estimate, policy=policy, candidates=found)

    def _unbiased_penalty(self, state: ControllerState, bias: Bias) -> Array:
        """The penalty at the likeliest θ, which savings are measured from."""
        point, found = best_point(state.scores, state.favourite), state.candidates
        penalty = take(bias.penalty, point)
        if found is None:
            return penalty
        likeliest = take(found.penalty, jnp.argmax(found.scores))
        return jnp.where(found.lead > take(state.scores, point), likeliest, penalty)

    def _draw(self, state: ControllerState) -> ControllerState:
        uniform, refiner = uniform_of(words_at(state.stream, ~state.steps)[0]), self.refiner
        if refiner is None or state.candidates is None:
            return self._at_point(state, draw_point(state.scores, uniform))

        def redraw(old: Candidates) -> Candidates:
            theta = refiner.sample(old, self.likelihood, state.tally, self._key(state))
            new = refiner.adopt(old, theta, self.likelihood, self.grid, state.tally, theta[0])
            # The draws are weighted only by the data that come after them.
            return replace(new, scores=jnp.zeros_like(new.scores))

        found = only_if(state.steps >= state.candidates.due, redraw, state.candidates)
        estimate, policy = found.chosen(1 + draw_point(found.scores[1:], uniform))
        return replace(state, estimate=estimate, policy=policy, candidates=found)

    def _at_point(self, state: ControllerState, point: Array) -> ControllerState:
        policy = take(self.policies, point) if self.online is None else state.policy
        return replace(state, estimate=take(self.grid.theta, point), policy=policy, leader=point)

    def _key(self, state: ControllerState) -> Array:
        climbs = 0 if state.candidates is None else state.candidates.climbs
        return key_of(words_at(state.stream, jnp.asarray(climbs)))
