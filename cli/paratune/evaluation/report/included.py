"""The outputs of earlier steps that a report shows: models, cleaned corpora and weights."""

import json
from dataclasses import dataclass
from typing import Any

from paratune.corpus.folders import HISTORY, WEIGHTS, require_kind
from paratune.storage.locate import locate
from paratune.storage.result import Result, open_result
from paratune.storage.task import Input


@dataclass(frozen=True)
class Included(Input):
    path: str

    def fingerprint(self) -> str:
        return self._result().manifest.fingerprint()

    def load(self) -> tuple[str, dict[str, Any]]:
        """Its kind, and what there is to show of it."""
        result = self._result()
        kind, counts = result.manifest.kind, result.manifest.counts
        if kind == "weights":
            return kind, json.loads(result.read(WEIGHTS))
        if kind == "model":
            return kind, {
                **counts,
                "history": list(map(json.loads, result.read(HISTORY).splitlines())),
            }
        return kind, counts

    def _result(self) -> Result:
        result = open_result(locate(self.path))
        require_kind(result, ("model", "corpus", "weights"), "a model, a corpus or weights")
        return result
