"""Reads `weights.json`."""

import json
import logging
import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from paratune.corpus.folders import WEIGHTS, file_or_stored
from paratune.corpus.lines import read_lines
from paratune.corpus.nbest.candidates import Entry
from paratune.engines.wrappers.checks import OutputChecks
from paratune.errors import InputError
from paratune.storage.location import File
from paratune.storage.task import Input

logger = logging.getLogger(__name__)


class LoadedWeights(NamedTuple):
    weights: dict[str, float]
    models: dict[str, str]  # The identity of each feature of the dev set, where that is known.
    segment_marks: frozenset[str] = frozenset()  # They identify the segments of the dev set.
    sparse: frozenset[str] = frozenset()  # These features are 0 where they are left out.
    tuned_for: tuple[str, ...] = ()  # The metrics that the weights were tuned on.
    best_system: str | None = None  # It is the single system that did best on the dev set.
    checks: OutputChecks | None = None  # A candidate that fails them is avoided.
    recipes: dict[str, dict[str, str]] | None = None  # They say what kind each feature is of.

    def count_seen(self, entries: Iterable[Entry]) -> int:
        """Returns how many of the segments the weights were tuned on, and warns of them."""
        found = Counter(entry.mark() in self.segment_marks for entry in entries)
        if found[True] <= found.total() / 20:  # Two test sets can share a few segments by chance.
            return 0
        logger.warning(
            "The weights were tuned on %d of these segments. Test on others.", found[True]
        )
        return found[True]


@dataclass(frozen=True)
class Weights(Input):
    """The output of `rerank tune`, or a JSON file like the one in it."""

    path: str

    def fingerprint(self) -> str:
        return self._file().fingerprint()

    def load(self) -> LoadedWeights:
        file = self._file()
        try:
            fields = json.loads("\n".join(read_lines(file)))
            if not all(map(math.isfinite, fields["weights"].values())):
                raise ValueError("a weight is not a finite number")
            return LoadedWeights(
                fields["weights"],
                {name: str(identity) for name, identity in fields.get("models", {}).items()},
                frozenset(fields.get("segment_marks", "").split()),
                frozenset(fields.get("sparse", ())),
                tuple(map(str, fields.get("tuned_for", ()))),
                fields.get("cross_validation", {}).get("best_system", {}).get("baseline"),
                None if allows_flawed(fields) else OutputChecks.recorded_in(fields),
                fields.get("feature_recipes"),
            )
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(
                f'{file} holds no weights ({error}). Write {{"weights": {{"NAME": 0.5}}}}.'
            ) from error

    def _file(self) -> File:
        return file_or_stored(self.path, "weights", WEIGHTS, "weights")


def allows_flawed(fields: Mapping[str, Any]) -> bool:
    """Weights that were tuned before there were output checks keep the picks of their tuning."""
    return bool(fields.get("allow_flawed", "dev_score" in fields))
