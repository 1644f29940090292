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
from paratune.evaluation.report import charts, layout, summary
from paratune.evaluation.report.agreement import agreement_tables, misleading
from paratune.evaluation.report.direction import Writing, codes_to_isolate
from paratune.evaluation.report.layout import Table, panels
from paratune.evaluation.report.page import Footnotes, ShortNames, render_page
from paratune.evaluation.report.wording import contrasts, failing_terms, measure_styles
from paratune.evaluation.scores import RATINGS, SIGNIFICANCE, Scores, length_explains
from paratune.metrics.bleu import Bleu

_AROUND_NAME = "\0"  # No command line or file name can hold this character.


def render_report(
    scores: Scores,
    compared: Compared,
    measures: Sequence[Measure],
    included: Sequence[tuple[str, str, dict[str, Any]]] = (),
) -> str:
    """`included` has the name, kind and content of each earlier step that the page shows."""
    ranking = [s.system for s in scores.rankings(scores.scores)[summary.deciding_column(scores)]]
    ranking += [system for system in compared.outputs if system not in ranking]
    baseline = scores.comparisons[0].baseline if scores.comparisons else None
    pivot = baseline or ranking[0]
    steps: dict[str, dict[str, Any]] = {"model": {}, "corpus": {}, "weights": {}}
    for name, kind, content in included:
        steps[kind][name] = content
    styles, styled_segments = measure_styles(compared, ranking)
    bleu = next((each.metric for each in measures if isinstance(each.metric, Bleu)), None)
    overall = [score for score in scores.scores if not layout.is_by_domain(scores, score.column)]
    by_length = [score for score in overall if score.length_ratio is not None]
    before, writing = layout.stages_before(scores), writings(compared)
    notes, dots = Footnotes(scores.cautions), charts.dot_charts(scores, before)
    return render_page(
        "report.html",
        compared=compared,
        ranking=ranking,
        short=ShortNames(compared.outputs),
        **_decision(scores, notes),
        measure_label=layout.measure_label,
        notes=notes,
        dev_notes=Footnotes(scores.dev_cautions, len(notes) + 1),
        panels=list(panels(scores)),
        misleading=misleading(scores),
        reference_panels=_reference_panels(replace(scores, scores=overall)),
        length_panels=list(panels(replace(scores, scores=by_length, dev_scores=[]))),
        length_explains=length_explains,
        method_notes=[layout.RANKS] * bool(scores.gaps) + layout.method_notes(scores),
        choices=layout.choice_rows(scores),
        agreement=agreement_tables(scores),
        domain_agreement=agreement_tables(scores, by_domain=True),
        has_accuracies=any(each.wmt_accuracy for each in scores.segment_correlations),
        agreement_notes=notes.on_metric(RATINGS),
        terms=failing_terms(compared, measures),
        charts=dots if before or dots[1:] else [],  # The first page has a lone ranking.
        has_stages=bool(before),
        contrasts=contrasts(compared, bleu, pivot) if bleu else {},
        styles=styles,
        styled_segments=styled_segments,
        steps=steps,
        curve_charts=charts.curve_charts,
        cost_chart=charts.cost_chart,
        explain=explain,
        counted=summary.counted,
        writing=writing,
        codes=codes_to_isolate(_texts(compared)),
        segments=packed_segments(compared, measures, writing),
        measures=measures,
        baseline=baseline,
        pivot=pivot,
        significance=SIGNIFICANCE,
    )


def _decision(scores: Scores, notes: Footnotes) -> dict[str, object]:
    """Gathers the first page. In a finding, every second part is a system's name."""
    column, standings = summary.deciding_column(scores), summary.standings(scores)
    main = None if column in misleading(scores) else standings.get(column)
    findings = summary.findings(scores, lambda name: _AROUND_NAME + name + _AROUND_NAME)
    by_domain = summary.domain_columns(scores).values() if main else ()
    # A warning about the winner or a close rival can overturn the decision.
    contenders = [main.best.system, *(gap.system for gap in main.rivals)] if main else [""]
    return {
        "findings": [(topic, text.split(_AROUND_NAME)) for topic, text in findings],
        "standing": main,
        "gap_chart": charts.gap_chart(scores, main) if main and main.gaps else None,
        "domains": [standings[each] for each in by_domain if each in standings],
        "decision_notes": notes.on_scores((system, column) for system in contenders),
    }


def _reference_panels(scores: Scores) -> list[Table]:
    """Puts the references of the same segments side by side, unless the main table does so."""
    found: list[Table] = []
    for columns in layout.comparable_columns(scores.scores):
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
            "place": " · ".join(filter(None, [origin.domain, origin.document])),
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
        if measure.errors is not None:
            for number, errors in zip(measure.numbers, measure.errors.T.tolist(), strict=True):
                rows[number].setdefault("errors", {})[index] = errors
    for row in rows:
        row["sourceDirection"] = writing.source.direction(row["source"] or "")
        known = chain.from_iterable(filter(None, row["references"]))
        row["direction"] = writing.target.direction(*known, *row["outputs"][:3])
    content = json.dumps(rows, ensure_ascii=False, separators=(",", ":")).encode()
    return base64.b64encode(gzip.compress(content, 6, mtime=0)).decode()


def _compact(score: float) -> float | None:
    """The page counts wins, so only the digits that are rounding noise may go."""
    return None if math.isnan(score) else float(f"{score:.9g}")
