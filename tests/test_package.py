import ast
import subprocess
import sys
from pathlib import Path

import jaxmdp as jm

PACKAGE = Path(jm.__file__).parent
LAYERS = [
    {"_base", "_lazy"},
    {"models"},
    {"exact"},
    {"runner", "sensitivity"},
    {"adaptive", "psr", "zoo", "testing"},
    {"io", "report"},
    {"cli"},
    {"__init__", "__main__"},
]
LEVEL = {name: level for level, layer in enumerate(LAYERS) for name in layer}


def imported_parts(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            assert not getattr(node, "level", 0), f"{path} has a relative import"
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for alias in node.names:
                package, part, *_ = f"{prefix}{alias.name}.".split(".")
                if package == "jaxmdp":
                    yield part


def test_imports_run_one_way():
    for path in PACKAGE.rglob("*.py"):
        own = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for part in set(imported_parts(path)) - {own}:
            assert LEVEL[part] < LEVEL[own], f"{path} imports {part}"


def test_import_is_light_and_starts_no_backend():
    # Setting the number of devices fails once a backend has started.
    program = (
        "import sys, jax, jaxmdp; jax.config.update('jax_num_cpu_devices', 3);"
        "print(jax.config.jax_enable_x64, {'pandas', 'matplotlib', 'rich'} & set(sys.modules))"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "False set()"
    )


def test_every_public_name_is_in_the_manual():
    manual = (PACKAGE.parent / "docs" / "api.md").read_text("utf-8")
    modules = [jm, jm.adaptive, jm.psr, jm.sensitivity, jm.zoo, jm.io, jm.report, jm.testing]
    assert [name for module in modules for name in module.__all__ if f"{name}`" not in manual] == []
