"""The base of localisation formats, in which each unit is a source and its translation."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from itertools import islice

from paratune.corpus.formats.directions import (
    SURVEYED,
    Direction,
    TranslationUnit,
    choose_side,
    directed_pairs,
    recorded_language,
)
from paratune.corpus.formats.format import FileFormat, Wanted
from paratune.corpus.pairs import Pair
from paratune.corpus.segments import Origin, Segment
from paratune.errors import InputError
from paratune.text.languages import Languages, best_match
from paratune.warning import warn_once

UNTRANSLATED = "untranslated"


class Bilingual(FileFormat, ABC):
    has_parts = True  # FILE#de picks a language.
    surveyed = SURVEYED  # This many units at the start show the file's languages.

    @abstractmethod
    def units(self) -> Iterator[TranslationUnit]: ...

    def pairs(self, languages: Languages) -> Iterator[Pair]:
        return (pair for pair, _ in self.pairs_with_origins(languages))

    def pairs_with_origins(self, languages: Languages) -> Iterator[tuple[Pair, Origin]]:
        return directed_pairs(self.units, languages, self.file)

    def segments(self, wanted: Wanted) -> Iterator[Segment]:
        """Keeps an untranslated unit as an empty segment, so that the two sides stay aligned."""
        wanted = wanted._replace(language=self.part or wanted.language)
        directions = list(dict.fromkeys(self._directions()))
        side, blank = choose_side(wanted, directions, self.file), 0
        targets = [target for _, target in directions if target]
        for unit in (unit for unit in self.units() if side.includes(unit.direction)):
            if targets and (target := unit.direction[1]) and target not in targets:
                if not best_match(target, targets):
                    raise InputError(
                        f"{self.file} goes on in another language, {target}. "
                        "Split the file, or take one language from it with `paratune select`."
                    )
                targets.append(target)
            if side.is_source:
                yield Segment(unit.source, unit.origin)
            elif unit.problem and wanted.role != "hyp":  # A machine's output is always a draft.
                blank += 1
                yield Segment("", unit.origin)
            else:
                yield Segment(unit.target, unit.origin)
        if blank:
            warn_once(
                f"{self.file}: {blank:,} untranslated segment(s) are read as empty. "
                "`paratune select` leaves them out."
            )

    def language(self, wanted: Wanted) -> str | None:
        return self.part or recorded_language(wanted, self._directions())

    def _directions(self) -> Iterator[Direction]:
        return (unit.direction for unit in islice(self.units(), self.surveyed))
