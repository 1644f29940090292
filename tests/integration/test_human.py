"""The ratings in studies here are made up. The MQM ratings are real."""

import csv
import random
import re
import shutil
import zipfile
from collections import Counter
from itertools import combinations, permutations
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from scipy import stats

from paratune.human.reliability import interval_alpha, nominal_alpha
from studies import analysis, grid, means_of, write_grid
from support import lines, paratune, refusal, write

TRICKY = "</script><img src=x onerror=alert(1)>"


def export(*options, out="study"):
    source = write("src", *(f"source {n}" for n in range(60)))
    old = write("a", *(f"={n} bad {TRICKY}" for n in range(60)))
    new = write("b", *(f"{n} gut, schön" for n in range(60)))
    systems = f"oldsys={old}", f"newsys={new}", "--src", source
    paratune("human", "export", *systems, *options, "--out", out)


def analyse(*arguments):
    found = analysis(*arguments)
    means = {(each["measure"], each["system"]): each for each in found["means"]}
    return means, {(d["measure"], d["system"]): d for d in found["differences"]}, found["unrated"]


def sign_flip_p(differences):
    return stats.permutation_test([differences], np.mean, permutation_type="samples", rng=1).pvalue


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
    for _, _, first, _, *cells, _ in book.active.iter_rows(min_row=5, max_row=49):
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
    student = list(stats.ttest_rel(new, old).confidence_interval())
    assert quality["interval"] == pytest.approx(student, abs=0.1)
    assert quality["rank_sum_p"] == pytest.approx(stats.mannwhitneyu(new, old).pvalue)
    assert quality["paired_p"] == pytest.approx(sign_flip_p(np.subtract(new, old)), abs=0.01)
    assert means["fluency", "newsys"]["mean"] == votes.count(1) / 50
    assert means["fluency", "oldsys"]["mean"] == votes.count(-1) / 50
    assert fluency["paired_p"] == pytest.approx(sign_flip_p(votes), abs=0.01)

    paratune("score", "oldsys=a", "newsys=b", "--ref", "r=b", "--ref", "s=a", "--out", "scores")
    table = paratune(
        "human", "analyse", *files, "--encoding", "cp1252", "--scores", "scores", "--out", "o"
    )
    assert (
        "BLEU on r" in table and "BLEU on s" in table and "15 quality item(s) are unrated" in table
    )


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


def test_answers_are_read_only_with_their_own_key():
    export("--format", "csv")
    mirrored = "newsys=b", "oldsys=a", "--src", "src", "--format", "csv"
    paratune("human", "export", *mirrored, "--out", "mirrored")
    rows = grid("study/fluency-1.csv")
    for row in rows[4:]:
        row[3] = "A" if "gut" in row[1] else "B"
    filled = write_grid("filled.csv", rows)
    assert means_of(analysis(filled, "--key", "study")) == {"oldsys": 0, "newsys": 1}
    assert "another study's" in refusal("human", "analyse", filled, "--key", "mirrored")
    rows[4][0], rows[5][0] = rows[5][0], rows[4][0]
    unsorted = write_grid("unsorted.csv", rows)
    assert "columns sorted" in refusal("human", "analyse", unsorted, "--key", "study")


def test_a_sheet_of_format_1_is_checked_against_the_stored_sheets():
    """Format 1 gave a study and its mirror image the same labels."""
    shutil.copytree(Path(__file__).parents[1] / "fixtures/format-1/run/study", "study")
    header, *rows = grid("study/quality-1.csv")[3:]
    own = write_grid("own.csv", [header, *([*row[:4], 5, 2] for row in rows)])
    assert "same item labels" in paratune("human", "analyse", own, "--key", "study")
    mirrored = write_grid("m.csv", [header, *([*r[:2], r[3], r[2], 2, 5] for r in rows)])
    assert "another study's" in refusal("human", "analyse", mirrored, "--key", "study")


def test_nothing_invisible_tells_the_systems_apart():
    first, second = write("a", "Schön so.", ""), write("b", " Scho\u0308n\xad\xa0 so.\t ", " ")
    options = "--src", write("src", "Fine.", "Yes."), "--format", "csv"
    paratune("human", "export", first, second, *options, "--out", "study")
    shown = {tuple(row[1:3]) for row in grid("study/fluency-1.csv")[4:]}
    assert shown == {("Schön so.",) * 2, ("[empty translation]",) * 2}


