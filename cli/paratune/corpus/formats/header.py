"""Finds the header among the first rows of a table, so that it is never taken for a pair."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice

from paratune.corpus.formats.format import FileFormat
from paratune.corpus.formats.headings import ColumnMeaning, is_telling, read_heading
from paratune.text.languages import best_match, is_language, primary_language
from paratune.warning import warn_once

HEADER_ROWS = 20  # The header is looked for in this many rows, since a title may stand above it.


def find_header(
    table: FileFormat, rows: Sequence[Sequence[str]], languages: Sequence[str]
) -> int | None:
    """Returns the header's position. Only a title may precede it, so that no pair is skipped."""
    name, widest, has_columns = table.file, 0, usual_width(rows) > 1
    for position, row in enumerate(islice(rows, HEADER_ROWS)):
        filled = _filled(row)
        if filled > has_columns and _is_header(table, rows, position, languages):
            if filled > widest:
                if skipped := sum(_filled(above) > 1 for above in rows[:position]):
                    warn_once(f"{name}: {skipped} row(s) above the header are skipped as a title.")
                return position + _has_languages_below(table, rows, position, languages)
            if has_columns:
                warn_once(
                    f"{name}: the row '{', '.join(trimmed(row))[:80]}' is read as text. "
                    "If it is the header, put an empty row above it."
                )
        # An empty row may end a block of notes, but in a single column it is a segment.
        widest = 0 if has_columns and not filled else max(widest, filled)
    first = next((position for position, row in enumerate(rows) if _filled(row)), None)
    if first is None or table.reading.header:
        return first
    names = trimmed(rows[first])
    if has_columns and sum(read_heading(cell).kind == "src" for cell in names) == 1:
        # Beside a source, columns often bear the names of systems: source, deepl and google.
        if len(names) > 2 and not (table.reading.columns or any(map(str.isdecimal, names))):
            warn_once(f"{name}: the row '{', '.join(names)[:80]}' is read as the header.")
            return first
        warn_once(
            f"{name}: the row '{', '.join(names)[:80]}' is read as text. If it is the header, "
            "choose the columns by their names, with --columns or as in FILE#NAME."
        )
    return None


def trimmed(row: Sequence[str]) -> list[str]:
    """Returns the cells without their outer spaces, and without the empty ones at the end."""
    cells = [cell.strip() for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def usual_width(rows: Iterable[Sequence[str]]) -> int:
    """Returns the number of columns that most rows fill."""
    return commonest(len(cells) for cells in map(trimmed, rows) if cells)


def commonest(widths: Iterable[int]) -> int:
    """Breaks a tie in favour of the fewest columns that can hold a pair."""
    counts = Counter(widths)
    return max(counts, key=lambda width: (counts[width], width > 1, -width), default=1)


def _filled(row: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _has_languages_below(
    table: FileFormat, rows: Sequence[Sequence[str]], position: int, languages: Sequence[str]
) -> bool:
    """Tells whether the header has two rows: Source and Target, and below them the languages."""
    counts = [
        sum(read_heading(cell.strip()).kind == "text" and is_language(cell) for cell in row)
        for row in rows[position : position + 2]
    ]
    return (
        counts == [0, 2]
        and not table.reading.columns
        and _is_header(table, rows, position + 1, languages)
    )


def _is_header(
    table: FileFormat, rows: Sequence[Sequence[str]], position: int, languages: Sequence[str]
) -> bool:
    names, chosen = [cell.strip() for cell in rows[position]], table.reading.columns or ()
    below = next((row for row in rows[position + 1 :] if _filled(row)), ())
    by_name = {name.lower() for name in chosen or [table.part] if name and not name.isdecimal()}
    if by_name and by_name <= {name.lower() for name in names}:
        return True
    # A cell that recurs in the next row is data, such as a language code in every row.
    fresh = [n for n, other in zip(names, [*below, *[""] * len(names)], strict=False) if n != other]
    meanings = {m for name in fresh if name and (m := _meaning(name, languages, bool(chosen)))}
    # pandas numbers the columns that have no names.
    return len(meanings) >= min(2, _filled(names)) or names == ["0", "1"]


def _meaning(name: str, languages: Sequence[str], only_wanted: bool) -> ColumnMeaning | None:
    """Gives one meaning to a word and its translation, since English and Englisch are a pair."""
    heading = read_heading(name)
    for language in languages:
        if name.lower() == language.lower():
            return ColumnMeaning("text", language)
    if not heading.language:
        return heading if heading.kind else None
    if wanted := best_match(heading.language, languages):
        return heading._replace(kind="text", language=wanted)
    if heading.kind == "id":
        return ColumnMeaning("id")
    if not is_telling(heading) or (only_wanted and heading.language == name):
        return None
    has_region = "-" in heading.language or "_" in heading.language
    return heading if has_region else heading._replace(language=primary_language(heading.language))
