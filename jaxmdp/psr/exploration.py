"""Random actions on a simulator: the events it has, and runs to learn from."""

import jax
import jax.numpy as jnp
import numpy as np

from jaxmdp._base import Array, check_count, first_index, program, select
from jaxmdp.psr.alphabet import Alphabet
from jaxmdp.runner import Simulator, Transition
from jaxmdp.runner.sampling import key_of, stream_of, words_at

_WALKERS = 16


def random_run(
    key: Array, simulator: Simulator, steps: int, restart_every: Array | None = None
) -> Transition:
    """One run of uniformly random actions; each field is `[steps]`. Pure."""
    reset_key, action_key, step_key = jax.random.split(key, 3)
    actions = jax.random.randint(action_key, (steps,), 0, simulator.num_actions, jnp.int32)
    numbers = jnp.arange(steps, dtype=jnp.int32)

    def one_step(carry: tuple, inputs: tuple) -> tuple[tuple, Transition]:
        number, action, words = inputs
        if restart_every is not None:
            fresh = simulator.begin(jax.random.fold_in(reset_key, number))
            carry = select(number % restart_every == 0, fresh, carry)
        step, current = simulator.advance(carry[0], key_of(words), action)
        seen = Transition(carry[1], action, step.cost, step.observation, step.done)
        return (step.state, current), seen

    inputs = numbers, actions, words_at(stream_of(step_key), numbers)
    return jax.lax.scan(one_step, simulator.begin(reset_key), inputs)[1]


def find_alphabet(key: Array, simulator: Simulator, steps: int) -> Alphabet:
    """The events seen in at most `steps` steps of random actions."""
    length = check_count("steps", steps, _WALKERS) // _WALKERS
    return alphabet_of(_walks(jax.random.split(key, _WALKERS), simulator, length), simulator)


def alphabet_of(runs: Transition, simulator: Simulator) -> Alphabet:
    """The events in `runs` of `simulator`, which is refused if it broke its contract."""
    runs = jax.device_get(runs)
    seen = runs.next_observation
    if (bad := (seen < 0) | (seen >= simulator.num_observations)).any():
        raise ValueError(
            f"the simulator gave observation {seen[first_index(bad)]}, but its "
            f"num_observations is {simulator.num_observations}"
        )
    if (bad := ~np.isfinite(runs.cost)).any():
        raise ValueError(
            f"action {runs.action[first_index(bad)]} gave a cost that is not finite; a learner "
            "needs every action to be allowed in every state"
        )
    return Alphabet.of(runs, simulator.num_actions, simulator.num_observations)


@program("length")
def _walks(keys: Array, simulator: Simulator, length: int) -> Transition:
    """Walks that restart at every scale: short ones see past traps, and long ones reach far."""
    spans = 4 << jnp.arange(len(keys), dtype=jnp.int32)
    return jax.vmap(lambda key, span: random_run(key, simulator, length, span))(keys, spans)
