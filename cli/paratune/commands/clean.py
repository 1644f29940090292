from dataclasses import replace
from typing import Annotated

from paratune.cleaning import task as cleaning
from paratune.cleaning.filters.cds import Selection
from paratune.cleaning.task import Rules
from paratune.commands.command import Prepared
from paratune.commands.filter_options import Exclusions, Filters, Langid
from paratune.commands.groups import Group
from paratune.commands.options import LanguagePair, OutFolder, Shards, count, flag, option
from paratune.commands.reading_options import Data, TableReading
from paratune.commands.search_options import MetricCompute
from paratune.corpus.parallel import Corpus
from paratune.engines.models import Model
from paratune.errors import InputError


def _rules(
    min_words: Annotated[int, count("The fewest words that a side may have.")] = Rules.min_words,
    max_words: Annotated[int, count("The most words that a side may have.")] = Rules.max_words,
    max_ratio: Annotated[
        float, option("X", "How many times longer one side may be.", min=1)
    ] = Rules.max_ratio,
    keep_copies: Annotated[bool, flag("--keep-copies", "Keep pairs with equal sides.")] = False,
    keep_duplicates: Annotated[bool, flag("--keep-duplicates", "Keep repeated pairs.")] = False,
) -> Rules:
    return Rules(min_words, max_words, max_ratio, not keep_copies, not keep_duplicates)


def _selection(
    base_model: Annotated[str | None, option("MODEL", "A model trained on this corpus.")] = None,
    tuned_model: Annotated[
        str | None, option("MODEL", "The base model, fine-tuned on trusted data.")
    ] = None,
    keep: Annotated[
        float | None, option("SHARE", f"The share to keep.  [default: {Selection.keep}]")
    ] = None,
) -> Selection | None:
    if base_model is None and tuned_model is None and keep is None:
        return None
    if base_model is None or tuned_model is None:
        raise InputError("CDS needs both --base-model and --tuned-model.")
    return Selection(
        Model(base_model), Model(tuned_model), Selection.keep if keep is None else keep
    )


def clean(
    data: Data,
    languages: LanguagePair,
    out: OutFolder,
    rules: Annotated[Rules, Group(_rules, "Rules")],
    exclusions: Exclusions,
    language_check: Langid,
    selection: Annotated[Selection | None, Group(_selection, "Contrastive data selection")],
    filters: Filters,
    reading: TableReading,
    runtime: MetricCompute,
    sharding: Shards,
    drop_undecodable: Annotated[
        bool,
        flag(
            "--drop-undecodable",
            "Drop and count pairs with bytes that are not text.",
            rich_help_panel="Rules",
        ),
    ] = False,
) -> Prepared:
    """Filter a corpus by rules, language and contrastive data selection (CDS).

    Each dropped pair goes to dropped.tsv, with its reason and score. To drop misaligned pairs too,
    add a metric that needs no reference, as in --filter quality=similarity:NAME,0.6.

    \b
    paratune clean --data crawl --src-lang en --tgt-lang de --exclude dev --out clean
    """
    reading = replace(reading, lenient=drop_undecodable)
    corpora = tuple(Corpus(path, languages, reading) for path in data)
    held_out = exclusions(languages)
    task = cleaning.CleanTask(
        corpora, languages, rules, held_out, language_check, selection, runtime, filters
    )
    return Prepared(task, lambda: cleaning.clean(task, out, sharding))
