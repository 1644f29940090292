"""Merges the tables of several rounds of ratings into one, in which each rating counts once."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

from paratune.errors import InputError
from paratune.evaluation.ratings.segment_table import ItemMeans, Rating, SegmentTable

_ENOUGH_SCORES = 10  # Fewer may stay far below the top of their scale.
Documents = tuple[str, Sequence[str | None]]  # Who names them, and each line's, where known.


class Round(NamedTuple):
    origin: str  # A refusal names it.
    table: SegmentTable
    # For the table's system and segment, the output's name and the line, counted from 1.
    places: Mapping[tuple[str, str], tuple[str, str]]
    documents: Sequence[str | None]  # Each line's, where the table names it.
    domains: Sequence[str | None]


def merged(rounds: Sequence[Round], size: int) -> SegmentTable:
    """Returns the ratings of all rounds, for a test set with `size` segments."""
    _require_one_scale(rounds)
    for first, second in combinations(rounds, 2):
        require_same_documents((first.origin, first.documents), (second.origin, second.documents))
    whole, known = SegmentTable({}), dict[tuple[str, str], list[Rating]]()
    for _, table, places, documents, domains in rounds:
        whole.documents |= {str(line): name for line, name in enumerate(documents, 1) if name}
        whole.domains |= {str(line): name for line, name in enumerate(domains, 1) if name}
        for (system, segment), (name, line) in places.items():
            known[name, line] = _union(known.get((name, line), []), table.ratings(system, segment))
            if (text := table.texts.get(system, {}).get(segment)) is not None:
                whole.texts.setdefault(name, {}).setdefault(line, text)
                versions = whole.edited.setdefault(name, {}).setdefault(line, [])
                versions += [text, *table.edited.get(system, {}).get(segment, ())]
    given = ItemMeans()
    for (name, line), ratings in known.items():
        for rater, score in ratings:
            given.add(name, line, score, rater)
    given.fill(whole)
    whole.lengths = dict.fromkeys(whole.scores, size)
    return whole


def require_same_documents(first: Documents, second: Documents) -> None:
    """Refuses two lists whose documents cut across each other, as those of two test sets do.

    They may use other names, and one may divide the other's documents further.
    """
    pairs = {n: pair for n, pair in enumerate(zip(first[1], second[1], strict=True)) if all(pair)}
    distinct = {*pairs.values()}
    if distinct and all(len({*names}) < len(distinct) for names in zip(*distinct, strict=True)):
        line, own, other = next((n, a, b) for n, (a, b) in pairs.items() if a != b)
        raise InputError(
            f"Line {line + 1:,} is in the document '{own}' in {first[0]}, but in '{other}' in "
            f"{second[0]}. Are the ratings of another test set, or are their lines shifted?"
        )


def _union(earlier: Sequence[Rating], later: Sequence[Rating]) -> list[Rating]:
    """A score that an earlier table has too is the same rating, unless two raters are named."""
    unmatched, found = list(earlier), []
    for rater, score in sorted(later, reverse=True):  # Named raters find their match first.
        same = [
            (other, value)
            for other, value in unmatched
            if abs(value - score) < 1e-6 and (other == rater or not (other and rater))
        ]
        if same:
            unmatched.remove(max(same))
        found.append((rater or max(same, default=("", 0))[0], score))
    return [*unmatched, *found]


def _require_one_scale(rounds: Sequence[Round]) -> None:
    """The scales in use end at about 0, 1, 6 or 100."""
    tops = [
        (max(values), each.origin)
        for each in rounds
        if len(values := list(each.table.values())) >= _ENOUGH_SCORES
    ]
    if tops and max(min(tops)[0], 0) < max(tops)[0] / 5:
        (low, first), (high, second) = min(tops), max(tops)
        raise InputError(
            f"The ratings in {first} go up to {low:zg}, and those in {second} up to {high:g}, so "
            "they seem to have different scales. Give only one or, if they have the same scale, "
            "put them into one table."
        )
