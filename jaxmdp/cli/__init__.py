"""The `jaxmdp` command. A command's module, and JAX with it, is loaded only when it is run."""

import gc
import importlib
from typing import Any

import typer
from typer.core import TyperGroup

from jaxmdp.cli.machine import configure

COMMANDS = {
    "control": "Control a family's MDP while learning its parameter.",
    "fit": "Estimate a family's parameter from a log of states.",
    "learn": "Learn a model from a log of observations, and plan in it.",
    "psr": "Learn a model from random actions, and plan in it.",
    "solve": "Plan on a known MDP or POMDP.",
    "sensitivity": "Show how the optimal cost and policy move with the parameter.",
    "info": "Show a model's sizes and names.",
}
_PLAIN: dict[str, Any] = {
    "add_completion": False,
    "pretty_exceptions_enable": False,
    "rich_markup_mode": None,
}


class _Lazy(TyperGroup):
    def resolve_command(self, context: Any, words: list[str]) -> Any:
        name, command, rest = super().resolve_command(context, words)
        if name in COMMANDS:
            if context.obj is not None:
                context.obj()
            single = typer.Typer(**_PLAIN)
            module = importlib.import_module(f"jaxmdp.cli.{name}")
            single.command(name, help=COMMANDS[name])(getattr(module, name))
            command = typer.main.get_command(single)
        return name, command, rest


app = typer.Typer(
    cls=_Lazy,
    help="Control finite Markov processes that you do not fully know.",
    no_args_is_help=True,
    **_PLAIN,
)
for _name, _summary in COMMANDS.items():
    app.command(_name, help=_summary)(lambda: None)


def main() -> None:
    # Importing and tracing make many objects and little garbage.
    gc.set_threshold(200_000, 50, 50)
    try:
        app(prog_name="jaxmdp", obj=configure)
    finally:
        gc.freeze()
