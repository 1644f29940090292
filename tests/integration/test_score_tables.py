"""`score --scores` and `--ratings`. Apart from WMT23's and TED's, the ratings are made up."""

import csv
import json
import random
import re
from pathlib import Path
from statistics import fmean

import pytest
import sacrebleu

from paratune import compare
from paratune.errors import InputError
from paratune.evaluation.ratings.segment_table import match_names
from paratune.evaluation.scores import Resampling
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


def table(values, path="table.csv"):
    rows = [
        f"{name},{line},{value}"
        for name, own in values.items()
        for line, value in enumerate(own, 1)
        if value is not None
    ]
    return write(path, "system,line,score", *reversed(rows))


def blocks(values, path="table.seg.score"):
    return write(path, *(f"{name}\t{value}" for name, own in values.items() for value in own))


def scored(*arguments):
    return json.loads(paratune("score", *arguments, "--json"))


def means(found, metric="ratings"):
    return {s["system"]: s["score"] for s in found["scores"] if s["metric"] == metric}


def test_lower_is_better_in_a_table(rated):
    errors = table({name: [2 - value for value in own] for name, own in rated.items()}, "e.csv")
    command = "score", *FILES, "--scores", f"MetricX-24={errors}", "--against-best"
    outcome = attempt(*command, "--format", "markdown")
    assert re.search(r"good.txt \| \*\*", outcome.out) and "differs from good.txt" in outcome.out
    assert "Lower is better." in outcome.out and not outcome.err

    command = "score", *FILES, "--ref", "ref", "--ratings", errors, "--baseline", "poor.txt"
    assert "add --lower-is-better ratings" in attempt(*command).err
    printed = paratune(*command, "--lower-is-better", "ratings")
    assert re.search(r"People (prefer|rate) good.txt.*\nIts mean rating .*lower is better", printed)


def test_a_small_scale_gets_more_decimals(rated):
    small = {name: [0.8 + value / 1000 for value in own] for name, own in rated.items()}
    printed = paratune("score", *FILES, "--scores", f"a`|b={blocks(small)}", "--format", "markdown")
    assert f"{fmean(small['fair']):.4f}" in printed and r"| a\`\|b |" in printed


def test_tables_that_do_not_fit_are_refused(rated):
    def refused(values, save=blocks):
        return refusal("score", *FILES, "--scores", f"s={save(values)}", "--out", "out")

    message = refused({"good": rated["good"], "fair": rated["fair"], "other": rated["poor"]})
    assert "no scores for poor.txt" in message and "good, fair, other" in message
    shorter = {name: own[:-1] for name, own in rated.items()}
    assert "has 23 segments for good, but good.txt has 24" in refused(shorter)
    assert "up to line 23, but good.txt has 24" in refused(shorter, table)
    assert "up to line 25" in refused({name: [*own, 1] for name, own in rated.items()}, table)
    assert "'high' under 'score'" in refused(rated | {"good": ["high"] * SIZE})
    from_zero = write("zero.csv", "system,line,score", "good,0,1")
    assert "Add 1 to every line" in refusal("score", *FILES, "--ratings", from_zero)
    restarting = write("docs.csv", "system,doc,line,score", "good,a,1,5", "good,b,1,2")
    assert "in two documents" in refusal("score", *FILES, "--ratings", restarting)
    both = write("both.csv", "system,line,rating,score", "good,1,5,0.8")
    assert "either could be meant" in refusal("score", *FILES, "--ratings", both)
    nameless = write("nameless.csv", "line,score", "1,5")
    assert "holds no segment scores" in refusal("score", *FILES, "--ratings", nameless)
    assert "is taken" in refusal("score", *FILES, "--ref", "ref", "--scores", "bleu=table.csv")
    assert "Add --ref" in refusal("score", *FILES, "--ratings", "table.csv", "--metric", "bleu")


@pytest.mark.parametrize(
    ("own", "listed", "matches"),
    [
        ("out/ONLINE-B.de.txt", "online-b", True),
        ("newstest2019.UCAM.6731.en-de", "UCAM.6731", True),
        ("Mu\u0308ller", "Müller.txt", True),
        ("model.new.txt", "model.old", False),
        ("model.v2", "model", False),
        ("UCAM.de", "UCAM.6731", True),
        ("UCAM.1", "UCAM.2", False),
    ],
)
def test_a_name_may_lose_its_suffixes_but_never_swap_them(own, listed, matches):
    assert match_names([own], [listed]) == ({own: listed} if matches else {})


