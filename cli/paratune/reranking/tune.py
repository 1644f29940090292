"""`rerank tune` finds the feature weights that score best by a metric or by people's ratings."""

import logging
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

from paratune.corpus.lines import write_lines
from paratune.corpus.nbest.candidates import Entry
from paratune.corpus.nbest.files import NBest
from paratune.corpus.references import AlignedReference, Reference
from paratune.corpus.texts import Text
from paratune.engines.protocols import Runtime
from paratune.engines.wrappers.checks import OutputChecks
from paratune.errors import InputError
from paratune.evaluation.compared import read_documents, target_language
from paratune.evaluation.ratings.segment_scores import SegmentScores
from paratune.evaluation.scores import length_explains
from paratune.metrics.table import MetricOptions, metric_class, metric_inputs
from paratune.reranking.apply import write_picks
from paratune.reranking.feature_kinds.kind import FeatureContext
from paratune.reranking.prices import Costs, Price, cost_table
from paratune.reranking.provenance import ListSteps, Provenance, engine_usage, list_lineage
from paratune.reranking.reranker import Reranker
from paratune.reranking.settings import Method, TuningSettings
from paratune.reranking.voting import Voting
from paratune.storage.output import Out, produce
from paratune.storage.result import Result
from paratune.storage.task import Input, Task
from paratune.storage.workspace import Lineage, Workspace

logger = logging.getLogger(__name__)
VERDICT = "verdict.txt"
_SAMPLE = 50


@dataclass(frozen=True)
class TuneTask(Task):
    command: ClassVar[str] = "rerank tune"
    kind: ClassVar[str] = "weights"
    revision: ClassVar[int] = 4

    nbest: NBest
    references: tuple[Reference, ...]  # With several names, the mean of their scores is tuned.
    source: Text | None = None
    metric: str = "bleu"
    metric_options: MetricOptions = field(default_factory=MetricOptions)
    restarts: int = TuningSettings.restarts
    seed: int = TuningSettings.seed
    length_from: Reference | None = None  # BLEU and chrF reward length only up to this one's.
    method: Method = TuningSettings.method
    folds: int | None = None
    ablate: bool = False
    more_metrics: tuple[str, ...] = ()  # Each counts as much as `metric`.
    ratings: SegmentScores | None = None  # They take the place of the references and metrics.
    ratings_name: str | None = None  # This names them if they are a tool's scores.
    higher_is_better: bool | None = None  # The direction of `ratings`, if the user has stated it.
    verdict: bool = True
    documents: Text | None = None  # It names the document of each segment, for the folds.
    runtime: Runtime = field(default_factory=Runtime)
    allow_flawed: bool = False  # Leave it to the weights whether a flawed candidate is picked.
    keep_weights: bool = False  # Store the weights even if they do not beat the baseline.
    prices: tuple[Price, ...] = ()  # With them, sets of a pool's engines are compared.
    margin: float | None = None  # Keep the cheapest set that is at most this far behind the best.

    def __post_init__(self) -> None:
        if self.ratings and (self.references or self.more_metrics or self.metric != "bleu"):
            raise InputError("Tune either on a table, or on --ref and --metric, but not on both.")
        classes = [metric_class(name) for name in self.metrics()]
        if not self.references and any(c.needs_reference and not c.takes_model for c in classes):
            raise InputError(
                "Say what to tune on: --ref, --ratings, or a --metric that needs no reference."
            )
        if self.higher_is_better is not None and not self.ratings:
            flag = "--higher-is-better" if self.higher_is_better else "--lower-is-better"
            raise InputError(f"{flag} applies to a table. A metric knows its direction.")
        if self.margin is not None and not self.prices:
            raise InputError("--margin keeps the cheapest engines, so it needs each one's --price.")
        if self.length_from and self.ratings:
            raise InputError("--length-from applies to a metric, and not to a table.")

    def metrics(self) -> list[str]:
        return [] if self.ratings else list(dict.fromkeys([self.metric, *self.more_metrics]))

    def targets(self) -> list[str]:
        """Names the metrics that the weights are tuned on, computed here or read from a table."""
        return [self.ratings_name] if self.ratings_name else self.metrics()

    def implied_inputs(self) -> list[Input]:
        return [*metric_inputs(self.metrics()), ListSteps(self.nbest)]

    def settings(self, entries: Sequence[Entry]) -> TuningSettings:
        details = self.nbest.details()
        checks = None if self.allow_flawed else OutputChecks.recorded_in(details)
        recipes = Provenance.from_details(details).recipes
        context = FeatureContext(self.runtime, target_language=details.get("tgt_lang"))
        return TuningSettings(
            *(self.method, self.restarts, self.seed, self.folds, self.ablate, self.verdict),
            checks=checks,
            keep_weights=self.keep_weights,
            voting=Voting.of(recipes, context),
            costs=self._costs(entries, recipes) if self.prices else None,
        )

    def _costs(self, entries: Sequence[Entry], recipes: Mapping[str, Mapping[str, str]]) -> Costs:
        if subset := self.nbest.details().get("subset"):
            raise InputError(
                f"The engines' usage is for a whole text, and {self.nbest} has only {subset}. "
                "Pool without --subset, and give it to the reference, as NAME@SUBSET=PATH."
            )
        # Several features of one judge share its bill, which goes by the name of the first.
        features = {recipe.get("metric"): name for name, recipe in reversed([*recipes.items()])}
        judging = defaultdict[str, Counter[str]](Counter)
        for step in list_lineage(self.nbest)["steps"]:
            for model in features.keys() & step.get("usage", {}):
                judging[features[model]].update(step["usage"][str(model)])
        return Costs.of(self.prices, engine_usage(self.nbest), judging, entries, self.margin)


