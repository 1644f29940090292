"""Reads the approved translations of any corpus, and stores them as one file."""

import gzip
import json
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from paratune import progress
from paratune.corpus.formats.directions import (
    Bilingual,
    Direction,
    TranslationUnit,
    directed_units,
    is_close,
    match_both,
    no_such_language,
)
from paratune.corpus.formats.spreadsheets import Tsv
from paratune.corpus.formats.tabular import BadRow, Tabular
from paratune.corpus.formats.tmx import Tmx
from paratune.corpus.lines import Reading, read_own_lines
from paratune.corpus.pairs import LeftOut, Pair
from paratune.corpus.parallel import Corpus, prefix_endings
from paratune.corpus.texts import Text, split_part
from paratune.errors import InputError
from paratune.storage.locate import locate
from paratune.storage.result import find_result
from paratune.storage.task import Input
from paratune.text.languages import Languages

STORED_MEMORY = "memory.paratune.gz"  # A tuned system keeps its memory in a file of this name.
_BROKEN = ("ragged", "quoting", "broken", "encoding")  # These are the reasons of a `BadRow`.


class Unit(NamedTuple):
    source: str  # The two texts are plain lines, without the file's inline codes.
    target: str
    exact: Pair | None = None  # The two with their codes, line breaks or plural forms, if any.
    context: str = ""
    date: float | None = None


def normalised(text: str) -> str:
    """Two sources are the same if they differ only in outer spaces or in Unicode's normal form."""
    return unicodedata.normalize("NFC", text.strip())


@dataclass(frozen=True)
class MemoryCorpus(Input):
    """A corpus whose languages are known only once it is known what is being translated."""

    path: str
    reading: Reading = field(default_factory=Reading)

    def paths(self) -> list[str]:
        sides = self.path.split("::", 1) if "://" in self.path else self._sides()
        return [split_part(side)[0] for side in sides]

    def fingerprint(self) -> str:
        contents = (Text(side, self.reading).fingerprint() for side in self._sides())
        endings = list(prefix_endings(self.path)) if self._is_prefix() else []
        return " ".join([*contents, *endings, f"{self.reading.columns} {self.reading.header}"])

    def read(self, languages: Languages) -> list[Unit]:
        """Returns the approved units in the order of the file, and refuses a corpus without any."""
        self._refuse_own_output()

        @cache
        def is_wanted(direction: Direction) -> bool:
            """Unlike training data, a memory in Brazil's Portuguese will not do for Portugal."""
            code = match_both(languages, [code for code in direction if code])[1]
            return code is None or is_close(code, languages.target)

        units, other_varieties = [], set[Direction]()
        for each in progress.track(self._units(languages), "reading the memory", every=10_000):
            if each.problem in _BROKEN:
                self._refuse_broken_row(languages)
            if each.problem or not (each.is_reviewed and each.source and each.target):
                continue
            if is_wanted(each.direction):
                source = normalised(each.source)
                units.append(Unit(source, each.target, each.exact, each.context, each.date))
            else:
                other_varieties.add(each.direction)
        if units:
            return units
        if codes := sorted(code for direction in other_varieties for code in direction if code):
            raise no_such_language(self.path, f"{languages} pairs", codes)
        raise InputError(
            f"{self.path} holds no approved translation, so it cannot serve as a memory. A target "
            "that is empty, fuzzy or waiting for review does not count."
        )

    def _units(self, languages: Languages) -> Iterator[TranslationUnit]:
        if self.path.endswith(STORED_MEMORY):
            return directed_units(self._stored_units, languages, self.path)
        corpus = Corpus(self.path, languages, self.reading)
        if isinstance(file := corpus.file(), Bilingual):
            return directed_units(file.units, languages, self.path)
        if isinstance(file, Tabular):
            return directed_units(partial(file.units, languages), languages, self.path)
        if isinstance(file, Tmx):
            return file.units(languages)
        return map(_as_unit, corpus.pairs())

    def _stored_units(self) -> Iterator[TranslationUnit]:
        rows = map(json.loads, read_own_lines(locate(self.path)))
        direction = tuple(next(rows))
        for source, target, exact, context, date in rows:
            yield TranslationUnit(
                source, target, direction, context=context, date=date, exact=exact and tuple(exact)
            )

    def _refuse_broken_row(self, languages: Languages) -> None:
        """A corpus only counts its broken rows, so the table is read again to find the first."""
        file = Corpus(self.path, languages, self.reading).file()
        table = file if isinstance(file, Tabular) else Tsv(locate(self.path), self.reading)
        for _, rows in table.tables((languages.source, languages.target)):
            for number, row in rows:
                if isinstance(row, BadRow) and row.reason in _BROKEN:
                    raise InputError(f"{table.file}, {table.row_noun} {number}: {row.detail}")

    def _refuse_own_output(self) -> None:
        for path in self.paths():
            location = locate(path)
            result = None if location.is_file() else find_result(location)
            if result and (
                result.manifest.kind != "corpus" or result.manifest.details.get("synthetic")
            ):
                raise InputError(
                    f"{result} is the output of `{result.manifest.command}`, and not a corpus of "
                    "approved translations. Once someone has reviewed its files, name those."
                )

    def _is_prefix(self) -> bool:
        location = locate(split_part(self.path)[0])
        return "::" not in self.path and not (location.is_file() or find_result(location))

    def _sides(self) -> list[str]:
        endings = prefix_endings(self.path).values() if self._is_prefix() else ()
        return [self.path + ending for ending in endings] or self.path.split("::", 1)


def _as_unit(pair: Pair) -> TranslationUnit:
    if isinstance(pair, LeftOut):
        return TranslationUnit(*pair.found, (None, None), problem=pair.reason)
    return TranslationUnit(pair[0].strip(), pair[1].strip(), (None, None))


def store(units: Iterable[Unit], languages: Languages, folder: Path) -> None:
    """Writes JSON Lines: the two languages, and then each unit. Equal units give equal bytes."""
    with gzip.GzipFile(folder / STORED_MEMORY, "wb", compresslevel=6, mtime=0) as file:
        for row in ([languages.source, languages.target], *units):
            file.write(json.dumps(row, ensure_ascii=False).encode() + b"\n")
