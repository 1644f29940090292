"""`report.html`, in Chromium."""

import json
import logging
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path
from unicodedata import normalize

import pytest
import sacrebleu
from playwright.sync_api import expect
from sacrebleu.metrics.helpers import extract_all_word_ngrams
from sacrebleu.significance import PairedTest
from sacrebleu.tokenizers.tokenizer_13a import Tokenizer13a

from pages import (
    DESKTOP,
    as_drawn,
    assert_readable_on_any_screen,
    printed,
    printed_pixels,
    texts,
    visit,
)
from paratune import compare
from paratune.evaluation.report.charts import curve_charts
from paratune.evaluation.report.page import ShortNames
from support import EN_DE, attempt, lines, paratune, write

TRICKY = "<!--<script></script><img src=x onerror=alert(1)>"
ACCENT = 0x12, 0x59, 0xB8


def report(page, *arguments):
    """Opens the report, and returns what --json prints."""
    found = json.loads(paratune("score", *arguments, "--json", "--out", "out", "--force"))
    visit(page)
    return found


def tally(page):
    return [int(count.replace(",", "")) for count in texts(page, "#tally b")]


def wins(first, second):
    pairs = list(zip(first, second, strict=True))
    ahead, behind = (sum(sign * (a - b) > 1e-9 for a, b in pairs) for sign in (1, -1))
    return [ahead, len(pairs) - ahead - behind, behind]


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


@pytest.mark.long
def test_real_submissions(page, data):
    chosen = "FAIR", "MADL", "Microsoft"
    paths = [
        p for p in sorted((data / "systems/wmt19").iterdir()) if re.search("|".join(chosen), p.name)
    ]
    fair, madl, *_ = paths
    references = {"WMT": data / "wmt/txt/newstest2019-ende.de"}
    references |= {
        n: data / f"paraphrased/wmt19-ende-{f}.ref" for n, f in (("AR", "ar"), ("WMT.p", "wmtp"))
    }
    found = report(
        page,
        *(*paths, "--baseline", paths[2].name, "--trials", 500, "--bootstrap", 100),
        *(f"--ref={name}={path}" for name, path in references.items()),
        *("--src", data / "wmt/sgm/newstest2019-ende-src.en.sgm"),
    )

    def short(name):
        return name.removeprefix("newstest2019.").removesuffix(".en-de")

    scores = {(short(s["system"]), s["reference"]): s["score"] for s in found["scores"]}
    starred = {
        (short(c["system"]), c["reference"]): c["p_value"] < 0.05 for c in found["comparisons"]
    }
    headline, *_, others = texts(page, ".finding")
    assert headline == (
        "The measures disagree about the best system. By BLEU on WMT it is MSRA.MADL.6926."
    )
    assert others.startswith("Facebook_FAIR.6862 leads by BLEU on AR and BLEU on WMT.p.")

    for number, reference in reversed(list(enumerate(references))):
        page.locator(".scores .sort").nth(number).click()
        names = texts(page, ".scores tbody bdi")
        assert names == sorted(names, key=lambda name: -scores[name, reference])
        assert texts(page, f".scores td:nth-child({number + 3}) b") == [
            f"{scores[name, reference]:.2f}" + "*" * starred.get((name, reference), False)
            for name in names
        ]
        own = {short(s["system"]): s for s in found["scores"] if s["reference"] == reference}
        assert texts(page, ".scores td.cluster") == [str(own[name]["cluster"]) for name in names]
    assert page.locator(".chart .dot").count() == 15 and not page.locator(".change").count()

    page.select_option("#left", fair.name)
    page.select_option("#right", madl.name)
    page.select_option("#measure", "BLEU on WMT.p")
    assert tally(page) == [785, 475, 737]  # sacreBLEU's sentence BLEU gives these counts.
    page.click("#more")
    assert page.locator(".segment").count() == 50
    page.fill("#query", "Kavanaugh")
    rows = zip(*map(lines, (fair, madl, references["WMT.p"])), strict=True)
    rows = [row for row in rows if "kavanaugh" in " ".join(row).lower()]
    assert tally(page) == wins(
        *([sacrebleu.sentence_bleu(row[side], [row[2]]).score for row in rows] for side in (0, 1))
    )

    surplus = matched_4grams(madl, references["WMT"]) - matched_4grams(paths[2], references["WMT"])
    *ngram, count = page.inner_text(".ngrams[open] li").split()
    assert int(count) == surplus[tuple(ngram)] == max(surplus.values())

    rows = [row.split("\t") for row in page.locator("#styles tr").all_inner_texts()[1:]]
    for column in (1, 2):  # machines are the most literal, and a paraphrase the least
        *machines, translation, _, paraphrase = (float(row[column][:-1]) for row in rows)
        assert min(machines) > translation > paraphrase
    assert_readable_on_any_screen(page)


