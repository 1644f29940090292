"""`decode` on a localisation file, such as XLIFF or PO, writes it again with its gaps filled."""

import logging
import pkgutil
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import Any

from paratune.corpus.documents.document import Document
from paratune.corpus.folders import record_languages
from paratune.corpus.formats.directions import Direction
from paratune.corpus.formats.table import format_class
from paratune.corpus.shards import WHOLE, ShardedWork, Sharding, produce_sharded
from paratune.corpus.texts import Text, split_part
from paratune.decoding.decode import DecodeTask, checked_flaws, require_splittable, translate_lines
from paratune.engines.flaws import FLAWS, UNTRANSLATED, FlawTally
from paratune.engines.loading import open_translator
from paratune.engines.protocols import Hypothesis, Translator
from paratune.engines.wrappers.checks import OutputChecks
from paratune.errors import InputError
from paratune.limits import DOCUMENT_GAPS
from paratune.storage.download import cache_folder
from paratune.storage.local import LocalPath
from paratune.storage.locate import locate
from paratune.storage.location import Location
from paratune.storage.output import Out
from paratune.storage.result import Result
from paratune.storage.workspace import Workspace
from paratune.text.languages import Languages, best_match, is_language

logger = logging.getLogger(__name__)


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
        if self.as_nbest:
            raise InputError("A document holds one translation a unit, and so no n-best lists.")
        name = self.input.path.rstrip("/").rpartition("/")[2]
        object.__setattr__(self, "file_name", _document_class(self.input.path).output_name(name))

    def main_files(self) -> list[str]:
        return [self.file_name]

    def output_kind(self) -> str:
        return "document"


def decode_document(task: DocumentTask, out: Out, sharding: Sharding = WHOLE) -> Result | None:
    require_splittable(task.search, task.runtime, sharding)
    return produce_sharded(task, out, _DocumentWork(task), sharding)


def decoded_document(task: DocumentTask) -> bytes:
    """Returns the file without an output folder. An LLM's replies are cached until the end."""
    work, state = _DocumentWork(task), LocalPath(cache_folder() / "unfinished" / task.key()[:24])
    hypotheses: Iterator[list[Hypothesis]] = iter(())
    if work.filling.gaps:
        hypotheses = translate_lines(work.open(state), enumerate(work.items()), work.search)
    counts = work.filling.fill((found[0] for found in hypotheses), FlawTally(task.models[0]))
    written = work.filling.document.written()
    logger.info("%s: %s", task.input, "; ".join(f"{name} {n:,}" for name, n in counts.items()))
    if state.names():
        state.delete()
    return written


class Filling:
    """A document, and those of its gaps that a model of the given languages can fill."""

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
        others = {d: n for d, n in directions.items() if not _serves(self.languages, d)}
        self.gaps = [gap for gap in gaps if gap.direction not in others]
        named = ", ".join(map(_named, others))
        if not gaps:
            logger.warning("%s has no empty target. --lines translates all its sources.", text)
        elif not self.gaps:
            raise InputError(
                f"{text} needs translations {named}, but the model translates {self.languages}. "
                "Use another model, or correct the languages that the file names."
            )
        elif others:
            logger.warning("%s: %d target(s) %s stay empty.", text, sum(others.values()), named)

    def fill(self, translations: Iterator[Hypothesis], tally: FlawTally) -> dict[str, int]:
        """Returns the counts. A gap stays empty if the model gave nothing usable for it."""
        filled, checks = 0, OutputChecks.of(self.languages)
        for gap, translation in zip(self.gaps, translations, strict=True):
            tally.add(gap.line, checked_flaws(checks, gap.text, translation))
            if all(name != UNTRANSLATED for name, _ in translation.flaws):
                gap.fill(translation.text)
                filled += 1
        return {"filled": filled, **tally.report()}


def _only_languages(text: Text, directions: Sequence[Direction]) -> Languages | None:
    """Returns the file's own languages. By gettext's custom, an unnamed source is English."""
    named = list(dict.fromkeys((source or "en", target) for source, target in directions if target))
    if not named:
        return None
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


class _DocumentWork(ShardedWork[str]):
    def __init__(self, task: DocumentTask) -> None:
        self._task, self.search = task, replace(task.search, protect=True, nbest=1)

    @cached_property
    def filling(self) -> Filling:
        return Filling(self._task.input, self._task.direction())

    def items(self) -> Iterator[str]:
        return (gap.text for gap in self.filling.gaps)

    def open(self, state: Location) -> Translator:
        task, languages = self._task, self.filling.languages
        return open_translator(task.models, task.runtime, languages, self.search.sampling, state)

    def compute(self, numbered: Iterator[tuple[int, str]], workspace: Workspace) -> Iterator[Any]:
        if not self.filling.gaps:
            return iter(())
        translator = self.open(workspace.state)
        workspace.engines.add(translator.use)
        return (found[0] for found in translate_lines(translator, numbered, self.search))

    def write(self, records: Iterator[Any], workspace: Workspace) -> None:
        translations = (Hypothesis(*fields) for fields in records)  # A shard stores plain lists.
        tally = FlawTally(self._task.models[0], workspace.files / FLAWS)
        workspace.counts.update(self.filling.fill(translations, tally))
        (workspace.files / self._task.file_name).write_bytes(self.filling.document.written())
        if self.filling.languages:
            record_languages(workspace, self.filling.languages)