def tune(task: TuneTask, out: Out) -> Result:
    def work(workspace: Workspace) -> None:
        details = task.nbest.details()
        language = task.metric_options.language or details.get("tgt_lang")
        entries = list(
            task.nbest.entries(task.source.for_target(language) if task.source else None)
        )
        if task.ratings:
            tuned = _on_ratings(task, task.ratings.for_target(language), entries)
        else:
            tuned = _on_references(task, entries, language, workspace)
        provenance = Provenance.from_details(details)
        report: dict[str, Any] = {
            **tuned.report,
            "tuned_for": task.targets(),
            "models": provenance.identities,
            "feature_recipes": provenance.recipes,
            **{key: details[key] for key in ("src_lang", "tgt_lang") if key in details},
        }
        reranker = Reranker.from_report(report)
        reranker.save(workspace.files)
        if findings := _findings(report):
            write_lines(workspace.files / VERDICT, findings)
        if tuned.held_out_picks:
            write_picks(workspace, entries, tuned.held_out_picks, details, reranker)
        workspace.counts.update(segments=report["segments"], features=len(tuned.weights))
        workspace.lineage = list_lineage(task.nbest)
        _record_sample(workspace.lineage, entries, reranker)
        _log_findings(report)
        _warn_if_judge_chose(task, provenance)

    return produce(task, out, work)


def _on_references(
    task: TuneTask, entries: Sequence[Entry], language: str | None, workspace: Workspace
) -> Reranker:
    from paratune.reranking.tuning import tune_on_references

    def aligned(reference: Reference) -> AlignedReference:
        return reference.for_target(language).align([e.origin for e in entries], task.nbest)

    references = list(map(aligned, task.references))
    lengths = aligned(task.length_from) if task.length_from else None
    texts = [text for each in task.references for text in each.for_target(language).each_text()]
    options = replace(task.metric_options, language=target_language(language, texts, task.source))
    options = replace(options, source_language=task.nbest.details().get("src_lang"))
    metrics = options.build_all(task.metrics(), task.runtime)
    entries = _in_documents(task, entries, [s.origin.document for t in texts[:1] for s in t.load()])
    tuned = tune_on_references(entries, references, metrics, task.settings(entries), lengths)
    workspace.engines.update(metric.use for metric in metrics if metric.use)
    return tuned


