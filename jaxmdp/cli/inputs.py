"""Turning command-line words into models, functions and settings."""

import inspect
import runpy
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from jaxmdp import io, zoo
from jaxmdp._base import check_choice
from jaxmdp.io import ModelFile, read_pomdp
from jaxmdp.io.converters import LAYOUTS
from jaxmdp.models import Family

FamilyName = Annotated[
    str,
    typer.Argument(
        metavar="FAMILY", help=f"file.py:function, or one of: {', '.join(zoo.FAMILIES)}."
    ),
]
ModelName = Annotated[
    str,
    typer.Argument(
        metavar="MODEL", help=f"A .pomdp or .npz file, or one of: {', '.join(zoo.POMDPS)}."
    ),
]


def count_option(description: str) -> Any:
    """An option for a whole number, which may be written as 1e6."""

    def count(text: str) -> float:
        return int(float(text)) if float(text).is_integer() else float(text)

    return typer.Option(parser=count, metavar="N", help=description)


Seeds = Annotated[int, count_option("Independent runs.")]
Key = Annotated[int, typer.Option(min=0, max=2**63 - 1, help="The random seed.")]
# Every command takes a key, so that one script can drive them all.
IdleKey = Annotated[int, typer.Option(help="Has no effect on this command.")]
Out = Annotated[Path | None, typer.Option(metavar="DIR", help="Write results and figures here.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object instead of a table.")]
Layout = Annotated[
    str, typer.Option(metavar="NAME", help=f"Of an .npz file: {', '.join(LAYOUTS)}.")
]
Columns = Annotated[
    list[str] | None, typer.Option(metavar="ROLE=NAME", help="The log's own name for a column.")
]
PsrSettings = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="NAME=V", help="A learner's or planner's setting, such as max_rank."
    ),
]


def load_model(name: str, layout: str) -> ModelFile:
    if name in zoo.POMDPS:
        return ModelFile(zoo.POMDPS[name](), zoo.LABELS[name], "reward", zoo.DISCOUNT)
    if not Path(name).is_file():
        raise ValueError(
            f"{name!r} is neither a file nor a built-in model ({', '.join(zoo.POMDPS)})"
        )
    return io.read_npz(name, layout) if name.lower().endswith(".npz") else read_pomdp(name)


def load_family(name: str) -> Family:
    family: Any = load_function("family", name, zoo.FAMILIES)
    if not isinstance(family, Family):
        try:
            inspect.signature(family).bind()
        except TypeError:
            raise ValueError(
                f"{name} must take no arguments, and return jaxmdp.Family(make_mdp, lower, upper)"
            ) from None
        family = family()
    if not isinstance(family, Family):
        raise ValueError(f"{name} must return a jaxmdp.Family, not {type(family).__name__}")
    return family


def load_function(kind: str, name: str, built_in: dict[str, Any]) -> Callable[..., Any]:
    """A built-in function by its name, or a user's from `file.py:function`."""
    path, _, function = name.rpartition(":")
    if not path.endswith(".py"):
        check_choice(kind, name, [*built_in, "file.py:function"])
        return built_in[name]
    # As for a script, so that the file can import the modules beside it.
    sys.path.insert(0, str(Path(path).resolve().parent))
    found = runpy.run_path(path).get(function)
    if not callable(found):
        raise ValueError(f"{path} has no function {function!r}")
    return found


@contextmanager
def blaming(*names: str) -> Iterator[None]:
    """Report an exception that passed through a user's `file.py:function` with its line."""
    paths = {name.rpartition(":")[0] for name in names}
    try:
        yield
    except Exception as error:
        if isinstance(error, SyntaxError):
            raise ValueError(f"{error.filename}, line {error.lineno}: {error.msg}") from error
        frames = (traceback.extract_tb(e.__traceback__) for e in (error, error.__cause__) if e)
        for frame in reversed([frame for part in frames for frame in part]):
            if frame.filename in paths:
                cause = f"{type(error).__name__}: {error}".splitlines()[0]
                raise ValueError(f"{frame.filename}, line {frame.lineno}: {cause}") from error
        raise


def parse_theta(text: str) -> list[float]:
    try:
        return [float(part) for part in text.split(",")]
    except ValueError:
        raise ValueError(f"--theta takes numbers separated by commas, not {text!r}") from None


def parse_settings(assignments: list[str] | None) -> dict[str, Any]:
    """Each NAME=V as a value, and each NAME=V,V as a list."""
    settings = {}
    for assignment in assignments or []:
        name, _, text = assignment.partition("=")
        try:
            values = [_parse_value(part.strip().lower()) for part in text.split(",")]
        except ValueError:
            raise ValueError(
                f"--set takes NAME=V, where V is a number, true, false or a shape such as 32x16, "
                f"not {assignment!r}"
            ) from None
        settings[name.strip().replace("-", "_")] = values if len(values) > 1 else values[0]
    return settings


def single_settings(assignments: list[str] | None) -> dict[str, Any]:
    settings = parse_settings(assignments)
    for name, value in settings.items():
        if isinstance(value, list | tuple):
            raise ValueError(f"--set {name} takes one value here")
    return settings


def parse_columns(assignments: list[str] | None) -> dict[str, str]:
    return dict(text.partition("=")[::2] for text in assignments or [])


def parse_names(names: str | None) -> tuple[str, ...]:
    return tuple(name.strip() for name in names.split(",")) if names else ()


def _parse_value(text: str) -> Any:
    if text in ("true", "false"):
        return text == "true"
    if "x" in text:
        return tuple(map(int, text.split("x")))
    return int(text) if text.isdigit() else float(text)
