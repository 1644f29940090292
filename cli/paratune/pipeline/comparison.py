"""Finds what differs between two runs, from the manifests and scores that they stored."""

import json
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from paratune.corpus.folders import HISTORY, WEIGHTS
from paratune.evaluation.scores import Score, Scores
from paratune.evaluation.scoring import SCORES
from paratune.pipeline.record import Record
from paratune.pipeline.schema import TRAININGS
from paratune.storage.location import Location
from paratune.storage.manifest import Manifest
from paratune.storage.result import Result, find_result, open_result

_TUNED = ("dev_score", "cross_validation", "weights")


@dataclass(frozen=True)
class Difference:
    name: str
    first: Any
    second: Any


@dataclass(frozen=True)
class StepComparison:
    name: str
    missing_in: str | None  # Which run has no result for the step: first, second or both.
    same_files: bool = False
    options: tuple[Difference, ...] = ()
    changed_inputs: tuple[str, ...] = ()  # The same path, but other content.
    figures: tuple[Difference, ...] = ()  # What the step counted, tuned or validated.


@dataclass(frozen=True)
class ScoreComparison:
    step: str
    system: str
    reference: str
    subset: str
    metric: str
    first: float | None
    second: float | None
    higher_is_better: bool
    decimals: int
    caution: str | None  # Why the two scores are not measured alike.


@dataclass(frozen=True)
class RunComparison:
    steps: list[StepComparison]
    scores: list[ScoreComparison]


class StoredRun:
    """A pipeline's folder, or one command's, which counts as a run with a single step."""

    def __init__(self, out: Location) -> None:
        self.results: dict[str, Result | None]
        if record := Record.find(out):
            # The folder of a step that has not finished may still hold an earlier run's result.
            self.results = {
                name: find_result(out / name) if step.finished else None
                for name, step in record.steps.items()
            }
        else:
            self.results = {"": open_result(out)}
        self.is_pipeline = bool(record)
        self._roots = {str(out), *_recorded_folders(record)} if record else set()

    def relative(self, value: Any) -> Any:
        """Writes the run's own folder as OUT, since two runs always differ in that."""
        if isinstance(value, list):
            return [self.relative(item) for item in value]
        if isinstance(value, dict):
            return {name: self.relative(item) for name, item in value.items()}
        if isinstance(value, str) and self._roots:
            roots = "|".join(map(re.escape, sorted(self._roots, reverse=True)))
            return re.sub(rf"(?<![^:=,])(?:{roots})/", "OUT/", value)
        return value

    def options(self, manifest: Manifest) -> dict[str, Any]:
        method = {"command": manifest.command, "method's revision": manifest.revision or 1}
        return method | dict(self.relative(manifest.options))

    def inputs(self, manifest: Manifest) -> dict[str, str]:
        return {self.relative(path): content for path, content in manifest.inputs.items()}

    def figures(self, result: Result) -> dict[str, Any]:
        manifest, found = result.manifest, dict(result.manifest.counts)
        if manifest.command == "rerank tune":
            report = json.loads(result.read(WEIGHTS))
            found |= {name: report.get(name, {}) for name in _TUNED}
        elif manifest.command in TRAININGS and HISTORY in manifest.files:
            validations = {v["step"]: v for v in map(json.loads, result.read(HISTORY).splitlines())}
            found["at_best_step"] = validations.get(found.get("best_step"), {})
        return dict(self.relative(found))


def _recorded_folders(record: Record) -> Iterator[str]:
    """Yields the --out that the run had. The folder may have moved, or be spelled otherwise now."""
    for name, step in record.steps.items():
        with suppress(ValueError, IndexError):  # The record cuts off a very long command.
            words = shlex.split(step.command)
            yield words[words.index("--out") + 1].removesuffix(f"/{name}")


def compare_runs(first: StoredRun, second: StoredRun) -> RunComparison:
    found = RunComparison([], [])
    for name in first.results | second.results:
        found.steps.append(_compare_step(name, first, second))
        results = first.results.get(name), second.results.get(name)
        found.scores.extend(_compare_scores(name, *results))
    return found


def _compare_step(name: str, first: StoredRun, second: StoredRun) -> StepComparison:
    one, other = first.results.get(name), second.results.get(name)
    if not one or not other:
        return StepComparison(name, "second" if one else "first" if other else "both")
    then, now = first.inputs(one.manifest), second.inputs(other.manifest)
    return StepComparison(
        name,
        missing_in=None,
        same_files=one.fingerprint() == other.fingerprint(),
        options=tuple(_differences(first.options(one.manifest), second.options(other.manifest))),
        changed_inputs=tuple(path for path in then if now.get(path, then[path]) != then[path]),
        figures=tuple(_differences(first.figures(one), second.figures(other))),
    )


def _differences(first: Any, second: Any, *path: str) -> Iterator[Difference]:
    """Yields the smallest parts that differ. The items of a list are numbered from 1."""
    if isinstance(first, list) and isinstance(second, list) and len(first) == len(second):
        first, second = (dict(enumerate(items, 1)) for items in (first, second))
    if isinstance(first or {}, dict) and isinstance(second or {}, dict) and (first or second):
        before, after = first or {}, second or {}
        for key in before | after:
            yield from _differences(before.get(key), after.get(key), *path, str(key))
    elif first != second:
        yield Difference(".".join(path), first, second)


def _compare_scores(
    step: str, first: Result | None, second: Result | None
) -> Iterator[ScoreComparison]:
    stored = [_stored_scores(result) for result in (first, second)]
    before, after = ({(s.system, *s.column): s for s in each.scores} for each in stored)
    same_test_set = bool(first and second and _test_set(first) == _test_set(second))
    for key in before | after:
        one, other = before.get(key), after.get(key)
        scale = stored[0 if one else 1].scale(key[-1])
        values = one.score if one else None, other.score if other else None
        caution = _why_unlike(one, other, same_test_set) if one and other else None
        yield ScoreComparison(step, *key, *values, scale.higher_is_better, scale.decimals, caution)


def _stored_scores(result: Result | None) -> Scores:
    if result and result.manifest.command == "score":
        return Scores.from_json(result.read(SCORES))
    return Scores()


def _test_set(result: Result) -> set[str]:
    """Returns the fingerprints of what the systems were scored against."""
    options, inputs = result.manifest.options, result.manifest.inputs
    named = json.dumps([options.get(name) for name in ("references", "source", "ratings")])
    return {content for path, content in inputs.items() if json.dumps(path) in named}


def _why_unlike(first: Score, second: Score, same_test_set: bool) -> str | None:
    if first.segments != second.segments:
        return f"on {first.segments:,} and {second.segments:,} segments"
    if not same_test_set:
        return "the references or sources may differ"
    return "the metric's settings differ" if first.signature != second.signature else None
