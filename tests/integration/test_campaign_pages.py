"""A campaign's pages in a real browser, from the practice to the report. Ratings are made up."""

import json

import pytest

from pages import as_drawn, texts, visit
from studies import PHONE, Rater, analysis, grid
from support import paratune, write


def export(out, *options, **systems):
    named = [f"{name}={write(f'{name}.txt', *lines)}" for name, lines in systems.items()]
    return paratune("human", "export", *named, "--protocol", "esa", *options, "--out", out)


@pytest.mark.long
def test_the_practice_insists_on_each_step_and_enters_no_file(page):
    export("study", "--src", write("src", "Good day."), only=["Guten Tag."])
    (rater := Rater(page)).open("esa", size=PHONE, practise=True)

    def answer(score, **marks):
        for word, severity in marks.items():
            rater.word(word).click()
            page.click(f".marking button[value='{severity}']")
        rater.press(*str(score), "Enter")
        rater.read()
        return rater.place()

    assert answer(40) == "Practice 1 of 4" and "Not yet" in page.inner_text("#message")
    assert answer(95) == "Practice 2 of 4" == answer(80, have="major")
    assert answer(80, have="minor") == "Practice 3 of 4" == answer(20, ten="major")
    assert answer(20, missing="major") == "Practice 4 of 4" == answer(30, closed="major")
    assert answer(30, store="") == "Item 1 of 1 · 0 rated"
    page.reload()
    assert answer(70) == "Item 1 of 1 · 1 rated"
    assert [row[1:3] for row in grid(rater.save())[1:]] == [["70", ""]]


def test_a_segment_stands_in_its_document_and_placeholders_stay_whole(page):
    source = write("src", "Elsewhere.", "First.", "Hello %(name)s &amp; co", "Last.")
    documents = write("docs", "b\tone", "b\ttwo", "c\ttwo", "b\ttwo")
    lines = ["אחד", "שתיים", "שלום %(name)s &amp; חברים", "ארבע"]
    export("study", "--src", source, "--documents", documents, "--subset", "c", only=lines)
    (rater := Rater(page)).open("esa")
    assert texts(page, "#item .source p") == ["First.", "Hello %(name)s &amp; co", "Last."]
    drawn = as_drawn(page.locator("#item .translation .passage"))
    assert "%(name)s" in drawn and "&amp;" in drawn
    rater.word("חברים").click(), rater.press("k", "5", "0")
    assert grid(rater.save())[1][1:3] == ["50", "20-25 major"]


@pytest.mark.long
def test_two_rounds_are_rated_and_the_report_says_what_the_json_does(page):
    systems = {
        name: [f"Satz {n} {name}" + " falsch" * (rank + n % 2) for n in range(40)]
        for rank, name in enumerate(["gut", "mittel", "schwach"])
    }
    write("src", *(f"Sentence {n}" for n in range(40)))
    write("docs", *(f"{'news' if n % 4 else 'talk'}\tdoc{n}" for n in range(40)))
    options, rater = ["--src", "src", "--documents", "docs", "--budget", 48], Rater(page)
    files, keys = [], []
    for number in (1, 2):
        ratings = ["--ratings", "analysis1"] * (number - 1)
        progress = json.loads(export(f"round{number}", *options, *ratings, "--json", **systems))
        assert progress["still_in"] == list(systems)[: 4 - number]
        rater.open("esa", study=f"round{number}")
        for _ in range(progress["judgements"]):
            (text,) = rater.read()
            rater.press(*str(95 - 20 * text.count("falsch") - len(text) % 5), "Enter")
        files, keys = [*files, rater.save()], [*keys, "--key", f"round{number}"]
        found = analysis(*files, *keys, "--by-domain", "--out", f"analysis{number}")
    ratings = "--ratings", "analysis1", "--ratings", "analysis2"  # The first round counts once.
    result = json.loads(export("round3", *options, *ratings, "--json", **systems))
    assert (result["winner"], result["certain"], result["spent"]) == ("gut", True, 48)

    named = (f"{name}={name}.txt" for name in systems)
    scoring = *ratings, "--documents", "docs", "--by-domain", "--json", "--out", "out"
    scores = json.loads(paratune("score", *named, *scoring))
    visit(page)
    headline, mean, *rest = texts(page, "#decision .finding")
    best, lead = scores["scores"][0], scores["leads"][0]
    assert lead["system"] == best["system"] == "gut" and lead["p_value"] < 0.05
    assert headline == "People prefer gut." == result["summary"][1] == found["summary"][0]
    assert f"{best['score']:.2f}, over {best['segments']} segments" in mean
    assert f"{lead['baseline']}, is {lead['delta']:.2f} points behind" in " ".join(rest)
    assert "gut leads in news and talk" in " ".join(rest)
