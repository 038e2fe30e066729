"""Passing settings by name."""

import inspect
from collections.abc import Callable, Collection, Mapping
from typing import Any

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
