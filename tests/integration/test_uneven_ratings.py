"""What `score` makes of thin and uneven ratings. All of them are made up."""

import csv
import json
import random
from pathlib import Path
from statistics import fmean

import pytest

from support import paratune, refusal, write


def outputs(names, size=60):
    return [write(name, *(f"Satz {n} von {name}" for n in range(size))) for name in names]


def table(rows, header="system,line,score"):
    return write("ratings.csv", header, *(",".join(map(str, row)) for row in rows))


def score(*arguments):
    return json.loads(paratune("score", *arguments, "--json"))


def column(found, subset, key="scores"):
    return {each["system"]: each for each in found[key] if each["subset"] == subset}


@pytest.fixture
def by_domain():
    """`lucky` has one rating in talk, and it is the best of all."""
    write("docs", *(f"{'news' if n < 40 else 'talk'}\tdoc{n}" for n in range(60)))
    rows = [("a", n, 80 + n % 7 - 20 * (n > 40)) for n in range(1, 61)]
    rows += [("b", n, 70 + n % 5) for n in range(1, 61)]
    rows += [*(("lucky", n, 40 + n % 3) for n in range(1, 21)), ("lucky", 41, 100)]
    return *outputs(["lucky", "a", "b"]), "--ratings", table(rows), "--documents", "docs"


def test_a_few_lucky_ratings_lead_no_domain_and_leave_its_lead_uncertain(by_domain):
    found = score(*by_domain, "--by-domain")
    talk = column(found, "talk")
    assert talk["lucky"]["score"] > talk["b"]["score"] and not talk["lucky"]["ranked"]
    assert list(column(found, "talk", "leads")) == ["b"]
    assert column(found, "talk", "gaps")["lucky"]["p_value"] == 1
    printed = paratune("score", *by_domain, "--by-domain")
    assert "a leads in news; b leads in talk. The lead is certain only in news." in printed
    assert "cannot lead a domain" in printed


def test_the_domains_leaders_are_named_without_their_columns(by_domain):
    brief, full = (paratune("score", *by_domain, *more) for more in ([], ["--by-domain"]))
    assert brief.splitlines()[-1] == full.splitlines()[-1]
    assert brief.splitlines()[-1].startswith("By domain, a leads in news")
    found = score(*by_domain)
    assert {each["subset"] for each in found["scores"]} == {"all"}
    assert column(found, "talk", "domain_scores") == column(
        score(*by_domain, "--by-domain"), "talk"
    )


def test_a_domain_of_two_documents_has_no_interval():
    write("docs", *(f"news\tdoc{n}" for n in range(58)), "poems\tone", "poems\ttwo")
    rows = [
        (name, n, 50 + n * step % 41) for name, step in (("a", 7), ("b", 11)) for n in range(1, 59)
    ]
    rows += [("a", 59, 10), ("a", 60, 95), ("b", 59, 90), ("b", 60, 20)]
    found = score(*outputs("ab"), "--ratings", table(rows), "--documents", "docs", "--by-domain")
    for each in (*found["scores"], *found["gaps"]):
        if each["subset"] in ("news", "poems"):
            assert (each["interval"] is None) == (each["subset"] == "poems")


def test_systems_without_an_output_help_to_measure_the_raters():
    draw, rows = random.Random(1), []
    for line in range(1, 61):
        for rank, name in enumerate("abcde"):
            rater = draw.randrange(12)
            rows.append((name, line, 70 - 2 * rank + 2 * rater + draw.randrange(9), f"r{rater}"))
    ratings = "--ratings", table(rows, "system,line,score,rater")
    two, five = (column(score(*outputs(names), *ratings), "all") for names in ("ab", "abcde"))
    assert list(two) == ["a", "b"]
    assert all(two[name]["score"] == pytest.approx(five[name]["score"]) for name in two)
    plain = f"{fmean(row[2] for row in rows if row[0] == 'a'):.2f}"
    assert plain != f"{two['a']['score']:.2f}"
    for form in ("text", "markdown", "latex"):
        printed = paratune("score", "a", "b", *ratings, "--format", form, "--out", "out")
        assert plain in printed and "plain mean" in printed
    assert f"plain {plain}" in Path("out/report.html").read_text()
    assert plain in paratune("human", "analyse", "ratings.csv")


def test_the_target_language_chooses_among_the_pairs_of_appraises_export():
    with Path("esa.csv").open("w", newline="") as file:
        csv.writer(file).writerows(
            ["r", name, n, "TGT", "eng", language, level + n % 2, f"doc{n}", False, "[]", 1, 2]
            for language, level in (("deu", 80), ("ces", 30))
            for name in "ab"
            for n in range(60)
        )
    command = *outputs("ab"), "--ratings", "esa.csv"
    assert score(*command, "--tgt-lang", "cs")["scores"][0]["score"] == 30.5
    assert "80.50" in paratune("human", "analyse", "esa.csv", "--tgt-lang", "de")
    for language in ([], ["--tgt-lang", "fr"]):
        assert "ces, deu under 'trglang'. Choose one" in refusal("score", *command, *language)


def test_a_table_that_nobody_filled_in_says_so():
    assert "all empty" in refusal("score", *outputs("ab"), "--ratings", table([("a", 1, "")]))


def test_latex_keeps_hyphens_and_its_tables_apart():
    write("docs", *(f"{'news' if n < 40 else 'talk'}\tdoc{n}" for n in range(60)))
    a, b = outputs("ab")
    options = "--metric", "bleu", "--metric", "chrf", "--documents", "docs", "--by-domain"
    latex = paratune("score", f"v--2={a}", b, "--ref", *outputs("c"), *options, "--format", "latex")
    assert "v-{}-2 &" in latex and "\n\n\\begin{tabular}" in latex
    assert r"\shortstack[r]{c talk\\\tiny 20 segments}" in latex
