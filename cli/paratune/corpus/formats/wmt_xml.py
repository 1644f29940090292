"""Test sets in XML: WMT's since 2021, and the mteval format of IWSLT and NIST.

One file may hold a source, several references and several systems.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from paratune.corpus.formats.directions import (
    Direction,
    choose_side,
    language_or_none,
    no_such_language,
    recorded_language,
)
from paratune.corpus.formats.format import FileFormat, Role, Wanted
from paratune.corpus.formats.xml_stream import Element, local_name, xml_elements
from paratune.corpus.lines import unwrapped
from paratune.corpus.segments import Origin, Segment
from paratune.errors import InputError, unknown_name

_NAMED_BY: dict[Role, str] = {"src": "", "ref": "translator", "hyp": "system"}
_SETS: dict[str, Role] = {"srcset": "src", "refset": "ref", "tstset": "hyp"}


class _Label(NamedTuple):
    """Identifies one of the texts in a file."""

    role: Role
    language: str | None
    name: str


class WmtXml(FileFormat):
    suffixes = (".xml",)
    has_parts = is_bundle = True

    def segments(self, wanted: Wanted) -> Iterator[Segment]:
        label, position = self._chosen(wanted)
        for document, texts in self._documents():
            own = [
                text
                for each, text in texts.items()
                if each == label or (position is not None and each[:2] == label[:2])
            ]
            if not own and not _is_mteval(document):  # There, each text has documents of its own.
                raise InputError(
                    f"{self.file}, line {document.sourceline}: the document {document.get('id')} "
                    f"has no <{label.role}> of '{label.name}'."
                )
            origlang = document.get("origlang", "").lower() or None
            name = document.get("id", document.get("docid"))
            domain = document.get("domain") or None
            for versions in zip(*(self._lines(document, text) for text in own), strict=False):
                lines = [line for _, line in versions if line] or [""]
                line = lines[min(position or 0, len(lines) - 1)]
                yield Segment(line, Origin(origlang, name, versions[0][0], domain))

    def parts(self, wanted: Wanted) -> list[str]:
        if not any(each.role == wanted.role for each in self._labels):
            if wanted.role == "ref" and self._labels and not self._is_one_text:
                raise InputError(f"{self.file} has no <doc> with a <ref>, so it is no reference.")
            return []
        return list(self._choices(wanted, wanted.role))

    def language(self, wanted: Wanted) -> str | None:
        named = [each for each in self._labels if self.part in (each.name, each.language)]
        if self.part and named and wanted.role != "src":
            return named[0].language
        return recorded_language(wanted, self._directions())

    def _chosen(self, wanted: Wanted) -> tuple[_Label, int | None]:
        if not self._labels:
            raise InputError(
                f"{self.file} has no <doc> of WMT's or IWSLT's XML. If it is TMX or XLIFF, give it "
                "the suffix .tmx or .xlf."
            )
        name = self.part
        if name and name in (each.language for each in self._labels):
            wanted, name = wanted._replace(target_language=name), None
        roles: list[Role] = ["hyp", "ref"] if wanted.role == "hyp" else ["ref", "hyp"]
        if choose_side(wanted, self._directions(), self.file).is_source:
            roles, name = ["src"], None
        if self._is_one_text and not wanted.language:  # IWSLT's files serve in both directions.
            roles = [self._labels[0].role]
        offers = [choices for role in roles if (choices := self._choices(wanted, role))]
        if not offers:
            what = f"<{roles[0]}>" + (f" in {wanted.language}" if wanted.language else "")
            raise no_such_language(self.file, what, (e.language or "unnamed" for e in self._labels))
        if name is not None:
            known = {key: text for choices in offers[::-1] for key, text in choices.items()}
            if name not in known:
                raise InputError(f"{self.file}: {unknown_name('text', name, known)}")
            return known[name]
        first, *others = offers[0]
        if others:
            names = ", ".join(offers[0])
            raise InputError(f"{self.file} holds {names}. Choose one, as in {self.file}#{first}.")
        return offers[0][first]

    def _choices(self, wanted: Wanted, role: Role) -> dict[str, tuple[_Label, int | None]]:
        """Returns the texts of a role by name, each with its position if translators share it.

        Where translators have split the test set between them, the first translation of each
        segment makes the reference 1, the second makes 2, and so on.
        """
        side = choose_side(wanted, self._directions(), self.file)
        labels = [
            each
            for each in self._labels
            if each.role == role and (role == "src" or side.includes((None, each.language)))
        ]
        layouts = [[each for each in layout if each in labels] for layout in self._layouts]
        is_split = any(0 < len(layout) < len(labels) for layout in layouts)
        is_named = any(each.name == self.part and not each.name.isdecimal() for each in labels)
        if role != "ref" or not is_split or is_named or self._is_mteval:
            return {each.name: (each, None) for each in labels}
        return {str(n + 1): (labels[0], n) for n in range(max(map(len, layouts)))}

    def _directions(self) -> list[Direction]:
        return [
            (each.language, None) if each.role == "src" else (None, each.language)
            for each in self._labels
        ]

    @cached_property
    def _layouts(self) -> list[tuple[_Label, ...]]:
        """Lists the distinct sets of texts that the segments have."""
        layouts: dict[tuple[_Label, ...], None] = {}
        for _, texts in self._documents():
            by_segment: dict[str, dict[_Label, None]] = {}
            for label, text in texts.items():
                for segment in text.iter("seg"):
                    by_segment.setdefault(segment.get("id"), {})[label] = None
            layouts.update(dict.fromkeys(map(tuple, by_segment.values())))
        return list(layouts)

    @cached_property
    def _labels(self) -> list[_Label]:
        return list(dict.fromkeys(label for layout in self._layouts for label in layout))

    @cached_property
    def _is_mteval(self) -> bool:
        return next((_is_mteval(document) for document, _ in self._documents()), False)

    @property
    def _is_one_text(self) -> bool:
        return len(self._labels) == 1 and self._is_mteval

    def _documents(self) -> Iterator[tuple[Element, dict[_Label, Element]]]:
        """Yields each document with its texts. Test suites are left out, as WMT leaves them out."""
        for event, _, element in xml_elements(self.file, {"doc", "DOC"}):
            if event == "end" and "testsuite" not in element.attrib:
                yield element, _texts_in(element)

    def _lines(self, document: Element, text: Element) -> list[tuple[str | None, str]]:
        """Returns ids and lines in the order of the source, whose ids show what is missing."""
        given = [(seg.get("id"), unwrapped("".join(seg.itertext()))) for seg in text.iter("seg")]
        source = document.find("src")
        ids = [seg.get("id") for seg in (text if source is None else source).iter("seg")]
        if ids == [number for number, _ in given]:
            return given
        by_id = dict(given)
        if len(by_id) != len(given) or not by_id.keys() <= set(ids):
            raise InputError(
                f"{self.file}, line {text.sourceline}: the segment ids in the document "
                f"{document.get('id')} are not those of its source."
            )
        return [(number, by_id.get(number, "")) for number in ids]


def _is_mteval(document: Element) -> bool:
    return local_name(document.getparent()) in _SETS


def _texts_in(document: Element) -> dict[_Label, Element]:
    if _is_mteval(document):
        owner = document.getparent()
        role = _SETS[local_name(owner)]
        language = language_or_none(owner.get("srclang" if role == "src" else "trglang"))
        name = owner.get("refid") or owner.get("sysid") or document.get("sysid", "")
        return {_Label(role, language, "" if role == "src" else name): document}
    return {
        _Label(role, language_or_none(text.get("lang")), text.get(key, "") if key else ""): text
        for role, key in _NAMED_BY.items()
        for text in document.findall(role)
    }
