"""The commands `vocab` and `encode`, which prepare a corpus for training."""

from typing import Annotated

from paratune.commands.command import Prepared
from paratune.commands.options import LanguagePair, OutFolder, Seed, Shards, count, option
from paratune.commands.reading_options import Data, TableReading
from paratune.corpus.parallel import Corpus
from paratune.corpus.texts import Text
from paratune.engines.models import VocabularyInput
from paratune.errors import InputError
from paratune.training.tasks import EncodeTask
from paratune.training.vocabulary import VocabularyTask, build_vocabulary


def encode(
    data: Annotated[list[str], option("CORPUS", "One corpus, in any form that train reads.")],
    vocab: Annotated[str, option("DIR", "The vocabulary, or a model that has it.")],
    languages: LanguagePair,
    out: OutFolder,
    reading: TableReading,
    sharding: Shards,
) -> Prepared:
    """Turn a corpus into subword ids, so that training starts at once.

    Give the folder to train or finetune as --data. It serves both directions.

    \b
    paratune encode --data clean --vocab vocab --src-lang en --tgt-lang de --out encoded
    """
    if len(data) > 1:
        raise InputError("encode takes one --data. Encode each corpus, or join them with `select`.")
    task = EncodeTask(Corpus(data[0], languages, reading), VocabularyInput(vocab))

    def run() -> object:
        from paratune.training import encoding

        return encoding.encode(task, out, sharding)

    return Prepared(task, run)


def vocab(
    data: Data,
    languages: LanguagePair,
    out: OutFolder,
    reading: TableReading,
    text: Annotated[list[str] | None, option("TEXT", "Monolingual text to learn from too.")] = None,
    size: Annotated[int, count("The largest number of entries.")] = VocabularyTask.size,
    symbol: Annotated[
        list[str] | None, option("TAG", "A tag that is never split.  [default: <BT>]")
    ] = None,
    sample: Annotated[int, count("Learn from at most N sentences.")] = VocabularyTask.sample,
    seed: Seed = VocabularyTask.seed,
) -> Prepared:
    """Learn one SentencePiece vocabulary for both languages.

    \b
    paratune vocab --data clean --src-lang en --tgt-lang de --size 32000 --out vocab
    """
    task = VocabularyTask(
        tuple(Corpus(path, languages, reading) for path in data),
        tuple(Text(path, reading) for path in text or ()),
        size,
        tuple(symbol or VocabularyTask.symbols),
        sample,
        seed,
    )
    return Prepared(task, lambda: build_vocabulary(task, out))
