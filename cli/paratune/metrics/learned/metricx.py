"""metricx:NAME runs Google's MetricX-23 or MetricX-24, which predict an error score up to 25."""

import re
from dataclasses import dataclass
from pathlib import Path

from paratune.engines.protocols import Runtime
from paratune.errors import InputError
from paratune.metrics.learned.base import LearnedMetric, MetricNetwork, Passage, SegmentTexts
from paratune.metrics.learned.checkpoint import MetricModel, ModelFiles
from paratune.storage.task import Input


@dataclass(frozen=True)
class _MetricXModel(MetricModel):
    def fingerprint(self) -> str:
        """The version is part of the fingerprint, since renaming a folder can change it."""
        return f"{super().fingerprint()} {self.version()}"

    def version(self) -> str:
        """Returns 23, 23-qe or 24. Their files look alike, so only the name can tell."""
        local = not self.hub_name() and "://" not in self.path
        for name in (self.path, *[str(Path(self.path).resolve())] * local):
            if found := re.findall(r"metricx[-_]?(23|24)(?!\d)([^/]*)", name.lower()):
                year, rest = found[-1]
                return "23-qe" if year == "23" and "qe" in re.split("[^a-z]", rest) else str(year)
        raise InputError(
            f"The name {self.path} does not say which MetricX it is, and each reads its input "
            "differently. Put metricx-23, metricx-23-qe or metricx-24 in the folder's name."
        )


class MetricX(LearnedMetric):
    title = "MetricX"
    higher_is_better = False
    decimals = 3

    @classmethod
    def inputs(cls, model: str) -> list[Input]:
        return [_MetricXModel(model)]

    def _check(self, settings: ModelFiles) -> None:
        from paratune.metrics.learned.metricx_network import require_mt5

        self._version = _MetricXModel(settings.name).version()
        require_mt5(settings)

    def _load(self, files: ModelFiles, runtime: Runtime) -> MetricNetwork:
        from paratune.metrics.learned.metricx_network import MetricXNetwork

        self.needs_source, self.needs_reference = self._version != "23", self._version == "23"
        self.reads_reference = self._version != "23-qe"
        return MetricXNetwork(files, 1536 if self._version == "24" else 1024, runtime)

    def _passages(self, comparison: SegmentTexts) -> list[Passage]:
        hypothesis, source, reference = comparison
        parts = [f"candidate: {hypothesis}"]
        if self.needs_source:
            parts.insert(0 if self._version == "24" else 1, f"source: {source}")
        if reference is not None:
            parts.append(f"reference: {reference}")
        return [tuple(parts)]
