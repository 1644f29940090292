"""The ratings in studies here are made up. The MQM ratings are real."""

import csv
import json
import random
from collections import Counter
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from scipy import stats

from support import lines, paratune, refusal, write

TRICKY = "</script><img src=x onerror=alert(1)>"


def export(*options, out="study"):
    source = write("src", *(f"source {n}" for n in range(60)))
    old = write("a", *(f"={n} bad {TRICKY}" for n in range(60)))
    new = write("b", *(f"{n} gut, schön" for n in range(60)))
    systems = f"oldsys={old}", f"newsys={new}", "--src", source
    paratune("human", "export", *systems, *options, "--out", out)


def analyse(*arguments):
    found = json.loads(paratune("human", "analyse", *arguments, "--json"))
    means = {(each["measure"], each["system"]): each for each in found["means"]}
    return means, {(d["measure"], d["system"]): d for d in found["differences"]}, found["unrated"]


def grid(path):
    with Path(path).open(encoding="utf-8-sig") as file:
        return list(csv.reader(file))


def test_the_sample_is_seeded_blind_balanced_and_divided():
    for out, seed in (("study", 1), ("same", 1), ("other", 2)):
        export("--items", 40, "--raters", 3, "--format", "csv", "--seed", seed, out=out)
    assert grid("study/quality-2.csv") == grid("same/quality-2.csv") != grid("other/quality-2.csv")
    for aspect in ("fluency", "quality"):
        texts = [Path(f"study/{aspect}-{n}.csv").read_text() for n in (1, 2, 3)]
        assert not any("oldsys" in text or "newsys" in text for text in texts)
        assert all(("source" in text) == (aspect == "quality") for text in texts)
        rows = [row for n in (1, 2, 3) for row in grid(f"study/{aspect}-{n}.csv")[4:]]
        first = Counter("gut" in row[1 + (aspect == "quality")] for row in rows)
        assert first == {True: 20, False: 20} and len({tuple(row[1:]) for row in rows}) == 40


def test_partly_filled_workbooks_and_csv_give_scipys_results():
    export("--format", "xlsx")
    generator, old, new, votes = random.Random(1), [], [], []
    book = openpyxl.load_workbook("study/quality-1.xlsx")
    for _, _, first, _, *cells in book.active.iter_rows(min_row=5, max_row=49):
        old.append(generator.randrange(6)), new.append(generator.randrange(1, 7))
        cells[0].value, cells[1].value = (
            (new[-1], str(old[-1])) if "gut" in first.value else (old[-1], new[-1])
        )
    book.active["E55"] = 3  # half an answer
    book.save("quality.xlsx")
    rows = [list(row) for row in openpyxl.load_workbook("study/fluency-1.xlsx").active.values]
    for row in rows[4:54]:
        votes.append(generator.choice([1, 1, 1, 0, -1]))
        row[3] = {1: "a", 0: " Tie", -1: "B"}[votes[-1] * (1 if "gut" in row[1] else -1)]
    with Path("fluency.csv").open("w", encoding="cp1252", newline="") as file:
        csv.writer(file, delimiter=";").writerows(rows)

    files = "quality.xlsx", "fluency.csv", "--key", "study"
    assert "--encoding" in refusal("human", "analyse", *files)
    means, differences, unrated = analyse(*files, "--encoding", "cp1252")
    assert unrated == {"fluency": 10, "quality": 15}
    assert means["quality", "newsys"]["mean"] == pytest.approx(np.mean(new))
    quality, fluency = differences["quality", "newsys"], differences["fluency", "newsys"]
    assert quality["interval"] == pytest.approx(stats.ttest_rel(new, old).confidence_interval())
    assert quality["rank_sum_p"] == pytest.approx(stats.mannwhitneyu(new, old).pvalue)
    assert quality["paired_p"] == pytest.approx(stats.wilcoxon(new, old).pvalue)
    assert means["fluency", "newsys"]["mean"] == votes.count(1) / 50
    assert means["fluency", "oldsys"]["mean"] == votes.count(-1) / 50
    assert fluency["paired_p"] == pytest.approx(stats.wilcoxon(votes).pvalue)

    paratune("score", "oldsys=a", "newsys=b", "--ref", "r=b", "--out", "scores")
    table = paratune(
        "human", "analyse", *files, "--encoding", "cp1252", "--scores", "scores", "--out", "o"
    )
    assert "BLEU on r" in table and "100.00" in table and "15 quality item(s) are unrated" in table


def test_mistakes_in_sheets_are_named():
    export("--format", "csv"), export("--format", "csv", "--seed", 2, out="other")
    label = grid("study/quality-1.csv")[4][0]

    def refused(answer, *more):
        sheet = write("in.csv", "item,score A,score B", f"{label},{answer}")
        return refusal("human", "analyse", sheet, *more)

    assert "row 2: a score runs from 0 to 6" in refused("7,1", "--key", "study")
    assert "'x' under 'score b' is not a number" in refused("1,x", "--key", "study")
    assert "another study's" in refused("1,2", "--key", "other")
    assert "Add --key" in refused("1,2")
    assert "count twice" in refused("1,2", "in.csv", "--key", "study")
    assert "Nothing is rated" in refused(",", "--key", "study")


def test_ted_mqm_ratings_agree_with_scipy_on_the_published_scores(data):
    published, folder = {}, data / "human/ted21"
    for line in lines(folder / "mqm_ted_ende.avg_seg_scores.tsv")[1:]:
        system, score, _ = line.split()
        if score != "None":
            published.setdefault(system.removesuffix("-A"), []).append(float(score))
    for name in ("mqm_ted_ende.tsv", "mqm_ted_ende.avg_seg_scores.tsv"):
        means, differences, _ = analyse(folder / name, "--baseline", "Online-W")
        assert len(differences) == 13
        for (_, system), found in differences.items():
            own, base = published[system.removesuffix("-A")], published["Online-W"]
            assert means["mqm", system]["mean"] == pytest.approx(np.mean(own))
            assert found["rank_sum_p"] == pytest.approx(stats.mannwhitneyu(own, base).pvalue)
            changes = np.subtract(own, base).round(6)
            assert found["paired_p"] == pytest.approx(stats.wilcoxon(changes).pvalue)


@pytest.mark.parametrize("aspect", ["fluency", "quality"])
def test_the_page_works_by_keyboard_survives_a_reload_and_saves_a_file(page, aspect):
    export("--items", 6)
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(Path(f"study/{aspect}-1.html").absolute().as_uri())

    def rate():
        *_, first, second = page.locator(".shown").all_inner_texts()
        assert TRICKY in first + second
        keys = {"fluency": ("a", "b"), "quality": ("62", "26")}[aspect]
        page.keyboard.type(keys["gut" in second])

    page.keyboard.type("t" if aspect == "fluency" else "00")
    page.keyboard.press("ArrowLeft")
    for _ in range(3):
        rate()
    page.reload()
    assert page.inner_text("#place") == "Item 4 of 6 · 3 rated"
    rate(), rate()
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    with page.expect_download() as download:
        page.keyboard.press("s")
    download.value.save_as(download.value.suggested_filename)
    means, _, unrated = analyse(f"{aspect}-1-rated.csv", "--key", "study")
    expected = {"fluency": [0, 1], "quality": [2, 6]}[aspect]
    assert [each["mean"] for each in means.values()] == expected and unrated[aspect] == 1
