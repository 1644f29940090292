"""Gathers the commands, and turns failures into messages and exit codes."""

import gc
import sys
from typing import Annotated

import typer

from paratune import __version__
from paratune.commands.catalog import Commands, new_app
from paratune.commands.command import Prepared
from paratune.commands.printing import (
    log_to_standard_error,
    print_message,
    showing_progress,
    summarise,
)
from paratune.errors import InputError, ParatuneError, Stopped
from paratune.stopping import stop_on_signals
from paratune.storage.destination import named_paths
from paratune.storage.local import LocalPath
from paratune.storage.task import Task


def _execute(prepared: object, **_options: object) -> None:
    if isinstance(prepared, Prepared):
        _refuse_printing_into_input(prepared.task)
        with showing_progress():
            result = prepared.action()
        summarise(result)


def _refuse_printing_into_input(task: Task) -> None:
    """`decode --input f >> f` would translate its own output, and `> f` has already emptied f."""
    if not (output := LocalPath("/dev/stdout").identity()):
        return
    for path in (path for item in task.inputs() for path in named_paths(item)):
        if LocalPath(path).identity() == output:
            raise InputError(
                f"Standard output goes to {path}, which is an input of this command. "
                "Redirect it to another file."
            )


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"paratune {__version__}")
        raise typer.Exit


app = new_app(cls=Commands, add_completion=True)


@app.callback(result_callback=_execute)
def _paratune(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version)
    ] = False,
) -> None:
    """Build a machine translation system and tune it on the references you choose.

    \b
    paratune run demo --out runs/demo
    """


def main() -> None:
    gc.set_threshold(100_000)  # Text makes millions of objects, and hardly any cycles.
    log_to_standard_error()
    stop_on_signals()
    try:
        app(prog_name="paratune")
    except Stopped as stop:
        print("Stopped. Run the same command again to go on.", file=sys.stderr)
        sys.exit(stop.exit_code)
    except ParatuneError as error:
        print_message(f"Error: {error}")
        sys.exit(error.exit_code)
    except OSError as error:
        print_message(f"Error: {error}")
        sys.exit(1)
    finally:
        gc.freeze()  # Otherwise Python would visit every object again as it exits.
