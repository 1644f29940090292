"""TABLE: a number for each system and segment, from another tool or from people."""

import logging
import math
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import cached_property
from pathlib import PurePosixPath
from statistics import fmean
from typing import Self, TypeVar
from unicodedata import normalize

from paratune.corpus.folders import open_kind
from paratune.corpus.lines import Reading
from paratune.corpus.segments import Origin
from paratune.corpus.tables.sheets import Sheet
from paratune.errors import InputError
from paratune.evaluation.ratings import direction
from paratune.evaluation.ratings.rounds import Round, merged
from paratune.evaluation.ratings.segment_files import read_segment_table
from paratune.evaluation.ratings.segment_table import (
    RATINGS_FILE,
    SegmentTable,
    folded,
    match_names,
    require_distinct_spellings,
)
from paratune.storage.locate import locate
from paratune.storage.result import Result
from paratune.storage.task import Input
from paratune.text.words import split_tokens
from paratune.warning import ScoreWarning, warn

logger = logging.getLogger(__name__)

T = TypeVar("T")
Outputs = Mapping[str, Sequence[str]]  # Each system's text for every segment.
Values = list[float | None]  # One for each segment. None means that it has no score.
_Writers = dict[int, list[str]]  # By line, the systems whose scores count for an output's text.
_ENOUGH_KNOWN = 0.9  # An output with more unknown texts than this allows is a system of its own.
_MOST_EDITED = 0.05  # Raters type into at most this share of a system's texts.
_PICKS_ADVICE = " For a reranker's picks, give its output folder, or every system of its pool."


@dataclass(frozen=True)
class Matched:
    """A table's scores for the outputs at hand."""

    values: dict[str, Values]  # By the output's name.
    picks: set[str]  # These outputs have the scores of the systems that wrote their texts.
    documents: list[str | None]  # Each line's document, where the table names it.
    # For each output and line, the score of each rater that the table names.
    raters: dict[str, list[dict[str, float]]] = field(default_factory=dict)
    domains: list[str | None] = field(default_factory=list)  # Like `documents`.
    others: list[str] = field(default_factory=list)  # The table's systems that match no output.

    def with_domains(self, origins: Sequence[Origin]) -> list[Origin]:
        """Gives a test set that names no domains those of the table."""
        if any(origin.domain for origin in origins):
            return list(origins)
        return [o._replace(domain=name) for o, name in zip(origins, self.domains, strict=True)]


