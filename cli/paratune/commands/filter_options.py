"""The filter options that `clean` and `backtranslate` share."""

from collections.abc import Callable
from typing import Annotated

from paratune.cleaning.filters.table import build_filter
from paratune.cleaning.held_out import HeldOut
from paratune.cleaning.langid import LangidModel, LanguageCheck, TrustedText
from paratune.commands.groups import Group
from paratune.commands.options import flag, option
from paratune.commands.reading_options import TableReading
from paratune.corpus.parallel import Corpus
from paratune.corpus.references import split_name
from paratune.corpus.texts import Text
from paratune.errors import InputError
from paratune.text.languages import HasLanguages


def _held_out(
    reading: TableReading,
    exclude: Annotated[
        list[str] | None,
        option("CORPUS", "A dev or test set. Pairs with one of its sentences are dropped."),
    ] = None,
    exclude_text: Annotated[
        list[str] | None, option("[NAME=]TEXT", "Like --exclude, for a text such as a reference.")
    ] = None,
) -> Callable[[HasLanguages], HeldOut]:
    return lambda direction: HeldOut(
        tuple(Corpus(path, direction, reading) for path in exclude or ()),
        tuple(Text(split_name(spec)[1], reading) for spec in exclude_text or ()),
    )


def _language_check(
    reading: TableReading,
    langid_model: Annotated[
        str | None,
        option("FILE", "A fastText language identifier. By default lid.176.ftz is downloaded."),
    ] = None,
    langid_text: Annotated[
        list[str] | None, option("LANG=TEXT", "Train an identifier from trusted text instead.")
    ] = None,
    langid_threshold: Annotated[
        float, option("P", "Also require this probability for each side's language.", min=0, max=1)
    ] = LanguageCheck.threshold,
    no_langid: Annotated[bool, flag("--no-langid", "Do not check the languages.")] = False,
) -> LanguageCheck | None:
    trusted = []
    for language, path in map(split_name, langid_text or ()):
        if language is None:
            raise InputError(f"--langid-text {path}: name its language, as in de={path}.")
        trusted.append(TrustedText(language, Text(path, reading)))
    model = None if langid_model is None else LangidModel(langid_model)
    return None if no_langid else LanguageCheck(model, tuple(trusted), langid_threshold)


def _filters(
    filter: Annotated[
        list[str] | None,
        option("NAME[=ARGUMENT]", "A further filter. Repeat it for more. One of: {filters}."),
    ] = None,
) -> tuple[str, ...]:
    for spelling in filter or ():
        build_filter(spelling)
    return tuple(filter or ())


Filters = Annotated[tuple[str, ...], Group(_filters)]
Exclusions = Annotated[Callable[[HasLanguages], HeldOut], Group(_held_out)]
Langid = Annotated[LanguageCheck | None, Group(_language_check, "Language check")]
