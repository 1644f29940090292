"""The command `lm`."""

from typing import Annotated

from typer import Option

from paratune.commands.options import count, flag, option
from paratune.commands.output_options import OutFolder
from paratune.commands.prepared import Prepared
from paratune.commands.reading_options import TextReading
from paratune.corpus.texts import Text
from paratune.engines.models import VocabularyInput
from paratune.reranking.lm.language_model import Estimator, LanguageModelTask, build_language_model


def lm(
    text: Annotated[list[str], option("TEXT", "Sentences to learn from. Repeat it for more.")],
    out: OutFolder,
    reading: TextReading,
    order: Annotated[
        int, count("The length of the longest n-grams.", 2, max=6)
    ] = LanguageModelTask.order,
    lang: Annotated[
        str | None, option("CODE", "The text's language, or the side of a corpus folder.")
    ] = None,
    vocab: Annotated[str | None, option("DIR", "Model its subwords instead of words.")] = None,
    estimator: Annotated[
        Estimator, Option(help="auto uses lmplz if it is on PATH, and else the embedded one.")
    ] = LanguageModelTask.estimator,
    memory: Annotated[
        str, option("SIZE", "How much memory lmplz may sort in.")
    ] = LanguageModelTask.memory,
    prune: Annotated[int, count("Leave out 3-grams and longer ones seen N times or less.", 0)] = 0,
    binary: Annotated[bool, flag("--binary", "Write KenLM's trie instead of ARPA.")] = False,
    paragraphs: Annotated[bool, flag("--paragraphs", "Split the lines into sentences.")] = False,
) -> Prepared:
    """Build a KenLM n-gram model for `rerank features`.

    \b
    paratune lm --text news.de --out native-lm
    """
    texts = tuple(Text(path, reading) for path in text)
    vocabulary = None if vocab is None else VocabularyInput(vocab)
    task = LanguageModelTask(
        texts, order, lang, vocabulary, estimator, memory, prune, binary, paragraphs
    )
    return Prepared(task, lambda: build_language_model(task, out))
