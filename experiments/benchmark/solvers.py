"""The exact solvers beside a Numba loop, QuantEcon and mdpsolver."""

import importlib
from functools import partial

import jax
import numpy as np
from jax.sharding import NamedSharding, PartitionSpec

import jaxmdp as jm
from experiments.benchmark import models
from experiments.benchmark.harness import Case

TOLERANCE = 1e-8
PEERS = {"Numba loop": "numba_solver", "QuantEcon": "quantecon_solver", "mdpsolver": "mdp_solver"}


def peer(name):
    return importlib.import_module(f"experiments.peers.{PEERS[name]}")


def batch(count, states, actions, who):
    rng = np.random.default_rng(0)
    transition = rng.dirichlet(np.ones(states), (count, states, actions))
    cost = rng.random((count, states, actions))
    if who in PEERS:
        return peer(who).batch(transition, cost, TOLERANCE)
    mesh, rows = jax.sharding.Mesh(jax.devices(), "models"), PartitionSpec("models")
    solve = jax.jit(
        jax.shard_map(jax.vmap(jm.solve), mesh=mesh, in_specs=rows, out_specs=rows, check_vma=False)
    )
    mdps = jax.device_put(jm.MDP(transition, cost), NamedSharding(mesh, rows))
    return lambda: solve(mdps).gain


def sparse(make_model, method, who):
    mdp = make_model()
    if who in PEERS:
        return peer(who).sparse(mdp, TOLERANCE, method)
    mdp = jax.device_put(mdp)
    return lambda: jm.solve(mdp, tolerance=TOLERANCE).gain


def sparse_case(name, make_model, method, runners=("QuantEcon", "mdpsolver", "jm.solve")):
    """`method` is the one that suits QuantEcon best on this model."""
    return Case(f"solve {name}", partial(sparse, make_model, method), runners, float64=True)


EVERYONE = (*PEERS, "jm.solve")
CASES = (
    Case("solve 16,384 models, S=8 A=4", partial(batch, 16_384, 8, 4), EVERYONE, 0.016384, True),
    Case("solve 2,048 models, S=50 A=5", partial(batch, 2048, 50, 5), EVERYONE, 0.002048, True),
    Case("solve 512 models, S=100 A=3", partial(batch, 512, 100, 3), EVERYONE, 0.000512, True),
    sparse_case(
        "sparse, S=10,000 A=10 K=10", partial(models.scattered, 10**4, 10, 10), "mpi", EVERYONE
    ),
    sparse_case(
        "sparse, S=100,000 A=10 K=10", partial(models.scattered, 10**5, 10, 10), "mpi", EVERYONE
    ),
    sparse_case(
        "sparse, S=1,000,000 A=4 K=5",
        partial(models.scattered, 10**6, 4, 5),
        "mpi",
        ("QuantEcon", "jm.solve"),
    ),
    sparse_case("slow, a queue of 10,000", partial(models.queue, 10**4), "pi"),
    sparse_case("slow, a cycle of 10,000", partial(models.cycle, 10**4), "pi"),
    sparse_case("slow, a grid of 100 by 100", partial(models.grid, 100), "pi"),
)
