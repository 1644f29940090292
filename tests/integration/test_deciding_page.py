"""The sentences that open the report, their chart, and the tables' ranks."""

import csv
import io
import json
import random
import re
import subprocess
from pathlib import Path

import pytest

from llm_mock import completion, llm_server
from pages import DESKTOP, PHONE, assert_readable_on_any_screen, printed, texts, visit
from paratune import compare
from paratune.evaluation.report.summary import summary
from support import paratune, write

SIZE, DOMAINS = 120, ("news", "legal", "chat")
QUICK = "--trials", 1000, "--bootstrap", 200


def table(path, values):
    rows = (f"{name},{n},{x:.1f}" for name, own in values.items() for n, x in enumerate(own, 1))
    return write(path, "system,line,score", *rows)


def noisy(means, spread=8, seed=1):
    """`means` gives each system's true rating, or one for each domain."""
    generator = random.Random(seed)
    own = {name: mean if isinstance(mean, tuple) else (mean,) * 3 for name, mean in means.items()}
    return {
        name: [generator.gauss(each[3 * n // SIZE], spread) for n in range(SIZE)]
        for name, each in own.items()
    }


def rated(values):
    """Returns the arguments of `score` for these ratings, in three domains."""
    systems = [
        f"{name}=" + write(f"s{k}", *(f"Satz {n} von System {k}." for n in range(SIZE)))
        for k, name in enumerate(values)
    ]
    documents = write("docs", *(f"{DOMAINS[3 * n // SIZE]}\tfile-{n // 2}" for n in range(SIZE)))
    return *systems, "--ratings", table("ratings.csv", values), "--documents", documents, *QUICK


def said(ratings, **options):
    outputs = {name: [f"{name} {n}" for n in range(len(own))] for name, own in ratings.items()}
    return summary(compare(outputs, ratings=ratings, **options))


MEANS = {"poor": 55, "close": 79.5, "top": (84, 84, 72), "fair": 70, "chatty": (60, 60, 95)}


def test_the_page_the_terminal_and_the_json_agree(page):
    values = noisy(MEANS)
    blurred = {name: [x + random.Random(x).gauss(0, 5) for x in v] for name, v in values.items()}
    tables = {
        "sharp": blurred,
        "upside": noisy({"poor": 90, "close": 60, "top": 55, "fair": 80, "chatty": 70}, 40),
    }
    given = [f"--scores={name}={table(name + '.csv', own)}" for name, own in tables.items()]
    command = (
        "score",
        *rated(values),
        *given,
        "--higher-is-better=upside",
        "--by-domain",
        "--out=out",
    )
    found, terminal = json.loads(paratune(*command, "--json")), paratune(*command)
    visit(page)
    sentences = texts(page, ".finding")
    assert terminal.splitlines()[-len(sentences) :] == sentences

    def column(key, subset="all"):
        return [
            each for each in found[key] if (each["metric"], each["subset"]) == ("ratings", subset)
        ]

    (best, *_), (rival, nearest, *rest) = (
        sorted(column("scores"), key=lambda s: -s["score"]),
        column("gaps"),
    )
    assert rival["p_value"] >= 0.05 > max(gap["p_value"] for gap in (nearest, *rest))
    headline, score, close, worse, domains, metrics, *trusted = sentences
    assert headline == f"People rate {best['system']} highest, but its lead is not certain."
    assert f"is {best['score']:.2f}, over {SIZE} segments" in score
    assert f"{rival['system']} could be up to {-rival['interval'][0]:.2f} points worse" in close
    assert "does not show that they are equal" in close
    assert f"{nearest['system']}, is {-nearest['delta']:.2f} points behind" in worse
    assert "chatty leads in chat; top leads in legal and news" in domains
    assert f"{best['system']} is clearly behind in" in domains
    assert "upside does worse than guessing" in metrics and "by upside" not in metrics
    for choice, key, name in (
        ("systems", "correlations", "soft_accuracy"),
        ("one segment", "segment_correlations", "tie_calibrated_accuracy"),
    ):
        (own,) = (c[name] for c in found[key] if (c["metric"], c["subset"]) == ("sharp", "all"))
        assert (
            f"{choice}, sharp follows people best: its accuracy is {own['value']:.1%}"
            in "".join(trusted)
        )
    shaded = [len(texts(each, "td:nth-child(3).best")) for each in page.locator(".scores").all()]
    assert shaded == [1, 1, 0]

    assert texts(page, ".gap .name") == [best["system"], *(g["system"] for g in column("gaps"))]
    dots = [dot.bounding_box()["x"] for dot in page.locator(".gap .dot").all()]
    share = (dots[0] - dots[1]) / (dots[0] - dots[2])
    assert share == pytest.approx(rival["delta"] / nearest["delta"], abs=0.01)
    assert texts(page, ".domains h3") == [f"{domain} 40 segments" for domain in sorted(DOMAINS)]

    for query, count in (("legal", 40), ("file-59", 2)):
        page.fill("#query", query)
        assert page.inner_text("#count") == f"{count} of {SIZE} segments"
    assert_readable_on_any_screen(page)


def test_people_prefer_a_system_only_if_it_clearly_beats_every_other():
    assert said(noisy({"b": 60, "a": 80, "c": 70}))[0] == "People prefer a."
    assert "prefer" not in " ".join(said(noisy({"a": 80, "b": 78, "c": 60})))


def test_a_system_without_ratings_is_named_as_left_out():
    lines = [f"Der Satz {n} steht hier" for n in range(SIZE)]
    outputs = {name: [f"{line} {name}" for line in lines] for name in "abc"}
    found = compare(outputs, {"r": [lines]}, ratings=noisy({"a": 80, "b": 60}))
    assert summary(found)[1].endswith("This leaves out c, for lack of ratings.")


def test_few_ratings_bound_nothing_and_a_tie_has_no_winner():
    *_, close = said({"a": [5, 5, 5], "b": [4, 4, 4]})
    assert close.endswith("How much worse b could be is not known.")
    assert (
        said({"a": [1, 2, 3], "b": [3, 2, 1]})[0] == "a and b share the best score by mean rating."
    )
    assert said({"a": [1, 2, 3]}) == []


def test_where_lower_is_better_the_bound_is_the_other_end():
    errors = noisy({"a": 20, "b": 20.5}, seed=3)
    turned = {name: [-x for x in own] for name, own in errors.items()}
    headline, _, close = said(errors, lower_is_better=["ratings"])
    assert [headline, close] == said(turned, higher_is_better=["ratings"])[::2]


def test_no_metric_wins_if_none_beats_guessing():
    values = noisy({"a": 80, "b": 70, "c": 60})
    judge = noisy({"a": 60, "b": 70, "c": 80}, 30, seed=2)
    text = " ".join(said(values, scores={"judge": judge}, higher_is_better=["judge"]))
    assert text.count("no metric is clearly better than guessing") == 2
    assert "follows people" not in text and "leads by judge" not in text


def test_without_ratings_nothing_is_said_of_what_people_prefer():
    one, other = ([f"{word} {n} steht hier" for n in range(30)] for word in ("Satz", "Zeile"))
    outputs = {"a": [f"{line} nicht" for line in one], "b": [f"{line} nicht" for line in other]}
    headline, score, _ = summary(compare(outputs, {"r": [one]}))
    assert headline == "a scores best by BLEU on r." and "people may prefer another" in score
    headline, *_, others = summary(compare(outputs, {"r": [one], "p": [other]}))
    assert headline.startswith("The measures disagree")
    assert others == "b leads by BLEU on p. a is clearly behind by BLEU on p."


def test_every_format_is_sorted_and_has_ranks_and_clusters_but_stages_keep_their_order():
    command = "score", *rated(noisy(MEANS))
    found = json.loads(paratune(*command, "--by-domain", "--json", "--out", "out"))
    overall = sorted(
        (s for s in found["scores"] if s["subset"] == "all"), key=lambda s: -s["score"]
    )
    expected = [
        (s["system"], "-".join(map(str, sorted({*s["rank"]}))), str(s["cluster"])) for s in overall
    ]
    assert [cluster for *_, cluster in expected] == list("11223")
    for suffix in ("txt", "md", "tex"):
        content = Path(f"out/table.{suffix}").read_text()
        rows = [re.findall(r"[\w-]+", line.replace("--", "-")) for line in content.splitlines()]
        assert [(r[0], *r[-2:]) for r in rows if r and r[0] in MEANS][:5] == expected
        assert content.count("40 segments") == 3 and "mean of domains" in content
    assert Path("out/table.tex").read_text().count(r"\midrule") == 3
    header, *rows = csv.reader(io.StringIO(Path("out/table.csv").read_text()))
    assert ",".join(header) == (
        "set,system,reference,subset,metric,score,length_ratio,signature,low,high,baseline,delta,"
        "ngram_part,length_part,p_value,segments,best_rank,worst_rank,cluster"
    )
    assert [[row[1], *map(int, row[-3:])] for row in rows if row[3] == "all"] == [
        [s["system"], *s["rank"], s["cluster"]] for s in overall
    ]
    staged = paratune(*command, "--stages").splitlines()[1:6]
    assert [row.split()[0] for row in staged] == list(MEANS)


@pytest.mark.long
def test_22_long_names_are_decided_on_the_first_sheet_and_headings_stay_in_view(page):
    names = [f"{'abc'[n % 3]}-company-translation-model-{n % 2}x-v2.{n}.0" for n in range(22)]
    values = noisy({name: (80 - n / 3, 80, 74 + n / 3) for n, name in enumerate(names)})
    judge = {name: [x + random.Random(x).gauss(0, 9) for x in v] for name, v in values.items()}
    options = "--by-domain", f"--scores=judge={table('judge.csv', judge)}", "--out", "out"
    paratune("score", *rated(values), *options)
    visit(page)
    printed(page)
    for paper in ("A4", "Letter"):
        page.pdf(path="page.pdf", format=paper)
        sheets = subprocess.check_output(["pdftotext", "-raw", "page.pdf", "-"], text=True).split(
            "\f"
        )
        first = "".join(sheets[0].split())
        for text in (*texts(page, ".finding"), *names, "Lines are 95% intervals"):
            assert "".join(text.split()) in first
        assert len(sheets) <= 7

    for screen in (DESKTOP, PHONE):
        page.set_viewport_size(screen)
        scores = page.locator(".scores").first
        scores.scroll_into_view_if_needed()
        scores.locator("tbody tr").last.evaluate("row => row.scrollIntoView({block: 'end'})")
        assert scores.bounding_box()["y"] < 0 <= scores.locator("thead").bounding_box()["y"]
    # A version number is never broken, even in the narrow counts of wins.
    lines = page.locator(".name:visible").evaluate_all("""all => all.map(name => {
        const range = new Range();
        range.selectNodeContents(name.lastChild);
        return [name.lastChild.data, new Set([...range.getClientRects()].map(box => box.y)).size];
    })""")
    assert all(re.fullmatch(r"v2\.\d+\.0", end) and count == 1 for end, count in lines)


def test_the_terms_that_fail_most(page):
    source = write("en", "Open the folder.", "A folder has a file.", "Save the file.", "My folder.")
    good = "Den Ordner öffnen.", "Ein Ordner hat eine Datei.", "Die Akte speichern.", "Mein Ordner."
    bad = [line.replace("Ordner", "Hefter") for line in good]
    glossary = write("terms.tsv", "en\tde", "file\tDatei", "folder\tOrdner", "save\tspeichern")
    options = "--src", source, "--tgt-lang", "de", f"--metric=terms:{glossary}", "--out", "out"
    paratune("score", write("bad", *bad), write("good", *good), *options)
    visit(page)
    assert [row.split("\t") for row in page.locator(".terms tbody tr").all_inner_texts()] == [
        ["folder", "Ordner", "3", "50%", "0", "3", "#1"],
        ["file", "Datei", "2", "50%", "1", "1", "#3"],
    ]
    page.click(".terms a:text-is('#3')")
    assert texts(page, ".segment small") == ["#3"]


def test_a_judges_errors_are_marked_and_listed_as_text(page):
    errors = [
        {"span": "Katze", "category": "<img src=x>mistranslation", "severity": "major"},
        {"span": "loudly", "category": "omission", "severity": "minor"},
    ]

    def answer(request):
        own = errors if "Katze" in request.line else []
        return completion(json.dumps({"errors": own, "score": 40 if own else 95}))

    systems = write("a", "Der Hund bellt laut.", "Ja."), write("b", "Die Katze bellt.", "Ja.")
    source = write("en", "The dog barks loudly.", "Yes.")
    with llm_server(answer) as server:
        judge = "--metric", "judge:m", "--endpoint", server.url, "--tgt-lang", "de"
        paratune("score", *systems, "--src", source, *judge, "--out", "out")
    visit(page)
    right, wrong = page.locator(".segment").first.locator(".sides .line").all()
    assert texts(wrong, "mark.error") == ["Katze"] and not texts(right, ".error, li")
    assert texts(wrong, "li") == [
        "major <img src=x>mistranslation: Katze",
        "minor omission: loudly",
    ]
    page.fill("#query", "omission")
    assert page.inner_text("#count") == "1 of 2 segments"


@pytest.mark.long
def test_quality_is_charted_against_cost(page):
    values = noisy({"small": (85, 60, 70), "other": (60, 88, 70), "large": 80, "poor": 50}, 3)
    *systems, _, ratings = rated(values)[:6]
    source = write("src", *(f"Sentence {n} of the text." for n in range(SIZE)))
    estimate = f"qe={table('qe.csv', values)}"
    paratune("rerank", "pool", *systems, "--src", source, "--scores", estimate, "--out", "pool")
    prices = {"small": 10, "other": 15, "large": 60, "poor": 2}
    given = [f"--price={name}={price}/characters" for name, price in prices.items()]
    paratune(
        "rerank", "tune", "--nbest=pool", "--ratings", ratings, *given, "--margin=4", "--out=w"
    )
    paratune("score", *systems, "--ratings", ratings, "--include", "w", *QUICK, "--out", "out")
    visit(page)
    sets = sorted(
        json.loads(Path("w/weights.json").read_text())["costs"]["sets"], key=lambda s: s["cost"]
    )
    assert texts(page, ".costs tbody th") == [
        f"{n} {' + '.join(each['engines'])}{' kept' * each['kept']}"
        for n, each in enumerate(sets, 1)
    ]
    boxes = [point.bounding_box() for point in page.locator(".scatter .point").all()]
    for axis, key, sign in (("x", "cost", 1), ("y", "score", -1)):
        scale = (boxes[-1][axis] - boxes[0][axis]) / (sets[-1][key] - sets[0][key])
        expected = [boxes[0][axis] + scale * (each[key] - sets[0][key]) for each in sets]
        assert [box[axis] for box in boxes] == pytest.approx(expected, abs=1) and sign * scale > 0
    assert_readable_on_any_screen(page)
