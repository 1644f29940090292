"""Gathers what the report of `score` shows."""

import base64
import gzip
import json
import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

from paratune.corpus.pairs import explain
from paratune.evaluation.compared import Compared
from paratune.evaluation.measures import Measure
from paratune.evaluation.report.charts import curve_charts, dot_charts, stages_before
from paratune.evaluation.report.direction import Writing, codes_to_isolate
from paratune.evaluation.report.layout import (
    Table,
    agreement_tables,
    choice_rows,
    comparable_columns,
    measure_label,
    method_notes,
    panels,
)
from paratune.evaluation.report.page import Footnotes, ShortNames, render_page
from paratune.evaluation.report.verdicts import disagreements, leaders, rating_verdicts
from paratune.evaluation.report.wording import contrasts, measure_styles
from paratune.evaluation.scores import RATINGS, SIGNIFICANCE, Scores, length_explains
from paratune.metrics.bleu import Bleu


def render_report(
    scores: Scores,
    compared: Compared,
    measures: Sequence[Measure],
    included: Sequence[tuple[str, str, dict[str, Any]]] = (),
    all_are_stages: bool = False,
) -> str:
    """`included` has the name, kind and content of each earlier step that the page shows."""
    ranking = [score.system for score in next(iter(scores.rankings(scores.scores).values()))]
    ranking += [system for system in compared.outputs if system not in ranking]
    baseline = scores.comparisons[0].baseline if scores.comparisons else None
    pivot = baseline or ranking[0]
    steps: dict[str, dict[str, Any]] = {"model": {}, "corpus": {}, "weights": {}}
    for name, kind, content in included:
        steps[kind][name] = content
    styles, styled_segments = measure_styles(compared, ranking)
    bleu = next((each.metric for each in measures if isinstance(each.metric, Bleu)), None)
    by_length = [score for score in scores.scores if score.length_ratio is not None]
    before, writing = stages_before(list(compared.outputs), all_are_stages), writings(compared)
    notes = Footnotes(scores.cautions)
    return render_page(
        "report.html",
        compared=compared,
        ranking=ranking,
        short=ShortNames(compared.outputs),
        leaders=leaders(scores),
        measure_label=measure_label,
        notes=notes,
        dev_notes=Footnotes(scores.dev_cautions, len(notes) + 1),
        panels=list(panels(scores)),
        reference_panels=_reference_panels(scores),
        length_panels=list(panels(replace(scores, scores=by_length, dev_scores=[]))),
        length_explains=length_explains,
        verdicts=[*rating_verdicts(scores), *disagreements(scores)],
        method_notes=method_notes(scores),
        choices=choice_rows(scores),
        agreement=agreement_tables(scores),
        agreement_notes=notes.on_metric(RATINGS),
        charts=dot_charts(scores, before),
        has_stages=bool(before),
        contrasts=contrasts(compared, bleu, pivot) if bleu else {},
        styles=styles,
        styled_segments=styled_segments,
        steps=steps,
        curve_charts=curve_charts,
        explain=explain,
        writing=writing,
        codes=codes_to_isolate(_texts(compared)),
        segments=packed_segments(compared, measures, writing),
        measures=measures,
        baseline=baseline,
        pivot=pivot,
        significance=SIGNIFICANCE,
    )


def _reference_panels(scores: Scores) -> list[Table]:
    """Puts the references of the same segments side by side, unless the main table does so."""
    found: list[Table] = []
    for columns in comparable_columns(scores.scores):
        own = [score for score in scores.scores if score.metric == columns[0].metric]
        if len(kept := [score for score in own if score.column in columns]) < len(own):
            found += panels(replace(scores, scores=kept, dev_scores=[]))
    return found


def _texts(compared: Compared) -> Iterable[str]:
    streams = (stream for reference in compared.references for stream in reference.streams)
    return chain(compared.sources or (), *streams, *compared.outputs.values())


class Writings(NamedTuple):
    source: Writing
    target: Writing


def writings(compared: Compared) -> Writings:
    streams = [stream for reference in compared.references for stream in reference.streams]
    targets = chain(*streams[:1], next(iter(compared.outputs.values())))
    return Writings(
        Writing.of(compared.sources or (), compared.source_language),
        Writing.of(targets, compared.language),
    )


def packed_segments(compared: Compared, measures: Sequence[Measure], writing: Writings) -> str:
    """Packs the texts for `segments.js`. Those of a segment stay together, to compress well."""
    rows: list[dict[str, Any]] = [
        {
            "document": origin.document,
            "source": compared.sources and compared.sources[number],
            "references": [None] * len(compared.references),
            "outputs": [lines[number] for lines in compared.outputs.values()],
            "scores": [None] * len(measures),
        }
        for number, origin in enumerate(compared.origins)
    ]
    for index, reference in enumerate(compared.references):
        for number, *texts in zip(reference.numbers, *reference.streams, strict=True):
            rows[number]["references"][index] = texts
    for index, measure in enumerate(measures):
        for number, values in zip(measure.numbers, measure.each_score().T.tolist(), strict=True):
            rows[number]["scores"][index] = list(map(_compact, values))
    for row in rows:
        row["sourceDirection"] = writing.source.direction(row["source"] or "")
        known = chain.from_iterable(filter(None, row["references"]))
        row["direction"] = writing.target.direction(*known, *row["outputs"][:3])
    content = json.dumps(rows, ensure_ascii=False, separators=(",", ":")).encode()
    return base64.b64encode(gzip.compress(content, 6, mtime=0)).decode()


def _compact(score: float) -> float | None:
    """The page counts wins, so only the digits that are rounding noise may go."""
    return None if math.isnan(score) else float(f"{score:.9g}")
