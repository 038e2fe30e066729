"""The main programs lower for CUDA, with no call to the host and no product in TF32."""

import re

import jax
import numpy as np
import pytest

import jaxmdp as jm

KEYS = jax.random.split(jax.random.key(0), 4)
TIGER = jm.zoo.tiger()


def control(name):
    family = jm.zoo.trap()
    agent = jm.adaptive.CONTROLLERS[name](family)
    return lambda key: jm.rollout(key, agent, family(0.8), 100).total_cost


def gradient(mdp):
    def cost(key):
        return jm.optimal_cost(mdp.replace(cost=mdp.cost * jax.random.uniform(key)))

    def slope(key):
        return jax.grad(lambda c: jm.optimal_cost(mdp.replace(cost=c)))(mdp.cost * cost(key))

    return slope


def ring(states):
    successor = (np.arange(states)[:, None, None] + [[0, 1], [2, 5]]) % states
    return jm.SparseMDP(successor, np.full(successor.shape, 0.5), successor[..., 0] * 1.0)


def learning(learn):
    simulator, alphabet = jm.as_simulator(TIGER), jm.psr.from_pomdp(TIGER).alphabet

    def from_key(key):
        trace = jm.psr.Trace.of(jm.psr.random_run(key, simulator, 1000), alphabet)
        return learn(key, simulator, trace, alphabet).psr

    return from_key


def q_learning():
    psr = jm.psr.from_pomdp(TIGER)

    def from_key(key):
        agent = jm.psr.q_learning(psr, jm.psr.state_histories(psr, max_histories=8))
        return jm.rollout(key, agent, TIGER, 100).total_cost

    return from_key


PROGRAMS = {
    **{name: lambda name=name: control(name) for name in ("partitioned", "thompson", "psrl")},
    "small dense": lambda: gradient(ring(8).to_dense()),
    "large dense": lambda: gradient(ring(40).to_dense()),
    "sparse": lambda: gradient(ring(100)),
    "likelihood": lambda: learning(lambda k, _, t, a: jm.psr.learn_likelihood(k, t, a, max_rank=8)),
    "spectral": lambda: learning(lambda k, _, t, a: jm.psr.learn_spectral(t, a)),
    "state-history": lambda: learning(lambda k, s, _, a: jm.psr.learn_state_histories(k, s, a)),
    "q-learning": q_learning,
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_it_lowers_for_cuda(name, monkeypatch):
    program = PROGRAMS[name]()
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    text = jax.jit(jax.vmap(program)).trace(KEYS).lower(lowering_platforms=("cuda",)).as_text()
    monkeypatch.undo()
    jax.clear_caches()
    assert not re.search("callback|lapack", text)
    products = [line for line in text.splitlines() if "stablehlo.dot_general" in line]
    assert [line for line in products if "xf32>" in line and "HIGHEST" not in line] == []
