"""Tuning on ratings and on other tools' scores."""

import csv
import json
import random
from pathlib import Path
from statistics import fmean

import numpy as np
import pytest
from scipy import stats

from paratune.corpus.nbest.candidates import Candidate, Entry
from paratune.corpus.segments import Origin
from paratune.reranking.settings import TuningSettings
from paratune.reranking.tuning import tune_on_ratings
from support import attempt, lines, manifest, paratune, records, refusal, write

SIZE, SYSTEMS = 120, {"good": -2, "fair": -3, "poor": -5}


def table(name, scores):
    return write(name, *(f"{system}\t{v}" for system, own in scores.items() for v in own))


def report(folder):
    return json.loads(Path(folder, "weights.json").read_text())


@pytest.fixture
def ratings():
    """All ratings are negative, as MQM's are. `qe` follows them, and `noise` does not."""
    generator = random.Random(1)
    found = {s: [generator.gauss(mean - 5, 2) for _ in range(SIZE)] for s, mean in SYSTEMS.items()}
    Path("systems").mkdir()
    for system in SYSTEMS:
        write(f"systems/{system}.txt", *(f"{system} text {n}" for n in range(SIZE)))
    write("src", *(f"source {n}" for n in range(SIZE)))
    write("docs", *(f"news\tdoc{n // 4}" for n in range(SIZE)))
    table("mqm.seg.score", found)
    table("qe.seg.score", {s: [generator.gauss(v, 1) for v in own] for s, own in found.items()})
    table("noise.seg.score", {s: [generator.random() for _ in own] for s, own in found.items()})
    return found


def pooling(*options):
    return "rerank", "pool", "--folder", "systems", "--src", "src", "--documents", "docs", *options


def tuning(*options):
    return "rerank", "tune", "--nbest", "pool", *options, "--out", "w"


@pytest.mark.parametrize("method", ["mert", "averaged", "smooth"])
def test_the_verdict_is_about_the_stored_picks(ratings, method):
    paratune(*pooling("--scores", "qe=qe.seg.score", "--by-system", "--out", "pool"))
    outcome = attempt(*tuning("--ratings", "mqm.seg.score", "--method", method, "--restarts", 4))
    authors = lines("w/systems.txt")
    assert lines("w/translations.txt") == [f"{a} text {n}" for n, a in enumerate(authors)]
    picked = [ratings[author][n] for n, author in enumerate(authors)]
    found = report("w")["cross_validation"]
    assert found["score"] == pytest.approx(fmean(picked))

    by_document = (np.array(picked) - ratings["good"]).reshape(-1, 4).mean(1)
    expected = stats.ttest_1samp(by_document, 0).confidence_interval()
    assert found["best_system"]["interval"] == pytest.approx(list(expected), abs=0.1)
    assert found["best_system"]["standard_error"] == pytest.approx(stats.sem(by_document), rel=0.03)
    (verdict,) = lines("w/verdict.txt")
    assert verdict.startswith("Cross-validated by document") and verdict in outcome.err
    assert "it beats the best single system, good (+" in verdict
    assert "The weights were stored" in verdict and report("w")["stored"] == "weights"


def applied(*options):
    return paratune("rerank", "apply", "--nbest", "pool", "--weights", "w", *options).splitlines()


def test_a_reranker_that_loses_gives_way_to_the_best_system(ratings):
    """The pool has no indicators, so no weights could pick that system."""
    paratune(*pooling("--scores", "noise=noise.seg.score", "--skip", "fair", "--out", "pool"))
    table("other.seg.score", {"good": ratings["poor"], "poor": ratings["good"]})
    command = tuning("--ratings", "other.seg.score")
    paratune(*command)
    assert "it is worse than the best single system, poor (-" in report("w")["verdict"]
    assert "So the system poor was stored" in report("w")["verdict"]
    assert applied() == lines("w/translations.txt") == lines("systems/poor.txt")
    assert report("w")["dev_score"]["after"] == pytest.approx(fmean(ratings["good"]))

    searched = report("w")["tuned_weights"]
    paratune(*command, "--keep-weights", "--force")
    assert report("w")["weights"] == searched and "stored as asked" in report("w")["verdict"]
    assert applied() != applied("--best-system") == lines("systems/poor.txt")
    paratune(*command, "--no-verdict", "--force")
    assert report("w")["weights"] == searched
    assert not {"verdict", "cross_validation"} & report("w").keys()


