import json
import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from datetime import timedelta
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from paratune.commands.catalog import read_task, stage_names
from paratune.commands.groups import Group
from paratune.commands.options import Json, count, flag, option
from paratune.commands.printing import print_lines, progress_bars
from paratune.storage.locate import locate
from paratune.storage.result import open_result

if TYPE_CHECKING:
    from paratune.pipeline.plan import Plan
    from paratune.pipeline.record import Record
    from paratune.pipeline.runner import Executor

logger = logging.getLogger(__name__)
Pipeline = Annotated[
    str, Argument(metavar="PIPELINE", help="A YAML file, or a bundled name such as demo.")
]
Settings = Annotated[list[str] | None, option("NAME=VALUE", "Set a parameter.", "--set")]
UseAnyFolder = Annotated[
    bool,
    flag(
        "--force",
        "Let steps write into folders that this pipeline did not make.",
        rich_help_panel="Replacing a result",
    ),
]


def _recomputed(
    recompute: Annotated[bool, flag("--recompute", "Compute every step's result again.")] = False,
    recompute_step: Annotated[
        list[str] | None, option("NAME", "Compute this step's result again. NAME may hold a *.")
    ] = None,
) -> tuple[str, ...]:
    return ("*",) if recompute else tuple(recompute_step or ())


Recomputed = Annotated[tuple[str, ...], Group(_recomputed, "Replacing a result")]


def run(
    pipeline: Pipeline,
    out: Annotated[str, option("DIR", "A folder or bucket URL. Each step gets a folder in it.")],
    recomputed: Recomputed,
    settings: Settings = None,
    cores: Annotated[int | None, count("How many cores to use. The default is all.")] = None,
    dry_run: Annotated[bool, flag("--dry-run", "Only check it and print its commands.")] = False,
    force: UseAnyFolder = False,
) -> None:
    """Run a pipeline. A step reruns only if its options, inputs or method changed.

    \b
    paratune run demo --out runs/demo
    """
    from paratune.pipeline.local import LocalExecutor

    plan = checked_plan(pipeline, settings, out, force).recomputing(recomputed)
    if dry_run:
        print_lines(_commands(plan))
    else:
        execute(plan, LocalExecutor(plan, cores))


def checked_plan(
    pipeline: str,
    settings: list[str] | None,
    out: str,
    force: bool,
    check_first: Callable[["Plan"], None] = lambda _: None,
) -> "Plan":
    from paratune.pipeline.files import load_pipeline
    from paratune.pipeline.plan import claim_folders, make_plan

    plan = make_plan(load_pipeline(pipeline, settings or ()), out, read_task)
    check_first(plan)
    plan.check_inputs()
    return claim_folders(plan, force)


def execute(plan: "Plan", executor: "Executor") -> None:
    from paratune.pipeline.runner import Run

    if plan.description:
        logger.info("%s\n", plan.description)
    with _bars(plan) as draw:
        Run(plan, executor).execute(draw)
    for step in (plan.steps[name] for name in plan.tasks):  # This is the order of the file.
        if step.fields.show:
            content = open_result(locate(step.out)).read(step.fields.show)
            print_lines(["", content.decode(errors="replace").rstrip()])


def _commands(plan: "Plan") -> Iterator[str]:
    stale = plan.stale_steps()
    for name, step in plan.steps.items():
        yield f"# {name}: {'to run' if name in stale else 'up to date'}"
        yield step.command_line()


@contextmanager
def _bars(plan: "Plan") -> Iterator[Callable[["Record"], None]]:
    from paratune.pipeline.record import step_progress

    if not sys.stderr.isatty():
        yield lambda _: None
        return
    with progress_bars() as bars:
        overall = bars.add_task("", total=len(plan.steps))
        shown = {n: bars.add_task(n, total=None, start=False, visible=False) for n in plan.steps}

        drawn = 0.0

        def draw(record: "Record") -> None:
            nonlocal drawn
            if time.monotonic() - drawn < 0.5:  # Reading progress from a bucket takes time.
                return
            drawn = time.monotonic()
            done = sum(step.finished for step in record.steps.values())
            bars.update(overall, description=f"{done}/{len(plan.steps)} steps", completed=done)
            for name, bar in shown.items():
                running = record.steps[name].state == "running"
                bars.update(bar, visible=running)
                if running:
                    bars.start_task(bar)
                if running and (at := step_progress(locate(plan.steps[name].out))):
                    bars.update(bar, description=f"{name}: {at}", completed=at.done, total=at.total)

        yield draw


def schema() -> None:
    """Print the JSON Schema of pipeline files, for editors.

    \b
    paratune schema > pipeline.schema.json
    """
    from paratune.pipeline.schema import json_schema

    print_lines([json.dumps(json_schema(stage_names()), indent=1)])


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
