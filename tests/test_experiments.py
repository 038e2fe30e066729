import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.parametrize(
    ("name", "files"),
    [
        ("li_hu", {"table-1.csv", "figure-1.png", "figure-2.png"}),
        ("liu_li_liu", {"rewards.csv", "figure-2-cheese.png"}),
    ],
)
def test_the_small_reproductions_write_their_files(name, files, tmp_path):
    command = [sys.executable, "-m", f"experiments.{name}", "--small", "--out", tmp_path]
    subprocess.run(command, cwd=Path(__file__).parents[1], check=True)
    assert {path.name for path in tmp_path.iterdir()} == files
