"""Cuts the score tables into sorted panels, each narrow enough for a sheet of paper."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import ceil, inf
from typing import NamedTuple

from paratune.evaluation.report.layout import Cell, Heading, Table
from paratune.evaluation.scores import Column, Scale

_MOST_COLUMNS = 6


class PanelColumn(NamedTuple):
    column: Column
    heading: Heading
    scale: Scale
    cells: dict[str, Cell]  # By system. A system that people have not rated has no cell.

    def merit(self, system: str) -> float:
        cell = self.cells.get(system)
        return self.scale.gain(cell.score.score) if cell else -inf


@dataclass(frozen=True)
class Panel:
    columns: Sequence[PanelColumn]
    systems: list[str]  # They are sorted by the first column, from the best down.

    @property
    def test_set(self) -> str:
        return self.columns[0].heading.test_set

    @property
    def scale(self) -> Scale | None:
        """This is None if the columns are of several metrics."""
        first = self.columns[0]
        is_one = all(each.column.metric == first.column.metric for each in self.columns)
        return first.scale if is_one else None

    @property
    def signatures(self) -> list[tuple[str, str]]:
        cells = ((each.scale, cell) for each in self.columns for cell in each.cells.values())
        return list(dict.fromkeys((scale.title, cell.score.signature) for scale, cell in cells))


def panels(tables: Sequence[Table]) -> list[Panel]:
    """The test set comes before the dev set. Metrics that have one column each share a panel."""
    groups: dict[tuple[bool, str], list[PanelColumn]] = {}
    for table in tables:
        own = list(_columns(table))
        for each in own:
            is_alone = sum(other.heading.test_set == each.heading.test_set for other in own) == 1
            key = each.heading.test_set == "dev", "" if is_alone else each.column.metric
            groups.setdefault(key, []).append(each)
    systems = list(dict.fromkeys(system for table in tables for system in table.rows))
    return [
        Panel(part, sorted(systems, key=part[0].merit, reverse=True))
        for _, columns in sorted(groups.items(), key=lambda item: item[0][0])
        for part in _even_parts(columns)
    ]


def _columns(table: Table) -> Iterator[PanelColumn]:
    for number, heading in enumerate(table.headings):
        if cells := {name: cell for name, row in table.rows.items() if (cell := row[number])}:
            yield PanelColumn(next(iter(cells.values())).score.column, heading, table.scale, cells)


def _even_parts(columns: list[PanelColumn]) -> Iterator[list[PanelColumn]]:
    size = ceil(len(columns) / ceil(len(columns) / _MOST_COLUMNS))
    return (columns[start : start + size] for start in range(0, len(columns), size))