@dataclass(frozen=True)
class SegmentScores(Input):
    """A *.seg.score file, a table of system, line and score, an MQM file, or an analysis.

    Args:
        more: The tables of further rounds. All are read as one, in which a rating counts once.
    """

    path: str
    reading: Reading = field(default_factory=Reading)
    more: tuple[str, ...] = ()

    @classmethod
    def of(cls, paths: Sequence[str] | None, reading: Reading) -> Self | None:
        """Takes the paths of an option that may be repeated, or be absent."""
        distinct = tuple(dict.fromkeys(paths or ()))
        return cls(distinct[0], reading, distinct[1:]) if distinct else None

    def __str__(self) -> str:
        return " + ".join(str(locate(path)) for path in self.paths())

    def paths(self) -> list[str]:
        return [self.path, *self.more]

    def fingerprint(self) -> str:
        if self.more:
            return " ".join(each.fingerprint() for each in self._rounds)
        if locate(self.path).is_file():
            return Sheet(self.path, self.reading).fingerprint()
        return self._analysis().file(RATINGS_FILE).fingerprint()

    def file_names(self) -> list[str]:
        return [PurePosixPath(path).name for path in self.paths()]

    def higher_is_better(self, name: str | None = None, said: bool | None = None) -> bool:
        """Returns the table's direction, and refuses a table that leaves it in doubt.

        Args:
            name: What the user calls the table.
            said: The direction that the user has stated, if any.
        """
        tables = [each._table for each in self._rounds]
        names = [*filter(None, [name, *(table.measure for table in tables), *self.file_names()])]
        values = (value for table in tables for value in table.values())
        fixed = next((t.higher_is_better for t in tables if t.higher_is_better is not None), None)
        return direction.higher_is_better(names, values, fixed if said is None else said)

    def for_systems(
        self, outputs: Outputs, *, every_system: bool = True, every_line: bool = False
    ) -> dict[str, Values]:
        """Returns each output's score for each segment.

        An output that the table does not name, such as a reranker's picks, gets the mean score of
        the systems that wrote the same text.

        Args:
            every_system: Refuses an output whose texts no system of the table wrote.
            every_line: Refuses a table that ends before the last segment.
        """
        return self._match(outputs, {}, every_system=every_system, every_line=every_line).values

    def as_scores(self, outputs: Outputs, authors: Outputs) -> Matched:
        """Another tool's table must cover every output, and reach the last line.

        `authors` names, for an output of picks, the system that wrote each line.
        """
        return self._match(outputs, authors, every_system=True, every_line=True)

    def as_ratings(self, outputs: Outputs, authors: Outputs) -> Matched:
        """People may have rated only some of the outputs. The others are left out."""
        return self._match(outputs, authors, leave_out_strangers=True)

    def _match(
        self,
        outputs: Outputs,
        authors: Outputs,
        *,
        every_system: bool = False,
        every_line: bool = False,
        leave_out_strangers: bool = False,
    ) -> Matched:
        table, size = self._table, len(next(iter(outputs.values())))
        if self.more:
            table = merged([each._as_round(outputs, authors) for each in self._rounds], size)
        names, spellings, scored = self._scored(table, outputs, authors, every_line)
        writers = {name: self._own(scored, name, names[name], outputs[name]) for name in names}
        problems = []
        if every_line and table.repeated:  # Several people may rate a segment, but no tool does.
            message = f"{self} gives {table.repeated:,} translations more than one score."
            problems.append(ScoreWarning(f"{message} Their mean is taken."))
        for name in (name for name in outputs if name not in names):
            listed = [spellings.get(author) for author in authors.get(name, [""] * size)]
            writers[name] = scored.writers(outputs[name], listed)
            unknown = len(scored.rated) - len(writers[name])
            is_stranger = unknown > (1 - _ENOUGH_KNOWN) * len(scored.rated)
            if is_stranger and every_system:
                raise InputError(self._other_names(name, table, outputs) + _PICKS_ADVICE)
            if is_stranger and leave_out_strangers and name not in authors:
                # The few texts that it shares with other systems are its easy segments.
                del writers[name]
            elif unknown and (every_system or leave_out_strangers):
                message = f"{self} has no score for {unknown:,} texts of {name}"
                problems.append(
                    ScoreWarning(f"{message}, since none of its systems wrote them.", name)
                )
        found = {name: scored.values(writers[name]) for name in outputs if name in writers}
        if all(value is None for values in found.values() for value in values):
            raise InputError(self._other_names("any of these systems", table, outputs))
        if strangers := [name for name in outputs if name not in found]:
            message = self._other_names(_some(strangers), table, outputs) + _PICKS_ADVICE
            problems += [ScoreWarning(message, name) for name in strangers]
        used = {system for own in writers.values() for each in own.values() for system in each}
        others = self._unused(table, {*names.values(), *spellings.values()}, used)
        warn(*problems)
        return Matched(
            found,
            {*found} - {*names},
            scored.of_each_line(table.documents),
            {name: scored.raters(writers[name]) for name in found},
            scored.of_each_line(table.domains),
            others,
        )

    def _scored(
        self, table: SegmentTable, outputs: Outputs, authors: Outputs, every_line: bool = False
    ) -> tuple[dict[str, str], dict[str, str], "_Scored"]:
        """Returns the table's names of the outputs and of the picks' authors, and its scores."""
        require_distinct_spellings(outputs, self)
        names = match_names([name for name in outputs if name not in authors], table.scores)
        spellings = match_names({name for each in authors.values() for name in each}, table.scores)
        self._require_lengths(table, names | spellings, len(next(iter(outputs.values()))))
        if table.measure == "MQM" and table.texts:
            table = _with_unedited_texts(table, outputs, names)
        lines = self._lines(table, outputs, names, every_line)
        return names, spellings, _Scored(table, lines, outputs, names)

    def _as_round(self, outputs: Outputs, authors: Outputs) -> Round:
        """Each round must fit the outputs by itself. Its ratings of other texts are left out."""
        names, spellings, scored = self._scored(self._table, outputs, authors)
        table, renamed = scored.table, {listed: n for n, listed in (spellings | names).items()}
        if not (renamed or any(map(scored.knows, outputs.values()))):
            raise InputError(self._other_names("any of these systems", table, outputs))
        own = {listed: self._own(scored, n, listed, outputs[n]) for n, listed in names.items()}
        places = {
            (system, segment): (renamed.get(system, system), str(line + 1))
            for system, scores in table.scores.items()
            for segment in scores
            if (line := scored.lines.get(segment)) is not None and line in own.get(system, [line])
        }
        return Round(str(self), table, places, scored.of_each_line(table.documents))

    @cached_property
    def _rounds(self) -> "list[SegmentScores]":
        return [SegmentScores(path, self.reading) for path in self.paths()] if self.more else [self]

    @cached_property
    def _table(self) -> SegmentTable:
        if locate(self.path).is_file():
            return read_segment_table(Sheet(self.path, self.reading))
        stored = SegmentTable.from_json(self._analysis().read(RATINGS_FILE))
        return replace(stored, higher_is_better=True)

    def _analysis(self) -> Result:
        result = open_kind(self.path, ("analysis",), "scores of segments")
        if RATINGS_FILE not in result.manifest.files:
            raise InputError(
                f"{self} was written by an earlier paratune, which kept only the systems' means. "
                "Run `paratune human analyse` on the same sheets again, with --recompute."
            )
        return result

    def _require_lengths(self, table: SegmentTable, names: Mapping[str, str], size: int) -> None:
        for name, listed in names.items():
            if (length := table.lengths.get(listed, size)) != size:
                raise InputError(
                    f"{self} has {length:,} segments for {listed}, but {name} has {size:,}. "
                    "Is the table of another test set?"
                )

    def _lines(
        self, table: SegmentTable, outputs: Outputs, names: Mapping[str, str], every_line: bool
    ) -> dict[str, int]:
        """Returns where each of the table's segments stands in the test set, counted from 0."""
        if table.texts and not table.lengths:
            return _placed_by_text(table, outputs, names)
        size = len(next(iter(outputs.values())))
        ids = {segment for scores in table.scores.values() for segment in scores}
        if odd := [segment for segment in ids if not segment.isdecimal() or not int(segment)]:
            raise InputError(f"{self}: {min(odd)!r} is no line, since lines count from 1.")
        last = max([table.last_line, *map(int, ids)])
        if not table.lengths and (last > size or (every_line and last < size)):
            raise InputError(
                f"{self} goes up to line {last:,}, but {next(iter(names or outputs))} has "
                f"{size:,} segments. Is the table of another test set?"
            )
        return {segment: int(segment) - 1 for segment in ids if int(segment) <= size}

    def _unused(self, table: SegmentTable, matched: set[str], used: set[str]) -> list[str]:
        """Returns the systems whose scores no output gets, and refuses a misspelt one.

        A name counts as misspelt if it resembles a matched one and fills a few of its gaps.
        """
        unused = {n: own for n, own in table.scores.items() if own and n not in matched}
        for name, own in unused.items():
            larger = (other for other in matched if len(table.scores[other]) >= 2 * len(own))
            likely = {folded(n): n for n in larger if own.keys().isdisjoint(table.scores[n])}
            if meant := get_close_matches(folded(name), likely, 1, 0.75):
                raise InputError(
                    f"{self} scores {len(own):,} segment(s) under '{name}', which may be a "
                    f"misspelling of '{likely[meant[0]]}'. Correct those rows or, if it is another "
                    "system, remove them or give its output too."
                )
        others = [name for name in unused if name not in used]
        if counts := [f"{name} ({len(unused[name]):,})" for name in others]:
            logger.info(
                "%s scores segments of systems that have no output here: %s", self, _some(counts)
            )
        return others

    def _own(self, scored: "_Scored", name: str, listed: str, output: Sequence[str]) -> _Writers:
        writers = scored.own(listed, output)
        kept, total = len(writers), len(scored.table.scores[listed])
        # The output may be a part of what was rated, such as the half that is kept for tuning.
        if kept < (possible := min(total, len(output))):
            message = (
                f"{self} rates {total:,} texts of {listed}, and {name} has only {kept:,} of them."
            )
            if kept < possible / 2:
                raise InputError(f"{message} Is it another output, or of another test set?")
            warn(ScoreWarning(f"{message} The others are left out.", name))
        return writers

    def _other_names(self, missing: str, table: SegmentTable, outputs: Outputs) -> str:
        return (
            f"{self} has no scores for {missing}. Its systems are {_some(table.scores)}, and "
            f"those here are {_some(outputs)}. Name each as the table does, with NAME=PATH."
        )


