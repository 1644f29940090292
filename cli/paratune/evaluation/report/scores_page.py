"""Gathers what the report of `score` shows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from paratune.evaluation.compared import Compared
from paratune.evaluation.measures import Measure
from paratune.evaluation.report.charts import curve_charts, dot_charts, stages_before
from paratune.evaluation.report.footnotes import Footnotes
from paratune.evaluation.report.included import Included
from paratune.evaluation.report.layout import (
    SIGNIFICANCE,
    agreement_tables,
    choice_rows,
    comparable_columns,
    measure_label,
    method_notes,
    tables,
)
from paratune.evaluation.report.literalness import Literalness, literalness
from paratune.evaluation.report.matched_ngrams import contrasts
from paratune.evaluation.report.names import ShortNames
from paratune.evaluation.report.page import render_page
from paratune.evaluation.report.panels import Panel, panels
from paratune.evaluation.report.segment_data import packed_segments, writings
from paratune.evaluation.report.verdicts import disagreements, leaders, rating_verdicts
from paratune.evaluation.scores import RATINGS, Scores, length_explains
from paratune.metrics.bleu import Bleu
from paratune.text.words import count_words


class Style(NamedTuple):
    name: str
    is_reference: bool
    length: float  # Its words over those of the first reference, or else of the best system.
    literalness: Literalness | None


def render_report(
    scores: Scores,
    compared: Compared,
    measures: Sequence[Measure],
    included: Sequence[tuple[str, Included]] = (),
    all_are_stages: bool = False,
) -> str:
    ranking = [score.system for score in next(iter(scores.rankings(scores.scores).values()))]
    ranking += [system for system in compared.outputs if system not in ranking]
    baseline = scores.comparisons[0].baseline if scores.comparisons else None
    pivot = baseline or ranking[0]
    steps: dict[str, dict[str, Any]] = {"model": {}, "corpus": {}, "weights": {}}
    for name, output in included:
        kind, content = output.load()
        steps[kind][name] = content
    styles, styled_segments = _styles(compared, ranking)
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
        panels=panels(tables(scores)),
        reference_panels=_reference_panels(scores),
        length_panels=panels(tables(replace(scores, scores=by_length, dev_scores=[]))),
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
        writing=writing,
        segments=packed_segments(compared, measures, writing),
        measures=measures,
        baseline=baseline,
        pivot=pivot,
        significance=SIGNIFICANCE,
    )


def _reference_panels(scores: Scores) -> list[Panel]:
    """Puts the references of the same segments side by side, unless the main table does so."""
    found = []
    for columns in comparable_columns(scores.scores):
        own = [score for score in scores.scores if score.metric == columns[0].metric]
        if len(kept := [score for score in own if score.column in columns]) < len(own):
            found += panels(tables(replace(scores, scores=kept, dev_scores=[])))
    return found


def _styles(compared: Compared, ranking: Sequence[str]) -> tuple[list[Style], int]:
    """Returns the styles, and the number of segments that they were measured on.

    These are the segments that all references cover or, if there are none, the first one's.
    """
    references, everything = compared.references, set(range(len(compared.origins)))
    numbers = sorted(everything.intersection(*(reference.numbers for reference in references)))
    if not numbers:
        numbers, references = references[0].numbers, references[:1]
    texts = [(name, False, [compared.outputs[name][n] for n in numbers]) for name in ranking]
    for reference in references:
        by_number = dict(zip(reference.numbers, reference.streams[0], strict=True))
        texts.append((reference.name, True, [by_number[n] for n in numbers]))
    words = [sum(map(count_words, lines)) for *_, lines in texts]
    measures: Sequence[Literalness | None] = [None] * len(texts)
    if compared.sources:
        measures = literalness(
            [compared.sources[n] for n in numbers], [lines for *_, lines in texts]
        )
    unit = words[len(compared.outputs) if references else 0] or 1
    return [
        Style(name, is_reference, count / unit, measure)
        for (name, is_reference, _), count, measure in zip(texts, words, measures, strict=True)
    ], len(numbers)
