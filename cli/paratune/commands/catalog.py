"""The commands. Each one's module is imported only when it is used, so that all start quickly."""

import importlib
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

import typer
from typer.core import TyperCommand, TyperGroup

from paratune.commands.command import Command
from paratune.commands.groups import with_groups
from paratune.errors import InputError, unknown_name

if TYPE_CHECKING:
    from paratune.storage.task import Task


class _Entry(NamedTuple):
    module: str
    summary: str
    actions: tuple[str, ...] = ()  # The subcommands, if it has any.
    is_stage: bool = True  # A stage can be a step of a pipeline.


_SECTIONS = {
    "The recipe": {
        "clean": _Entry("clean", "Filter a parallel corpus."),
        "backtranslate": _Entry("backtranslate", "Make a synthetic corpus from monolingual text."),
        "train": _Entry("train", "Train a Transformer."),
        "finetune": _Entry("train", "Go on training a model on trusted text."),
        "decode": _Entry("decode", "Translate text, XLIFF or PO, or make n-best lists."),
        "rerank": _Entry(
            "rerank",
            "Tune weights that pick among candidates, and export the result.",
            ("pool", "features", "tune", "apply", "export"),
        ),
        "score": _Entry("score", "Score systems, and test whether they really differ."),
    },
    "You have translations": {
        "human": _Entry("human", "Have people rate systems.", ("export", "analyse")),
        "paraphrase": _Entry(
            "paraphrase", "Collect paraphrased references.", ("export", "import_")
        ),
    },
    "You have a model": {
        "reevaluate": _Entry(
            "reevaluate", "Score the current model, and fail on a drop.", is_stage=False
        ),
        "distil": _Entry(
            "distil", "Compare a student with its teacher, or export it.", ("report", "export")
        ),
        "lm": _Entry("lm", "Build an n-gram language model to rerank with."),
    },
    "You have a corpus, or want one": {
        "select": _Entry("assemble", "Convert, concatenate, slice or sample corpora."),
        "join": _Entry("assemble", "Make a joint test set from two directions."),
        "vocab": _Entry("encode", "Learn a subword vocabulary."),
        "encode": _Entry("encode", "Turn a corpus into subword ids for training."),
        "fetch": _Entry("fetch", "Download public data sets.", is_stage=False),
        "demo-data": _Entry("fetch", "Generate the demo's toy English and German."),
    },
    "You have a pipeline": {
        "run": _Entry("run", "Run a pipeline on this machine.", is_stage=False),
        "status": _Entry("run", "Show how far a pipeline has come.", is_stage=False),
        "compare": _Entry(
            "compare", "Show what differs between two runs, and their scores.", is_stage=False
        ),
        "program": _Entry("program", "Run a program of your own as a cached step."),
        "schema": _Entry(
            "run", "Print the JSON Schema of pipeline files, for editors.", is_stage=False
        ),
    },
    "You have a cluster": {
        "render": _Entry(
            "cluster", "Print the Kubernetes manifests that run a pipeline.", is_stage=False
        ),
        "controller": _Entry(
            "cluster", "Run a pipeline's steps as Jobs, inside a cluster.", is_stage=False
        ),
    },
}
_COMMANDS = {name: entry for section in _SECTIONS.values() for name, entry in section.items()}
_STAGES = {name: entry for name, entry in _COMMANDS.items() if entry.is_stage}


def new_app(**settings: Any) -> typer.Typer:
    # Help is plain text, since importing rich would double the time that it takes.
    return typer.Typer(
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        no_args_is_help=True,
        context_settings={"max_content_width": 100},
        **{"add_completion": False, **settings},
    )


class Commands(TyperGroup):
    def __init__(self, **settings: Any) -> None:
        listed = [TyperCommand(name, help=entry.summary) for name, entry in _COMMANDS.items()]
        super().__init__(**{**settings, "commands": listed})

    def resolve_command(self, ctx: Any, args: list[str]) -> tuple[str | None, Any, list[str]]:
        name, _, rest = super().resolve_command(ctx, args)
        return name, name and _load(name), rest

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, _COMMANDS))
        for heading, section in _SECTIONS.items():
            with formatter.section(heading):
                formatter.write_dl([(n.ljust(width), each.summary) for n, each in section.items()])


@cache
def _load(name: str) -> Any:
    entry = _COMMANDS[name]
    module = importlib.import_module(f"paratune.commands.{entry.module}")
    example = f"\b\nparatune {name} {''.join(entry.actions[:1])} --help"
    app = new_app(help=f"{entry.summary}\n\n{example}") if entry.actions else new_app()
    for action in entry.actions or [name]:
        function = with_groups(getattr(module, action.replace("-", "_")))
        app.command(action.rstrip("_"), cls=Command)(function)
    return typer.main.get_command(app)


def stage_names() -> list[str]:
    return [
        f"{name} {action.rstrip('_')}".strip()
        for name, entry in _STAGES.items()
        for action in entry.actions or [""]
    ]


def read_task(arguments: Sequence[str]) -> "Task":
    """Returns the task that a command line asks for. Nothing is run, and no file is opened."""
    name, *rest = arguments
    if name not in _STAGES:
        raise InputError(unknown_name("command", name, _STAGES))
    try:
        with _load(name).make_context(name, rest, help_option_names=[]) as context:
            task: Task = context.command.invoke(context).task
    except typer.TyperException as error:
        raise InputError(error.format_message()) from error
    return task