class _Scored:
    """A table's scores by line of the test set, with the texts that are known to have got them."""

    def __init__(
        self, table: SegmentTable, lines: Mapping[str, int], outputs: Outputs, names: dict[str, str]
    ) -> None:
        self.table, self.lines, self._size = table, lines, len(next(iter(outputs.values())))
        self._scores, self._texts = _by_line(table.scores, lines), _by_line(table.texts, lines)
        self._raters, self._edited = _by_line(table.raters, lines), _by_line(table.edited, lines)
        self._given = {listed: outputs[name] for name, listed in names.items()}
        self.rated = {line for scores in self._scores.values() for line in scores}

    def own(self, system: str, output: Sequence[str]) -> _Writers:
        return {
            line: [system]
            for line in self._scores[system]
            if not self._texts or self._is_rated_text(system, line, output[line], output[line])
        }

    def writers(self, output: Sequence[str], authors: Sequence[str | None]) -> _Writers:
        """Returns, for each rated line, its author or else all systems that wrote its text."""
        found: _Writers = {}
        for line in self.rated:
            author, text = authors[line], output[line]
            if author and self._is_rated_text(author, line, text, text):
                found[line] = [author]
                continue
            for system in self._scores:
                given = self._given[system][line] if system in self._given else None
                if self._is_rated_text(system, line, text, given):
                    found.setdefault(line, []).append(system)
        return found

    def knows(self, output: Sequence[str]) -> bool:
        """Tells whether the table's systems wrote nearly all of this output's rated lines."""
        return len(self.writers(output, [None] * self._size)) > _ENOUGH_KNOWN * len(self.rated)

    def of_each_line(self, by_segment: Mapping[str, str]) -> list[str | None]:
        by_line = {line: by_segment.get(segment) for segment, line in self.lines.items()}
        return [by_line.get(line) for line in range(self._size)]

    def values(self, writers: _Writers) -> Values:
        found: Values = [None] * self._size
        for line, names in writers.items():
            if given := [self._scores[name][line] for name in names if line in self._scores[name]]:
                found[line] = fmean(given)
        return found

    def raters(self, writers: _Writers) -> list[dict[str, float]]:
        found: list[dict[str, float]] = [{} for _ in range(self._size)]
        for line, names in writers.items() if self._raters else ():
            each = [self._raters.get(name, {}).get(line, {}) for name in names]
            found[line] = each[0] if len(each) == 1 else _mean_by_rater(each)
        return found

    def _is_rated_text(self, system: str, line: int, text: str, assumed: str | None) -> bool:
        """`assumed` stands for the system's text where the table does not record it."""
        rated = self._texts.get(system, {}).get(line, assumed)
        # An edited text counts only for the system's own output, as another may have written it.
        edited = self._edited.get(system, {}).get(line, ()) if text == assumed else ()
        return rated is not None and (
            rated == text or _plain(text) in map(_plain, [rated, *edited])
        )