def test_a_table_of_errors_is_minimised_or_refused(ratings):
    paratune(*pooling("--scores", "qe=qe.seg.score", "--by-system", "--out", "pool"))
    paratune(*tuning("--ratings", "mqm.seg.score"))
    expected = pytest.approx(report("w")["weights"], abs=1e-4)
    table("t.seg.score", {s: [-v for v in own] for s, own in ratings.items()})
    for target in (
        ("--ratings", "t.seg.score", "--lower-is-better"),
        ("--scores", "MetricX=t.seg.score"),
        ("--scores", "MetricX=mqm.seg.score"),  # WMT publishes it negated.
    ):
        paratune(*tuning(*target), "--force")
        assert report("w")["weights"] == expected
        assert "it beats the best single system, good (" in report("w")["verdict"]

    doubtful = "rerank", "tune", "--nbest", "pool", "--scores", "MQM=t.seg.score", "--out", "d"
    assert "--lower-is-better or --higher-is-better" in refusal(*doubtful)
    assert "not both" in refusal(*doubtful, "--lower-is-better", "--higher-is-better")
    paratune(*doubtful, "--higher-is-better")
    assert report("d")["best_system"] == "poor"


def test_no_document_is_picked_by_weights_that_saw_it():
    """Each document has a feature of its own, which only its own segments could teach."""
    entries = [
        Entry(
            "s",
            [
                Candidate(name, {f"f{d}": (d == n // 6) * rank for d in range(10)}, name)
                for rank, name in enumerate("ab")
            ],
            Origin(document=str(n // 6)),
        )
        for n in range(60)
    ]
    ratings, settings = {"a": [0.0] * 60, "b": [1.0] * 60}, TuningSettings(keep_weights=True)
    tuned = tune_on_ratings(entries, ratings, settings)
    assert tuned.report["dev_score"]["after"] == 1
    assert tuned.report["cross_validation"]["score"] == 0
    assert "does not beat the first-best" in tuned.verdict
    for entry in entries:
        entry.origin = Origin()
    assert tune_on_ratings(entries, ratings, settings).report["cross_validation"]["score"] > 0.9


def test_an_unrated_candidate_is_not_taken_for_a_zero(ratings):
    """Zero would be the best rating, and it is the worst candidates that lack one."""
    kept = [
        (system, n + 1, own[n])
        for system, own in ratings.items()
        for n in range(20)
        if own[n] > min(each[n] for each in ratings.values())
    ]
    write("some.csv", "system,line,score", *(",".join(map(str, row)) for row in kept))
    paratune(*pooling("--scores", "qe=qe.seg.score", "--out", "pool"))
    paratune(*tuning("--ratings", "some.csv", "--keep-weights"))
    found = report("w")
    assert (found["weights"], found["segments"], found["rated_candidates"]) == ({"qe": 1}, 20, 40)
    assert found["verdict"].startswith("There is too little data to tell")


def test_a_system_does_not_win_by_its_kinder_rater(ratings):
    def rated(is_kind):
        rows = (
            f"{system},{n + 1},{quality + 20 * is_kind(system, n)},{is_kind(system, n)}"
            for system, quality in (("good", 60), ("poor", 55))
            for n in range(SIZE)
        )
        return tuning("--ratings", write("raters.csv", "system,line,score,rater", *rows))

    paratune(*pooling("--by-system", "--skip", "fair", "--out", "pool"))
    assert "cannot compare good with poor" in refusal(*rated(lambda system, _: system == "poor"))
    paratune(*rated(lambda system, n: system == "poor" or n % 4 == 0))
    assert applied() == lines("systems/good.txt")


def test_an_mqm_file_rates_a_decoders_candidates_by_their_text():
    entries, rows = [], []
    for n in range(3):
        texts = {"a": f"falsch {n}", "b": f"richtig {n}", "c": f"unbekannt {n}"}
        candidates = [{"text": t, "features": {"x": x}} for x, t in enumerate(texts.values())]
        entries.append(json.dumps({"source": f"s{n}", "candidates": candidates}))
        rows += [f"a\t{n + 1}\tr\t<v>falsch</v> {n}\tAccuracy\tMajor"]
        rows += [f"b\t{n + 1}\tr\trichtig {n}\tNo-error\tNo-error"]
    write("mqm.tsv", "system\tseg_id\trater\ttarget\tcategory\tseverity", *rows)
    nbest = "--nbest", write("list.jsonl", *entries)
    paratune("rerank", "tune", *nbest, "--ratings", "mqm.tsv", "--keep-weights", "--out", "w")
    assert report("w")["dev_score"] == {"before": -5, "after": 0}


def test_a_study_of_our_own_can_be_tuned_on(ratings):
    systems = "good=systems/good.txt", "poor=systems/poor.txt", "--src", "src"
    paratune("human", "export", *systems, "--items", 40, "--format", "csv", "--out", "study")
    with Path("study/quality-1.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.reader(file))
    for row in rows[4:]:
        row[4:6] = [5 if "good" in text else 2 for text in row[2:4]]
    with Path("filled.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)
    paratune("human", "analyse", "filled.csv", "--key", "study", "--out", "analysis")
    paratune(*pooling("--by-system", "--skip", "fair", "--out", "pool"))
    paratune(*tuning("--ratings", "analysis"))
    found = report("w")
    assert (found["segments"], found["cross_validation"]["score"]) == (40, 5)


def test_the_documents_of_an_mqm_file_or_a_reference_make_the_folds(ratings):
    rows = (
        f"{system}\tdoc{n // 4}\t{n + 1}\tr\t{system} text {n}\tStyle\t{severity}"
        for system, severity in (("good", "Minor"), ("poor", "Major"))
        for n in range(SIZE)
    )
    write("mqm.tsv", "system\tdoc\tseg_id\trater\ttarget\tcategory\tseverity", *rows)
    documents = (f'<doc docid="d{n}"><seg>good text {n}</seg></doc>' for n in range(SIZE))
    write("ref.sgm", *documents)
    paratune(
        "rerank", "pool", "--folder", "systems", "--src", "src", "--by-system", "--out", "pool"
    )
    outcome = attempt(*tuning("--ratings", "mqm.tsv"))
    assert "by document" in outcome.err and "has no scores for fair" in outcome.err
    assert "by document" in attempt(*tuning("--ref", "ref.sgm"), "--force").err


def test_a_table_that_chose_and_judged_is_warned_of(ratings):
    paratune(*pooling("--scores", "qe=qe.seg.score", "--out", "pool"))
    assert "both chose" not in attempt(*tuning("--ratings", "mqm.seg.score")).err
    outcome = attempt(*tuning("--scores", "other-name=qe.seg.score"), "--force")
    assert "qe both chose the candidates" in outcome.err
    assert manifest("w")["details"] == {"chosen_by": ["qe"], "tuned_for": ["other-name"]}


def test_tables_that_do_not_fit_are_refused(ratings):
    def refused(scores):
        return refusal(*pooling("--scores", f"qe={table('t.seg.score', scores)}", "--out", "pool"))

    gap = ratings | {"fair": [*ratings["fair"][:-1], None]}
    assert "no score for line 120 of fair" in refused(gap)
    short = refused({system: own[1:] for system, own in ratings.items()})
    assert "119" in short and "120" in short
    renamed = refused({"best": ratings.pop("good"), **ratings})
    assert "best, fair, poor" in renamed and "fair, good, poor" in renamed


def test_a_pool_can_leave_out_references_and_unrated_systems(ratings):
    for name in ("refA", "late"):
        write(f"systems/{name}.txt", *[name] * SIZE)
    paratune(*pooling("--skip", "ref*", "--skip", "poor", "--out", "all"))
    paratune(*pooling("--skip", "ref*", "--rated-in", "mqm.seg.score", "--out", "rated"))
    pooled = (records(f"{name}/nbest.jsonl")[0]["candidates"] for name in ("all", "rated"))
    found = [[candidate["system"] for candidate in each] for each in pooled]
    assert found == [["fair", "good", "late"], ["fair", "good", "poor"]]


def test_apply_explains_a_system_that_the_weights_do_not_know(ratings):
    paratune(*pooling("--by-system", "--out", "pool"))
    paratune(*tuning("--ratings", "mqm.seg.score", "--keep-weights"))
    apply = "rerank", "apply", "--weights", "w", "--nbest"
    paratune(*pooling("--by-system", "--skip", "good", "--out", "fewer"))
    assert paratune(*apply, "fewer").splitlines() == lines("systems/fair.txt")
    paratune(*pooling("--out", "plain"))
    assert paratune(*apply, "plain").splitlines() == lines("systems/good.txt")
    paratune(*pooling("--by-system", "new=src", "--out", "more"))
    assert "do not know new. They know fair, good, poor." in refusal(*apply, "more")
