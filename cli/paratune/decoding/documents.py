"""`decode` on a localisation file, such as XLIFF or PO, writes it again with its gaps filled."""

import logging
import pkgutil
from collections import Counter
from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import Any

from paratune.corpus.context import Context, Line
from paratune.corpus.documents.document import Document, Gap, require_plain_text
from paratune.corpus.folders import record_languages
from paratune.corpus.formats.directions import Direction
from paratune.corpus.formats.table import format_class
from paratune.corpus.memory.memory import Memory
from paratune.corpus.texts import Text, split_part
from paratune.decoding.decode import DecodeTask, Decoding, as_hypotheses, checked_flaws
from paratune.engines.flaws import (
    FLAWS,
    MISSING,
    TOO_LONG,
    UNTRANSLATED,
    Flaw,
    FlawTally,
    is_missing,
)
from paratune.engines.guidance import Assets, Guidance
from paratune.engines.loading import open_guidance
from paratune.engines.models import Model
from paratune.engines.protocols import Hypothesis, Runtime, Search
from paratune.engines.wrappers.checks import OutputChecks
from paratune.errors import InputError
from paratune.limits import DOCUMENT_GAPS
from paratune.storage.locate import locate
from paratune.storage.location import Location
from paratune.storage.workspace import Workspace
from paratune.text.languages import (
    Languages,
    best_match,
    in_script_of,
    is_language,
    primary_language,
)
from paratune.text.markup import MARKER

logger = logging.getLogger(__name__)


def decoding_task(
    models: tuple[Model, ...],
    text: Text,
    search: Search,
    runtime: Runtime,
    languages: Languages | None,
    assets: Assets,
    nbest: int | None = None,
    moses: bool = False,
    lines: bool = False,
    strict: bool = False,
) -> DecodeTask:
    """Returns the task that fills an XLIFF or PO file, or else the one that translates lines.

    Args:
        nbest: The length of the n-best lists to write, if any are wanted.
        moses: Also writes those lists in Moses' format.
        lines: Translates the file's lines or sources as plain text, whatever its format.
        strict: Makes any flaw a failure.
    """
    task = DocumentTask if is_document(text.path) and not (nbest or lines) else DecodeTask
    if task is DecodeTask and not lines:
        require_plain_text(text.path)
    search = replace(search, nbest=nbest or 1)
    return task(models, text, search, bool(nbest), moses, runtime, languages, assets, strict)


def is_document(path: str) -> bool:
    """Goes by the suffix. FILE#NAME asks for the lines of one text, and so is no document."""
    return split_part(path)[1] is None and bool(format_class(path).document)


def _document_class(path: str) -> type[Document]:
    found: type[Document] = pkgutil.resolve_name(format_class(path).document)
    return found


@dataclass(frozen=True)
class DocumentTask(DecodeTask):
    file_name: str = field(init=False)  # It is part of the key, since the result has this name.

    def __post_init__(self) -> None:
        super().__post_init__()
        name = self.input.path.rstrip("/").rpartition("/")[2]
        object.__setattr__(self, "file_name", _document_class(self.input.path).output_name(name))

    def main_files(self) -> list[str]:
        return [self.file_name]

    def output_kind(self) -> str:
        return "document"

    def work(self) -> Decoding:
        return _DocumentDecoding(self)


class Filling:
    """A document, and those of its gaps that a model of the given languages has yet to fill."""

    def __init__(self, text: Text, languages: Languages | None) -> None:
        if not ((file := locate(text.path)).is_file() and is_document(text.path)):
            raise InputError(f"{text} is no XLIFF or PO file. Check its path and its suffix.")
        self.document = _document_class(text.path)(format_class(text.path)(file, text.reading))
        target = languages.target if languages and is_language(languages.target) else None
        gaps = list(islice(self.document.gaps(target), DOCUMENT_GAPS + 1))
        if len(gaps) > DOCUMENT_GAPS:
            raise InputError(
                f"{text} has over {DOCUMENT_GAPS:,} empty targets, which is the limit. Split it."
            )
        directions = Counter(gap.direction for gap in gaps)
        self.languages = languages or _only_languages(text, list(directions))
        if self.languages and len(named := {code for _, code in directions if code}) == 1:
            own = in_script_of(self.languages.target, named.pop())  # As for sr and sr@latin.
            self.languages = replace(self.languages, target=own)
        others = {d: n for d, n in directions.items() if not _serves(self.languages, d)}
        self.gaps = [gap for gap in gaps if gap.direction not in others]
        self.filled = self.reused = 0
        unserved = ", ".join(map(_named, others))
        if gaps and not self.gaps:
            raise InputError(
                f"{text} needs translations {unserved}, but the model translates {self.languages}. "
                "Use another model, or correct the languages that the file names."
            )
        if others:
            logger.warning("%s: %d target(s) %s stay empty.", text, sum(others.values()), unserved)

    def locales(self) -> Languages | None:
        """Returns the languages of the glossary and memory: de-CH for a Swiss file, and not de."""
        targets = {gap.direction[1] for gap in self.gaps}
        code = targets.pop() if len(targets) == 1 else None
        if self.languages and code and code != primary_language(code):
            return Languages(self.languages.source, code)
        return self.languages

    def reuse(self, memory: Memory | None) -> None:
        """Fills the gaps that have an exact match which fits, and keeps the others for a model."""
        if memory:
            left = [gap for gap in self.gaps if not _is_reused(gap, memory)]
            self.filled = self.reused = len(self.gaps) - len(left)
            self.gaps = left

    def lines(self) -> list[Line]:
        return [
            Line(g.text, Context(g.context, g.notes, g.max_length, g.before, g.after, g.flags))
            for g in self.gaps
        ]

    def fill(
        self, found: Iterable[Sequence[Hypothesis]], tally: FlawTally, name: str = ""
    ) -> set[int]:
        """Fills each gap with its best candidate. Returns the numbers of those that stay empty."""
        missing, checks = set(), OutputChecks.of(self.languages)
        for number, (gap, (best, *_)) in enumerate(zip(self.gaps, found, strict=True)):
            flaws = checked_flaws(checks, gap.text, best)
            if text := gap.fitted(best.text):
                gap.fill(text)
                self.filled += 1
                flaws = [] if is_missing(flaws) else flaws  # A unit without words needs no model.
                if gap.max_length and (length := len(MARKER.sub("", text))) > gap.max_length:
                    flaws.append(Flaw(TOO_LONG, f"({length} characters for {gap.max_length})"))
            else:
                missing.add(number)
                flaws += [] if is_missing(flaws) else [Flaw(UNTRANSLATED), Flaw(MISSING)]
            tally.add(gap.line, flaws, name)
        return missing