def test_a_lead_has_sacrebleus_test_whichever_system_is_the_baseline(data):
    paths = sorted((data / "systems/wmt19").iterdir())[:3]
    outputs = {path.name: lines(path)[:100] for path in paths}
    reference = [lines(data / "wmt/txt/newstest2019-ende.de")[:100]]
    (lead,) = compare(outputs, {"r": reference}).leads
    for baseline in outputs:
        (own,) = compare(outputs, {"r": reference}, baseline=baseline).leads
        assert replace(own, p_value=lead.p_value) == lead
        assert own.p_value >= own.uncorrected_p_value
    pair = [(name, outputs[name]) for name in (lead.baseline, lead.system)]
    _, expected = PairedTest(pair, {"BLEU": sacrebleu.BLEU()}, reference, "ar")()
    assert lead.uncorrected_p_value == pytest.approx(expected["BLEU"][1].p_value, abs=1e-3)
    assert lead.p_value >= lead.uncorrected_p_value


@pytest.mark.parametrize(("metric", "sign"), [("bleu", 1), ("chrf", 1), ("ter", -1)])
def test_segments_are_judged_by_the_metric_that_was_asked_for(page, metric, sign):
    reference = ["Ja bitte", "Das alte Haus steht am großen See", "Er kam gestern spät an"]
    first = ["Ja bitte", "Das alte Haus steht dort", "Er kam gestern spät an"]
    second = ["Ja danke", "Des alten Hauses stehen am großen Sees", "Er kam gestern spät an"]
    texts_given = write("a", *first), write("b", *second), "--ref", write("ref", *reference)
    report(page, *texts_given, "--baseline", "a", "--metric", metric)
    judge = getattr(sacrebleu, f"sentence_{metric}")
    a, b = (
        [judge(h, [r]).score for h, r in zip(each, reference, strict=True)]
        for each in (first, second)
    )
    assert tally(page) == wins([sign * v for v in a], [sign * v for v in b])
    shown = [label.split()[-1] for label in texts(page, ".segment .score")]
    assert shown == [f"{value:.2f}" for pair in zip(a, b, strict=True) for value in pair]
    page.select_option("#order", "left")
    assert texts(page, ".segment small")[0] == "#1"


def test_ties_and_gaps_make_no_winner(page):
    systems = [write(name, *"wxyz") for name in "ab"]
    ratings = write("r.csv", "system,line,score", "a,1,1", "a,2,1", "a,3,9", "b,1,2", "b,2,2")
    report(page, *systems, "--ref", "a", "--metric", "chrf", "--ratings", ratings)
    headline, _, close, metrics, *_ = texts(page, ".finding")
    assert headline == "People rate b highest, but its lead is not certain."
    assert "How much worse a could be is not known" in close
    assert metrics == "a and b tie by chrF on a." and tally(page) == [2, 0, 0]


def test_every_warning_is_stored_and_shown_beside_what_it_concerns(page):
    good = [f"Der Satz Nummer {n} steht hier." for n in range(7)]
    systems = write("fine", *good), write("cut", *(line[:-1] + " ." for line in good))
    references = "--ref", write("whole", *good), "--ref", write("holed", *good[:6], "")
    rows = [f"{name},{n},{n}" for name in ("fine", "cut") for n in range(1, 8)]
    table = write("t.csv", "system,line,score", *rows[1:], "cut,4,5")
    command = "score", *systems, *references, "--scores", f"judge={table}", "--json"
    outcome = attempt(*command, "--out", "out")
    said = [
        line.removeprefix("Warning: ") for line in outcome.err.splitlines() if "Warning" in line
    ]
    assert len(said) == 4 and json.loads(outcome.out)["warnings"] == said
    assert all(warning in Path("out/table.txt").read_text() for warning in said)
    visit(page)

    def flagged(selector):
        return [
            flag.get_attribute("title") for flag in page.locator(f".scores {selector} .flag").all()
        ]

    blank, tokenised, repeated, gap = said
    assert set(flagged("th:has(bdi:text-is('cut'))")) == {tokenised}
    assert not flagged("th:has(bdi:text-is('fine'))")
    assert flagged("th:has-text('holed')") == [blank] and not flagged("th:has-text('whole')")
    assert flagged("th:has-text('judge')") == [repeated]
    assert flagged("tr:has(bdi:text-is('fine')) td") == [gap]
    assert texts(page.locator(".panel").first, ".warning") == [blank, tokenised]
    assert texts(page.locator(".panel").last, ".warning") == [tokenised, repeated, gap]

    clean = write("clean", *good)
    report_on_test = "score", "fine", f"cut={clean}", "--ref", "whole", "--dev-scores", "out"
    assert f"on the dev set: {tokenised}" in paratune(*report_on_test, "--out", "test")
    visit(page, "test")
    test, dev = page.locator(".panel").all()
    assert not texts(test, ".warning") and texts(dev, ".warning") == [blank, tokenised]

    logging.disable(logging.WARNING)
    try:
        assert json.loads(paratune(*command))["warnings"] == said
    finally:
        logging.disable(logging.NOTSET)


