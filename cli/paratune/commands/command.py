"""What every command adds to Typer's: no option is dropped, and the help has headings."""

import pkgutil
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from typer.core import TyperCommand, TyperOption

from paratune.errors import InputError
from paratune.storage.task import Task

# An option's help may say `{metrics}`, for example. Reading a table costs time, so these functions
# are called only when help is shown.
_LISTINGS = {
    "metrics": "paratune.metrics.table:metric_spellings",
    "features": "paratune.reranking.feature_kinds.table:feature_spellings",
    "models": "paratune.engines.kinds.table:model_spellings",
    "formats": "paratune.corpus.formats.table:format_spellings",
    "filters": "paratune.cleaning.filters.table:filter_spellings",
}
_PLACEHOLDER = re.compile(rf"\{{({'|'.join(_LISTINGS)})\}}")


class Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Refuses a repeated option that takes one value, since Typer would keep just the last."""
        args = self._repeated(args)
        *_, given = self.make_parser(ctx).parse_args(list(args))
        for option, times in Counter(given).items():
            takes_one = isinstance(option, TyperOption) and not (option.multiple or option.is_flag)
            if times > 1 and takes_one and not ctx.resilient_parsing:
                raise InputError(
                    f"{option.opts[0]} is given {times} times, but takes one value. "
                    "Give it once, or run the command once for each."
                )
        return super().parse_args(ctx, args)

    def _repeated(self, args: list[str]) -> list[str]:
        """Reads `--memory a.po b.po`, as a shell expands a pattern, as one option for each file.

        That holds for the options whose values help shows with dots, such as CORPUS....
        """
        options = (each for each in self.params if isinstance(each, TyperOption))
        names = {name for each in options if "..." in (each.metavar or "") for name in each.opts}
        words, owner = list[str](), None
        for word in args:
            if word.startswith("-"):
                owner = name if (name := word.partition("=")[0]) in names else None
            elif owner and words[-1] != owner:
                words.append(owner)
            words.append(word)
        return words

    def format_options(self, ctx: Any, formatter: Any) -> None:
        """Lists the main options first, and then the rare ones under their headings."""
        sections: dict[str, list[tuple[str, str]]] = {"Arguments": [], "Options": []}
        parameter: Any
        for parameter in sorted(self.get_params(ctx), key=lambda each: not each.required):
            parameter.help = parameter.help and _PLACEHOLDER.sub(_listing, parameter.help)
            if record := parameter.get_help_record(ctx):
                main = "Options" if isinstance(parameter, TyperOption) else "Arguments"
                heading = None if parameter.required else parameter.rich_help_panel
                sections.setdefault(heading or main, []).append(record)
        for heading, records in sections.items():
            if records:
                with formatter.section(heading):
                    formatter.write_dl(records)


def _listing(placeholder: re.Match[str]) -> str:
    return str(pkgutil.resolve_name(_LISTINGS[placeholder[1]])())


@dataclass(frozen=True)
class Prepared:
    task: Task
    action: Callable[[], object]