def _is_reused(gap: Gap, memory: Memory) -> bool:
    return any(gap.reuse(*match) for key in gap.keys for match in memory.matches(key, gap.context))


def _only_languages(text: Text, directions: Sequence[Direction]) -> Languages | None:
    """Returns the file's own languages. By gettext's custom, an unnamed source is English."""
    named = list(dict.fromkeys((source or "en", target) for source, target in directions if target))
    if not named:
        return None
    if named[0][0] == named[0][1]:
        raise InputError(
            f"{text} names its source language as its target, as templates do. "
            "Choose a language with --src-lang and --tgt-lang."
        )
    if not all(_serves(Languages(*named[0]), direction) for direction in named):
        raise InputError(
            f"{text} needs translations {', '.join(map(_named, named))}. "
            "Choose one pair with --src-lang and --tgt-lang."
        )
    return Languages(*named[0])


def _serves(languages: Languages | None, direction: Direction) -> bool:
    if languages is None:
        return True
    pairs = zip((languages.source, languages.target), direction, strict=True)
    return all(not (code and is_language(own)) or best_match(own, [code]) for own, code in pairs)


def _named(direction: Direction) -> str:
    sides = zip(("from", "into"), direction, strict=True)
    return " ".join(f"{word} {code}" for word, code in sides if code)


class _DocumentDecoding(Decoding):
    def __init__(self, task: DocumentTask) -> None:
        super().__init__(task)
        self._file_name = task.file_name
        self.search = replace(task.search, protect=True)  # A lost inline code breaks the file.

    @cached_property
    def _opened(self) -> tuple[Filling, Guidance]:
        task = self._task
        filling = Filling(task.input, task.direction())
        if not filling.gaps:
            logger.warning(
                "%s has no empty target. --lines translates all its sources.", task.input
            )
            return filling, Guidance()
        guidance = open_guidance(task.assets, self.models[0], filling.locales())
        filling.reuse(guidance.memory)
        self.reused = filling.reused
        return filling, guidance

    @property
    def _filling(self) -> Filling:
        return self._opened[0]

    @cached_property
    def guidance(self) -> Guidance:
        return self._opened[1]

    def languages(self) -> Languages | None:
        return self._filling.languages

    def items(self) -> Iterable[Line]:
        return self._filling.lines()

    def printed(self, state: Location) -> Generator[bytes, None, dict[str, int]]:
        found = self.translate(enumerate(self.items()), state, set())
        counts = self._fill(found, FlawTally(self.models[0]))
        yield self._filling.document.written()
        logger.info("%s: %s", self._task.input, "; ".join(f"{k} {n:,}" for k, n in counts.items()))
        return counts

    def write(self, records: Iterator[Any], workspace: Workspace) -> None:
        tally = FlawTally(self.models[0], workspace.files / FLAWS)
        workspace.counts.update(self._fill(map(as_hypotheses, records), tally))
        (workspace.files / self._file_name).write_bytes(self._filling.document.written())
        if self._filling.languages:
            record_languages(workspace, self._filling.languages)
        self.keep_replies(workspace)

    def _fill(self, found: Iterable[list[Hypothesis]], tally: FlawTally) -> dict[str, int]:
        self.missing = self._filling.fill(found, tally)
        return {"filled": self._filling.filled} | self.memory_counts() | tally.report()
