import csv
import json
from datetime import datetime
from pathlib import Path

import openpyxl
import pytest

from studies import write_grid
from support import attempt, lines, manifest, paratune, refusal, scores, write

ORIGINALS = [
    "Der Zug kam um 9 Uhr mit 1.200 Fahrgästen in Köln an.",
    "",
    '=SUMME(A1) ist eine Formel; sagte er, "so".',
    "Die Regierung will die Steuern im nächsten Jahr deutlich senken.",
]
PARAPHRASES = {
    "1": "Mit 1200 Reisenden erreichte die Bahn Köln um 9 Uhr.",
    "3": "- Er nannte SUMME(A1) eine Rechenvorschrift.",
    "4": "Kommendes Jahr sollen nach dem Willen des Kabinetts die Abgaben stark fallen.",
}


def fill(path, paraphrases, saved):
    book = openpyxl.load_workbook(path)
    for line, _, cell, _ in book.active.iter_rows(min_row=6):
        cell.value = paraphrases.get(line.value)
    book.save(saved)
    return saved


@pytest.fixture
def sheet():
    paratune("paraphrase", "export", "--ref", write("ref", *ORIGINALS), "--out", "sheets")
    return "sheets/paraphrase-1.xlsx"


def importing(*arguments):
    return "paraphrase", "import", *arguments, "--ref", "ref", "--out", "out"


def test_a_workbook_goes_out_as_text_and_comes_back_as_a_reference(sheet):
    cells = [cell for row in openpyxl.load_workbook(sheet).active for cell in row if cell.value]
    assert {cell.data_type for cell in cells} == {"s"} and ORIGINALS[2] in [c.value for c in cells]
    assert "as much as you can while keeping its meaning" in cells[0].value
    assert "16.4" in paratune(*importing(fill(sheet, PARAPHRASES, "back.xlsx")))
    assert lines("out/translations.txt") == [PARAPHRASES.get(str(n), "") for n in range(1, 5)]
    assert manifest("out")["counts"] == {"segments": 4}
    assert 0 < next(iter(scores("ref", "--ref", "out").values())) < 20


def test_csv_sorted_and_saved_by_a_german_excel():
    export = "paraphrase", "export", "--ref", write("ref", *ORIGINALS), "--format", "csv"
    paratune(*export, "--sheets", 2, "--out", "sheets")
    for number in (1, 2):
        with Path(f"sheets/paraphrase-{number}.csv").open(encoding="utf-8-sig") as file:
            rows = list(csv.reader(file))
        assert not any(cell.startswith("=") for row in rows for cell in row)
        filled = [[n, text, PARAPHRASES[n], ""] for n, text, *_ in reversed(rows[5:])]
        with Path(f"{number}.csv").open("w", encoding="cp1252", newline="") as file:
            csv.writer(file, delimiter=";").writerows([*rows[:5], *filled, [""] * 4])
    assert "--encoding" in refusal(*importing("1.csv", "2.csv"))
    assert "2 line(s) have no paraphrase: 3, 4" in refusal(
        *importing("1.csv", "--encoding", "cp1252")
    )
    paratune(*importing("1.csv", "2.csv", "--encoding", "cp1252"))
    assert lines("out/translations.txt")[2] == PARAPHRASES["3"]


def test_doubtful_lines_are_listed(sheet):
    doubtful = {
        "1": "Die Bahn war um 10 Uhr da.",
        "4": ORIGINALS[3].replace("deutlich", "deutlich,"),
    }
    outcome = attempt(*importing(fill(sheet, doubtful, "back.xlsx"), "--keep-missing"))
    assert outcome.code == 0 and "closer to the reference than another translation" in outcome.err
    with Path("out/findings.csv").open(encoding="utf-8-sig") as file:
        found = [(row["line"], row["comment"]) for row in csv.DictReader(file)]
    assert [(line, text.partition(":")[0]) for line, text in found] == [
        ("1", "length"), ("1", "numbers"), ("3", "missing"), ("4", "close"),
    ]  # fmt: skip
    assert found[1][1] == "numbers: lost 1200 9; added 10"


def test_a_sheet_of_another_reference_is_refused(sheet):
    filled = fill(sheet, PARAPHRASES, "back.xlsx")
    write("ref", *reversed(ORIGINALS))
    assert "row 6: its sentence is not line 1" in refusal(*importing(filled))
    assert "cannot be read as XLSX" in refusal(*importing(write("broken.xlsx", "text")))


@pytest.mark.parametrize(
    ("cell", "value", "kind"),
    [
        ("B6", "Der Zug hatte Verspätung.", "other sentence"),
        ("C6", "#NAME?", "replaced"),
        ("C6", datetime(2026, 1, 2), "replaced"),
    ],
)
def test_a_cell_that_cannot_be_trusted_costs_only_its_row(sheet, cell, value, kind):
    book = openpyxl.load_workbook(fill(sheet, PARAPHRASES, "back.xlsx"))
    book.active[cell] = value
    book.active["B7"] = "#NAME?"  # This row's paraphrase is still good.
    book.save("back.xlsx")
    assert "See line 1. With --keep-missing" in refusal(*importing("back.xlsx"))
    paratune(*importing("back.xlsx", "--keep-missing"))
    assert lines("out/translations.txt") == [ORIGINALS[0], "", PARAPHRASES["3"], PARAPHRASES["4"]]
    assert manifest("out")["counts"] == {"segments": 4, kind: 1, "changed": 1}


def test_a_question_mark_for_a_letter_never_enters_the_reference():
    write("ref", "Wałęsa sprach gestern lange.", "Es war schon spät.", "Wer war noch da?")
    rows = [
        ["line", "sentence", "paraphrase"],
        [1, "Wa??sa sprach gestern lange.", "Lang war gestern die Rede von Wa??sa."],
        [2, "Es war schon spät.", "Spät war es in ?ód? bereits."],
        [3, "Wer war noch da?", "Wer blieb?"],
    ]
    assert "See line 1, 2." in refusal(*importing(write_grid("back.csv", rows)))
    assert "See line 2." in refusal(*importing(write_grid("back.csv", [rows[0], *rows[2:]])))


def test_a_sheet_that_was_filled_in_place_is_never_overwritten(sheet):
    before = Path(fill(sheet, PARAPHRASES, sheet)).read_bytes()
    outcome = attempt("paraphrase", "export", "--ref", "ref", "--out", "sheets")
    assert outcome.code == 2 and "someone's work" in outcome.err
    assert Path(sheet).read_bytes() == before


@pytest.mark.long
@pytest.mark.parametrize(("name", "yardstick"), [("wmtp", "(WMT.p)"), ("ar", "(AR)")])
def test_googles_references_pass_and_give_the_yardsticks(data, name, yardstick):
    write("ref", *lines(data / "wmt/txt/newstest2019-ende.de"))
    real = lines(data / f"paraphrased/wmt19-ende-{name}.ref")
    paratune("paraphrase", "export", "--ref", "ref", "--out", "sheets")

    def filled(texts):
        numbered = {str(number): text for number, text in enumerate(texts, 1)}
        return fill("sheets/paraphrase-1.xlsx", numbered, "back.xlsx")

    slipped = [*real[:500], *real[501:515], real[500], *real[515:]]
    assert "seem to come one line too early" in refusal(*importing(filled(slipped)))
    printed = paratune(*importing(filled(real))).splitlines()
    (row,) = (line for line in printed if yardstick in line)
    assert printed[1].split()[-2:] == row.split()[-2:]
    assert json.loads(Path("out/summary.json").read_text())["bleu"] < 31
