"""The options that say where a result goes, and what it may replace there."""

from typing import Annotated, Any

from paratune.commands.groups import Group
from paratune.commands.options import flag, option
from paratune.storage.output import Destination


def _replacing(name: str, description: str) -> Any:
    return flag(name, description, rich_help_panel="Replacing a result")


Force = Annotated[bool, _replacing("--force", "Replace what is in --out, even if it was edited.")]
Update = Annotated[
    bool, _replacing("--update", "Replace an earlier result that nobody has edited.")
]
Recompute = Annotated[
    bool, _replacing("--recompute", "Compute the result again, even if it is stored.")
]


def _destination(
    out: Annotated[str, option("DIR", "The output folder or bucket URL.")],
    force: Force = False,
    update: Update = False,
    recompute: Recompute = False,
) -> Destination:
    return Destination(out, force, update, recompute)


def _destination_or_print(
    out: Annotated[str | None, option("DIR", "Write this folder instead of printing.")] = None,
    force: Force = False,
    update: Update = False,
    recompute: Recompute = False,
) -> Destination | None:
    return None if out is None else Destination(out, force, update, recompute)


OutFolder = Annotated[Destination, Group(_destination)]
OutOrPrint = Annotated[Destination | None, Group(_destination_or_print)]
