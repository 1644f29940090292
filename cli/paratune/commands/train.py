from typing import Annotated

from typer import Option

from paratune.commands.groups import Group
from paratune.commands.options import LanguagePair, count, option
from paratune.commands.output_options import OutFolder
from paratune.commands.prepared import Prepared
from paratune.commands.training_options import Training, given
from paratune.engines.models import Model, VocabularyInput
from paratune.training import tasks
from paratune.training.settings import PresetName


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
    ] = tasks.TrainTask.preset,
    vocab: Annotated[str | None, option("DIR", "A vocabulary. By default one is learnt.")] = None,
    init: Annotated[str | None, option("MODEL", "Start from this model's weights.")] = None,
) -> Prepared:
    """Train a Transformer. Run the same command again to resume it.

    \b
    paratune train --data clean --dev dev --src-lang en --tgt-lang de --out model
    """
    task = tasks.TrainTask(
        **training(languages),
        preset=preset,
        shape=shape,
        vocabulary=None if vocab is None else VocabularyInput(vocab),
        initial=None if init is None else Model(init),
    )
    return Prepared(task, lambda: tasks.train(task, out))
