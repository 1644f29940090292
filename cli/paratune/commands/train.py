"""The commands `train` and `finetune`."""

from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Any

from typer import Option

from paratune.commands.command import Prepared
from paratune.commands.filter_options import Exclusions
from paratune.commands.groups import Group
from paratune.commands.options import (
    LanguagePair,
    ModelLanguages,
    OutFolder,
    Seed,
    count,
    flag,
    option,
)
from paratune.commands.reading_options import Data, TableReading
from paratune.commands.search_options import MetricCompute
from paratune.corpus.parallel import Corpus
from paratune.corpus.references import Reference
from paratune.engines.learning import FastPath
from paratune.engines.models import Model, VocabularyInput
from paratune.errors import InputError
from paratune.storage.destination import Destination
from paratune.text.languages import HasLanguages
from paratune.training.settings import Duration, Nodes, PresetName
from paratune.training.tasks import FinetuneTask, TrainingData, TrainTask


def given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def _share(description: str) -> Any:
    return option("X", description, min=0, max=0.99999)


def _optimisation(
    batch_tokens: Annotated[int | None, count("Subwords in a batch, with padding.")] = None,
    accumulate: Annotated[int | None, count("Batches in one update.")] = None,
    update_sentences: Annotated[int | None, count("The fewest pairs in one update.", 0)] = None,
    learning_rate: Annotated[
        float | None, option("X", "The rate after the warm-up.", min=0)
    ] = None,
    warmup: Annotated[int | None, count("Updates over which the learning rate rises.", 0)] = None,
    dropout: Annotated[float | None, _share("The dropout rate.")] = None,
    label_smoothing: Annotated[float | None, _share("The label smoothing.")] = None,
    ema_decay: Annotated[
        float | None, _share("The decay of the weights' moving average. 0 turns it off.")
    ] = None,
    max_length: Annotated[int | None, count("Skip pairs with more subwords.", max=8192)] = None,
) -> dict[str, Any]:
    return given(**locals())


def _duration(
    max_steps: Annotated[int | None, count("Stop after N updates.")] = None,
    epochs: Annotated[float | None, option("X", "Stop after X passes over the data.")] = None,
    validate_every: Annotated[int, count("Updates between validations.")] = Duration.validate_every,
    patience: Annotated[
        int, count("Stop after N validations without a new best. 0 turns this off.", 0)
    ] = Duration.patience,
    select_by: Annotated[
        str, option("METRIC", "What picks the checkpoint and stops training: loss, {metrics}.")
    ] = Duration.select_by,
    save_every: Annotated[
        float, option("SECONDS", "How often the state is saved for resuming.", min=0)
    ] = Duration.save_every,
) -> Duration:
    return Duration(max_steps, epochs, validate_every, patience, select_by, save_every)


def _nodes(
    nodes: Annotated[int, count("Train on N machines that share --out.")] = 1,
    node_rank: Annotated[int, count("This machine's number, counted from 0.", 0)] = 0,
    node_address: Annotated[
        str | None, option("HOST", "Where the others reach this machine.  [default: its host name]")
    ] = None,
) -> Nodes:
    return Nodes(nodes, node_rank, node_address)


def _training(
    data: Data,
    duration: Annotated[Duration, Group(_duration, "When to stop")],
    optimisation: Annotated[dict[str, Any], Group(_optimisation, "Optimisation")],
    reading: TableReading,
    runtime: MetricCompute,
    exclusions: Exclusions,
    machines: Annotated[Nodes, Group(_nodes, "Several machines")],
    dev: Annotated[
        str | None, option("CORPUS", "The dev set. Its sentences are never trained on.")
    ] = None,
    dev_ref: Annotated[
        list[str] | None,
        option("[NAME[@SUBSET]=]PATH", "Validate on this reference, such as a paraphrased one."),
    ] = None,
    weight: Annotated[
        list[float] | None, option("X", "How often an epoch shows a corpus. One for each --data.")
    ] = None,
    no_oversample: Annotated[
        bool, flag("--no-oversample", "Do not repeat real pairs to match back-translated ones.")
    ] = False,
    seed: Seed = 1,
    fast_path: Annotated[
        FastPath,
        Option(
            help="Pack the batches and compile the layers. auto does on a GPU.",
            rich_help_panel="Hardware",
        ),
    ] = "auto",
) -> Callable[[HasLanguages], dict[str, Any]]:
    references = Reference.parse_all(dev_ref or (), reading)
    if len(references) > 1:
        raise InputError(
            "Give every --dev-ref the same NAME=, so that they form one reference set."
        )
    return lambda direction: {
        "data": tuple(TrainingData(path, direction, reading) for path in data),
        "direction": direction,
        "weights": tuple(weight or ()),
        "oversample": not no_oversample,
        "dev": None if dev is None else Corpus(dev, direction, reading),
        "dev_reference": references[0] if references else None,
        "held_out": exclusions(direction),
        "optimisation": optimisation,
        "duration": duration,
        "seed": seed,
        "runtime": runtime,
        "nodes": machines,
        "fast_path": fast_path,
    }


# The command calls this with the source of its languages, and gets the fields of a TrainingTask.
Training = Annotated[Callable[[HasLanguages], dict[str, Any]], Group(_training)]


def _shape(
    width: Annotated[int | None, count("The size of the embeddings.", 8)] = None,
    feed_forward: Annotated[int | None, count("The size of the feed-forward layers.")] = None,
    heads: Annotated[int | None, count("The number of attention heads.")] = None,
    encoder_layers: Annotated[int | None, count("Layers in the encoder.")] = None,
    decoder_layers: Annotated[int | None, count("Layers in the decoder.")] = None,
) -> dict[str, int]:
    return given(**locals())


def train(
    languages: LanguagePair,
    out: OutFolder,
    training: Training,
    shape: Annotated[dict[str, int], Group(_shape, "Shape of the model")],
    preset: Annotated[
        PresetName, Option(help="Sets the shape, batch size and learning rate.")
    ] = TrainTask.preset,
    vocab: Annotated[str | None, option("DIR", "A vocabulary. By default one is learnt.")] = None,
    init: Annotated[str | None, option("MODEL", "Start from this model's weights.")] = None,
) -> Prepared:
    """Train a Transformer. Run the same command again to resume it.

    \b
    paratune train --data clean --dev dev --src-lang en --tgt-lang de --out model
    """
    task = TrainTask(
        **training(languages),
        preset=preset,
        shape=shape,
        vocabulary=None if vocab is None else VocabularyInput(vocab),
        initial=None if init is None else Model(init),
    )
    return Prepared(task, lambda: _run(task, out))


def finetune(
    model: Annotated[str, option("MODEL", "The model to train further.", "--model")],
    out: OutFolder,
    training: Training,
    languages: ModelLanguages,
) -> Prepared:
    """Train a model further on trusted data.

    By default it trains for one epoch, with the model's own batch size and learning rate.

    \b
    paratune finetune --model model --data trusted --out tuned
    """
    fields = training(languages or Model(model))
    if not (fields["duration"].epochs or fields["duration"].max_steps):
        fields["duration"] = replace(fields["duration"], epochs=1.0)
    task = FinetuneTask(**fields, model=Model(model))
    return Prepared(task, lambda: _run(task, out))


def _run(task: TrainTask | FinetuneTask, out: Destination) -> object:
    from paratune.training import fitting  # It needs numpy, which planning a pipeline does not.

    return fitting.train(task, out)