def _on_ratings(task: TuneTask, table: SegmentScores, entries: Sequence[Entry]) -> Reranker:
    from paratune.reranking.objective import without_leniency
    from paratune.reranking.tuning import tune_on_ratings

    if subset := task.nbest.details().get("subset"):
        raise InputError(
            f"{table} counts the lines of a whole test set, and {task.nbest} has only those of "
            f"{subset}. Pool without --subset: tuning uses only the rated segments anyway."
        )
    outputs = defaultdict[str, list[str]](lambda: [""] * len(entries))
    for number, entry in enumerate(entries):
        for author, candidate in zip(entry.authors(), entry.candidates, strict=True):
            outputs[author][number] = candidate.text
    if any(candidate.system for entry in entries for candidate in entry.candidates):
        matched = table.as_ratings(dict(outputs), {})
        ratings, documents = without_leniency(matched), matched.documents
    else:  # Ranks are no systems, so only the texts can match.
        ratings, documents = table.for_systems(dict(outputs), every_system=False), []
    entries = _in_documents(task, entries, documents)
    higher_is_better = table.higher_is_better(task.ratings_name, task.higher_is_better)
    return tune_on_ratings(
        entries, ratings, task.settings(entries), task.ratings_name, higher_is_better
    )


def _in_documents(
    task: TuneTask, entries: Sequence[Entry], fallback: Sequence[str | None]
) -> Sequence[Entry]:
    """--documents comes first, then the list's own, and then those of the reference or table."""
    names = fallback
    if task.documents:
        names = read_documents(task.documents, len(entries), task.nbest)
    elif len(fallback) != len(entries) or any(entry.origin.document for entry in entries):
        return entries
    return [entry.in_document(name) for entry, name in zip(entries, names, strict=True)]


def _record_sample(lineage: Lineage, entries: Sequence[Entry], reranker: Reranker) -> None:
    """Keeps some dev segments and their picks, on which `rerank export` tries the system out."""
    if any(step["command"] == "decode" or step.get("engines") for step in lineage["steps"]):
        sample = entries[:: max(1, len(entries) // _SAMPLE)][:_SAMPLE]
        lineage["sources"] = [entry.require_source() for entry in sample]
        lineage["picks"] = reranker.pick(sample)


def _findings(report: Mapping[str, Any]) -> list[str]:
    table = cost_table(report["costs"]) if "costs" in report else []
    return [*table, report["verdict"]] if "verdict" in report else table


def _log_findings(report: dict[str, Any]) -> None:
    scores = {report["metric"]: report["dev_score"]} | report.get("dev_score_by_metric", {})
    for name, score in scores.items():
        before, after = score.values()
        logger.info("Dev %s: %.4g -> %.4g (%+.3g)", name, before, after, after - before)
    for name, worth in report.get("feature_worth", {}).items():
        logger.info("  without %s: %.3g %s", name, abs(worth), "better" if worth < 0 else "worse")
    for line in _findings(report):
        logger.info("%s", line)
    if "cross_validation" in report and "verdict" not in report:
        logger.info("Cross-validated in %(folds)d folds: %(score).4g", report["cross_validation"])
    before, after = report["dev_score"].values()
    gain, by_length = after - before, report.get("length_part")
    if by_length is not None and (lead := report.get("cross_validation", {}).get("first_best")):
        gain, by_length = lead["difference"], lead["difference"] - lead["wording"]["difference"]
    if length_explains(gain, by_length) and not report["length_from"]:
        logger.warning(
            "Length explains %.2f of the weights' gain: they choose longer candidates. Say which "
            "length is right: give the standard reference as --length-from, even if it is --ref.",
            by_length,
        )


def _warn_if_judge_chose(task: TuneTask, provenance: Provenance) -> None:
    judges = {name.casefold() for name in task.targets()}
    table = task.ratings and task.ratings.fingerprint()
    for feature, recipe in provenance.recipes.items():
        if recipe.get("metric", "").casefold() in judges or recipe.get("table", "") == table:
            logger.warning(
                "%s both chose the candidates, as the feature '%s', and judged them, so its scores "
                "flatter the reranker. Check with another metric or, best, with fresh ratings.",
                *(recipe["metric"], feature),
            )
