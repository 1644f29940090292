"""What all of paratune's pages share: the templates, short names and numbered warnings."""

import re
from collections.abc import Collection, Iterable, Sequence
from os.path import commonprefix
from typing import NamedTuple

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from paratune.evaluation.scores import Column
from paratune.warning import ScoreWarning


def render_page(template: str, package: str = __package__, /, **values: object) -> str:
    """`package` holds the template, which may extend the templates of this package."""
    environment = Environment(
        loader=ChoiceLoader([PackageLoader(package), PackageLoader(__package__)]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["breakable"] = breakable
    return environment.get_template(template).render(values)


_SHORT_ENOUGH = 24  # Short names stay whole, so that online-A and online-B do not become A and B.
_JOINTS = "./", "-_"  # The second kind is tried only if the names are still long.
# No name is cut or broken before a digit: `v2.10.0` and `FAIR.6862` mean nothing in pieces.
_PIECE = re.compile(r"(?s).{1,24}?(?:(?<=[-./_| ])(?=\D)|$)|.{1,12}\d{0,12}")


class ShortNames:
    """Drops the start and the end that all the names share, but never a part of a number."""

    def __init__(self, names: Collection[str]) -> None:
        self.start = self.end = ""
        self._short = {name: name for name in names}
        for joints in _JOINTS:
            if len(names) > 1 and max(map(len, self._short.values())) > _SHORT_ENOUGH:
                joint = rf"[{joints}](?=\D)"
                start = _shared([re.findall(f".*?{joint}", n) for n in self._short.values()])
                rests = [name[len("".join(start)) :] for name in self._short.values()]
                end = _shared([re.split(f"(?<=.)(?={joint})", rest)[:0:-1] for rest in rests])
                self.start, self.end = self.start + "".join(start), "".join(end[::-1]) + self.end
                self._short = {n: n.removeprefix(self.start).removesuffix(self.end) for n in names}
        self._any = re.compile("|".join(map(re.escape, sorted(names, key=len, reverse=True))))

    def __call__(self, text: str) -> str:
        """Shortens a name, or every name in a sentence."""
        return self._any.sub(lambda found: self._short[found[0]], text)


def breakable(name: str) -> Markup:
    """Lets a line break at a name's joints, or inside a part that no narrow column could hold."""
    return Markup("<wbr>").join(_PIECE.findall(name))


def _shared(lists: list[list[str]]) -> Sequence[str]:
    return commonprefix(lists)  # noqa: RUF071


class Footnote(NamedTuple):
    number: int
    message: str


class Footnotes:
    def __init__(self, warnings: Sequence[ScoreWarning], first_number: int = 1) -> None:
        messages = dict.fromkeys(warning.message for warning in warnings)
        self._warnings = warnings
        self._notes = {text: Footnote(n, text) for n, text in enumerate(messages, first_number)}

    def __len__(self) -> int:
        return len(self._notes)

    def on_system(self, system: str) -> list[Footnote]:
        return self._of(c for c in self._warnings if c.system == system and not _has_column(c))

    def on_column(self, column: Column) -> list[Footnote]:
        return self.on_cell(None, column)

    def on_cell(self, system: str | None, column: Column) -> list[Footnote]:
        own = (c for c in self._warnings if c.system == system and _has_column(c))
        return self._of(warning for warning in own if _covers(warning, column))

    def on_score(self, system: str, column: Column) -> list[Footnote]:
        """Serves a score that stands outside a table, where it has no row to mark."""
        return sorted({*self.on_system(system), *self.on_cell(system, column)})

    def on_metric(self, metric: str) -> list[Footnote]:
        return self._of(warning for warning in self._warnings if warning.metric == metric)

    def on_scores(self, scores: Iterable[tuple[str, Column]]) -> list[Footnote]:
        """Returns all that concern any of the scores, be it by row, by column or by cell."""
        wanted = list(scores)
        return self._of(
            warning
            for warning in self._warnings
            if any(warning.system in (None, name) and _covers(warning, on) for name, on in wanted)
        )

    def _of(self, warnings: Iterable[ScoreWarning]) -> list[Footnote]:
        return sorted({self._notes[warning.message] for warning in warnings})


def _has_column(warning: ScoreWarning) -> bool:
    return (warning.reference, warning.subset, warning.metric) != (None, None, None)


def _covers(warning: ScoreWarning, column: Column) -> bool:
    wanted = warning.reference, warning.subset, warning.metric
    return all(part in (None, own) for part, own in zip(wanted, column, strict=True))
