from contextlib import suppress
from typing import Annotated

from paratune.commands.command import Prepared
from paratune.commands.groups import Group
from paratune.commands.metric_options import Metrics, Scoring
from paratune.commands.options import Recompute, flag, model_languages, option
from paratune.commands.printing import print_lines
from paratune.commands.reading_options import TextReading
from paratune.commands.search_options import GlossaryAndMemory, Searching, TranslatorCompute
from paratune.corpus.lines import printable
from paratune.engines.models import Model
from paratune.errors import InputError
from paratune.monitoring.task import Gate, ReevaluateTask, parse_sets


def _gate(
    alpha: Annotated[float, option("P", "A drop counts below this p-value.", min=0, max=1)] = (
        Gate.alpha
    ),
    tolerance: Annotated[
        list[str] | None,
        option("[METRIC=]POINTS", "A drop of at most this size never counts.  [default: 0]"),
    ] = None,
) -> Gate:
    points = dict(map(_tolerance, tolerance or ()))
    return Gate(alpha, points.pop("", Gate.tolerance), tuple(points.items()))


def _tolerance(spec: str) -> tuple[str, float]:
    metric, _, number = spec.rpartition("=")
    with suppress(ValueError):
        if float(number) >= 0:
            return metric, float(number)
    raise InputError(f"--tolerance {spec}: give a number of 0 or more, as in 0.5 or bleu=0.5.")


def reevaluate(
    model: Annotated[list[str], option("MODEL", "The current model.", "--model")],
    src: Annotated[list[str], option("[SET=]TEXT", "A test set's source. Repeat it for more.")],
    out: Annotated[str, option("DIR", "The history: a folder or bucket URL.")],
    gate: Annotated[Gate, Group(_gate)],
    metrics: Metrics,
    scoring: Scoring,
    assets: GlossaryAndMemory,
    search: Searching,
    reading: TextReading,
    runtime: TranslatorCompute,
    ref: Annotated[
        list[str] | None, option("[SET:]NAME[@SUBSET]=PATH", "A test set's reference.")
    ] = None,
    src_lang: Annotated[
        str | None, option("CODE", "A multilingual model needs this and --tgt-lang.")
    ] = None,
    accept: Annotated[bool, flag("--accept", "Make this model the baseline.")] = False,
    recompute: Recompute = False,
) -> Prepared:
    """Score the current model, and fail on a significant drop.

    The first model is the baseline until another is accepted. A drop exits with 3.

    \b
    paratune reevaluate --model s3://b/model --src news=test.en --ref wmt=test.de --out s3://b/history
    """
    languages = None if src_lang is None else model_languages(src_lang, scoring.language)
    sets = parse_sets(src, ref or (), reading)
    task = ReevaluateTask(
        tuple(map(Model, model)), sets, metrics, scoring, gate, search, runtime, languages, assets
    )
    return Prepared(task, lambda: _print(task, out, accept, recompute))


def _print(task: ReevaluateTask, out: str, accept: bool, recompute: bool) -> None:
    from paratune.monitoring import reevaluate as stage

    evaluation = stage.reevaluate(task, out, accept, recompute)
    for each in evaluation.measurements:
        scale, against = each.shown_on(), f", {each.reference}" * bool(each.reference)
        line = (
            f"{each.test_set}{against} ({each.subset}): {each.metric} {scale.show(each.score)}, "
            f"baseline {scale.show(each.baseline)}, p={each.p_value:.4f}"
        )
        print_lines([printable(line + scale.hint() + ", dropped" * each.dropped)])
    stage.require_no_drop(evaluation)
