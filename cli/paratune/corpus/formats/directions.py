"""Files that record their own languages: finds the wanted pairs, or the wanted side, in them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from functools import cache, cached_property, lru_cache
from itertools import islice
from typing import NamedTuple

from paratune.corpus.formats.format import FileFormat, Wanted
from paratune.corpus.pairs import LeftOut, Pair
from paratune.corpus.segments import NO_TEXT, Origin, Segment
from paratune.errors import InputError, OtherLanguages
from paratune.text.languages import Languages, best_match, is_language, primary_language
from paratune.warning import warn_once

Direction = tuple[str | None, str | None]  # A file may record neither of its two languages.
SURVEYED = 100_000  # A text's languages are looked for in this many units at the start of a file.


class TranslationUnit(NamedTuple):
    """A source and its translation, in the direction that the file gives them."""

    source: str
    target: str
    direction: Direction
    origin: Origin = Origin()
    problem: str = ""  # If this is no usable pair, it says why.
    # The other fields are for a translation memory.
    context: str = ""  # It tells equal sources apart, as gettext's msgctxt does.
    date: float | None = None
    is_reviewed: bool = True
    exact: Pair | None = None  # The two texts with the breaks, codes or plurals that those lack.


@lru_cache(maxsize=16)
def timestamp(date: str | None) -> float | None:
    """Reads the dates of PO, XLIFF and TMX. A template's YEAR-MO-DA is none."""
    try:
        moment = datetime.fromisoformat((date or "").strip())
    except ValueError:
        return None
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def match_both(languages: Languages, offered: Sequence[str]) -> Direction:
    """Returns the offered codes for the source and the target. One code never serves as both."""
    source, target = best_match(languages.source, offered), best_match(languages.target, offered)
    if source is None or source != target:
        return source, target
    others = [code for code in offered if code != source]
    if best_match(source, (languages.source, languages.target)) == languages.source:
        return source, best_match(languages.target, others)
    return best_match(languages.source, others), target


class Varieties:
    """Lets de-DE stand in for de-AT only in a file that has neither de-AT nor plain de."""

    def __init__(self, read_codes: Callable[[], Iterable[str | None]]) -> None:
        self._read_codes = read_codes

    @cached_property
    def codes(self) -> list[str]:
        """Lists the file's languages, which costs a pass over it."""
        return [code for code in dict.fromkeys(self._read_codes()) if code]

    def serves(self, code: str | None, wanted: str) -> bool:
        if code is None or best_match(wanted, [code]) is None:
            return False
        return is_close(code, wanted) or not any(is_close(each, wanted) for each in self.codes)

    def chooser(self, languages: Languages) -> Callable[[tuple[str, ...]], Direction]:
        """Returns a function that picks the source's and the target's code among a unit's."""

        @cache
        def choose(codes: tuple[str, ...]) -> Direction:
            source, target = match_both(languages, codes)
            return (
                source if self.serves(source, languages.source) else None,
                target if self.serves(target, languages.target) else None,
            )

        return choose


def is_close(code: str, wanted: str) -> bool:
    """Tells whether the two are one locale, or one is the other's bare language."""
    bare = primary_language(wanted)
    return best_match(wanted, [code]) is not None and (
        best_match(wanted, [code, bare]) == code or best_match(code, [wanted, bare]) == wanted
    )


def directed_pairs(
    read_units: Callable[[], Iterator[TranslationUnit]], languages: Languages, name: object
) -> Iterator[tuple[Pair, Origin]]:
    for unit in directed_units(read_units, languages, name):
        pair = unit.source, unit.target
        yield LeftOut(unit.problem, *pair) if unit.problem else pair, unit.origin


def directed_units(
    read_units: Callable[[], Iterator[TranslationUnit]], languages: Languages, name: object
) -> Iterator[TranslationUnit]:
    """Turns each unit to the wanted direction. For a unit of other languages, that is a problem."""
    varieties = Varieties(lambda: (code for unit in read_units() for code in unit.direction))

    @cache
    def is_reversed(direction: Direction) -> bool | None:
        matched = match_both(languages, [code for code in direction if code])
        for reverse, codes in ((False, direction), (True, direction[::-1])):
            sides = zip(codes, matched, (languages.source, languages.target), strict=True)
            if all(c is None or (c == m and varieties.serves(c, w)) for c, m, w in sides):
                return reverse
        return None

    found = None
    for unit in read_units():
        reverse = is_reversed(unit.direction)
        found = found or reverse is not None
        if reverse:
            exact = unit.exact and (unit.exact[1], unit.exact[0])
            unit = unit._replace(source=unit.target, target=unit.source, exact=exact)
        yield unit._replace(problem="other languages") if reverse is None else unit
    if found is False:
        raise no_such_language(name, f"{languages} pairs", varieties.codes)


