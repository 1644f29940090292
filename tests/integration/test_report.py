"""`report.html`, in Chromium."""

from collections import Counter
from pathlib import Path

from playwright.sync_api import expect
from sacrebleu.metrics.helpers import extract_all_word_ngrams
from sacrebleu.tokenizers.tokenizer_13a import Tokenizer13a

from support import EN_DE, lines, paratune, write

TRICKY = "<!--<script></script><img src=x onerror=alert(1)>"


def visit(page, folder="out"):
    page.goto(Path(folder, "report.html").absolute().as_uri())
    expect(page.locator("#count")).to_contain_text("segments")


def test_text_stays_text_and_differences_are_marked(page):
    first = write("a", "Der Hund läuft schnell weg.", TRICKY, "gleich", "")
    second = write("b", "Der Köter läuft weg.", f"{TRICKY} !", "gleich", "x")
    reference = "--ref", write("ref", "Der Hund läuft schnell weg.", TRICKY, "anders", "x")
    paratune("score", f"<b>a={first}", second, *reference, "--baseline", "b", "--out", "out")
    visit(page)
    assert page.locator("img").count() == 0 and page.inner_text("#right option") == "<b>a"
    marks = page.locator(".segment").first.locator("mark").all_inner_texts()
    assert " ".join(marks).split() == ["Köter", "Hund", "schnell"]
    page.fill("#query", "ONERROR")
    expect(page.locator("#count")).to_have_text("1 of 4 segments")
    assert TRICKY in page.inner_text(".segment .sides")
    page.fill("#query", "")
    page.select_option("#order", "different")
    expect(page.locator("#count")).to_have_text("3 of 4 segments")
    page.select_option("#order", "right")
    expect(page.locator(".segment small").first).to_have_text("#1")


def matched_4grams(system, reference):
    def ngrams(line):
        return extract_all_word_ngrams(Tokenizer13a()(line), 4, 4)[0]

    found = Counter()
    for proposed, known in zip(lines(system), lines(reference), strict=True):
        found.update(ngrams(proposed) & ngrams(known))
    return found


def test_real_submissions(page, data):
    systems = {p.name.split(".")[1]: p for p in sorted((data / "systems/wmt19").iterdir())[:5]}
    standard, folder = data / "wmt/txt/newstest2019-ende.de", data / "paraphrased"
    paratune(
        *(
            "score",
            *(f"{name}={path}" for name, path in systems.items()),
            "--baseline",
            "Facebook_FAIR",
        ),
        *("--ref", f"WMT={standard}", "--ref", f"WMT.p={folder}/wmt19-ende-wmtp.ref"),
        *("--src", data / "wmt/sgm/newstest2019-ende-src.en.sgm", "--trials", 200, "--out", "out"),
    )
    page.set_viewport_size({"width": 360, "height": 700})
    visit(page)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert "MSRA is better on WMT by 2.26, but Facebook_FAIR" in page.inner_text("#verdicts")
    assert page.locator(".dot").count() == 10 and page.locator(".segment").count() == 25
    page.click("#more")
    assert page.locator(".segment").count() == 50

    surplus = matched_4grams(systems["MSRA"], standard) - matched_4grams(
        systems["Facebook_FAIR"], standard
    )
    *ngram, count = page.inner_text("details[open] li").split()
    assert int(count) == surplus[tuple(ngram)] == max(surplus.values())

    rows = [row.split("\t") for row in page.locator("#styles tr").all_inner_texts()[1:]]
    for column in (1, 2):  # machines are the most literal, and a paraphrase the least
        *machines, translation, paraphrase = (float(row[column][:-1]) for row in rows)
        assert min(machines) > translation > paraphrase


def test_a_pipelines_models_corpora_and_weights(page, toy):
    reference = "--ref", toy.data / "dev-ende.de"
    paratune("clean", "--data", toy.data / "crawl", *EN_DE, "--no-langid", "--out", "corpus")
    paratune(
        "rerank", "tune", "--nbest", toy.nbest, *reference, "--restarts", 0, "--out", "weights"
    )
    included = (word for each in (toy.base, "corpus", "weights") for word in ("--include", each))
    paratune("score", toy.nbest, *reference, *included, "--out", "out")
    visit(page)
    cards = page.locator(".card").all_inner_texts()
    assert "duplicate" in cards[0] and "train loss" in cards[1] and "logprob" in cards[2]
    assert page.locator("svg polyline.train").count() >= 1
