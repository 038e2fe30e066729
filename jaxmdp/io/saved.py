"""Saved files: a NumPy .npz archive of named arrays and a JSON header. No pickle."""

import json
import zipfile
from collections.abc import Mapping
from dataclasses import asdict
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxmdp._base import Array
from jaxmdp.io.atomic import replacing
from jaxmdp.io.records import flatten, rebuild
from jaxmdp.models import Labels
from jaxmdp.runner import Agent, Online
from jaxmdp.runner.saving import like, plain

FORMAT_VERSION = 1


def save(
    path: str | PathLike[str],
    value: Any,
    *,
    settings: Mapping[str, Any] | None = None,
    key: Array = None,
) -> None:
    """Write a model, a log, a partition, a result of solving, running or learning, or an `Online`.

    The `settings` and `key` that made it, and the libraries' versions, go into the header.
    An earlier file is replaced only once this one is whole.
    """
    arrays: dict[str, Any] = {}
    header: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        "versions": {name: version(name) for name in ("jaxmdp", "jax", "numpy")},
        "settings": settings and dict(settings),
        "key": key if key is None else plain(key),
    }
    if isinstance(value, Online):
        arrays = {name: plain(leaf) for name, leaf in _named(value.snapshot())}
        header |= {
            "kind": "online",
            "agent": _kind(value.agent),
            "signature": _signature(value.agent),
            "labels": value.labels and asdict(value.labels),
        }
    else:
        header |= {"kind": "record", "value": flatten(value, "value", arrays)}
    with replacing(path) as file:
        np.savez(
            file,
            allow_pickle=False,
            header=json.dumps(header, default=lambda leaf: leaf.tolist()),
            **arrays,
        )


def load(path: str | PathLike[str], agent: Agent | None = None) -> Any:
    """What was saved. A file holds no code, so an `Online` needs its `agent` built again."""
    header, arrays = _read(path)
    if header["kind"] == "record":
        return rebuild(header["value"], arrays)
    if agent is None:
        raise ValueError(f"{path} holds the state of a {header['agent']}; pass that agent too")
    return _resumed(path, header, arrays, agent)


def read_header(path: str | PathLike[str]) -> dict[str, Any]:
    """A saved file's `format_version`, `versions`, `settings` and `key`."""
    header = _read(path)[0]
    return {name: header.get(name) for name in ("format_version", "versions", "settings", "key")}


def _read(path: str | PathLike[str]) -> tuple[dict[str, Any], dict[str, Array]]:
    try:
        with Path(path).open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
            arrays = dict(archive)
        header = json.loads(arrays.pop("header").item())
        number = header["format_version"]
    except (zipfile.BadZipFile, KeyError, ValueError, EOFError) as error:
        raise ValueError(f"{path} is not a whole file of jaxmdp.io.save") from error
    if number > FORMAT_VERSION:
        raise ValueError(f"{path} has format {number}; update jaxmdp to read it")
    return header, arrays


def _resumed(path: Any, header: dict[str, Any], arrays: dict[str, Array], agent: Agent) -> Online:
    labels = header["labels"] and Labels(
        *(tuple(map(_hashable, names)) for names in header["labels"].values())
    )
    if header["agent"] != _kind(agent) or not _alike(header["signature"], _signature(agent)):
        raise ValueError(f"{path} was saved from another agent: its kind, model or grid differs")
    online = Online(agent, labels)
    template = online.snapshot()
    shapes = {name: plain(leaf).shape for name, leaf in _named(template)}
    if differing := set(shapes.items()) ^ {(name, array.shape) for name, array in arrays.items()}:
        raise ValueError(
            f"{path} was saved from an agent with other settings: see {min(differing)[0]}"
        )
    leaves = (like(leaf, arrays[name]) for name, leaf in _named(template))
    online.restore(jax.tree.unflatten(jax.tree.structure(template), leaves))
    return online


def _named(tree: Any) -> list[tuple[str, Array]]:
    paths = jax.tree.leaves_with_path(tree)
    return [(jax.tree_util.keystr(path, simple=True, separator="."), leaf) for path, leaf in paths]


def _kind(agent: Agent) -> str:
    return getattr(agent, "saved_as", type(agent).__name__)


def _signature(agent: Agent) -> list[float]:
    return [float(value) for value in getattr(agent, "signature", ())]


def _alike(one: list[float], other: list[float]) -> bool:
    return len(one) == len(other) and np.allclose(one, other, 1e-4, 1e-6)


def _hashable(name: Any) -> Any:
    return tuple(map(_hashable, name)) if isinstance(name, list) else name
