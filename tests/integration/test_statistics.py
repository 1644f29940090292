"""The intervals, tests and agreement of `score` and `human analyse`. The ratings are made up."""

import itertools
import json
import random
from pathlib import Path
from statistics import fmean

import numpy as np
import pytest
import sacrebleu
from scipy import stats

import paratune as api
from paratune import compare
from paratune.errors import InputError
from paratune.evaluation.scores import Resampling
from paratune.evaluation.statistics.intervals import difference
from paratune.evaluation.statistics.significance import holm
from support import attempt, lines, paratune, refusal, write

SYSTEMS, SIZE = ("good", "fair", "poor"), 24
FILES = [f"{name}.txt" for name in SYSTEMS]


@pytest.fixture
def rated():
    """Writes three outputs with more and more errors, and returns their noisy ratings."""
    generator, ratings = random.Random(3), {}
    reference = [[f"w{n}x{generator.randrange(50)}" for _ in range(9)] for n in range(SIZE)]
    write("ref", *map(" ".join, reference))
    write("src", *(f"source {n}" for n in range(SIZE)))
    for rank, name in enumerate(SYSTEMS):
        errors = [generator.randint(rank, rank + 3) for _ in reference]
        texts = (words[n:] + [name] * (n + 1) for words, n in zip(reference, errors, strict=True))
        write(f"{name}.txt", *map(" ".join, texts))
        ratings[name] = [generator.randint(-1, 1) - n for n in errors]
    return ratings


def table(values, path="table.csv", rater=lambda name, line: ""):
    rows = [
        f"{name},{line},{value},{rater(name, line)}"
        for name, own in values.items()
        for line, value in enumerate(own, 1)
        if value is not None
    ]
    return write(path, "system,line,score,rater", *reversed(rows))


def scored(*arguments):
    return json.loads(paratune("score", *arguments, "--json"))


def means(found, metric="ratings"):
    return {s["system"]: s["score"] for s in found["scores"] if s["metric"] == metric}


def exact_p(differences):
    return stats.permutation_test(
        [differences], np.mean, permutation_type="samples", n_resamples=np.inf
    ).pvalue


def test_gaps_are_left_out_and_differences_are_paired(rated):
    rated["good"][:8], rated["fair"][-4:] = [None] * 8, [None] * 4
    options = "--ratings", table(rated), "--baseline", "fair.txt", "--json"
    outcome = attempt("score", *FILES, *options)
    found = json.loads(outcome.out)
    assert "good.txt has 16, fair.txt has 20" in outcome.err
    assert [each["unadjusted"] for each in found["scores"]] == pytest.approx(
        [fmean(value for value in own if value is not None) for own in rated.values()]
    )
    differences = np.subtract(rated["good"][8:-4], rated["fair"][8:-4])
    change = found["comparisons"][0]
    assert (change["delta"], change["segments"]) == (pytest.approx(differences.mean()), 12)
    assert change["uncorrected_p_value"] == pytest.approx(exact_p(differences), abs=0.015)
    low, high = stats.ttest_1samp(differences, 0).confidence_interval()
    assert change["interval"][0] < low < high < change["interval"][1]
    assert np.ptp(change["interval"]) < 2 * (high - low)

    alike = scored(*FILES, "--ratings", table(rated), "--rated-only", "--ref", "ref")
    assert means(alike)["poor.txt"] == pytest.approx(fmean(rated["poor"][8:-4]))
    bleu = sacrebleu.corpus_bleu(lines("poor.txt")[8:-4], [lines("ref")[8:-4]]).score
    assert means(alike, "bleu")["poor.txt"] == pytest.approx(bleu)


def test_easier_segments_make_no_leader(rated):
    """The survivors of a first round get harder segments."""
    ease = [90] * 8 + [50] * 16
    ratings = {"good": ease, "fair": [n - 5 for n in ease], "poor": [80] * 8 + [None] * 16}
    found = scored(*FILES, "--ratings", table(ratings), "--against-best")
    assert list(means(found).values()) == pytest.approx([fmean(ease) - n for n in (0, 5, 10)])
    assert [(c["baseline"], c["delta"]) for c in found["comparisons"]] == [
        ("good.txt", -5),
        ("good.txt", -10),
    ]
    assert [(c["system"], c["delta"]) for c in found["leads"]] == [("good.txt", 5)]


