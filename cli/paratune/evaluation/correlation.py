"""`score --human`: how well each reference's scores follow people's."""

import logging
import math
import warnings
from collections.abc import Sequence
from contextlib import suppress

from paratune.corpus.sheets import Row, Sheet
from paratune.errors import InputError, unknown_name
from paratune.evaluation.scores import Column, Correlation, Score, gain

logger = logging.getLogger(__name__)
_SYSTEM = ("system", "sys", "name", "model")
_SCORE = ("score", "human", "z.scr", "z", "mqm", "rating", "da")  # the first that a table has
_LEAST = 3


def human_scores(sheet: Sheet, systems: Sequence[str], pair: str | None = None) -> dict[str, float]:
    """By the systems' names. Of WMT's language pairs, `pair` or the one with the most of them."""
    by_pair: dict[str, list[Row]] = {}
    for row in _rows(sheet):
        by_pair.setdefault(row.cells.get("lp", ""), []).append(row)
    if pair is not None:
        if pair not in by_pair:
            raise InputError(
                f"{sheet}: {unknown_name('language pair', pair, filter(None, by_pair))}"
            )
        by_pair = {pair: by_pair[pair]}
    options = sorted((_matched(rows, systems) for rows in by_pair.values()), key=len, reverse=True)
    given = {name: _only_score(name, rows) for each in options[:1] for name, rows in each.items()}
    found = {name: score for name, score in given.items() if score is not None}
    if len(found) < _LEAST:
        raise InputError(
            f"{sheet} scores {len(found)} of these systems, and a correlation needs {_LEAST}. "
            "Name each system as that table does, with NAME=PATH."
        )
    if len(options) > 1 and len(options[1]) == len(options[0]):
        raise InputError(f"{sheet} has these systems in several language pairs. Add --human-pair.")
    if unrated := [name for name in systems if name not in found]:
        logger.warning("%s has no score for %s.", sheet, ", ".join(unrated))
    return found


def correlations(scores: Sequence[Score], human: dict[str, float]) -> list[Correlation]:
    """Kendall's is tau-b. TER's sign is turned, so that agreement is always positive."""
    from scipy import stats

    columns: dict[Column, list[tuple[float, float]]] = {}
    for each in (score for score in scores if score.system in human):
        columns.setdefault(each.column, []).append(
            (gain(each.metric, each.score), human[each.system])
        )
    found = []
    for column, pairs in columns.items():
        with warnings.catch_warnings(action="ignore"):  # of constant scores, which give NaN
            both = [
                float(f(*zip(*pairs, strict=True))[0]) for f in (stats.pearsonr, stats.kendalltau)
            ]
        pearson, kendall = (None if math.isnan(value) else value for value in both)
        found.append(Correlation(*column, pearson, kendall, len(pairs)))
    return found


def _rows(sheet: Sheet) -> list[Row]:
    """With the columns called `system` and `score`, whatever the table calls them."""

    def is_header(names: list[str]) -> bool:
        return any(name in names for name in _SYSTEM) and any(name in names for name in _SCORE)

    if (rows := sheet.rows(is_header)) is not None:
        for cells in (row.cells for row in rows):
            for own, names in (("system", _SYSTEM), ("score", _SCORE)):
                cells[own] = next(cells[name] for name in names if name in cells)
        return rows
    for cut in sheet.grids():
        with suppress(InputError):  # quotes go wrong with the wrong separator
            grid = list(cut)
            if {len([cell for cell in cells if cell]) for cells in grid if any(cells)} == {2}:
                return list(sheet.named(iter(grid), ["system", "score"], 0))
    raise InputError(f"{sheet} needs the two columns system and score, or a header with them.")


def _matched(rows: list[Row], systems: Sequence[str]) -> dict[str, list[Row]]:
    """A name may be part of the other, between dots: UCAM.6731, newstest2019.UCAM.6731.en-de."""
    found = {
        system: [row for row in rows if row.cells["system"] == system]
        or [row for row in rows if _within(system, row.cells["system"])]
        for system in systems
    }
    return {system: named for system, named in found.items() if named}


def _within(*names: str) -> bool:
    short, long = sorted(names, key=len)
    return f".{short}." in f".{long}."


def _only_score(system: str, rows: list[Row]) -> float | None:
    if len(rows) > 1:
        raise InputError(f"{rows[1].place}: a second score for '{system}'. Keep only one.")
    return rows[0].number("score")