def test_a_metrics_warning_outlives_the_shard_that_gave_it():
    text = write("zh", "这是一个没有空格的句子。", "那也是一个句子。")
    command = "score", text, "--ref", text, "--tokenize", "13a", "--shards", 2, "--out", "out"
    for shard in (0, 1):
        paratune(*command, "--shard", shard)
    (warning,) = json.loads(paratune(*command, "--json"))["cautions"]
    assert "finds no words" in warning["message"] and warning["metric"] == "bleu"


@pytest.mark.long
def test_only_stages_are_drawn_as_stages(page):
    words = ["a", "b", "c", "d", "e", "f", "g", "h"]
    files = [write(f"s{n}", " ".join(words[:n])) for n in (5, 7, 6, 8)]
    names = "base", "+ more", "+ less", "rival"
    options = "--ref", "s8", "--metric", "ter"
    report(page, *(f"{name}={file}" for name, file in zip(names, files, strict=True)), *options)
    assert texts(page, ".chart bdi") == list(names)
    assert texts(page, ".change.good") == ["-25.00"] and texts(page, ".change.bad") == ["+12.50"]
    report(page, *files, *options)
    assert texts(page, ".gap bdi") == ["s8", "s7", "s6", "s5"] and not texts(page, ".change")
    report(page, *files, *options, "--stages")
    assert texts(page, ".change") == ["-25.00", "+12.50", "-25.00"]


@pytest.mark.long
def test_long_names_and_many_columns_fit_a_phone_and_a_sheet_of_paper(page):
    words = [f"word{n}" for n in range(40)]
    names = [f"newstest2019.{part}.de" for part in ("Longname" * 14, "second", "third")]
    systems = [
        f"{name}=" + write(f"s{n}", *(" ".join(words[n + k : 30 + k]) for k in (0, 3) * 3))
        for n, name in enumerate(names)
    ]
    references = [
        f"--ref=paraphrased_reference_{n}="
        + write(f"r{n}", *(" ".join(words[n + k :]) for k in (0, 2) * 3))
        for n in range(9)
    ]
    found = report(page, *systems, *references, "--baseline", names[0], "--trials", 20)
    assert set(texts(page, ".scores tbody bdi")) == {"Longname" * 14, "second", "third"}
    assert_readable_on_any_screen(page)
    table = page.locator(".scroll").first
    name, first, last = (
        table.locator(f"tbody tr {c}").first for c in ("th", "td.cluster + td", "td:last-child")
    )
    assert first.bounding_box()["x"] + first.bounding_box()["width"] <= 390
    table.evaluate("table => table.scrollLeft = 9999")
    kept, reached = name.bounding_box(), last.bounding_box()
    assert 0 <= kept["x"] < kept["x"] + kept["width"] <= reached["x"] <= 391 - reached["width"]

    page.set_viewport_size(DESKTOP)
    page.emulate_media(color_scheme="dark")
    paper = printed(page)
    for score in found["scores"]:
        assert "{:.2f} to {:.2f}".format(*score["interval"]) in paper
        assert f"{score['length_ratio']:.3f}" in paper
    assert "for second" in " ".join(texts(page, ".ngrams"))
    assert "for second" not in paper and "The HTML file has them all" in paper
    dots = printed_pixels(ACCENT)
    page.add_style_tag(content=".dot { visibility: hidden }")
    printed(page)
    assert dots - printed_pixels(ACCENT) > 5


@pytest.mark.long
def test_a_table_that_fills_two_sheets_has_its_headings_on_both(page):
    text = write("text", "one two", "three", "four", "five", "six")
    systems = (f"system-{n}={text}" for n in range(42))
    report(page, *systems, "--ref", f"Zenith={text}", "--ref", f"Nadir={text}", "--metric", "chrf")
    assert len(re.findall("cluster (?:↓ )?Zenith Nadir", printed(page))) == 2


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("online-A online-B", "online-A online-B"),
        ("newstest2019.UCAM.6731.en-de newstest2019.UdS.6871.en-de", "UCAM.6731 UdS.6871"),
        ("a-very-long-experiment-name-new a-very-long-experiment-name-next", "new next"),
        ("experiments/transformer.big experiments/transformer.big.big", "big big.big"),
        ("our-translation-model-v2.10.0 our-translation-model-v2.9.0", "v2.10.0 v2.9.0"),
        (
            "our-translation-model-2024-05-13 our-translation-model-2024-08-06",
            "model-2024-05-13 model-2024-08-06",
        ),
        ("experiments/transformer.big/test.de", "experiments/transformer.big/test.de"),
    ],
)
def test_names_lose_only_whole_parts_that_all_share(names, expected):
    assert ShortNames(names.split())(names) == expected


