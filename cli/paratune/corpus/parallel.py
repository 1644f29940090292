"""CORPUS: sentence pairs in one file, under a prefix, in SOURCE::TARGET or in an output folder."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from paratune.corpus import folders
from paratune.corpus.formats.directions import match_both
from paratune.corpus.formats.format import FileFormat
from paratune.corpus.formats.table import (
    PLAIN,
    format_class,
    format_fingerprint,
    format_name,
    format_spellings,
)
from paratune.corpus.lines import DECOMPRESSORS, Reading, format_of, in_step
from paratune.corpus.pairs import UNTRANSLATED, LeftOut, Pair
from paratune.corpus.segments import NO_TEXT, Origin, Segment, side_by_side
from paratune.corpus.texts import Text, split_part
from paratune.errors import InputError
from paratune.storage.locate import locate
from paratune.storage.result import find_result
from paratune.storage.task import Input
from paratune.text.languages import HasLanguages, Languages, is_language

# IWSLT's train.tags.* files describe each talk in lines of these tags between the sentences.
_TALK_TAG = re.compile(
    r"\s*</?(doc|url|keywords|speaker|talkid|title|description|reviewer|translator)[\s/>]"
)


@dataclass(frozen=True)
class Corpus(Input):
    """Sentence pairs that are streamed when they are needed.

    Args:
        path: One file of pairs, a prefix, SOURCE::TARGET or an output folder.
        direction: The two languages, or a model that knows them.
        reading: The encoding, and how a table is laid out.
    """

    path: str
    direction: HasLanguages
    reading: Reading = field(default_factory=Reading)

    def paths(self) -> list[str]:
        """Names the real files where that needs no request to a bucket, so a plan stays offline."""
        own = [split_part(side)[0] for side in self.path.split("::", 1)]
        if "://" not in self.path and not isinstance(self.direction, Input):
            with suppress(InputError):  # An earlier step may still have to write the files.
                own = [path for side in self._sides() or () for path in side.paths()] or own
        model = self.direction.paths() if isinstance(self.direction, Input) else []
        return [*dict.fromkeys(own), *model]

    def fingerprint(self) -> str:
        if sides := self._sides():
            method = ["iwslt"] if self._has_talk_tags() else []
            return " ".join([*dict.fromkeys(side.fingerprint() for side in sides), *method])
        layout = self.reading.encoding, self.reading.columns, self.reading.header
        path, part = split_part(self.path)
        return f"{locate(path).fingerprint()} {format_fingerprint(path)} {layout} {part}"

    def pairs(self) -> Iterator[Pair]:
        """Yields one item for each line, row or unit: a pair, or a `LeftOut` in its place."""
        languages, sides = self.direction.languages(), self._sides()
        # Two plain files have no ids to match, and are read more quickly without their origins.
        if sides and all(side.is_plain() for side in sides) and not self._has_talk_tags():
            sources = sides[0].lines("source", languages.source)
            return in_step(sources, sides[1].lines("target", languages.target), *sides)
        return (pair for pair, _ in self.pairs_with_origins())

    def pairs_with_origins(self) -> Iterator[tuple[Pair, Origin]]:
        if sides := self._sides():
            return self._aligned(*sides)
        return self._file().pairs_with_origins(self.direction.languages())

    def file(self) -> FileFormat | None:
        """Returns the reader, if one file holds the pairs."""
        return None if self._sides() else self._file()

    def segment_pairs(self) -> Iterator[tuple[Segment, Segment]]:
        return (
            (Segment(source, origin), Segment(target, origin))
            for (source, target), origin in self.pairs_with_origins()
        )

    def is_synthetic(self) -> bool:
        """Tells whether `backtranslate` made it."""
        result = None if "::" in self.path else find_result(locate(self.path))
        return bool(result and result.manifest.details.get("synthetic"))

    def _file(self) -> FileFormat:
        path, part = split_part(self.path)
        return format_class(path)(locate(path), self.reading, part)

    def _has_talk_tags(self) -> bool:
        return "train.tags." in self.path.rpartition("/")[2]

    def _aligned(self, source: Text, target: Text) -> Iterator[tuple[Pair, Origin]]:
        languages, has_tags = self.direction.languages(), self._has_talk_tags()
        sources = source.segments("source", languages.source)
        targets = target.segments("target", languages.target)
        for first, second in side_by_side(sources, targets, source, target):
            pair = first.text, second.text
            if first.text is NO_TEXT or second.text is NO_TEXT:
                pair = LeftOut(UNTRANSLATED, *pair)
            elif has_tags and any(map(_TALK_TAG.match, pair)):
                pair = LeftOut("markup", *pair)
            yield pair, first.origin if first.origin.is_known() else second.origin

    def _sides(self) -> tuple[Text, Text] | None:
        """Returns the two texts to align, or None where one file holds pairs."""
        path = split_part(self.path)[0]
        if "::" in self.path or format_class(path).is_bundle:
            sides = self.path.split("::", 1)
            return Text(sides[0], self.reading), Text(sides[-1], self.reading)
        location, languages = locate(path), self.direction.languages()
        if format_name(path) != PLAIN and location.is_file():
            return None
        codes = languages.source, languages.target
        found = list(map(self._with_language, codes))
        if found[0] and found[1] and not find_result(location):
            return found[0], found[1]
        if location.is_file() and format_of(path) in ("", *format_class(path).suffixes):
            return None
        if location.names():
            folders.open_kind(self.path, ("corpus",), "a corpus")
            return Text(self.path), Text(self.path)
        endings = prefix_endings(self.path)
        spellings = match_both(languages, list(endings))
        if spellings[0] and spellings[1]:
            first, second = self.path + endings[spellings[0]], self.path + endings[spellings[1]]
            return Text(first, self.reading), Text(second, self.reading)
        raise self._not_found(languages, codes[bool(spellings[0] or found[0])])

    def _with_language(self, code: str) -> Text | None:
        names = (f"{self.path}.{code}{suffix}" for suffix in ("", *DECOMPRESSORS))
        return next((Text(name, self.reading) for name in names if locate(name).is_file()), None)

    def _not_found(self, languages: Languages, missing: str) -> InputError:
        if locate(self.path).is_file():
            problem = f"{self.path}: no corpus format has the suffix {format_of(self.path)}."
        else:
            is_named = format_name(split_part(self.path)[0]) != PLAIN
            problem = f"{self.path}{'' if is_named else f'.{missing}'}: no such file."
        return InputError(
            f"{problem} A corpus is a prefix (train for train.{languages.source} and "
            f"train.{languages.target}), SOURCE::TARGET, an output folder, or one file of these "
            f"kinds: {format_spellings()}."
        )


def prefix_endings(path: str) -> dict[str, str]:
    """Returns the endings of a prefix's files, such as .deu or .de.xml, by language."""
    folder, slash, prefix = path.rpartition("/")
    endings: dict[str, str] = {}
    for name in locate(folder or slash or ".").names():
        found = re.fullmatch(rf"{re.escape(prefix)}(\.([\w-]+)(\..+)?)", name)
        if found and _names_side(found[2], found[3] or ""):
            endings.setdefault(found[2], found[1])
    return endings


def _names_side(code: str, ending: str) -> bool:
    """Tells whether a file that ends so is one side of a corpus, unlike .en-de or .en.bak."""
    suffix = format_of(f"name{ending}")
    is_known = suffix in ("", *format_class(f"name{ending}").suffixes)
    is_whole = ending.removeprefix(suffix) in ("", *DECOMPRESSORS)
    return is_known and is_whole and not re.fullmatch("[a-z]+-[a-z]+", code) and is_language(code)