def test_a_table_as_a_spreadsheet_saves_it(rated):
    rows = [f"{v},5;{name};{n}" for name, own in rated.items() for n, v in enumerate(own, 1)]
    text = "\r\n".join(["Ratings;;", ";;", "Score;System;Line", *rows, ";;"])
    Path("saved.csv").write_text(text, "utf-8-sig", newline="")
    expected = fmean(float(f"{value}.5") for value in rated["good"])
    assert means(scored(*FILES, "--ratings", "saved.csv"))["good.txt"] == pytest.approx(expected)


def test_a_missing_or_doubled_score_is_reported(rated):
    path = table(rated | {"fair": ["nan", *rated["fair"][1:]]})
    write(path, *lines(path), "good,1,99")
    outcome = attempt("score", *FILES, "--scores", f"s={path}", "--json")
    (fair,) = (s for s in json.loads(outcome.out)["scores"] if s["system"] == "fair.txt")
    assert fair["unadjusted"] == pytest.approx(fmean(rated["fair"][1:]))
    assert "fair.txt has 23" in outcome.err and "1 translations more than one" in outcome.err


def test_an_unrated_system_does_not_borrow_the_ratings_of_its_easy_lines(rated):
    write("new", *lines("good.txt")[:5], *["something else"] * (SIZE - 5))
    outcome = attempt("score", *FILES, "new", "--ratings", table(rated), "--json")
    assert list(means(json.loads(outcome.out))) == FILES and "no scores for new" in outcome.err


def test_picks_get_the_ratings_of_their_candidates(rated):
    quality = {name: [(n + k) % 3 for n in range(SIZE)] for k, name in enumerate(SYSTEMS)}
    scores, ratings = ("--scores", f"qe={blocks(quality)}"), ("--ratings", table(rated))
    paratune("rerank", "pool", *FILES, "--src", "src", *scores, "--out", "pool")
    weights = write("weights.json", json.dumps({"weights": {"qe": 1}}))
    choice = "--weights", weights, "--allow-flawed"  # These outputs repeat words.
    paratune("rerank", "apply", "--nbest", "pool", *choice, "--out", "picks")
    expected = fmean(rated[SYSTEMS[(2 - n) % 3]][n] for n in range(SIZE))

    outcome = attempt("score", "picks", *ratings, *scores, "--json")
    assert means(json.loads(outcome.out)) == {"picks": pytest.approx(expected)}
    assert "qe also helped to choose the output of 'picks'" in outcome.err
    found = scored(*FILES, "text=picks/translations.txt", *ratings, *scores)
    assert means(found)["text"] == pytest.approx(expected)
    assert found["correlations"][0]["systems"] == found["segment_correlations"][0]["systems"] == 3
    assert not attempt("score", "picks", *ratings, "--ref", "ref").err


def test_a_studys_analysis_serves_as_ratings(rated):
    export = "--src", "src", "--items", 10, "--format", "csv", "--out", "study"
    paratune("human", "export", *FILES[:2], *export)
    rows = list(csv.reader(lines("study/quality-1.csv")[4:]))
    numbers = [int(row[1].split()[1]) for row in rows]
    answers = [
        f"{row[0]},{','.join(str(n % 4 + 2 * ('good' in text)) for text in row[2:4])}"
        for row, n in zip(rows, numbers, strict=True)
    ]
    filled = write("filled.csv", "item,score A,score B", *answers)
    paratune("human", "analyse", filled, "--key", "study", "--out", "analysis")
    found = scored(*FILES[:2], "--ratings", "analysis", "--ref", "ref", "--rated-only")
    fair = fmean(n % 4 for n in numbers)
    assert means(found) == pytest.approx({"good.txt": fair + 2, "fair.txt": fair})
    sample = ([lines(file)[n] for n in numbers] for file in ("fair.txt", "ref"))
    bleu = sacrebleu.corpus_bleu(next(sample), [next(sample)]).score
    assert means(found, "bleu")["fair.txt"] == pytest.approx(bleu)
    assert "Is it another output" in refusal("score", "good.txt=poor.txt", "--ratings", "analysis")


