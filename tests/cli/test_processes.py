"""The command line in processes of its own: killed, repeated, and spread over two."""

import json
import os
import socket
import subprocess
import sys
import time

import pytest

LINE = "control trap --theta 0.3 --set refine=false --set grid=16 --seeds 7 --tile 2 --json"


def start(line, **environment):
    command = [sys.executable, "-m", "jaxmdp", *line.split()]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(command, env=os.environ | environment, **pipes)


def finish(process):
    output, errors = process.communicate()
    assert process.returncode == 0, errors
    return output and json.loads(output)["results"]


@pytest.fixture(scope="module")
def short():
    return finish(start(f"{LINE} --steps 1000", JAX_NUM_CPU_DEVICES="2"))


def test_a_repeated_command_traces_no_loop(short):
    process = start(f"{LINE} --steps 1000", JAX_NUM_CPU_DEVICES="2", JAX_LOG_COMPILES="1")
    output, errors = process.communicate()
    assert json.loads(output)["results"] == short
    assert "Finished tracing" in errors
    assert "_visit" not in errors


def test_a_killed_run_resumes_and_keeps_other_settings_out(short, tmp_path):
    line, devices = f"{LINE} --steps 3e7", {"JAX_NUM_CPU_DEVICES": "2"}
    process = start(f"{line} --out {tmp_path}", **devices)
    while not list(tmp_path.glob("*/*.npz")):
        assert process.poll() is None
        time.sleep(0.05)
    process.kill()
    process.communicate()
    assert not (tmp_path / "results.json").exists()
    assert "holds other results" in start(f"{line} --key 1 --out {tmp_path}").communicate()[1]
    resumed, unbroken = start(f"{line} --out {tmp_path}", **devices), start(line, **devices)
    assert finish(resumed) == finish(unbroken)
    assert not list(tmp_path.glob("*/*"))


def test_two_processes_of_one_device_give_the_results_of_one_with_two(short):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    cluster = {"JAX_COORDINATOR_ADDRESS": address, "JAX_COORDINATOR_BIND_ADDRESS": address}
    cluster |= {"JAX_NUM_PROCESSES": "2", "JAX_NUM_CPU_DEVICES": "1"}
    both = [start(f"{LINE} --steps 1000", JAX_PROCESS_ID=rank, **cluster) for rank in "01"]
    assert list(map(finish, both)) == [short, ""]


def test_help_loads_no_jax():
    program = "import sys, jaxmdp.cli; print('jax' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "False"
    assert "sensitivity" in start("--help").communicate()[0]
