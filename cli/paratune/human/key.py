"""The key of a study, which says what each blind item is."""

import json
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import NamedTuple

from paratune.corpus.folders import file_or_stored, open_kind
from paratune.corpus.tables.sheets import Row, Sheet
from paratune.errors import InputError
from paratune.human.protocol import JUDGEMENTS, SIDES, Aspect
from paratune.storage.locate import locate
from paratune.storage.location import File
from paratune.storage.task import Input

KEY = "key.json"
_PURPOSE = "the key of a study"


class Item(NamedTuple):
    aspect: Aspect
    line: int  # This is the line of the test set, counted from 1.
    sides: list[str]  # These systems are A and B. In ESA, they all wrote the one translation.
    spoils: str | None = None  # An attention check has no sides, and is a copy of this translation.


@dataclass
class Study:
    """The content of a key. Version 0.1.0 wrote only the systems and the items."""

    systems: list[str]
    items: dict[str, Item]  # By label.
    id: str = ""  # It is part of every label, and of the name of every page.
    lengths: dict[str, int] = field(default_factory=dict)  # Each system's number of lines.
    texts: dict[str, dict[str, str]] = field(default_factory=dict)  # By system and line.
    shown: dict[str, list[str]] = field(default_factory=dict)  # Each item's translations.
    documents: dict[str, str] = field(default_factory=dict)  # By line, where the source has them.
    domains: dict[str, str] = field(default_factory=dict)

    @cached_property
    def checks(self) -> dict[str, str]:
        """The label of each attention check, with that of its original."""
        copies = {label: item for label, item in self.items.items() if item.spoils}
        labels = {(self.items[label].line, *texts): label for label, texts in self.shown.items()}
        return {label: labels[item.line, item.spoils] for label, item in copies.items()}

    def is_continued_by(self, other: "Study") -> bool:
        """The labels of version 0.1.0, which has no id, would clash."""
        is_changed = len({*self.lengths.values(), *other.lengths.values()}) > 1 or any(
            self.texts.get(system, {}).get(line, text) != text
            for system, texts in other.texts.items()
            for line, text in texts.items()
        )
        return bool(self.id and other.id and {*self.systems} & {*other.systems}) and not is_changed

    def add(self, other: "Study") -> None:
        self.systems = list(dict.fromkeys([*self.systems, *other.systems]))
        self.id += f" or {other.id}"
        self.texts |= {s: self.texts.get(s, {}) | texts for s, texts in other.texts.items()}
        for name in ("items", "lengths", "shown", "documents", "domains"):
            getattr(self, name).update(getattr(other, name))

    def to_json(self) -> str:
        items = {label: item._asdict() for label, item in self.items.items()}
        return json.dumps(asdict(self) | {"items": items}, indent=1)


@dataclass(frozen=True)
class Key(Input):
    """The output of `human export`, or the key file from it."""

    path: str
    more: tuple[str, ...] = ()  # The keys of further rounds.

    def __str__(self) -> str:
        return " + ".join(self.paths())

    def paths(self) -> list[str]:
        return [self.path, *self.more]

    def fingerprint(self) -> str:
        return " ".join(Key(path)._file().fingerprint() for path in self.paths())

    def study(self) -> Study:
        """Reads all rounds as one study."""
        whole = self._first_study()
        for path in self.more:
            if not whole.is_continued_by(study := Key(path).study()):
                raise InputError(
                    f"{path} and {self.path} are not rounds on the same systems and texts. "
                    "Analyse each study with its own key."
                )
            whole.add(study)
        return whole

    def _first_study(self) -> Study:
        try:
            with self._file().open() as file:
                fields = json.load(file)
            study = Study(**fields)
            study.items = {label: Item(**item) for label, item in fields["items"].items()}
            if not {item.aspect for item in study.items.values()} <= JUDGEMENTS.keys():
                raise ValueError("unknown aspect")
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(f"{self._file()} is not the key from `human export`.") from error
        study.shown = study.shown or self._shown_in_sheets()
        return study

    def _shown_in_sheets(self) -> dict[str, list[str]]:
        """A key of version 0.1.0 has no texts, but the untouched sheets beside it do."""
        if locate(self.path).is_file():
            return {}
        folder = open_kind(self.path, ("study",), _PURPOSE)
        untouched = folder.manifest.files.keys() - folder.edited_files()
        files = (folder.location / name for name in untouched if name.endswith((".csv", ".xlsx")))
        sheets = (Sheet(str(file)) for file in files if file.is_file())
        rows = (row for sheet in sheets for row in sheet.rows(lambda n: "item" in n) or [])
        return {row.cells["item"]: translations_in(row) for row in rows}

    def _file(self) -> File:
        return file_or_stored(self.path, "study", KEY, _PURPOSE)


def translations_in(row: Row) -> list[str]:
    """Returns A and B as a sheet's row shows them. The file that a page saves has neither."""
    return [row.cells[name] for side in SIDES if (name := side.name.lower()) in row.cells]