def _mean_by_rater(ratings: Sequence[Mapping[str, float]]) -> dict[str, float]:
    return {r: fmean(own[r] for own in ratings if r in own) for each in ratings for r in each}


def _by_line(
    by_id: Mapping[str, Mapping[str, T]], lines: Mapping[str, int]
) -> dict[str, dict[int, T]]:
    return {
        system: {lines[segment]: value for segment, value in values.items() if segment in lines}
        for system, values in by_id.items()
    }


def _with_unedited_texts(
    table: SegmentTable, outputs: Outputs, names: Mapping[str, str]
) -> SegmentTable:
    """Finds the texts that an MQM file has only as a rater has edited them.

    An output that has nearly all of a system's rated texts is that system. So each of the few
    others is an edit of the most similar line that is left, if one is similar.
    """
    edited = {system: dict(versions) for system, versions in table.edited.items()}
    for name, system in names.items():
        own, versions = {*map(_plain, outputs[name])}, edited.setdefault(system, {})
        rated = {
            segment: {*map(_plain, [text, *versions.get(segment, ())])}
            for segment, text in table.texts[system].items()
        }
        lost = [segment for segment, texts in rated.items() if own.isdisjoint(texts)]
        left = own.difference(*rated.values())
        if 0 < min(len(lost), len(left)) <= math.ceil(_MOST_EDITED * (len(rated) - len(lost))):
            by_words = {tuple(split_tokens(text)): text for text in sorted(left)}
            for segment in lost:
                words = tuple(split_tokens(table.texts[system][segment]))
                similar = [by_words[tuple(each)] for each in get_close_matches(words, by_words, 1)]
                versions[segment] = [*versions.get(segment, ()), *similar]
    return replace(table, edited=edited)


