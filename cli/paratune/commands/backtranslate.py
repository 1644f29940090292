from typing import Annotated, Any

from paratune.commands.command import Prepared
from paratune.commands.filter_options import Exclusions, Filters, Langid
from paratune.commands.groups import Group
from paratune.commands.options import ModelLanguages, OutFolder, Shards, count, flag, option
from paratune.commands.reading_options import TextReading
from paratune.commands.search_options import GlossaryAndMemory, Searching, TranslatorCompute
from paratune.corpus.texts import Text
from paratune.decoding import backtranslate as stage
from paratune.decoding.backtranslate import BacktranslateTask
from paratune.engines.models import Model


def _synthesis(
    forward: Annotated[
        bool, flag("--forward", "Make the translations the target side, not the source.")
    ] = False,
    tag: Annotated[
        str | None, option("TEXT", "A tag to put before each source, such as <BT>.")
    ] = None,
    sample: Annotated[int | None, count("Translate only N lines, drawn at random.")] = None,
    max_words: Annotated[
        int, count("Drop lines with more words than this.")
    ] = BacktranslateTask.max_words,
    min_ratio: Annotated[
        float, option("X", "The lowest source/target length ratio.", min=0)
    ] = BacktranslateTask.min_ratio,
    max_ratio: Annotated[
        float, option("X", "The highest source/target length ratio.", min=0)
    ] = BacktranslateTask.max_ratio,
) -> dict[str, Any]:
    return dict(locals())


def backtranslate(
    model: Annotated[str, option("MODEL", "Translates from the text's language.", "--model")],
    mono: Annotated[list[str], option("TEXT", "Monolingual text. Repeat it for more.")],
    out: OutFolder,
    synthesis: Annotated[dict[str, Any], Group(_synthesis)],
    assets: GlossaryAndMemory,
    search: Searching,
    exclusions: Exclusions,
    language_check: Langid,
    filters: Filters,
    languages: ModelLanguages,
    reading: TextReading,
    runtime: TranslatorCompute,
    sharding: Shards,
    prepare_shards: Annotated[
        bool, flag("--prepare-shards", "Only screen the text for --shards. This needs no GPU.")
    ] = False,
) -> Prepared:
    """Make a synthetic corpus from monolingual text.

    \b
    paratune backtranslate --model de-en --mono news.de --out synthetic
    """
    direction = languages or Model(model)
    task = BacktranslateTask(
        model=Model(model),
        mono=tuple(Text(path, reading) for path in mono),
        direction=direction,
        held_out=exclusions(direction),
        language_check=language_check,
        search=search,
        runtime=runtime,
        filters=filters,
        assets=assets,
        **synthesis,
    )
    if prepare_shards:
        return Prepared(task, lambda: stage.prepare_shards(task, out, sharding.count))
    return Prepared(task, lambda: stage.backtranslate(task, out, sharding))
