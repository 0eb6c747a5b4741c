"""The `bayeslr` command."""

import atexit
import gc
from importlib import import_module
from typing import Any

import click

from bayeslr import __version__
from bayeslr.errors import InputError

COMMANDS = (
    "demo",
    "compare",
    "fit",
    "prior",
    "experts",
    "sensitivity",
    "validate",
    "rank",
    "evaluate",
    "calibrate",
    "study",
    "fire",
)


class _BadInput(click.ClickException):
    exit_code = 2


class _Commands(click.Group):
    """Finds each command as `command` in the module of its name."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"bayeslr.cli.{cmd_name}").command if cmd_name in COMMANDS else None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except InputError as error:
            raise _BadInput(str(error)) from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(__version__, prog_name="bayeslr")
def main() -> None:
    """Say how strongly measurements support "same source" over "different sources"."""


def run() -> None:
    """Start the command in a process of its own."""
    # Collecting garbage among the big libraries' objects, at import and at exit, takes a fifth of a run.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    main()
