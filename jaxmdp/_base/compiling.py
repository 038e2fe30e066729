"""`jax.jit`, with a place for the command line to keep whole programs between runs."""

import inspect
from collections.abc import Callable
from functools import partial, update_wrapper
from typing import Any, ClassVar

import jax

from jaxmdp._base.checks import is_concrete


class Program:
    """A jitted `function`, called with positional arguments.

    JAX's own cache spares only the compiling, and a small command spends longer on tracing. So
    if a `store` is set, a call on concrete values goes to `store(program, static, dynamic)`.
    """

    store: ClassVar[Callable[["Program", dict[int, Any], list[Any]], Any] | None] = None

    def __init__(self, function: Callable[..., Any], static: tuple[str, ...], **options: Any):
        self.function = function
        self.jitted = jax.jit(function, static_argnames=static, **options)
        self._static = [list(inspect.signature(function).parameters).index(name) for name in static]
        update_wrapper(self, function)

    def __call__(self, *args: Any) -> Any:
        if Program.store is None or not is_concrete(args):
            return self.jitted(*args)
        dynamic = [value for place, value in enumerate(args) if place not in self._static]
        return Program.store(self, {place: args[place] for place in self._static}, dynamic)


def program(*static: str, **options: Any) -> Callable[[Callable[..., Any]], Program]:
    """Make a `Program` whose `static` arguments are named; `options` go to `jax.jit`."""
    return partial(Program, static=static, **options)
