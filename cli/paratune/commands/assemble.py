from typing import Annotated

from paratune.commands.command import Prepared
from paratune.commands.options import LanguagePair, OutFolder, Seed, Subset, count, option
from paratune.commands.reading_options import Data, TableReading
from paratune.corpus import assembling
from paratune.corpus.parallel import Corpus


def select(
    data: Data,
    languages: LanguagePair,
    out: OutFolder,
    reading: TableReading,
    skip: Annotated[int, count("Leave out the first N pairs.", 0)] = 0,
    take: Annotated[int | None, count("Keep only the next N pairs.")] = None,
    sample: Annotated[int | None, count("Keep N of those pairs, drawn at random.")] = None,
    seed: Seed = assembling.SelectTask.seed,
    subset: Subset = assembling.SelectTask.subset,
) -> Prepared:
    """Concatenate corpora of any format, and keep all, a slice or a sample.

    \b
    paratune select --data memory.tmx --src-lang en --tgt-lang de --take 2000 --out dev
    """
    corpora = tuple(Corpus(path, languages, reading) for path in data)
    task = assembling.SelectTask(corpora, languages, skip, take, sample, seed, subset)
    return Prepared(task, lambda: assembling.select(task, out))


def join(
    forward: Annotated[str, option("CORPUS", "The test set of this direction.")],
    reverse: Annotated[str, option("CORPUS", "The other direction's test set, as published.")],
    languages: LanguagePair,
    out: OutFolder,
    reading: TableReading,
) -> Prepared:
    """Make a joint test set from two directions, marking each segment's original language.

    \b
    paratune join --forward ende-src.en.sgm::ende-ref.de.sgm \\
        --reverse deen-src.de.sgm::deen-ref.en.sgm --src-lang en --tgt-lang de --out joint
    """
    task = assembling.JoinTask(
        Corpus(forward, languages, reading),
        Corpus(reverse, languages.reversed(), reading),
        languages,
    )
    return Prepared(task, lambda: assembling.join(task, out))
