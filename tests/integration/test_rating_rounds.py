"""Several --ratings, Appraise's export, --skip and names with slashes. All is made up."""

import csv
import json
import random
from pathlib import Path

import pytest

import paratune as api
from paratune.corpus.references import split_name
from support import attempt, lines, paratune, refusal, write

NAMES, SIZE = ("a", "b", "c"), 40


@pytest.fixture(autouse=True)
def rows(_own_folder):
    """Returns two rounds. In the second only a and b are left."""
    generator = random.Random(2)
    write("src", *(f"source {n}" for n in range(SIZE)))
    for name in NAMES:
        write(name, *(f"{name} says {n}" for n in range(SIZE)))
    return [
        (name, line, generator.randint(60, 90) - 5 * rank, f"rater{line % 3}")
        for line in range(1, SIZE + 1)
        for rank, name in enumerate(NAMES[: 3 if line <= 20 else 2])
    ]


def table(path, rows, header="system,line,score,rater"):
    width = header.count(",") + 1
    return write(path, header, *(",".join(map(str, row[:width])) for row in rows))


def figures(*tables, systems=NAMES):
    outcome = attempt("score", *systems, *(f"--ratings={t}" for t in tables), "--json")
    assert "has no scores" not in outcome.err, outcome.err
    found = json.loads(outcome.out)
    return [{**each, "signature": ""} for each in found["scores"]], found["gaps"]


def test_rounds_equal_one_table_however_they_overlap(rows):
    rows += [("a", 1, 10, "another")]
    first, second = table("1.csv", rows[:60]), table("2.csv", rows[60:])
    expected = figures(whole := table("all.csv", rows))
    copy = table("copy.csv", [(name.upper(), *rest) for name, *rest in rows[:60]])
    for tables in ([first, second], [second, first, copy], [first, whole], [whole, whole, second]):
        assert figures(*tables) == expected
    assert figures(table("bare.csv", rows, "system,line,score"), first, second) == expected
    assert figures(first) != expected


def test_unnamed_ratings_of_one_text_each_count_once():
    header = "system,line,score"
    first = table("1.csv", [("a", 1, 90)], header)
    both = table("2.csv", [("a", 1, 90), ("a", 1, 60), ("a", 1, 60)], header)
    assert figures(first, both, systems="a")[0][0]["score"] == 70
    assert figures(first, table("3.csv", [("a", 1, 50)], header), systems="a")[0][0]["score"] == 70


@pytest.mark.long
def test_tuning_and_the_api_merge_rounds(rows):
    paratune("rerank", "pool", *NAMES, "--src", "src", "--by-system", "--out", "pool")
    tables = {"one": [table("all.csv", rows)], "two": [table("1.csv", rows[:60]), "all.csv"]}
    for out, own in tables.items():
        paratune("rerank", "tune", "--nbest=pool", *(f"--ratings={t}" for t in own), "--out", out)
    assert Path("one/weights.json").read_text() == Path("two/weights.json").read_text()

    def numbers(rows):
        given = {(name, line): score for name, line, score, _ in rows}
        return {name: [given.get((name, n + 1)) for n in range(SIZE)] for name, _ in given}

    outputs, rounds = {n: lines(n) for n in NAMES}, [numbers(rows[:70]), numbers(rows[60:])]
    assert api.compare(outputs, ratings=rounds) == api.compare(outputs, ratings=numbers(rows))
    assert (
        api.tune(outputs, ratings=rounds).report == api.tune(outputs, ratings=numbers(rows)).report
    )


def test_a_changed_second_round_outdates_the_result(rows):
    command = "score", *NAMES, "--ratings", table("1.csv", rows[:60]), "--ratings", "2.csv"
    table("2.csv", rows[60:80])
    before = paratune(*command, "--out", "out")
    table("2.csv", rows[60:])
    assert paratune(*command, "--out", "out", "--force") != before


