import json
from dataclasses import asdict
from datetime import timedelta
from typing import Annotated

from typer import Argument

from paratune.commands.options import Json
from paratune.commands.printing import print_lines
from paratune.storage.locate import locate


def status(
    folder: Annotated[str, Argument(metavar="DIR", help="The --out of a pipeline.")],
    as_json: Json = False,
) -> None:
    """Show how far a pipeline has come.

    \b
    paratune status runs/demo
    """
    from paratune.pipeline.record import read_status

    found = read_status(locate(folder))
    if as_json:
        print_lines([json.dumps(asdict(found), indent=2)])
        return
    width = max(len(step.name) for step in found.steps)
    for step in found.steps:
        detail = step.progress or ("" if step.seconds is None else _clock(step.seconds))
        print_lines([f"{step.name:{width}}  {step.state:8} {detail}".rstrip()])
    done = sum(step.state == "done" for step in found.steps)
    state = "silent: its runner seems to have died" if found.state == "silent" else found.state
    summary = f"{done} of {len(found.steps)} steps done after {_clock(found.seconds)} ({state})"
    print_lines(["", summary, *(step.error for step in found.steps if step.error)])


def _clock(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))
