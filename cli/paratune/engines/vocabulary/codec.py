"""Turns text into a model's ids and back, and finds the model's own code for a language.

Every engine gets ids, so all see the same input.
"""

import logging
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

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
_SENTENCE_ENDS = tuple(".!?;。！？；।؟")
LANGUAGE_TAG = re.compile(r">>[\w-]+<<")  # It picks the target language of an OPUS-MT model.


class Codec(ABC):
    eos: int  # This id and the next are those of the target's vocabulary.
    unknown: int
    source_eos: int
    source_unknown: int
    start: list[int]  # The decoder reads these ids before it generates any.
    banned: list[int]  # The search never generates these ids.
    sizes: tuple[int, int]  # The number of entries in the source's and the target's vocabulary.
    positions: int = 4096  # The length of the longest sequence that the model takes.

    @property
    def outputs(self) -> int:
        """The softmax runs over this many of the target's ids, from the first on."""
        return self.sizes[1]

    @abstractmethod
    def source_words(self, texts: Sequence[str]) -> list[list[int]]:
        """Returns each text's ids, without special tokens."""

    @abstractmethod
    def target_words(self, texts: Sequence[str]) -> list[list[int]]: ...

    @abstractmethod
    def source_pieces(self, ids: Sequence[int]) -> list[str]: ...

    @abstractmethod
    def source_prefix(self) -> list[int]:
        """Returns the ids of the task or language that each source begins with."""

    @abstractmethod
    def decode(self, ids: Sequence[int]) -> str: ...

    @abstractmethod
    def identity(self) -> object:
        """Returns a value that is equal for models that can form an ensemble."""

    @abstractmethod
    def save(self, folder: Path) -> None: ...

    def prefix_for(self, ids: list[int]) -> list[int]:
        """Returns the prefix for the source with these ids, which may bring its own."""
        return self.source_prefix()

    def fits(self, source: str, target: str) -> bool:
        """Tells whether the model has enough positions for both sides of the pair."""
        room = self.positions - max(len(self.source_prefix()) + 1, len(self.start))
        # Most texts need not be encoded, since a subword has at least a byte.
        return all(
            len(text.encode(errors="replace")) < room or len(words([text])[0]) <= room
            for text, words in ((source, self.source_words), (target, self.target_words))
        )

    def sources(self, texts: Sequence[str]) -> list[list[int]]:
        """Returns each text's ids, with the special tokens. Every text must fit the model."""
        return [self._source(ids) for ids in self.source_words(texts)]

    def targets(self, texts: Sequence[str]) -> list[list[int]]:
        """Returns each text's ids and its EOS, but not those of `start`."""
        return [self._ended(ids, self.eos, len(self.start)) for ids in self.target_words(texts)]

    def source_parts(self, ids: list[int], limit: int) -> list[list[int]]:
        """Cuts a source into parts of at most `limit` subwords, between sentences if it can."""
        limit = min(limit, self.positions - len(self.source_prefix()) - 2)
        parts, start = [], 0
        while len(ids) - start > limit:
            pieces = self.source_pieces(ids[start : start + limit + 1])
            cuts = range(limit, 0, -1)
            sentence = next((c for c in cuts if pieces[c - 1].endswith(_SENTENCE_ENDS)), 0)
            cut = sentence or next((c for c in cuts if pieces[c].startswith("▁")), limit)
            parts.append(ids[start : start + cut])
            start += cut
        first, *others = [*parts, ids[start:]]
        tag = ids[:1] if others and LANGUAGE_TAG.fullmatch(self.source_pieces(ids[:1])[0]) else []
        return [self._source(part) for part in (first, *(tag + part for part in others))]

    def _source(self, ids: list[int]) -> list[int]:
        return self._ended(self.prefix_for(ids) + ids, self.source_eos, specials=1)

    def _ended(self, ids: list[int], eos: int, specials: int) -> list[int]:
        if len(ids) + specials > self.positions:
            raise InputError(
                f"A text has {len(ids):,} subwords, which the model's {self.positions:,} positions "
                "cannot hold. Split it into sentences."
            )
        return [*ids, eos]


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
