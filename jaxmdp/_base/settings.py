"""Passing settings by name."""

import inspect
import itertools
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import jax
import numpy as np

from jaxmdp._base.checks import check_choice


def settings_of(function: Callable[..., Any]) -> list[str]:
    """The names of the parameters of `function` that are optional or keyword-only."""
    parameters = inspect.signature(function).parameters.values()
    return [p.name for p in parameters if p.kind is p.KEYWORD_ONLY or p.default is not p.empty]


def accepted(function: Callable[..., Any], settings: Mapping[str, Any]) -> dict[str, Any]:
    """Those of `settings` that `function` takes."""
    return {name: settings[name] for name in settings_of(function) if name in settings}


def check_settings(
    settings: Mapping[str, Any], *functions: Callable[..., Any], without: Collection[str] = ()
) -> None:
    """Refuse a setting that none of the `functions` takes, or that is among `without`."""
    known = {name: None for f in functions for name in settings_of(f) if name not in without}
    for name in settings:
        check_choice("setting", name, known)


def combinations(
    settings: Sequence[Mapping[str, Any]] | Mapping[str, Sequence[Any]],
) -> list[Mapping[str, Any]]:
    if isinstance(settings, Mapping):
        choices = [
            values if isinstance(values, Sequence | np.ndarray | jax.Array) else [values]
            for values in settings.values()
        ]
        settings = [
            dict(zip(settings, values, strict=True)) for values in itertools.product(*choices)
        ]
    if len(settings) == 0 or not all(isinstance(setting, Mapping) for setting in settings):
        raise ValueError("settings must be like [{'bias': 1}, {'bias': 2}] or {'bias': [1, 2]}")
    return list(settings)
