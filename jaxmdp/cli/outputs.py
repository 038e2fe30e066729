"""What every command does with its results and its errors."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import typer

FORMAT_VERSION = 1
_RESULTS = "results.json"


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
    """Make `out` before any work is done, unless it holds the results of another request."""
    if out is None:
        return
    out.mkdir(parents=True, exist_ok=True)
    if (path := out / _RESULTS).exists():
        try:
            earlier = json.loads(path.read_bytes())["request"]
        except (ValueError, KeyError, TypeError):
            earlier = None
        if earlier != json.loads(json.dumps(request)):
            raise ValueError(f"{path} holds other results; give --out another folder")


def checksum(path: Path) -> str:
    """So that a request names a file's contents, and not only its place."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def publish(
    results: dict[str, Any],
    as_json: bool,
    out: Path | None = None,
    figures: dict[str, Any] | None = None,
) -> None:
    """Print `results` if JSON was asked for, and save them with the `figures` under `out`."""
    text = _document(results, "ok")
    if out is not None:
        partial = out / f"{_RESULTS}.partial"
        partial.write_text(text + "\n", "utf-8")
        partial.replace(out / _RESULTS)
        for name, axes in (figures or {}).items():
            axes.figure.savefig(out / f"{name}.png")
    if as_json:
        typer.echo(text)


def _document(results: dict[str, Any], status: str) -> str:
    document = {"format_version": FORMAT_VERSION, "status": status, **results}
    return json.dumps(document, default=lambda array: array.tolist(), allow_nan=False)
