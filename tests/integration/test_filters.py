"""`--filter`, in `clean` and `backtranslate`, and the same chain in memory."""

import pytest

from learned_models import tiny_comet, tiny_kiwi, tiny_metricx
from paratune.cleaning.chain import Chain
from paratune.cleaning.filters.filter import KEEP, Filter, Verdict
from paratune.cleaning.held_out import HeldOut
from paratune.cleaning.task import judge_pairs
from paratune.engines.protocols import Runtime
from paratune.errors import ParatuneError
from paratune.metrics.table import MetricOptions
from paratune.text.languages import Languages
from support import EN_DE, dropped, lines, manifest, pairs, paratune, refusal, write, write_corpus

ANIMALS = "dog Hund", "cat Katze", "horse Pferd", "bird Vogel", "fish Fisch"
PAIRS = [
    (f"the {animal.split()[0]} {english}", f"{animal.split()[1]} {german}")
    for animal in ANIMALS
    for english, german in [("sleeps", "ruht"), ("eats", "frisst")]
]
CLEAN = "clean", "--data", "in", *EN_DE, "--no-langid"


def best_first(name, originals, translations, lower_is_better=False):
    """Returns the pairs' numbers and scores, with each pair scored alone."""
    metric = MetricOptions().build(name)
    scores = [
        float(metric.segment_scores([translation], [], [original])[0])
        for original, translation in zip(originals, translations, strict=True)
    ]
    return sorted(enumerate(scores), key=lambda item: item[1], reverse=not lower_is_better)


@pytest.mark.parametrize("row", ["comet", "metricx"])
def test_a_metric_keeps_a_share_or_cuts_at_a_threshold(row):
    name = tiny_kiwi("kiwi") if row == "comet" else tiny_metricx(".", "23-qe")
    ranking = best_first(name, *zip(*PAIRS, strict=True), lower_is_better=row == "metricx")
    best = [PAIRS[number] for number, _ in sorted(ranking[:3])]
    # The repeats of the best pair are dropped first, so they take no place in the share.
    write_corpus("in", PAIRS + [PAIRS[ranking[0][0]]] * 4)
    paratune(*CLEAN, "--filter", f"quality={name},30%", "--shards", 3, "--out", "share")
    assert pairs("share") == best
    scores = {int(r["line"]) - 1: float(r["score"]) for r in dropped("share") if r["reason"] == row}
    assert scores == pytest.approx(dict(ranking[3:]), rel=1e-3, abs=1e-5)
    threshold = (ranking[2][1] + ranking[3][1]) / 2
    paratune(*CLEAN, "--filter", f"quality={name},{threshold}", "--out", "threshold")
    assert pairs("threshold") == best


def test_a_changed_model_is_not_served_the_old_result():
    write_corpus("in", PAIRS)
    for seed in (0, 1):
        paratune(*CLEAN, "--filter", f"quality={tiny_kiwi('kiwi', seed)},50%", "--out", seed)
    assert manifest("0")["key"] != manifest("1")["key"]


def test_backtranslate_scores_the_translation_against_its_original(toy):
    name, mono = tiny_kiwi("kiwi"), write("mono", *sorted(set(lines(toy.data / "mono.de")))[::400])
    command = "backtranslate", "--model", toy.reverse, "--mono", mono, "--no-langid"
    command += "--min-ratio", 0, "--max-ratio", 99
    paratune(*command, "--out", "all")
    translations, originals = zip(*pairs("all"), strict=True)
    ranking = best_first(name, originals, translations)
    paratune(*command, "--filter", f"quality={name},50%", "--shards", 2, "--out", "half")
    best = sorted(ranking[: round(len(ranking) / 2)])
    assert pairs("half") == [pairs("all")[number] for number, _ in best]


@pytest.mark.parametrize(
    ("spelling", "message"),
    [
        ("lenght=1,5", "length"),
        ("length", "Write length=MIN,MAX"),
        ("length=5,1", "Write length=MIN,MAX"),
        ("copied=yes", "Write copied."),
        ("quality=similarity:x", "THRESHOLD"),
        ("quality=similarity:x,120%", "THRESHOLD"),
        ("quality=similarity:x,nan", "THRESHOLD"),
        ("quality=chrf,50%", "needs a reference"),
        ("similarity:x", "unknown filter"),
    ],
)
def test_a_bad_filter_is_explained(spelling, message):
    write_corpus("in", PAIRS)
    assert message in refusal(*CLEAN, "--filter", spelling, "--out", "out")


def test_a_learned_metric_that_needs_a_reference_is_refused():
    write_corpus("in", PAIRS)
    spelling = f"quality={tiny_comet('comet')},50%"
    assert "needs a reference" in refusal(*CLEAN, "--filter", spelling, "--out", "out")


def test_pairs_are_judged_in_memory():
    mixed = [*PAIRS[:3], PAIRS[0], ("one two three four", "eins zwei drei vier"), ("a\nb", "A b")]
    verdicts = judge_pairs(
        iter(mixed),
        Languages("en", "de"),
        held_out=HeldOut(sentences=("Hund frisst.",)),
        language_check=None,
        filters=("length=1,3",),
    )
    reasons = [None, "held_out", None, "duplicate", "too_long", "copied"]
    assert [verdict.reason for verdict in verdicts] == reasons
    assert judge_pairs([], Languages("en", "de"), language_check=None) == []


@pytest.mark.parametrize("answer", [[KEEP], [False, False]])
def test_a_filter_must_give_a_verdict_for_each_pair(answer):
    class Careless(Filter):
        def judge(self, pairs):
            return answer

    with pytest.raises(ParatuneError, match="one Verdict for each pair"):
        Chain([Careless()], Languages("en", "de")).run(PAIRS[:2], Runtime())


def test_a_filter_that_cannot_be_pickled_still_judges_a_large_corpus():
    class Local(Filter):
        def judge(self, pairs):
            return [Verdict("cat") if "cat" in source else KEEP for source, _ in pairs]

    decisions = Chain([Local()], Languages("en", "de")).run(PAIRS * 3000, Runtime(threads=2))
    assert decisions.kept().sum() == 8 * 3000
