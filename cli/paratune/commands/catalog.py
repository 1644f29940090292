"""The commands that can be steps of a pipeline."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import typer

from paratune.commands import (
    assemble,
    backtranslate,
    clean,
    decode,
    demo_data,
    finetune,
    human,
    lm,
    paraphrase,
    rerank,
    score,
    train,
    vocab,
)
from paratune.commands.groups import with_groups
from paratune.errors import InputError
from paratune.storage.task import Task

_GROUPS: dict[str, tuple[str, list[Callable[..., object]]]] = {
    "rerank": (
        "Rerank n-best lists with tuned feature weights.",
        [rerank.pool, rerank.features, rerank.tune, rerank.apply],
    ),
    "paraphrase": ("Collect paraphrased references.", [paraphrase.export, paraphrase.import_]),
    "human": ("Have people compare two systems.", [human.export, human.analyse]),
}


def new_app() -> typer.Typer:
    # Plain help, since importing rich would double the time that it takes.
    return typer.Typer(
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        add_completion=False,
        no_args_is_help=True,
        context_settings={"max_content_width": 100},
    )


def add_stages(app: typer.Typer) -> None:
    for stage in (
        clean.clean,
        backtranslate.backtranslate,
        train.train,
        finetune.finetune,
        decode.decode,
        score.score,
        vocab.vocab,
        lm.lm,
        assemble.select,
        assemble.join,
        demo_data.demo_data,
    ):
        app.command()(with_groups(stage))
    for name, (description, actions) in _GROUPS.items():
        group = new_app()
        for action in actions:
            group.command(action.__name__.rstrip("_"))(with_groups(action))
        app.add_typer(group, name=name, help=description)


@cache
def _stages() -> Any:
    app = new_app()
    add_stages(app)
    return typer.main.get_command(app)


def read_task(arguments: Sequence[str]) -> Task:
    """What a command line asks for. Nothing is run, and no file is opened."""
    try:
        with _stages().make_context("paratune", list(arguments), help_option_names=[]) as context:
            task: Task = _stages().invoke(context).task
    except typer.TyperException as error:
        raise InputError(error.format_message()) from error
    return task
