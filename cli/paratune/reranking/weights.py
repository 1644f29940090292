"""`weights.json`."""

import json
import math
from dataclasses import dataclass
from typing import NamedTuple

from paratune.corpus.folders import WEIGHTS, file_or_stored
from paratune.corpus.lines import read_lines
from paratune.errors import InputError
from paratune.storage.location import File
from paratune.storage.task import Input


class LoadedWeights(NamedTuple):
    weights: dict[str, float]
    models: dict[str, str]  # what computed each feature on the dev set, where that is known
    segment_marks: frozenset[str] = frozenset()  # of the dev set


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
            marks = frozenset(fields.get("segment_marks", "").split())
            return LoadedWeights(fields["weights"], dict(fields.get("models", {})), marks)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(
                f'{file} holds no weights ({error}). Write {{"weights": {{"NAME": 0.5}}}}.'
            ) from error

    def _file(self) -> File:
        return file_or_stored(self.path, "weights", WEIGHTS, "weights")
