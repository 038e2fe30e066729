"""The manual's commands, run as they are written. Its Python runs as doctests."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

import jaxmdp as jm
from experiments.benchmark import files
from jaxmdp.cli import app

ROOT = Path(__file__).parents[1]
TEXT = "\n".join(path.read_text("utf-8") for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")])
LINES = sorted(set(re.findall(r"^jaxmdp (.*?)(?: +#.*)?$", TEXT, re.MULTILINE)))
FAMILY = "import jaxmdp as jm\nmake_family = jm.zoo.queue\n"


@pytest.mark.parametrize("line", LINES)
def test_a_command(line, tmp_path, monkeypatch, float64):
    monkeypatch.chdir(tmp_path)
    Path("my_model.py").write_text(FAMILY)
    Path("mine.py").write_text("import jaxmdp as jm\nbuild = jm.adaptive.thompson\n")
    jm.io.write_pomdp("my-model.pomdp", jm.zoo.tiger(), discount=0.95)
    for name in re.findall(r"\S+\.csv", line):
        (files.write_log if line.startswith("learn") else files.write_log_of_states)(name, 3000)
    result = CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)
    assert result.exit_code == 0, result.stderr


def test_the_line_that_turns_on_every_core():
    (block,) = re.findall(r"```python\n(import .*?)```", TEXT, re.DOTALL)
    check = "import jaxmdp; assert jax.device_count() == os.cpu_count()"
    subprocess.run([sys.executable, "-c", block + check], check=True)


def test_every_link_leads_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
