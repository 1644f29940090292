"""The table of filters, and how `--filter NAME[=ARGUMENT]` finds its row."""

from collections.abc import Iterable

from paratune.cleaning.filters.filter import Filter
from paratune.errors import InputError
from paratune.registry import Registry
from paratune.storage.task import Input

FILTERS = Registry[type[Filter]](
    "filter",
    "paratune.filters",
    {
        "encoding": "paratune.cleaning.filters.encoding:EncodingFilter",
        "length": "paratune.cleaning.filters.length:LengthFilter",
        "ratio": "paratune.cleaning.filters.ratio:RatioFilter",
        "copied": "paratune.cleaning.filters.copied:CopiedFilter",
        "held_out": "paratune.cleaning.filters.held_out:HeldOutFilter",
        "language": "paratune.cleaning.filters.language:LanguageFilter",
        "duplicate": "paratune.cleaning.filters.duplicate:DuplicateFilter",
        "cds": "paratune.cleaning.filters.cds:CdsFilter",
        "quality": "paratune.cleaning.filters.quality:QualityFilter",
    },
)


def build_filter(spelling: str) -> Filter:
    """Checks how the filter is spelt, and opens nothing."""
    name, _, argument = spelling.partition("=")
    row = FILTERS.load(name)
    mistake = InputError(f"--filter {spelling} is not valid. Write {name}{row.usage}.")
    if (argument and not row.usage) or (row.usage.startswith("=") and not argument):
        raise mistake
    try:
        return row.from_argument(argument)
    except ValueError as error:
        raise mistake from error


def filter_inputs(spellings: Iterable[str]) -> list[Input]:
    """Returns the files behind these filters, for a task's `implied_inputs`."""
    return [item for spelling in spellings for item in build_filter(spelling).inputs()]


def filter_spellings() -> str:
    return ", ".join(name + FILTERS.load(name).usage for name in FILTERS)
