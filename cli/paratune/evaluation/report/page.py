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


class ShortNames:
    """Drops the start and the end that all the names share."""

    def __init__(self, names: Collection[str]) -> None:
        self.start = self.end = ""
        self._short = {name: name for name in names}
        for joints in _JOINTS:
            if len(names) > 1 and max(map(len, self._short.values())) > _SHORT_ENOUGH:
                start = _shared_start(list(self._short.values()), joints)
                rests = [name[len(start) :] for name in self._short.values()]
                end = _shared_start([rest[::-1] for rest in rests], joints)[::-1]
                self.start, self.end = self.start + start, end + self.end
                self._short = {n: n.removeprefix(self.start).removesuffix(self.end) for n in names}
        self._any = re.compile("|".join(map(re.escape, sorted(names, key=len, reverse=True))))

    def __call__(self, text: str) -> str:
        """Shortens a name, or every name in a sentence."""
        return self._any.sub(lambda found: self._short[found[0]], text)


def breakable(name: str) -> Markup:
    """Browsers break a line after a hyphen, but not after the other joints of a name."""
    return Markup("<wbr>").join(re.split(r"(?<=[./_|])(?=\D)", name))


def _shared_start(names: list[str], joints: str) -> str:
    """It ends with a joint, and leaves something of each name."""
    shared = commonprefix([name[:-1] for name in names])  # noqa: RUF071
    return shared[: max(map(shared.rfind, joints)) + 1]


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