def test_mqm_errors_are_found_by_their_text():
    rows = [
        "system doc docSegId globalSegId rater source target category severity",
        "a d2 1 0 r1 s <v>drei</v> Accuracy/Mistranslation Major",
        "a d2 1 0 r1 s drei<v></v> Fluency/Punctuation Minor",
        "a d2 1 0 r2 s drei No-error No-error",
        "a d1 1 0 r1 s eins Style/Awkward Minor",
        "a d1 1 0 r1 s <v>planted</v> Found HOTW-test",
    ]
    mqm = write("mqm.tsv", *(row.replace(" ", "\t") for row in rows))
    (found,) = scored(write("a", "eins", "zwei", "drei"), "--ratings", mqm)["scores"]
    assert (found["score"], found["segments"]) == (pytest.approx(-(1 + 5.1 / 2) / 2), 2)


def test_an_mqm_file_rates_a_part_of_its_segments():
    rows = (f"a\t{n}\tr\ttext {n}\tAccuracy\t{'Critical' if n == 8 else 'Minor'}" for n in range(9))
    mqm = write("mqm.tsv", "system\tseg_id\trater\ttarget\tcategory\tseverity", *rows)
    outcome = attempt("score", write("a", "text 7", "text 8"), "--ratings", mqm, "--json")
    assert means(json.loads(outcome.out)) == {"a": -(1 + 5) / 2} and not outcome.err


def test_teds_mqm_errors_give_the_published_means(data):
    folder = data / "human/ted21"
    rows = [line.split("\t") for line in lines(folder / "mqm_ted_ende.tsv")]
    texts = {int(row[3]): re.sub("</?v>", "", row[6]) for row in rows if row[0] == "Nemo"}
    averages = [line.split() for line in lines(folder / "mqm_ted_ende.avg_seg_scores.tsv")]
    published = [float(row[1]) for row in averages if row[0] == "Nemo" and row[1] != "None"]
    output = write("Nemo.txt", *(texts[number] for number in sorted(texts)))
    (found,) = scored(output, "--ratings", folder / "mqm_ted_ende.tsv")["scores"]
    assert (found["score"], found["segments"]) == (pytest.approx(fmean(published)), len(published))


def test_wmt23s_best_system(data):
    folder = data / "wmt23"
    found = scored(
        *sorted((folder / "system-outputs/en-de").glob("[A-Z]*")),
        *("--ratings", folder / "human-scores/en-de.mqm.seg.score", "--against-best"),
        *("--documents", folder / "documents/en-de.docs", "--trials", 500),
    )
    assert means(found)["GPT4-5shot.txt"] == pytest.approx(-3.72, abs=0.005)
    assert fmean(means(found).values()) == pytest.approx(-7.47, abs=0.005)
    assert [c["system"] for c in found["comparisons"] if c["p_value"] > 0.05] == ["ONLINE-W.txt"]


def test_lists_in_memory_give_the_commands_result(rated):
    outputs = {name: lines(f"{name}.txt") for name in SYSTEMS}
    found = compare(
        outputs,
        {"ref": [lines("ref")]},
        baseline="fair",
        ratings=rated,
        resampling=Resampling(trials=99),
    )
    systems = (f"{name}={name}.txt" for name in SYSTEMS)
    options = "--ref", "ref", "--baseline", "fair", "--trials", 99, "--out", "out"
    paratune("score", *systems, *options, "--ratings", table(rated, "ratings"))
    assert found.to_json() + "\n" == Path("out/scores.json").read_text()
    for references, message in [
        ({"r": [["one"]]}, "24 segments, but a reference has 1"),
        ({"r": "text"}, "as a list of strings"),
        ({"r": [[" "] * SIZE]}, "only blank lines"),
        ({}, "needs a reference"),
    ]:
        with pytest.raises(InputError, match=message):
            compare(outputs, references, metrics="bleu")
    with pytest.raises(InputError, match="24 segments, but the output 'short' has 1"):
        compare(outputs | {"short": ["one"]}, lines("ref"))