def test_a_gap_that_grows_on_hard_segments_makes_no_third_system_worse(rated):
    ratings = {"good": [90] * 24, "poor": [88] * 8 + [50] * 16, "fair": [90] * 8 + [None] * 16}
    fair, _ = scored(*FILES, "--ratings", table(ratings), "--baseline", "good.txt")["comparisons"]
    assert (fair["delta"], fair["p_value"]) == (0, 1)


def test_means_are_those_of_least_squares_with_segments_and_raters(rated):
    generator = np.random.default_rng(1)
    raters = np.where(
        generator.random((3, SIZE)) < 0.5, generator.integers(3, size=(3, SIZE)), [[0], [1], [2]]
    )
    values = np.array(list(rated.values())) + 10 * raters
    systems, segments = np.nonzero(generator.random(values.shape) < 0.9)
    kept = np.full(values.shape, None)
    kept[systems, segments] = values[systems, segments]
    path = table(
        dict(zip(SYSTEMS, kept, strict=True)),
        rater=lambda s, n: f"r{raters[SYSTEMS.index(s), n - 1]}",
    )
    found = scored(*FILES, "--ratings", path)
    design = np.hstack(
        [np.eye(3)[systems], np.eye(SIZE)[segments], np.eye(3)[raters[systems, segments]]]
    )
    fitted = np.linalg.lstsq(design, values[systems, segments])[0][:3]
    assert np.diff(list(means(found).values())) == pytest.approx(np.diff(fitted))
    assert max(found["scores"], key=lambda each: each["unadjusted"])["system"] == "poor.txt"
    assert found["leads"][0]["system"] == "good.txt"


@pytest.mark.parametrize("apart", ["segments", "raters"])
def test_systems_that_cannot_be_compared_have_no_leader(rated, apart):
    ratings = {"good": [60, 61] * 12, "fair": [90, 92] * 12}
    if apart == "segments":
        ratings["good"][:12] = ratings["fair"][12:] = [None] * 12
    path = table(ratings, rater=lambda name, _: name if apart == "raters" else "one")
    command = *FILES[:2], "--ratings", path
    found = scored(*command, "--baseline", "good.txt", "--out", "out")
    assert not found["leads"] and not found["comparisons"]
    assert "good.txt cannot be compared with fair.txt" in found["warnings"][-1]
    assert "**" not in Path("out/table.md").read_text()
    assert "No system can be called best" in Path("out/report.html").read_text()
    assert "cannot be compared" in refusal("score", *command, "--against-best")


def test_one_shared_rating_does_not_settle_a_raters_leniency(rated):
    ratings = {"good": [60, 61] * 12, "fair": [90, 92] * 12}
    path = table(ratings, rater=lambda name, line: "good" if line == 1 else name)
    (lead,) = scored(*FILES[:2], "--ratings", path)["leads"]
    assert lead["p_value"] > 0.2 and lead["interval"] is None


def test_whole_documents_are_resampled(rated):
    documents = write("test.docs", *(f"news\tdoc{n // 4}" for n in range(SIZE)))
    command = "good.txt", "poor.txt", "--ratings", table(rated), "--against-best"
    found = scored(*command, "--documents", documents)
    by_document = np.subtract(rated["poor"], rated["good"]).reshape(-1, 4).sum(1)
    (change,) = found["comparisons"]
    assert (found["resampled_by"], change["baseline"]) == ("document", "good.txt")
    assert change["p_value"] == pytest.approx(exact_p(by_document), abs=0.008)
    assert scored(*command)["comparisons"][-1]["p_value"] < 0.001 < change["p_value"]
    assert "Add --documents" in refusal("score", *command, "--resample-by", "document")
    assert "has 1 lines" in refusal("score", *command, "--documents", write("short", "a"))


