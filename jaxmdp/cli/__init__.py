"""The `jaxmdp` command."""

import os

import jax
import typer

from jaxmdp.cli.control import control
from jaxmdp.cli.fit import fit
from jaxmdp.cli.info import info
from jaxmdp.cli.learn import learn
from jaxmdp.cli.psr import psr
from jaxmdp.cli.sensitivity import sensitivity
from jaxmdp.cli.solve import solve

app = typer.Typer(
    help="Control finite Markov processes that you do not fully know.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (control, fit, learn, psr, solve, sensitivity, info):
    app.command()(command)


def configure() -> None:
    """Use float64, and a CPU device for each core. Call it before any JAX operation."""
    jax.config.update("jax_enable_x64", True)
    if "JAX_NUM_CPU_DEVICES" not in os.environ:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        jax.config.update("jax_num_cpu_devices", cores or 1)


def main() -> None:
    configure()
    app(prog_name="jaxmdp")
