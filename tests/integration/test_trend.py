"""The `report.html` of a history, in Chromium."""

import json
import shutil
from pathlib import Path

import pytest
import sacrebleu

from pages import assert_readable_on_any_screen, printed, printed_pixels, texts, visit
from support import attempt, lines, write


def evaluations():
    return [json.loads(file.read_text()) for file in sorted(Path("history/evaluations").iterdir())]


def points_of_each_line(page):
    return [len(line.get_attribute("points").split()) for line in page.locator(".score").all()]


@pytest.mark.long
def test_the_line_breaks_where_scores_do_not_compare_and_says_why(page, toy):
    source, standard, paraphrased = (
        lines(toy.data / name)[:20]
        for name in ("test-ende.en", "test-ende.de", "test-paraphrased.de")
    )

    def evaluate(model, *options, reference=standard, size=20):
        sets = "--src", write("en", *source[:size]), "--ref", write("de", *reference[:size])
        return attempt("reevaluate", "--model", model, *sets, *options, "--out", "history").code

    assert evaluate(toy.tuned) == 0
    visit(page, "history")
    (translations,) = Path("history/translations").glob("*/translations.txt")
    expected = sacrebleu.corpus_bleu(lines(translations), [standard]).score
    assert page.inner_text(".now b") == f"{expected:.2f}" and not page.locator("svg").count()
    assert "It is the baseline." in page.inner_text("#verdict")

    assert evaluate(toy.stranger) == 3
    visit(page, "history")
    assert "significantly worse" in page.inner_text("#verdict")
    assert evaluations()[0]["fingerprint"] in page.inner_text(".standard")

    characters = "--tokenize", "char"
    evaluate(toy.stranger, "--accept")
    evaluate(toy.stranger, "--accept")
    evaluate(toy.stranger, *characters)
    evaluate(toy.stranger, *characters, reference=paraphrased)
    evaluate(toy.tuned, "--accept", *characters, reference=[*paraphrased[:9], ""], size=10)
    visit(page, "history")
    tuned, stranger, *_ = (each["fingerprint"] for each in evaluations())
    accepted, tokeniser, reference, test_set = texts(page, ".reason")
    assert "--accept changed" in accepted and stranger in accepted and "compare" not in accepted
    assert "The tokeniser changed from 13a to char. Do not compare" in tokeniser
    assert "The reference changed." in reference and "baseline" not in reference
    assert "The test set changed" in test_set and tuned in test_set
    assert points_of_each_line(page) == [3, 1, 1, 1] and page.locator("circle.dropped").count() == 1
    assert "is blank in 1 of its 10 segments" in page.inner_text(".trend .callout")
    assert_readable_on_any_screen(page)

    paper = printed(page)
    for (each,) in (evaluation["measurements"] for evaluation in evaluations()):
        assert "{score:.2f} {baseline:.2f} {p_value:.4f}".format(**each) in paper
    assert "BLEU on de failed" in paper and printed_pixels((0x12, 0x59, 0xB8)) > 5 * 5


def test_a_history_of_the_release_goes_on_and_claims_no_more_than_it_recorded(page, toy):
    shutil.copytree(Path(__file__).parents[1] / "fixtures/format-1/history", "history")
    source, reference = (write(c, *lines(toy.data / f"test-ende.{c}")[:10]) for c in ("en", "de"))
    sets = "--src", f"t={source}", "--ref", f"r={reference}"
    command = "reevaluate", "--model", toy.tuned, *sets, "--out", "history"
    assert (attempt(*command).code, attempt(*command, "--accept").code) == (3, 0)
    visit(page, "history")
    assert points_of_each_line(page) == [1, 1]
    assert "which was not recorded" in page.inner_text(".reason")
    assert "run/model 76bb127d8bbc t: BLEU on r 0.00" in texts(page, "tbody")[-1]
