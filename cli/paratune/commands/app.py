"""Gathers the commands, and turns failures into messages and exit codes."""

import sys
from typing import Annotated

import typer

from paratune import __version__
from paratune.commands import cluster, fetch, reevaluate, run, status
from paratune.commands.catalog import add_stages, new_app
from paratune.commands.groups import with_groups
from paratune.commands.prepared import Prepared
from paratune.commands.printing import (
    log_to_standard_error,
    print_message,
    showing_progress,
    summarise,
)
from paratune.errors import ParatuneError, Stopped
from paratune.stopping import stop_on_signals
from paratune.storage.result import Result


def _execute(prepared: object, **_options: object) -> None:
    if isinstance(prepared, Prepared):
        with showing_progress():
            result = prepared.action()
        if isinstance(result, Result):
            summarise(result)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"paratune {__version__}")
        raise typer.Exit


app = new_app()


@app.callback(result_callback=_execute)
def _paratune(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version)
    ] = False,
) -> None:
    """Build a machine translation system and tune it on the references you choose."""


add_stages(app)
for _command in (
    run.run,
    status.status,
    cluster.render,
    cluster.controller,
    reevaluate.reevaluate,
    fetch.fetch,
):
    app.command()(with_groups(_command))


def main() -> None:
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
