"""The texts that `score` compares, lined up by segment."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Self
from unicodedata import normalize

from paratune.corpus.folders import read_stored
from paratune.corpus.lines import in_step, read_lines
from paratune.corpus.nbest.candidates import PICKED_SYSTEMS
from paratune.corpus.references import AlignedReference, Reference, System, load_first, unbundled
from paratune.corpus.segments import Origin, Segment, in_order_of
from paratune.corpus.texts import Text
from paratune.errors import InputError
from paratune.storage.locate import locate
from paratune.storage.result import Result, open_result
from paratune.storage.workspace import Details
from paratune.text.languages import is_language


@dataclass
class Compared:
    origins: list[Origin]
    sources: list[str] | None
    outputs: dict[str, list[str]]
    references: list[AlignedReference]
    language: str | None = None  # The target language, where it is known.
    # The last two are by system, and only an output folder has them.
    details: dict[str, Details] = field(default_factory=dict)
    authors: dict[str, list[str]] = field(default_factory=dict)  # Who wrote each of its picks.
    source_language: str | None = None

    @classmethod
    def read(
        cls,
        systems: Sequence[System],
        references: Sequence[Reference],
        source: Text | None,
        language: str | None = None,
        documents: Text | None = None,
    ) -> Self:
        """Reads the texts and lines them up.

        Args:
            language: It picks the target texts from files that hold several languages.
            documents: It names each line's document and domain, in place of the texts' own.
        """
        systems = unbundled([system.for_target(language) for system in systems])
        references = [reference.for_target(language) for reference in references]
        source = source and source.for_target(language)
        anchor = source or systems[0].text
        segments = load_first(anchor, "source" if source else "target", references)
        if not segments:
            raise InputError(f"{anchor} is empty, so there is nothing to score.")
        outputs = [system.text for system in systems]
        targets = [text for reference in references for text in reference.each_text()]
        origins = [segment.origin for segment in segments]
        if not (source and any(origin.is_known() for origin in origins)):
            origins = _origins(targets, outputs, len(segments))
        described = in_documents(origins, documents, anchor)
        # The texts are matched by their own ids, whatever the user calls their documents.
        origins = [o._replace(domain=d.domain) for o, d in zip(origins, described, strict=True)]
        return cls(
            described,
            [segment.text for segment in segments] if source else None,
            {system.name: system.align(origins, anchor) for system in systems},
            [reference.align(origins, anchor) for reference in references],
            target_language(language, [*targets, *outputs], source),
            {system.name: system.text.details() for system in systems},
            {s.name: names for s in systems if (names := _authors(s.text, origins))},
            _source_language(source) if source else None,
        )

    def copies(self) -> list[tuple[str, str]]:
        """Pairs each output that is a reference with that reference, unless all outputs are."""
        found = []
        for reference in self.references:
            same = [
                (name, reference.name)
                for name, lines in self.outputs.items()
                for covered in [[lines[number] for number in reference.numbers]]
                if any(is_reference(covered, stream) for stream in reference.streams)
            ]
            found += same if len(same) < len(self.outputs) else []
        return found


def target_language(
    given: str | None, targets: Iterable[Text], source: Text | None = None
) -> str | None:
    """Returns the language that the user gave, or else the first that a text records."""
    if source and not _is_translated(source):
        targets = [*targets, source]
    recorded = (text.recorded_language() for text in targets)
    return given or next((code for code in recorded if code and is_language(code)), None)


def _source_language(source: Text) -> str | None:
    return source.recorded_language("target" if _is_translated(source) else "source")


def _is_translated(source: Text) -> bool:
    """A folder of translations that serves as the source has its own language as the target."""
    stored = _folder(source)
    return stored is not None and stored.manifest.kind == "translations"


def _origins(references: Sequence[Text], outputs: Sequence[Text], size: int) -> list[Origin]:
    """A reference knows most about the segments, but an output has them in the source's order."""
    known = {text: _known_origins(text, size) for text in (*references, *outputs)}
    described, ordered = (
        next((known[text] for text in texts if len(known[text]) == size), [])
        for texts in (references, outputs)
    )
    if not (described and ordered):
        return described or ordered or [Origin()] * size
    numbered = [Segment(str(number), origin) for number, origin in enumerate(described)]
    order = list(map(int, in_order_of(ordered, numbered, "The reference")))
    if order != sorted(order) and (bare := [text for text in known if not known[text]]):
        raise InputError(
            f"The reference and an output list their segments in different orders, and {bare[0]} "
            "has no ids to show which it follows. Give --src a file with ids, in that order."
        )
    return [described[number] for number in order]


def _known_origins(text: Text, size: int) -> list[Origin]:
    origins = [] if text.is_plain() else [each.origin for each in text.load(at_most=size + 1)]
    return origins if any(origin.is_known() for origin in origins) else []


def _authors(text: Text, origins: Sequence[Origin]) -> list[str]:
    """Returns the system that wrote each segment, if the text is a reranker's picks from a pool."""
    stored = _folder(text)
    if stored is None or PICKED_SYSTEMS not in stored.manifest.files:
        return []
    return in_order_of(origins, list(read_stored(stored, PICKED_SYSTEMS)), text)


def _folder(text: Text) -> Result | None:
    location = locate(text.paths()[0])
    return None if location.is_file() else open_result(location)


def is_reference(output: Sequence[str], reference: Sequence[str]) -> bool:
    """Tells whether an output is the reference itself: 95% of ten or more lines are the same."""
    allowed = len(reference) // 20
    differing = (
        a for a, b in zip(output, reference, strict=True) if a != b and _plain(a) != _plain(b)
    )
    return len(reference) >= 10 and len(list(islice(differing, allowed + 1))) <= allowed


def _plain(text: str) -> list[str]:
    return normalize("NFC", text).split()


def in_documents(origins: Sequence[Origin], text: Text | None, counterpart: object) -> list[Origin]:
    """Gives the origins the documents and domains of --documents, if that is given.

    Args:
        origins: One for each of the test set's segments.
        text: Each line is DOCUMENT or, as in WMT's *.docs, DOMAIN<TAB>DOCUMENT.
        counterpart: The text that gave the origins, which a refusal names.
    """
    if text is None:
        return list(origins)
    lines, found = read_lines(locate(text.path), text.reading.encoding), []
    for number, (line, origin) in enumerate(in_step(lines, origins, text, counterpart), 1):
        *before, document = (cell.strip() for cell in line.rstrip().split("\t"))
        if not document:
            raise InputError(f"{text}, line {number:,}: it names no document.")
        domain = (before[0] or None) if before else origin.domain
        found.append(origin._replace(document=document, domain=domain))
    if len({each.domain for each in found}) > len({each.document for each in found}) > 1:
        # A domain holds whole documents, so this column is something else, such as line numbers.
        return [own._replace(domain=o.domain) for own, o in zip(found, origins, strict=True)]
    return found


def read_documents(text: Text, size: int, counterpart: object) -> list[str]:
    """Returns only the name of each line's document."""
    return [str(each.document) for each in in_documents([Origin()] * size, text, counterpart)]
