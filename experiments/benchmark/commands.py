"""Whole commands, from start to exit. The cold run has an empty cache of programs."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from experiments.benchmark import files
from experiments.benchmark.harness import Case

INPUTS = {
    "small.pomdp": (files.write_model, 6),
    "large.pomdp": (files.write_model, 10_000),
    "observations.csv": (files.write_log, 50_000),
    "states.csv": (files.write_log_of_states, 50_000),
}
LINES = (
    "--help",
    "control trap --theta 0.6 --seeds 16 --steps 1000",
    "control queue --theta 0.2,0.7 --seeds 1000 --steps 1e5",
    "fit queue states.csv",
    "sensitivity queue --theta 0.2,0.7",
    "solve tiger",
    "solve large.pomdp",
    "info large.pomdp",
    "learn observations.csv",
    "psr small.pomdp --seeds 2",
)


def command(line):
    folder = tempfile.TemporaryDirectory()
    for name in set(INPUTS) & set(line.split()):
        INPUTS[name][0](Path(folder.name, name), INPUTS[name][1])
    return lambda: (
        subprocess.run(
            [sys.executable, "-m", "jaxmdp", *line.split()],
            cwd=folder.name,
            env=os.environ | {"XDG_CACHE_HOME": folder.name},
            capture_output=True,
            check=True,
        ).returncode
    )


CASES = (Case("commands", command, LINES, seconds=2),)
