"""What every command does with its results and its errors."""

import hashlib
import json
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

import jax
import typer

from jaxmdp import io
from jaxmdp.io.atomic import replacing

FORMAT_VERSION = 1
_MOST_SEEDS_IN_A_TABLE = 10_000
_RESULTS, _CHECKPOINTS, _REQUEST = "results.json", "jaxmdp-checkpoints", "request.json"


@contextmanager
def errors_as_messages(as_json: bool) -> Iterator[None]:
    """End on bad input with one message and status 1."""
    try:
        yield
    except (ValueError, TypeError, OSError, RuntimeError, MemoryError) as error:
        named = isinstance(error, OSError) and error.filename
        message = f"{error.filename}: {error.strerror}" if named else str(error)  # type: ignore[union-attr]
        if as_json:
            typer.echo(_document({"message": message}, "error"))
        typer.echo(f"error: {message}", err=True)
        raise typer.Exit(1) from None


def claim(out: Path | None, request: dict[str, Any]) -> None:
    """Make `out` before any work is done, unless it holds the work of another request."""
    if out is None:
        return
    out.mkdir(parents=True, exist_ok=True)
    for path in (out / _RESULTS, out / _CHECKPOINTS / _REQUEST):
        if path.exists():
            try:
                earlier = json.loads(path.read_bytes())["request"]
            except (ValueError, KeyError, TypeError):
                earlier = None
            if earlier != json.loads(json.dumps(request)):
                raise ValueError(f"{path} holds other results; give --out another folder")


def checkpointing(out: Path | None, request: dict[str, Any]) -> AbstractContextManager[None]:
    """`claim` the folder, and keep checkpoints in it until the results are published."""
    claim(out, request)
    if out is None:
        return nullcontext()

    def stake() -> None:
        claim(out, request)
        if not (out / _CHECKPOINTS / _REQUEST).exists():
            _write(out / _CHECKPOINTS / _REQUEST, _document({"request": request}, "running"))

    return io.resumable(out / _CHECKPOINTS, before_saving=stake)


def checksums(*names: str) -> dict[str, str]:
    """Of those `names` that are files, or functions in files."""
    paths = (name.rpartition(":")[0] if ".py:" in name else name for name in names)
    return {path: _checksum(Path(path)) for path in paths if Path(path).is_file()}


def _checksum(path: Path) -> str:
    """So that a request names a file's contents, and not only its place."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def publish(
    results: dict[str, Any],
    as_json: bool,
    out: Path | None = None,
    figures: dict[str, Any] | None = None,
    whole: Any = None,
) -> None:
    """Print `results` if JSON was asked for, and save them with the `figures` under `out`.

    The `whole` result, if given, is saved too: to load, and as a table if that is not huge.
    """
    text = _document(results, "ok") if as_json or out else ""
    if out is not None and jax.process_index() == 0:
        claim(out, results["request"])
        for name, axes in (figures or {}).items():
            with replacing(out / f"{name}.png") as file:
                axes.figure.savefig(file, format="png")
        if whole is not None:
            io.save(
                out / "results.npz",
                whole,
                settings=results["request"],
                key=results["request"]["key"],
            )
            if results["request"]["seeds"] <= _MOST_SEEDS_IN_A_TABLE:
                io.write_csv(out / "results.csv", whole)
        _write(out / _RESULTS, text)
        shutil.rmtree(out / _CHECKPOINTS, ignore_errors=True)
    if as_json:
        typer.echo(text)


def _write(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text.encode() + b"\n")


def _document(results: dict[str, Any], status: str) -> str:
    document = {"format_version": FORMAT_VERSION, "status": status, **results}
    return json.dumps(document, default=lambda array: array.tolist(), allow_nan=False)