@pytest.mark.parametrize(
    ("size", "unit", "warning"),
    [
        (2, "document", ""),
        (5, "document", "5 document(s) cannot reach significance"),
        (6, "segment", "4 documents are too few"),
    ],
)
def test_human_analyse_and_score_agree_on_known_documents(rated, size, unit, warning):
    rows = [
        f"{name}\td{n // size}\t{n + 1}\tr{(n + rank * (n % 2)) % 3}\t{text}\tStyle\t{severity}"
        for rank, name in enumerate(SYSTEMS)
        for n, text in enumerate(lines(f"{name}.txt"))
        for severity in ["No-error", *["Minor"] * -rated[name][n]]
    ]
    header = "system\tdoc\tseg_id\trater\ttarget\tcategory\tseverity"
    mqm = write("mqm.tsv", header, *reversed(rows))
    found = scored(*FILES, "--ratings", mqm, "--baseline", "good.txt")
    analysis = json.loads(paratune("human", "analyse", mqm, "--baseline", "good", "--json"))
    assert found["resampled_by"] == unit and found["warnings"] == analysis["warnings"]
    assert warning in "".join(found["warnings"]) and bool(warning) == bool(found["warnings"])
    for ours, theirs in zip(found["comparisons"], analysis["differences"][::-1], strict=True):
        assert ours["p_value"] == theirs["paired_p"]
        assert ours["interval"] == pytest.approx(theirs["interval"])
    assert list(means(found).values()) == pytest.approx(
        [m["mean"] for m in analysis["means"][::-1]]
    )


def simulated(seed, systems, documents, *, lead=0):
    """Equal systems, with skewed ratings and documents of unequal size. Their true mean is -2.5."""
    generator = np.random.default_rng(seed)
    own = np.arange(documents).repeat(np.ceil(generator.lognormal(1, 1, documents)).astype(int))
    values = -5.0 * generator.poisson(generator.exponential(0.5, (systems, documents))[:, own])
    values[0] += lead
    names = list(map(str, range(systems)))
    return compare(
        dict.fromkeys(names, [""] * len(own)),
        metrics=(),
        ratings=dict(zip(names, values.tolist(), strict=True)),
        documents=list(map(str, own)),
        baseline="0",
        resampling=Resampling(199, 200, seed),
    )


@pytest.mark.long
def test_equal_systems_draw_a_star_in_one_table_of_twenty():
    tables = [simulated(seed, 12, 30).comparisons for seed in range(100)]
    assert 1 <= sum(any(each.is_significant for each in table) for table in tables) <= 10
    assert sum(any(each.uncorrected_p_value < 0.05 for each in table) for table in tables) > 20
    assert all(each.is_significant for each in simulated(1, 12, 30, lead=5).comparisons)


def test_intervals_hold_from_five_documents_on():
    ends = [each.interval for seed in range(60) for each in simulated(seed, 10, 5).scores]
    assert 0.93 < fmean(low <= -2.5 <= high for low, high in filter(None, ends)) < 0.98


def test_a_winner_among_equals_is_corrected_as_by_tukey():
    values = np.random.default_rng(4).normal(size=(20, 300))
    files = [write(f"s{n}", *[""] * 300) for n in range(20)]
    ratings = table(dict(zip(files, values, strict=True)))
    found = scored(*files, "--ratings", ratings, "--against-best", "--bootstrap", 0)
    assert sum(each["uncorrected_p_value"] < 0.05 for each in found["comparisons"]) >= 3
    tukey = stats.studentized_range.sf(np.ptp(values.mean(1)) * 300**0.5, 20, np.inf)
    least = min(each["p_value"] for each in found["comparisons"])
    assert 0.05 < least == pytest.approx(tukey, abs=0.15) and found["leads"][0]["p_value"] >= least


def test_the_columns_of_a_table_are_corrected_together(rated):
    write("other", *lines("ref")[:12], *lines("fair.txt")[12:])
    command = "good.txt", "fair.txt", "--baseline", "fair.txt", "--ref", "ref"
    (alone,), (first, _) = (
        scored(*command, *more)["comparisons"] for more in ((), ("--ref", "other"))
    )
    assert alone["p_value"] == first["uncorrected_p_value"] < first["p_value"]


