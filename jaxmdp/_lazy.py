"""Public names that are loaded on first use, so that a command loads only what it needs."""

import importlib.util
import sys
from collections.abc import Callable
from typing import Any


def lazily(package: str, *homes: str) -> Callable[[str], Any]:
    """A module `__getattr__` that looks for each name of `__all__` in the `homes`, in turn."""

    def find(name: str) -> Any:
        module = sys.modules[package]
        if name not in module.__all__:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        if importlib.util.find_spec(f"{package}.{name}"):
            return importlib.import_module(f"{package}.{name}")
        found = (importlib.import_module(f"{package}.{home}") for home in homes)
        return vars(module).setdefault(name, next(vars(m)[name] for m in found if name in vars(m)))

    return find