def test_a_raters_latest_answer_counts_and_a_doubt_is_refused():
    export("--format", "csv")
    label = grid("study/quality-1.csv")[4][0]

    def file(name, score, rater, saved=""):
        rows = "item,score A,score B,rater,saved", f"{label},{score},{score},{rater},{saved}"
        return write(name, *rows)

    def mean(*files):
        return means_of(analysis(*files, "--key", "study"))["newsys"]

    interim = file("z.csv", 0, "Zoë", "2026-01-01T11:00:00+02:00")
    final = file("a.csv", 6, " zoe\u0308", "2026-01-01T10:00:00.000Z")
    assert mean(interim, final) == mean(final, interim) == 6
    printed = paratune("human", "analyse", interim, final, "--key", "study")
    assert "Zoë has 2 files" in printed and "1 replaced" in printed and "01 10:00" in printed
    assert mean(interim, file("b.csv", 6, "other")) == 3
    undated = file("c.csv", 6, "Zoë", "01.01.26 10:00")
    assert "which is later" in refusal("human", "analyse", interim, undated, "--key", "study")

    twins = file("d.csv", 4, ""), file("e.csv", 4, "")
    found = analysis(*twins, "--key", "study")
    assert len(found["raters"]) == 2 and found["agreements"][0]["same"] == 1
    assert "No rater is named" in found["warnings"][0]


def test_a_workbook_says_itself_when_it_was_saved():
    export("--format", "xlsx")

    def saved(name, score, time):
        book = openpyxl.load_workbook("study/quality-1.xlsx")
        book.active["E5"] = book.active["F5"] = score
        book.save("filled.xlsx")
        with zipfile.ZipFile("filled.xlsx") as old, zipfile.ZipFile(name, "w") as new:
            for member in old.namelist():
                stamped = re.sub(rb"\d{4}-\d\d-\d\dT[\d:]+Z", time.encode(), old.read(member))
                new.writestr(member, stamped)
        return name

    final, interim = (
        saved("a.xlsx", 6, "2026-01-02T09:00:00Z"),
        saved("b.xlsx", 0, "2026-01-01T09:00:00Z"),
    )
    assert means_of(analysis(final, interim, "--key", "study")) == {"oldsys": 6, "newsys": 6}
    undated = saved("c.xlsx", 0, "")
    assert "which is later" in refusal("human", "analyse", final, undated, "--key", "study")


def test_overlapping_raters_meet_evenly_and_their_agreement_is_reported():
    export("--raters", 4, "--overlap", 2, "--format", "csv")
    generator, shares, scores = random.Random(1), [], {}
    for number in range(1, 5):
        rows = grid(f"study/quality-{number}.csv")
        for row in rows[4:]:
            for side in (0, 1):
                row[4 + side] = generator.randrange(4) + 3 * ("gut" in row[2 + side])
                scores.setdefault((row[0], side), []).append(row[4 + side])
        shares.append({row[0] for row in rows[4:]})
        write_grid(f"{number}.csv", rows)
    assert {len(a & b) for a, b in combinations(shares, 2)} == {10}
    found = analysis("1.csv", "2.csv", "3.csv", "4.csv", "--key", "study")
    distances = np.array([abs(a - b) for a, b in scores.values()])
    by_chance = np.mean([(a - b) ** 2 for a, b in permutations(np.ravel([*scores.values()]), 2)])
    (agreement,) = found["agreements"]
    assert agreement["alpha"] == pytest.approx(1 - np.mean(distances**2) / by_chance)
    assert agreement["distance"] == pytest.approx(distances.mean())
    assert agreement["same"] == pytest.approx(np.mean(distances == 0))
    assert [rater["items"] for rater in found["raters"]] == [30] * 4 and not found["warnings"]


def test_alpha_has_the_values_of_krippendorffs_worked_example():
    """The data are from "Computing Krippendorff's Alpha-Reliability" (2011), by unit."""
    units = "111", "2232", "3333", "3333", "2222", "1234", "4444", "1121", "2222", "555", "11"
    values = [[int(digit) for digit in unit] for unit in units]
    assert (round(nominal_alpha(values), 3), round(interval_alpha(values), 3)) == (0.743, 0.849)


@pytest.mark.long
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
            mean = means["mqm", system]["unadjusted"] or means["mqm", system]["mean"]
            assert mean == pytest.approx(np.mean(own))
            assert found["rank_sum_p"] == pytest.approx(stats.mannwhitneyu(own, base).pvalue)
            if "avg" in name:  # This file names neither raters nor documents.
                paired = stats.ttest_rel(own, base).pvalue
                assert paired - 0.01 < found["paired_p"] < 13 * paired + 0.01