@pytest.mark.parametrize("language", [(), ("--tgt-lang", "ar")])
def test_arabic_that_starts_with_a_latin_word_runs_from_the_right(page, language):
    arabic = write("ar", "iPhone هو هاتف ذكي.", '<a href="x" class="big link">انقر هنا</a>')
    source = write("en", "שלום is Hebrew for peace.", "Click here")
    report(page, arabic, "--ref", arabic, "--src", source, *language)
    sides = page.locator(".passage").evaluate_all("""all => all.map(each => {
        const first = new Range(), box = each.getBoundingClientRect();
        const text = document.createTreeWalker(each, NodeFilter.SHOW_TEXT).nextNode();
        first.setStart(text, 0), first.setEnd(text, 1);
        const isRight = first.getBoundingClientRect().x > box.x + box.width / 2;
        return getComputedStyle(each).direction + (isRight ? " right" : " left");
    })""")
    assert sides == ["ltr left", *["rtl right"] * 2] * 2


@pytest.mark.parametrize(("word", "other"), [("مرحبا", "ملف"), ("שלום", "קובץ")])
def test_placeholders_in_right_to_left_text_are_drawn_in_one_piece(page, word, other):
    codes = "%(name)s", "&amp;", "%1$s", "{0}", "${user}", '<a href="x">', "</a>", "%.2f", "&#39;"
    first = write("a", *(f"{word} {code} {other}" for code in codes))
    second = write("b", *(f"{code.replace('name', 'user')} {word}" for code in codes))
    report(page, first, second, "--ref", first, "--metric", "chrf")
    for code, segment in zip(codes, page.locator(".segment").all(), strict=True):
        passage = segment.locator(".sides .passage").first
        assert passage.text_content() == f"{word} {code} {other}"
        assert as_drawn(passage) == f"{other[::-1]} {code} {word[::-1]}"


def test_a_search_marks_its_matches_however_the_accents_were_typed(page):
    split = normalize("NFD", "Café")
    text = write(
        "a", "😀 Ein Café (alt)", f"Das {split} am See", "A cafe", "كَتَبَ الولد", "がき かき"
    )
    report(page, text, "--ref", text, "--metric", "chrf")
    for query, expected in {
        "CAFÉ": {"Café", split},
        split: {"Café", split},
        "cafe": {"Café", split, "cafe"},
        "é (a": {"é (a"},
        "كتب": {"كَتَبَ"},
        "か": {"か"},
        ".*": set(),
    }.items():
        page.fill("#query", query)
        assert set(texts(page, "mark.match")) == expected


@pytest.mark.long
def test_a_pipelines_models_corpora_and_weights(page, toy):
    reference = "--ref", toy.data / "dev-ende.de"
    paratune("clean", "--data", toy.data / "crawl", *EN_DE, "--no-langid", "--out", "corpus")
    paratune(
        "rerank",
        "tune",
        "--nbest",
        toy.nbest,
        *reference,
        "--restarts",
        0,
        "--keep-weights",
        "--out",
        "weights",
    )
    paratune("rerank", "apply", "--nbest", toy.nbest, "--weights", "weights", "--out", "tuned")
    included = (word for each in (toy.base, "corpus", "weights") for word in ("--include", each))
    report(page, toy.nbest, "tuned", *reference, *included)
    assert "tuned was tuned on" in page.inner_text("#decision .warning")
    assert page.locator(".scores th:has(bdi:text-is('tuned')) .flag").count() == 1
    verdict = json.loads(Path("weights/weights.json").read_text())["verdict"]
    assert verdict in page.inner_text("#decision")
    cards = texts(page, "#steps ~ .cards .card")
    assert (
        "for repeating an earlier pair" in cards[0]
        and re.search("train (dev )?loss", cards[1])
        and "logprob" in cards[2]
    )
    assert_readable_on_any_screen(page)


def test_a_lone_value_is_a_number_and_no_curve():
    row = {"step": 9, "train_loss": 3.0, "dev_loss": 2.5, "dev_ter": 60.0}
    loss, ter = curve_charts([row | {"train_curve": [[3, 5.0], [6, 4.0], [9, 3.0]]}])
    assert [len(curve.points) for curve in loss.curves] == [3]
    assert loss.lone_values == [("dev", 9, 2.5)]
    assert not ter.curves and ter.lone_values == [("dev", 9, 60)] and ter.scale.title == "TER"
    assert not curve_charts([row])[0].curves
