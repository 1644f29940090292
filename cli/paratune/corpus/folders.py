"""The text files in output folders: aligned corpora and translations."""

import json
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import chain, repeat
from pathlib import Path
from typing import Self

from paratune.corpus.lines import one_line, open_for_writing, read_own_lines, write_lines
from paratune.corpus.pairs import LeftOut, explain_counts
from paratune.corpus.segments import Origin, Segment, origin_fields, origin_from
from paratune.corpus.tables.sheets import inert
from paratune.errors import InputError
from paratune.storage.locate import locate
from paratune.storage.location import File
from paratune.storage.result import Result, open_result
from paratune.storage.workspace import Details, Workspace
from paratune.text.languages import Languages, best_match

TRANSLATIONS = "translations.txt"
NBEST = "nbest.jsonl"
DROPPED = "dropped.tsv"
HISTORY, WEIGHTS = "history.jsonl", "weights.json"
FILES = "files"  # This is the kind of a folder that a program of the user's wrote.
_ORIGINS = "origins.jsonl"


def corpus_file(language: str) -> str:
    return f"corpus.{language}"


def corpus_files(languages: Languages) -> list[str]:
    return [corpus_file(languages.source), corpus_file(languages.target)]


def languages_of(result: Result) -> Languages:
    return Languages(result.manifest.details["src_lang"], result.manifest.details["tgt_lang"])


def recorded_languages(details: Details) -> Languages | None:
    known = "src_lang" in details and "tgt_lang" in details
    return Languages(details["src_lang"], details["tgt_lang"]) if known else None


def stored_spelling(stored: Languages, language: str) -> str:
    """Returns the code under which a corpus folder keeps a language, such as deu for de."""
    return best_match(language, (stored.source, stored.target)) or language


def record_languages(workspace: Workspace, languages: Languages) -> None:
    workspace.details.update({"src_lang": languages.source, "tgt_lang": languages.target})


def read_stored(result: Result, name: str) -> Iterator[Segment]:
    origins: Iterable[Origin] = repeat(Origin())
    if _ORIGINS in result.manifest.files:
        origins = [origin_from(json.loads(line)) for line in read_own_lines(result.file(_ORIGINS))]
    # The text comes first, so that it is read to its end and its checksum is verified.
    return map(Segment, read_own_lines(result.file(name)), origins)


def read_stored_nbest(result: Result, sources: bool) -> Iterator[Segment]:
    """Yields the sources of a stored n-best list, or else the first candidate for each."""
    for line in read_own_lines(result.file(NBEST)):
        entry = json.loads(line)
        text = entry["source"] if sources else entry["candidates"][0]["text"]
        if text is None:
            raise InputError(f"{result} has no source text. Make the list again with --src.")
        yield Segment(text, origin_from(entry))


def write_origins(folder: Path, origins: Iterable[Origin]) -> None:
    """Writes no file if no origin is known, as is the case for most texts."""
    rest = iter(origins)
    for unknown, origin in enumerate(rest):
        if origin.is_known():
            everything = chain(repeat(Origin(), unknown), [origin], rest)
            write_lines(folder / _ORIGINS, (json.dumps(origin_fields(item)) for item in everything))


def require_kind(result: Result, kinds: tuple[str, ...], purpose: str) -> None:
    if result.manifest.kind not in kinds:
        # Only the user knows what the files of their own program are.
        advice = (
            "Name a file or subfolder in it" if result.manifest.kind == FILES else "Check the path"
        )
        raise InputError(
            f"{result} is the output of `{result.manifest.command}`, which cannot serve as "
            f"{purpose}. {advice}."
        )


def open_kind(path: str, kinds: tuple[str, ...], purpose: str) -> Result:
    require_kind(result := open_result(locate(path)), kinds, purpose)
    return result


def file_or_stored(path: str, kind: str, name: str, purpose: str) -> File:
    """Returns the file at `path`, or the one called `name` in the output folder there."""
    location = locate(path)
    return location if location.is_file() else open_kind(path, (kind,), purpose).file(name)


def _cell(text: str) -> str:
    """A spreadsheet runs a formula even in quotes, which this file does not escape."""
    return one_line(text if inert(bare := text.lstrip('" ')) == bare else f"'{text}")


class CorpusWriter(ExitStack):
    """Writes the pairs that are kept and those that are dropped, and counts both."""

    def __init__(self, workspace: Workspace, languages: Languages) -> None:
        super().__init__()
        self._workspace, self._languages = workspace, languages
        self.kept = 0
        self.dropped: dict[str, int] = {}

    def __enter__(self) -> Self:
        names = corpus_file(self._languages.source), corpus_file(self._languages.target), DROPPED
        self._source, self._target, self._dropped = (
            self.enter_context(open_for_writing(self._workspace.files / name)) for name in names
        )
        header = "reason", "score", "input", "line", self._languages.source, self._languages.target
        self._dropped.write("\t".join(header) + "\n")
        self.callback(self._record)
        return self

    def keep(self, source: str, target: str) -> None:
        self._source.write(one_line(source) + "\n")
        self._target.write(one_line(target) + "\n")
        self.kept += 1

    def drop(
        self, pair: tuple[str, str], reason: str, score: float | None, place: tuple[int, int]
    ) -> None:
        """`place` is the input's number and the pair's number in it, both from 1."""
        cells = [reason, "" if score is None else f"{score:.4g}", *map(str, place)]
        self._dropped.write("\t".join([*cells, *map(_cell, pair)]) + "\n")
        self.dropped[reason] = self.dropped.get(reason, 0) + 1

    def leave_out(self, pair: LeftOut, place: tuple[int, int]) -> None:
        """Lists a pair that its reader could not use, with the reader's reason."""
        self.drop(pair.found, pair.reason, None, place)

    def require_some(self) -> None:
        if not self.kept:
            reasons = explain_counts(self.dropped) or "the input is empty"
            raise InputError(
                f"No pair is left: {reasons}. "
                "Check the input, the order of the languages and the filters."
            )

    def _record(self) -> None:
        read = self.kept + sum(self.dropped.values())
        self._workspace.counts.update(read=read, kept=self.kept, dropped=self.dropped)
        record_languages(self._workspace, self._languages)
