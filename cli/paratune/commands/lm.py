"""The command `lm`."""

from typing import Annotated

from typer import Option

from paratune.commands.command import Prepared
from paratune.commands.filter_options import Exclusions
from paratune.commands.options import OutFolder, count, flag, model_languages, option
from paratune.commands.reading_options import TextReading
from paratune.corpus.texts import Text
from paratune.engines.models import VocabularyInput
from paratune.errors import InputError
from paratune.reranking.lm.language_model import Estimator, LanguageModelTask, build_language_model
from paratune.text.languages import Languages

_PANEL = "Estimating"


def lm(
    text: Annotated[list[str], option("TEXT", "Sentences to learn from. Repeat it for more.")],
    out: OutFolder,
    reading: TextReading,
    exclusions: Exclusions,
    src_lang: Annotated[str | None, option("CODE", "The source language of --exclude.")] = None,
    tgt_lang: Annotated[str | None, option("CODE", "The target language of --exclude.")] = None,
    order: Annotated[
        int, count("The length of the longest n-grams.", 2, max=6)
    ] = LanguageModelTask.order,
    lang: Annotated[
        str | None, option("CODE", "The text's language, or the side of a corpus folder.")
    ] = None,
    vocab: Annotated[str | None, option("DIR", "Model its subwords instead of words.")] = None,
    paragraphs: Annotated[bool, flag("--paragraphs", "Split the lines into sentences.")] = False,
    estimator: Annotated[
        Estimator,
        Option(help="auto uses lmplz if it is on PATH, or else its own.", rich_help_panel=_PANEL),
    ] = LanguageModelTask.estimator,
    memory: Annotated[
        str, option("SIZE", "How much memory lmplz may sort in.", rich_help_panel=_PANEL)
    ] = LanguageModelTask.memory,
    prune: Annotated[
        int,
        count("Leave out 3-grams and longer ones seen N times or less.", 0, rich_help_panel=_PANEL),
    ] = 0,
    binary: Annotated[
        bool, flag("--binary", "Write KenLM's trie instead of ARPA.", rich_help_panel=_PANEL)
    ] = False,
) -> Prepared:
    """Build a KenLM n-gram model for `rerank features`.

    \b
    paratune lm --text news.de --exclude-text dev.de --exclude-text test.de --out native-lm
    """
    texts = tuple(Text(path, reading) for path in text)
    vocabulary = None if vocab is None else VocabularyInput(vocab)
    languages = model_languages(src_lang, tgt_lang)
    held_out = exclusions(languages or Languages("src", "tgt"))
    if held_out.corpora and not languages:
        raise InputError("--exclude reads pairs, so give --src-lang and --tgt-lang too.")
    task = LanguageModelTask(
        texts, order, lang, vocabulary, estimator, memory, prune, binary, paragraphs, held_out
    )
    return Prepared(task, lambda: build_language_model(task, out))
