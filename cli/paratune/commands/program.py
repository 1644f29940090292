from typing import Annotated, Literal

from typer import Argument, Option

from paratune.commands.command import Prepared
from paratune.commands.options import OutFolder, option
from paratune.pipeline.program import (
    ProgramTask,
    fetch_inputs,
    named_inputs,
    run_program,
    store_outputs,
)

_STAGES = {"all": run_program, "inputs": fetch_inputs, "outputs": store_outputs}


def program(
    arguments: Annotated[
        list[str], Argument(metavar="-- PROGRAM [ARGUMENT]...", help="No shell reads these.")
    ],
    out: OutFolder,
    inputs: Annotated[
        list[str] | None,
        option("[NAME=]PATH", "A file or folder to copy to where the program runs.", "--input"),
    ] = None,
    image: Annotated[
        str | None, option("NAME", "Run the program in this image, with docker or podman.")
    ] = None,
    stage: Annotated[Literal["all", "inputs", "outputs"], Option(hidden=True)] = "all",
) -> Prepared:
    """Run a program of your own, unless its result is stored.

    It runs in a new folder that holds its inputs. What it writes into out/ there becomes --out.

    \b
    paratune program --input news.de --out sorted -- sort -u news.de -o out/news.de
    """
    task = ProgramTask(tuple(arguments), named_inputs(inputs or []), image)
    return Prepared(task, lambda: _STAGES[stage](task, out))