def test_a_round_of_something_else_is_refused(rows):
    command = "score", *NAMES, "--ratings", table("1.csv", rows), "--ratings", "2.csv"
    table("2.csv", [("x", 1, 50), ("y", 1, 60)], "system,line,score")
    assert "2.csv has no scores for any of these systems" in refusal(*command)
    table("2.csv", [("a", 41, 50, "r")])
    assert "2.csv goes up to line 41" in refusal(*command)
    table("2.csv", [(name, line, score % 6, rater) for name, line, score, rater in rows])
    assert "different scales" in refusal(*command)
    errors = (f"a\t{n}\tr\tanother text {n}\tstyle\tminor" for n in range(1, 6))
    write("2.tsv", "system\tseg_id\trater\ttarget\tcategory\tseverity", *errors)
    assert "Is it another output" in refusal(*command[:-1], "2.tsv")


def test_ratings_whose_documents_lie_elsewhere_are_refused(rows):
    header = "system,line,score,doc"
    own = table("1.csv", [(*row[:3], f"d{(row[1] - 1) // 4}") for row in rows], header)
    shifted = table("2.csv", [(*row[:3], f"d{row[1] // 4}") for row in rows], header)
    write("docs", *(f"part {n // 8}" for n in range(SIZE)))
    paratune("score", *NAMES, "--ratings", own, "--documents", "docs")
    for more in (["--ratings", own], ["--documents", "docs"]):
        assert "are their lines shifted?" in refusal("score", *NAMES, "--ratings", shifted, *more)


def test_appraises_export_counts_as_at_wmt(rows):
    def row(name, line, score, rater, kind="TGT", document=None, time=100, whole=False):
        spans = json.dumps([{"start_i": 0, "end_i": 3, "severity": "minor"}])
        document = document or f"doc{line // 4}"
        return [rater, name, line - 1, kind, "eng", "deu", score, document, whole, spans, 1, time]

    name, line, _, rater = rows[5]
    ignored = [
        row(name, line, 0, rater, time=99.5),
        row(name, line, 0, rater, "BAD", time=200),
        row(name, line, 0, rater, time=200, whole=True),
        *(row(name, line, 0, "other", document=f"doc0#{mark}") for mark in ("dup", "incomplete")),
        row("my-tutorial", 1_000_001, 0, rater, document="first steps"),
        row("a", 1, 0, "other", document="canary"),
    ]
    with Path("esa.csv").open("w", newline="") as file:
        csv.writer(file).writerows([*(row(*each) for each in rows), *ignored])
    plain = [(*each, f"doc{each[1] // 4}") for each in rows]
    assert figures("esa.csv") == figures(table("t.csv", plain, "system,line,score,rater,doc"))


def test_skip_leaves_out_systems_by_a_pattern(rows):
    Path("refined").mkdir()
    write("refined/a", *lines("a"))
    write("refined/notes.md", "not a translation")
    command = "score", "refined/a", "b", "ref=c", "refined/notes.md", "--ref", "c", "--json"
    found = json.loads(paratune(*command, "--skip", "ref*", "--skip", "refined/*.md"))
    assert [each["system"] for each in found["scores"]] == ["a", "b"]
    assert "leaves out every system" in refusal(*command, "--skip", "*")


def test_a_name_may_have_slashes(rows):
    names = {"a": "one/model-1.5", "b": "two/model-1.5", "c": "three/x/y"}
    renamed = table("t.csv", [(names[name], *rest) for name, *rest in rows])
    found, _ = figures(renamed, systems=[f"{name}={path}" for path, name in names.items()])
    expected, _ = figures(table("plain.csv", rows))
    assert [(s["system"], s["score"]) for s in found] == [
        (names[s["system"]], s["score"]) for s in expected
    ]
    Path("runs/lr=3").mkdir(parents=True)
    for path in ("./a=b", "../a=b", "/tmp/a=b", "s3://bucket/day=1/a", "runs/lr=3/out.de"):
        assert split_name(path) == (None, path)
    assert split_name("runs/model=runs/lr=3/out.de") == ("runs/model", "runs/lr=3/out.de")