class ChosenSide(NamedTuple):
    """The side of a file's units that is read as a text, and the languages that they must have."""

    is_source: bool
    source: str | None = None
    target: str | None = None

    def includes(self, direction: Direction) -> bool:
        source, target = direction
        return (not source or not self.source or bool(best_match(self.source, [source]))) and (
            not target or self.target in (None, target)
        )


def choose_side(wanted: Wanted, directions: Iterable[Direction], name: object) -> ChosenSide:
    distinct = list(dict.fromkeys(directions))
    side = _side_in_language(wanted, distinct, name)
    targets = list(dict.fromkeys(d[1] for d in distinct if d[1] and side.includes(d)))
    if len(targets) < 2 or (side.is_source and not wanted.target_language):
        return side
    if not wanted.target_language:
        raise InputError(
            f"{name} holds translations into {', '.join(targets)}. "
            f"Choose one with --tgt-lang, or as in {name}#{targets[0]}."
        )
    if not (target := best_match(wanted.target_language, targets)):
        raise no_such_language(name, f"text in {wanted.target_language}", targets)
    return side._replace(target=target)


def _side_in_language(wanted: Wanted, directions: list[Direction], name: object) -> ChosenSide:
    by_role = wanted.role == "src"
    sources, targets = ([code for each in directions if (code := each[n])] for n in (0, 1))
    if not (wanted.language and is_language(wanted.language) and (sources or targets)):
        return ChosenSide(by_role)
    code = best_match(wanted.language, sources + targets if by_role else targets + sources)
    if code is None and sources and targets:
        raise no_such_language(name, f"text in {wanted.language}", sources + targets)
    if code is None:  # It can only be the side whose language the file does not record.
        return ChosenSide(not sources)
    if code in sources and (by_role or code not in targets):
        return ChosenSide(True, source=code)
    return ChosenSide(False, target=code)


def recorded_language(wanted: Wanted, directions: Iterable[Direction]) -> str | None:
    """Returns the language of the wanted side, unless the file leaves it open."""
    codes = [code for each in dict.fromkeys(directions) if (code := each[wanted.role != "src"])]
    if len(set(codes)) == 1:
        return codes[0]
    return best_match(wanted.target_language, codes) if wanted.target_language else None


def language_or_none(attribute: str | None) -> str | None:
    """Test sets write `any` or `*all*` where they name no language."""
    code = (attribute or "").strip()
    return None if code.lower() in ("", "any", "*all*", "und", "mul") else code


def no_such_language(name: object, what: str, found: Iterable[str]) -> InputError:
    return OtherLanguages(
        f"{name} has no {what}. Its languages are: {', '.join(dict.fromkeys(found)) or 'none'}. "
        "Check the file and the options that name languages."
    )


def counting_gaps(segments: Iterable[Segment], name: object) -> Iterator[Segment]:
    """Says how many segments are NO_TEXT, which keeps a file's two sides aligned."""
    gaps = 0
    for segment in segments:
        gaps += segment.text is NO_TEXT
        yield segment
    if gaps:
        warn_once(
            f"{name}: {gaps:,} untranslated, fuzzy or unreviewed machine-translated segment(s) "
            "are left out."
        )


class Bilingual(FileFormat, ABC):
    """The base of XLIFF and PO, in which each unit is a source and its translation."""

    has_parts = True  # FILE#de picks a language.
    surveyed = SURVEYED  # This many units at the start show the file's languages.

    @abstractmethod
    def units(self) -> Iterator[TranslationUnit]: ...

    def pairs_with_origins(self, languages: Languages) -> Iterator[tuple[Pair, Origin]]:
        return directed_pairs(self.units, languages, self.file)

    def segments(self, wanted: Wanted) -> Iterator[Segment]:
        return counting_gaps(self._segments(wanted), self.file)

    def _segments(self, wanted: Wanted) -> Iterator[Segment]:
        wanted = wanted._replace(language=self.part or wanted.language)
        directions = list(dict.fromkeys(self._directions()))
        side = choose_side(wanted, directions, self.file)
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
                yield Segment(NO_TEXT, unit.origin)
            else:
                yield Segment(unit.target, unit.origin)

    def language(self, wanted: Wanted) -> str | None:
        return self.part or recorded_language(wanted, self._directions())

    def _directions(self) -> Iterator[Direction]:
        return (unit.direction for unit in islice(self.units(), self.surveyed))
