"""JAX's global settings, as the command line wants them."""

import os
import sys
from pathlib import Path
from typing import Any


def configure() -> None:
    """Use float64, every core and a compilation cache. Call it before any JAX operation.

    JAX's own environment variables come first.
    """
    import jax

    from jaxmdp._base.compiling import Program
    from jaxmdp.cli.programs import Store

    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "jaxmdp")
    defaults = {
        "jax_num_cpu_devices": cores or 1,
        "jax_compilation_cache_dir": str(cache),
        "jax_persistent_cache_min_compile_time_secs": 0,
    }
    jax.config.update("jax_enable_x64", True)
    for name, value in defaults.items():
        if name.upper() not in os.environ:
            jax.config.update(name, value)
    if "JAX_COORDINATOR_ADDRESS" in os.environ or os.environ.get("JAXMDP_DISTRIBUTED"):
        _join_cluster()
    elif jax.config.values["jax_enable_compilation_cache"] and (
        folder := jax.config.values["jax_compilation_cache_dir"]
    ):
        Program.store = Store(Path(folder))


def _join_cluster() -> None:
    """What the environment leaves out, JAX finds from SLURM or MPI. Only one process speaks."""
    import jax

    names = {"num_processes": "JAX_NUM_PROCESSES", "process_id": "JAX_PROCESS_ID"}
    given: dict[str, Any] = {
        option: int(os.environ[name]) for option, name in names.items() if name in os.environ
    }
    jax.distributed.initialize(**given)
    # The transport's own notices go to standard output, which is for the results alone.
    results = os.dup(1) if jax.process_index() == 0 else os.open(os.devnull, os.O_WRONLY)
    os.dup2(2, 1)
    sys.stdout = os.fdopen(results, "w", encoding=sys.stdout.encoding)