def _placed_by_text(
    table: SegmentTable, outputs: Outputs, names: Mapping[str, str]
) -> dict[str, int]:
    """An MQM file's ids often count segments that the test set at hand does not have."""
    votes = defaultdict[str, Counter[int]](Counter)
    for name in names or outputs:
        lines_of = defaultdict[str, list[int]](list)
        for line, text in enumerate(outputs[name]):
            lines_of[_plain(text)].append(line)
        for system in [names[name]] if names else table.texts:
            for segment, text in table.texts.get(system, {}).items():
                versions = text, *table.edited.get(system, {}).get(segment, ())
                for version in {*map(_plain, versions)}:
                    votes[segment].update(lines_of.get(version, ()))
    # A text that occurs twice goes to the line with its own number, or else to the first free one.
    numbers = {s: int(n) - 1 if (n := s.partition(" ")[0]).isdecimal() else -1 for s in votes}
    placed, taken = {}, set[int]()
    for segment in sorted(votes, key=numbers.__getitem__):
        ranked = [(n, line == numbers[segment], -line) for line, n in votes[segment].items()]
        if free := [each for each in ranked if -each[2] not in taken]:
            placed[segment] = -max(free)[2]
            taken.add(placed[segment])
    return placed


def _plain(text: str) -> str:
    """Removes what tools change in a text on its way to a rater or into an n-best list."""
    return " ".join(normalize("NFC", text).split())


def _some(names: Collection[str]) -> str:
    return ", ".join(list(names)[:30]) + ", ..." * (len(names) > 30)
