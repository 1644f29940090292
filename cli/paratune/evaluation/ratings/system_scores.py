"""Reads the table of `score --human`, which has people's score for each whole system."""

from collections.abc import Sequence

from paratune.corpus.tables.sheets import Row, Sheet
from paratune.errors import InputError, unknown_name
from paratune.evaluation.ratings.segment_files import two_column_rows
from paratune.evaluation.ratings.system_names import Spellings, match_names
from paratune.evaluation.scores import RATINGS
from paratune.warning import ScoreWarning, warn

_WHOLE_SYSTEM = ("system", "sys", "name", "model")
_HUMAN_SCORE = ("score", "human", "z.scr", "z", "mqm", "rating", "da")  # In this order.
LEAST_SYSTEMS = 3  # Two points always correlate perfectly.


def human_scores(sheet: Sheet, systems: Sequence[str], pair: str | None = None) -> dict[str, float]:
    """Returns each system's score.

    WMT's tables hold several language pairs. By default the one with most of the systems is taken.
    """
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
    if len(found) < LEAST_SYSTEMS:
        raise InputError(
            f"{sheet} scores {len(found)} of these systems, and a correlation needs "
            f"{LEAST_SYSTEMS}. Name each system as that table does, with NAME=PATH."
        )
    if len(options) > 1 and len(options[1]) == len(options[0]):
        raise InputError(f"{sheet} has these systems in several language pairs. Add --human-pair.")
    if unrated := [name for name in systems if name not in found]:
        message = f"{sheet} has no score for {', '.join(unrated)}."
        warn(*(ScoreWarning(message, name, metric=RATINGS) for name in unrated))
    return found


def _rows(sheet: Sheet) -> list[Row]:
    """Returns rows with the columns `system` and `score`, whatever the table calls them."""

    def is_header(names: list[str]) -> bool:
        return any(name in names for name in _WHOLE_SYSTEM) and any(
            name in names for name in _HUMAN_SCORE
        )

    if (rows := sheet.rows(is_header)) is not None:
        for row in rows:
            cells = row.cells
            if (
                next(n for n in _HUMAN_SCORE if n in cells) == "mqm"
                and (row.number("mqm") or 0) > 0
            ):
                raise InputError(
                    f"{row.place}: MQM above 0 may count errors. If it does, negate the column. "
                    "If higher is better, call the column score."
                )
            for own, names in (("system", _WHOLE_SYSTEM), ("score", _HUMAN_SCORE)):
                cells[own] = next(cells[name] for name in names if name in cells)
        return rows
    if rows := two_column_rows(sheet):
        return rows
    raise InputError(f"{sheet} needs the two columns system and score, or a header with them.")


def _matched(rows: list[Row], systems: Sequence[str]) -> dict[str, list[Row]]:
    by_name, spellings = dict[str, list[Row]](), Spellings()
    for row in rows:
        by_name.setdefault(spellings.system(row, row.cells["system"]), []).append(row)
    listed = match_names(systems, by_name)
    return {system: by_name[listed[system]] for system in systems if system in listed}


def _only_score(system: str, rows: list[Row]) -> float | None:
    if len(rows) > 1:
        raise InputError(f"{rows[1].place}: a second score for '{system}'. Keep only one.")
    return rows[0].number("score")
