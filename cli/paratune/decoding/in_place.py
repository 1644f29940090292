"""`decode --in-place` fills XLIFF and PO files where they lie."""

import logging
import os
import re
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, ClassVar

from paratune.corpus.documents.document import names_its_source
from paratune.corpus.lines import compressed, format_of
from paratune.decoding.decode import DecodeTask, GuidedTranslator, require_good, unfinished_state
from paratune.decoding.documents import DocumentTask, Filling
from paratune.engines.flaws import FlawTally
from paratune.engines.guidance import Guidance
from paratune.engines.kinds.network import sharing_networks
from paratune.errors import InputError, ParatuneError
from paratune.storage.local import LocalPath
from paratune.storage.locate import locate
from paratune.storage.task import Task
from paratune.text.languages import Languages, is_language, same_language

logger = logging.getLogger(__name__)
_ANY_LANGUAGE = "mul"
_LOCALE = re.compile(r"(?<![^._-])[a-z]{2}(?:[-_][A-Z][A-Za-z]+)*(?:@[a-z]+)?(?=\.|$)")


@dataclass(frozen=True)
class InPlaceTask(Task):
    command: ClassVar[str] = "decode"

    files: tuple[DecodeTask, ...]  # They differ only in their input.

    def __post_init__(self) -> None:
        for task in self.files:
            if not isinstance(task, DocumentTask):
                raise InputError(
                    f"--in-place fills XLIFF and PO files, and {task.input} is neither. Its "
                    "translation would replace it, so print that or give --out."
                )
            if format_of(task.input.path) == ".pot":
                raise InputError(
                    f"{task.input} is a template, which stays empty. Fill a copy that ends in .po."
                )


class _File:
    def __init__(self, task: DecodeTask) -> None:
        self.name, self.location = str(task.input), locate(task.input.path)
        self.filling = Filling(task.input, task.direction())
        self._fingerprint, self._named = self.location.fingerprint(), _named_direction(task)
        self.locales = self.filling.locales() if self.filling.gaps else self._named_languages()

    def needs_language(self) -> bool:
        return bool(self.filling.gaps) and self._named[1] is None

    def require_writable(self) -> None:
        path = self.location.resolved()
        is_local = isinstance(self.location, LocalPath)
        if is_local and not (os.access(path, os.W_OK) and os.access(path.parent, os.W_OK)):
            raise InputError(f"{self.name} or its folder is read-only, so it cannot be filled.")

    def require_unedited(self) -> None:
        if self.location.fingerprint() != self._fingerprint:
            raise ParatuneError(
                f"{self.name} was changed while it was being translated, so no file has been "
                "written. Run the same command again."
            )

    def _named_languages(self) -> Languages | None:
        source, target = self._named
        return Languages(source, target) if target and not same_language(source, target) else None


def fill_in_place(task: InPlaceTask) -> None:
    """Changes no file until all have been read and translated, and then each one all at once."""
    files, state = _files(task), unfinished_state(task)
    settings, guidances = task.files[0], _guidances(task.files[0], files)
    groups = defaultdict[tuple[Languages | None, Languages | None], list[_File]](list)
    for file in (file for file in files if file.filling.gaps):
        file.require_writable()
        file.filling.reuse(guidances[file.locales].memory)
        groups[file.filling.languages, file.locales].append(file)

    tally, networks = FlawTally(settings.models[0]), dict[Hashable, Any]()
    search = replace(settings.search, protect=True)
    for number, ((languages, locales), own) in enumerate(groups.items()):
        translator = GuidedTranslator(
            settings.models, settings.runtime, languages, guidances[locales], state / str(number)
        )
        lines = (line for file in own for line in file.filling.lines())
        with sharing_networks(networks):
            found = iter(list(translator.translate(enumerate(lines), search)))
        for file in own:
            file.filling.fill(islice(found, len(file.filling.gaps)), tally, file.name)

    _write(files)
    if state.names():
        state.delete()
    require_good(settings, tally.report())


def _files(task: InPlaceTask) -> list[_File]:
    tasks = {locate(each.input.path).resolved(): each for each in task.files}.values()
    files = [_File(each) for each in tasks if not _is_source_catalogue(each)]
    if not files:
        raise InputError(
            f"{task.files[0].input} names its source language as its target, so --in-place leaves "
            "it alone. Print its translation, or correct the language that it names."
        )
    unnamed = {file.location.resolved().parent: file for file in files if file.needs_language()}
    if len(unnamed) > 1:
        first, second, *_ = unnamed.values()
        raise InputError(
            f"{first.name} and {second.name} name no target language, and may be for different "
            "ones. Write it into each file, or fill them one at a time."
        )
    return files


def _is_source_catalogue(task: DecodeTask) -> bool:
    """A pattern such as locale/*/app.po also finds the catalogue of the source language.

    A copy of a template names no target of its own, so its path shows what it is meant for.
    """
    (source, target), given = _named_direction(task), task.direction()
    is_source = names_its_source((source, target), _ANY_LANGUAGE)
    if (is_source or not target) and given and (meant := _language_in(task.input.path)):
        is_source = not same_language(meant, given.target)
        if is_source and not same_language(meant, source):
            raise InputError(
                f"{task.input} names no target language, and its path says {meant}, but the model "
                f"translates {given}. Write its language into the file."
            )
    if is_source:
        logger.info("%s is in the source language, and stays as it is", task.input)
    return is_source


def _language_in(path: str) -> str | None:
    """Finds the de of de.po, app.de.xlf, app_de.po, de/app.po and de/LC_MESSAGES/app.po."""
    *folders, name = path.replace("/LC_MESSAGES/", "/").split("/")
    codes = [*reversed(_LOCALE.findall(name)), *filter(_LOCALE.fullmatch, folders[-1:])]
    return next(filter(is_language, codes), None)


def _named_direction(task: DecodeTask) -> tuple[str, str | None]:
    """By gettext's custom, an unnamed source is English."""
    source = task.input.recorded_language("source")
    given = task.direction()
    return source or (given.source if given else "en"), task.input.recorded_language("target")


def _guidances(task: DecodeTask, files: Sequence[_File]) -> dict[Languages | None, Guidance]:
    """A file without gaps counts too, or else a memory in its language would be refused."""
    directions = dict.fromkeys(file.locales for file in files if file.locales or file.filling.gaps)
    found = task.assets.over(task.models[0].kind().assets()).open_each(list(directions))
    for languages in dict.fromkeys(file.locales for file in files if file.filling.gaps):
        for name in ("glossary", "memory"):
            if getattr(task.assets, name) and getattr(found[languages], name) is None:
                logger.warning("The %s has nothing for %s.", name, languages)
    return found


def _write(files: Sequence[_File]) -> None:
    contents = {file: file.filling.document.written() for file in files}
    changed = [file for file in files if contents[file] != file.filling.document.original]
    for file in changed:
        file.require_unedited()
    for file in changed:
        file.location.rewrite(compressed(contents[file], file.location.name))
    for file in files:
        logger.info(
            "%s: filled %d; from_memory %d", file.name, file.filling.filled, file.filling.reused
        )