def test_holm_and_the_jackknife_have_their_textbook_values():
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    first, second = np.random.default_rng(1).normal(size=(2, 40))
    rows = (np.stack([each, np.ones(40)], 1) for each in (first, second))
    found = difference(lambda sums: sums[..., 0] / sums[..., 1], *rows, np.arange(40))
    assert found.error == pytest.approx(stats.sem(first - second) * (40 / 39) ** 0.5)


def test_a_reference_among_the_outputs_is_not_its_own_judge(rated):
    write("person.txt", *(f" {line}" for line in lines("ref")[:-1]), "one line was mended")
    ratings = "--ratings", table(rated | {"person": [5] * SIZE})
    without = scored(*FILES, "--ref", "ref", *ratings, "--against-best")
    found = scored("person.txt", *FILES, "--ref", "ref", *ratings, "--against-best", "--out", "o")
    assert means(found, "bleu") == means(without, "bleu") and means(found)["person.txt"] == 5
    assert {each["baseline"] for each in found["comparisons"]} == {"good.txt"}
    for level in ("correlations", "segment_correlations"):
        assert found[level] == without[level]
    assert "person.txt is the reference ref" in found["warnings"][0]

    references = {"both": [lines("poor.txt"), lines("ref")], "other": lines("fair.txt")}
    found = api.compare({"a": lines("good.txt"), "b": lines("ref")}, references)
    assert [(s.system, s.reference) for s in found.scores] == [
        ("a", "both"),
        ("a", "other"),
        ("b", "other"),
    ]
    assert api.score(lines("ref"), lines("ref")).score == pytest.approx(100)


def test_ratings_that_run_against_every_metric_need_their_direction():
    errors = np.random.default_rng(1).integers(6, size=(2, 40)).tolist()
    reference = [[f"w{line}x{word}" for word in range(12)] for line in range(40)]
    outputs = {
        name: [" ".join(words[n + 1 :]) for words, n in zip(reference, own, strict=True)]
        for name, own in zip("ab", errors, strict=True)
    }
    given = outputs, list(map(" ".join, reference))
    ratings = dict(zip("ab", errors, strict=True))
    with pytest.raises(InputError, match="add --lower-is-better ratings"):
        api.compare(*given, ratings=ratings)
    assert api.compare(*given, ratings=ratings, higher_is_better="ratings").scores


def test_a_shifted_output_is_refused_and_a_weak_one_is_scored(data):
    reference = lines(data / "wmt/txt/newstest2019-ende.de")[:100]
    output = lines(data / "systems/wmt19/newstest2019.UCAM.6731.en-de")[:101]
    with pytest.raises(InputError, match="one line too"):
        api.score(output[1:], reference)
    assert "one line too" in refusal(
        "score", write("out", *output[1:]), "--ref", write("ref", *reference)
    )
    assert api.score(["Das ist das ist das."] * 100, reference).score < 1


def test_agreement_equals_scipys_and_is_positive_for_ter(rated):
    metrics = "--metric", "bleu", "--metric", "ter"
    found = scored(*FILES, "--ref", "ref", *metrics, "--ratings", table(rated))
    people = np.array(list(rated.values()))
    oracles = (sacrebleu.sentence_bleu, 1), (sacrebleu.sentence_ter, -1)
    for number, (oracle, sign) in enumerate(oracles):
        by_system, by_segment = found["correlations"][number], found["segment_correlations"][number]
        totals = [sign * score for score in means(found, by_system["metric"]).values()]
        assert by_system["pearson"] == pytest.approx(stats.pearsonr(totals, people.mean(1))[0])
        pairs = (zip(lines(file), lines("ref"), strict=True) for file in FILES)
        own = sign * np.array([[oracle(text, [ref]).score for text, ref in each] for each in pairs])
        for name, measure in (("pearson", stats.pearsonr), ("kendall", stats.kendalltau)):
            expected = measure(own.round(9).ravel(), people.ravel())[0]
            assert 0 < by_segment[name] == pytest.approx(expected)
        right = [
            0.5 if own[a, n] == own[b, n] else own[a, n] > own[b, n]
            for a, b in itertools.permutations(range(3), 2)
            for n in range(SIZE)
            if people[a, n] > people[b, n]
        ]
        assert by_segment["accuracy"] == pytest.approx(fmean(right))
