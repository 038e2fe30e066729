"""Compiled programs kept on disk, so that a repeated command traces nothing."""

import contextlib
import hashlib
import os
import pickle
import platform
import sys
from pathlib import Path
from types import FunctionType
from typing import Any

import jax
import numpy as np
from jax.experimental.serialize_executable import deserialize_and_load, serialize

from jaxmdp._base.compiling import Program
from jaxmdp.io.atomic import replacing
from jaxmdp.runner.seeds import Layout

_MOST_BYTES = 2**30
_LEAST_CACHED = "jax_persistent_cache_min_compile_time_secs"


class _Foreign(Exception):
    """A user's function can change while its name stays, so what uses it is traced anew."""


class Store:
    """Programs in `folder`, found by name, by their arguments' shapes and by the installation."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._loaded = folder, dict[str, Any]()
        files = sorted(Path(__file__).parents[1].rglob("*.py"))
        sources = [(str(path), path.stat().st_mtime_ns, path.stat().st_size) for path in files]
        settings = sorted(
            pair
            for pair in os.environ.items()
            if pair[0].startswith(("JAX_", "XLA_")) and "LOG" not in pair[0]
        )
        self._setting = _digest(sources, settings, jax.__version__, sys.version, platform.node())

    def __call__(self, program: Program, static: dict[int, Any], dynamic: list[Any]) -> Any:
        args = list(dynamic)
        for place, value in sorted(static.items()):
            args.insert(place, value)
        leaves, structure = jax.tree.flatten(dynamic)
        shapes = [(jax.typeof(leaf), _placement(leaf)) for leaf in leaves]
        try:
            parts = _describe((program.function, tuple(static.values()), structure))
        except _Foreign:
            return program.jitted(*args)
        name = _digest(
            self._setting, parts, shapes, jax.devices(), jax.config.values["jax_enable_x64"]
        )
        if name not in self._loaded:
            path = self._folder / f"{name}.program"
            self._loaded[name] = _load(path, dynamic) or self._compile(path, program, args)
        return self._loaded[name](*dynamic)

    def _compile(self, path: Path, program: Program, args: list[Any]) -> Any:
        lowered = program.jitted.lower(*args)
        compiled = _compile_afresh(lowered)
        # A program that cannot be kept costs only time.
        with contextlib.suppress(Exception):
            devices = [device.id for device in compiled.runtime_executable().local_devices()]
            code, _, outputs = serialize(compiled)
            self._folder.mkdir(parents=True, exist_ok=True, mode=0o700)
            with replacing(path) as file:
                pickle.dump((code, outputs, devices, "lapack_" in lowered.as_text()), file)
            self._make_room()
        return compiled

    def _make_room(self) -> None:
        """Delete the oldest programs beyond the limit."""
        total, files = 0, [(path.stat(), path) for path in self._folder.glob("*.program")]
        for status, path in sorted(files, key=lambda pair: -pair[0].st_mtime):
            if (total := total + status.st_size) > _MOST_BYTES:
                path.unlink()


def _compile_afresh(lowered: Any) -> Any:
    """Compile past JAX's cache, since what comes out of that loses its code when serialised."""
    least = jax.config.values[_LEAST_CACHED]
    jax.config.update(_LEAST_CACHED, float("inf"))
    try:
        # Naming an option, even at its default, gives a key that nothing else is stored under.
        return lowered.compile({"xla_cpu_enable_fast_math": False})
    finally:
        jax.config.update(_LEAST_CACHED, least)


def _load(path: Path, dynamic: list[Any]) -> Any:
    try:
        code, outputs, ids, needs_lapack = pickle.loads(path.read_bytes())
        if needs_lapack:
            # Lowering any LAPACK call is what makes JAX load them all.
            jax.jit(jax.lax.linalg.cholesky).lower(np.eye(1))
        inputs, devices = jax.tree.structure((tuple(dynamic), {})), jax.devices()
        return deserialize_and_load(
            code, inputs, outputs, execution_devices=[devices[i] for i in ids]
        )
    except Exception:
        return None


def _placement(leaf: Any) -> Any:
    return (
        repr((leaf.sharding, sorted(d.id for d in leaf.devices())))
        if getattr(leaf, "committed", False)
        else None
    )


def _describe(value: Any) -> Any:
    """`value` in terms that are the same in every process."""
    if isinstance(value, jax.tree_util.PyTreeDef):
        return _describe((value.node_data(), value.children()))
    if isinstance(value, tuple | list):
        return [_describe(item) for item in value]
    if isinstance(value, type | FunctionType):
        own = value.__module__.split(".")[0] in ("jaxmdp", "builtins")
        if not own or "<" in value.__qualname__:
            raise _Foreign
        return value.__module__, value.__qualname__
    if value is None or isinstance(value, str | int | float | Layout):
        return repr(value)
    raise _Foreign


def _digest(*parts: Any) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()
