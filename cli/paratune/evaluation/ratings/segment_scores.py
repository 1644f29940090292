"""TABLE: a number for each system and segment, from another tool or from people."""

import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import cached_property
from pathlib import PurePosixPath
from typing import Self

from paratune.corpus.folders import open_kind
from paratune.corpus.lines import Reading
from paratune.corpus.segments import Origin
from paratune.corpus.tables.sheets import Sheet
from paratune.errors import InputError
from paratune.evaluation.ratings import direction
from paratune.evaluation.ratings.matching import (
    ENOUGH_KNOWN,
    Outputs,
    Scored,
    Values,
    Writers,
    placed_by_text,
    with_unedited_texts,
)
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
from paratune.warning import ScoreWarning, warn

logger = logging.getLogger(__name__)

_PICKS_ADVICE = " For a reranker's picks, give its output folder, or every system of its pool."


@dataclass(frozen=True)
class Matched:
    """A table's scores for the outputs at hand."""

    values: dict[str, Values]  # By the output's name.
    picks: set[str]  # These outputs have the scores of the systems that wrote their texts.
    documents: list[str | None]  # Each line's document, where the table names it.
    # For each line of the outputs and the `others`, the score of each rater that the table names.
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
        language: It picks the rows of an export that has several target languages.
    """

    path: str
    reading: Reading = field(default_factory=Reading)
    more: tuple[str, ...] = ()
    language: str | None = None

    @classmethod
    def of(cls, paths: Sequence[str] | None, reading: Reading) -> Self | None:
        """Takes the paths of an option that may be repeated, or be absent."""
        distinct = tuple(dict.fromkeys(paths or ()))
        return cls(distinct[0], reading, distinct[1:]) if distinct else None

    def __str__(self) -> str:
        return " + ".join(str(locate(path)) for path in self.paths())

    def for_target(self, language: str | None) -> Self:
        return replace(self, language=language)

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
            is_stranger = unknown > (1 - ENOUGH_KNOWN) * len(scored.rated)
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
        writers |= {
            name: {line: [name] for line in scored.rated} for name in others if name not in outputs
        }
        warn(*problems)
        return Matched(
            found,
            {*found} - {*names},
            scored.of_each_line(table.documents),
            {name: scored.raters(own) for name, own in writers.items()},
            scored.of_each_line(table.domains),
            others,
        )

    def _scored(
        self, table: SegmentTable, outputs: Outputs, authors: Outputs, every_line: bool = False
    ) -> tuple[dict[str, str], dict[str, str], Scored]:
        """Returns the table's names of the outputs and of the picks' authors, and its scores."""
        require_distinct_spellings(outputs, self)
        names = match_names([name for name in outputs if name not in authors], table.scores)
        spellings = match_names({name for each in authors.values() for name in each}, table.scores)
        self._require_lengths(table, names | spellings, len(next(iter(outputs.values()))))
        if table.measure == "MQM" and table.texts:
            table = with_unedited_texts(table, outputs, names)
        lines = self._lines(table, outputs, names, every_line)
        return names, spellings, Scored(table, lines, outputs, names)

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
        documents, domains = map(scored.of_each_line, (table.documents, table.domains))
        return Round(str(self), table, places, documents, domains)

    @cached_property
    def _rounds(self) -> "list[SegmentScores]":
        return [replace(self, path=path, more=()) for path in self.paths()] if self.more else [self]

    @cached_property
    def _table(self) -> SegmentTable:
        if locate(self.path).is_file():
            table = read_segment_table(Sheet(self.path, self.reading), self.language)
            if not any(table.scores.values()):
                raise InputError(f"{self} has no scores: they are all empty.")
            return table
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
            return placed_by_text(table, outputs, names)
        size = len(next(iter(outputs.values())))
        ids = {segment for scores in table.scores.values() for segment in scores}
        if table.lengths:  # An analysis describes the lines that nobody rated too.
            ids |= {*table.documents, *table.domains}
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

    def _own(self, scored: Scored, name: str, listed: str, output: Sequence[str]) -> Writers:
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


def _some(names: Collection[str]) -> str:
    return ", ".join(list(names)[:30]) + ", ..." * (len(names) > 30)
