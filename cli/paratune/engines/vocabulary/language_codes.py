"""Finds a multilingual model's own code or tag for a language."""

import logging
from collections.abc import Iterable, Mapping

from paratune.engines.vocabulary.codec import LANGUAGE_TAG
from paratune.errors import InputError, unknown_name
from paratune.text.languages import (
    Languages,
    best_match,
    macrolanguage,
    primary_language,
    same_language,
)

logger = logging.getLogger(__name__)
# OPUS has made up these codes for varieties that ISO 639 does not tell apart.
_OPUS_CODES = {"pob": "pt-BR", "zhs": "zh-Hans", "zht": "zh-Hant"}


def own_code(language: str, codes: Iterable[str], model: object) -> str:
    """Returns the one of the model's `codes` that serves the language, such as deu_Latn for de."""
    known = sorted(codes)
    if language in known:
        return language
    by_meaning = {_OPUS_CODES.get(code, code): code for code in known}
    if found := best_match(_OPUS_CODES.get(language, language), by_meaning):
        return by_meaning[found]
    # NLLB names some languages by their one variety that it knows, as pbt_Arab for Pashto.
    varieties = [code for code in known if macrolanguage(code) == primary_language(language)]
    if len(varieties) == 1 and not same_language(varieties[0], language):
        return varieties[0]
    raise InputError(f"{model}: {unknown_name('language', language, known)}")


class TargetTags:
    """An OPUS-MT model for several target languages needs a tag such as >>deu<< on each source."""

    def __init__(
        self, vocabulary: Mapping[str, int], languages: Languages | None, model: object
    ) -> None:
        found = filter(LANGUAGE_TAG.fullmatch, vocabulary)
        self._ids = {tag[2:-2]: vocabulary[tag] for tag in found}
        self._tagged, self._model = set(self._ids.values()), model
        self.prefix: list[int] = []  # This goes before a source that has no tag of its own.
        self._needs_warning = len(self._ids) > 1 and not languages
        self._refusal = ""  # An unknown language is no fault until a line comes without a tag.
        if self._ids and languages:
            try:
                self.prefix = [self._ids[own_code(languages.target, self._ids, model)]]
            except InputError as error:
                self._refusal = str(error)

    def before(self, ids: list[int]) -> list[int]:
        """Returns the tag that a source with these ids lacks."""
        if ids and ids[0] in self._tagged:
            return []
        if self._refusal:
            raise InputError(self._refusal)
        if self._needs_warning:
            self._needs_warning = False
            logger.warning(
                "%s will guess the target language. Give --src-lang and --tgt-lang, or start each "
                "line with a tag such as >>%s<<.",
                *(self._model, min(self._ids)),
            )
        return self.prefix
