"""TSV, CSV, XLSX, JSON Lines and Parquet, as corpora and as texts."""

import csv
import gzip
import json
import random
from pathlib import Path

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest

from paratune.corpus.lines import Reading
from paratune.corpus.pairs import LeftOut
from paratune.corpus.parallel import Corpus
from paratune.corpus.tables.sheets import Sheet
from paratune.corpus.texts import Text
from paratune.errors import InputError
from paratune.text.languages import Languages
from support import write

PAIRS = [("It rains.", "Es regnet."), ("Well, go home.", "Na, geh heim."), ("Thanks", "Danke")]
ENGLISH, GERMAN = map(list, zip(*PAIRS, strict=True))


def read(name, languages="en de", **reading):
    """Returns the pairs, with the reason in place of each that is left out."""
    corpus = Corpus(name, Languages(*languages.split()), Reading(**reading))
    return [pair.reason if isinstance(pair, LeftOut) else pair for pair in corpus.pairs()]


def save(name, rows):
    """Writes a table with the usual library for its format. The first row has the fields' names."""
    if name.endswith(".xlsx"):
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        book.save(name)
    elif name.endswith("sv"):
        with Path(name).open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, delimiter="," if name.endswith(".csv") else "\t").writerows(rows)
    else:
        save_records(name, [dict(zip(rows[0], row, strict=True)) for row in rows[1:]])
    return name


def save_records(name, records):
    if name.endswith(".parquet"):
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), name)
    elif name.endswith(".json"):
        Path(name).write_text(json.dumps(records, indent=1))
    else:
        write(name, *map(json.dumps, records))
    return name


NAMES = ["a.tsv", "a.csv", "a.xlsx", "a.jsonl", "a.json", "a.parquet"]


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("suffix", ["", ".gz"])
def test_every_table_is_a_corpus_and_two_texts(name, suffix):
    rows = [(n, de, en, "checked") for n, (en, de) in enumerate(PAIRS)]
    save(name, [("id", "Deutsch", "eng_Latn", "note"), *rows])
    if suffix:
        Path(name + suffix).write_bytes(gzip.compress(Path(name).read_bytes()))
        name += suffix
    assert read(name) == PAIRS
    assert list(Text(name).lines("source", "en")) == ENGLISH
    assert list(Text(name).for_target("de").lines("source")) == ENGLISH
    assert list(Text(name).for_target("de").lines()) == list(Text(f"{name}#de").lines()) == GERMAN
    assert Text(f"{name}#de").recorded_language() == "Deutsch"
    with pytest.raises(InputError, match="Choose one"):
        list(Text(name).lines())


@pytest.mark.parametrize(
    "header",
    [
        ("EN", "DE"),
        ("en_GB", "de-AT"),
        ("EN US", "De De"),
        ("# en", "de"),
        ("English [en-US]", "German (final)"),
        ("English - United States", "German version"),
        ("Englisch", "Deutsch"),
        ("English (United States)", "German (Germany)"),
        ("Source", "Target"),
        ("src_text", "tgt_text"),
        ("sourceText", "targetText"),
        ("Source (en-US)", "Target (de-DE)"),
        ("Target (en)", "Source (de)"),
        ("sentence_eng_Latn", "sentence_deu_Latn"),
        ("English", "Translation"),
        ("text", "German translation"),
    ],
    ids="|".join,
)
def test_a_header_in_any_spelling_and_order(header):
    assert read(save("a.tsv", [header, *PAIRS])) == PAIRS
    assert read(save("a.csv", [row[::-1] for row in [header, *PAIRS]])) == PAIRS
    assert read("a.tsv", columns=("1", "2")) == PAIRS


@pytest.mark.parametrize(
    "pair",
    [
        ("English", "Englisch"),
        ("German", "Deutsch"),
        ("Source", "Quelle"),
        ("Text", "Text"),
        ("It", "Es"),
        ("No", "Nein"),
        ("Translation", "Übersetzung"),
        ("Language", "Sprache"),
        ("French", "Französisch"),
    ],
    ids="|".join,
)
def test_a_pair_is_never_a_header(pair):
    assert read(save("a.tsv", [pair, *PAIRS])) == [pair, *PAIRS]


def test_only_a_title_may_stand_above_the_header():
    rows = [*PAIRS, ("Deutsch", "English"), *PAIRS]
    assert read(save("a.tsv", rows)) == rows
    notes = [("Glossary",), ("Client", "A firm"), ()]
    for name in ("a.csv", "a.xlsx"):
        assert read(save(name, [*notes, ("de", "en"), *(pair[::-1] for pair in PAIRS)])) == PAIRS
    assert read(save("a.tsv", [("en", "de"), *PAIRS] * 2)) == [*PAIRS, "header", *PAIRS]
    assert read(save("a.tsv", [("Source", "Target"), ("de", "en"), ("b", "a")])) == [("a", "b")]
    with_codes = save("a.tsv", [("en", "de", *pair) for pair in PAIRS])
    assert read(with_codes, columns=("3", "4")) == PAIRS


def test_columns_by_locale():
    name = save("a.csv", [("id", "de", "de-AT", "en-US", "Indonesian"), ("7", *"abcd")])
    assert [read(name, f"en {code}") for code in ("de", "de_AT", "de-CH", "id")] == [
        [("c", target)] for target in "abad"
    ]
    assert read(save("a.csv", [("id", "en"), "ab"]), "en id") == [("b", "a")]
    assert read(save("a.csv", [("simple", "complex"), "ab"]), "complex simple") == [("b", "a")]
    with pytest.raises(InputError, match="columns English, French"):
        read(save("a.csv", [("English", "French"), "ab"]))


@pytest.mark.parametrize(
    ("name", "bad", "reason"),
    [
        ("a.tsv", "one\ttwo\tthree", "ragged"),
        ("a.tsv", "alone", "ragged"),
        ("a.tsv", "\t", "empty"),
        ("a.csv", "A title,", "empty"),
        ("a.csv", "one, two,drei", "ragged"),
        ("a.csv", '"never closed,offen', "quoting"),
        ("a.csv", '"Go" he said,Geh', "quoting"),
    ],
)
@pytest.mark.parametrize("columns", [None, ("1", "2")])
def test_a_bad_row_costs_only_itself(name, bad, reason, columns):
    good = Path(save(name, PAIRS)).read_text().splitlines()
    for position in range(len(good) + 1):
        write(name, *good[:position], bad, *good[position:])
        assert read(name, columns=columns) == [*PAIRS[:position], reason, *PAIRS[position:]]


def test_a_stray_tab_never_shifts_a_column():
    name = write("a.tsv", "id\ten\tde\tnote", "1\ta\tb\t", "2\tc\td\te\t", "3\tf\tg\th", "i\tj\tk")
    assert read(name) == [("a", "b"), "ragged", ("f", "g"), "ragged"]
    with pytest.raises(InputError, match=r"line 3: it has 5 column"):
        list(Text("a.tsv#de").lines())


def test_quotes_in_tsv_are_text_unless_a_writer_added_them():
    spoken = [('"Stop."', '"Halt."'), ('"Wait', '"Warte'), ('for me."', 'auf mich."'), *PAIRS]
    assert read(write("a.tsv", *map("\t".join, spoken))) == spoken
    excel = [f'"{a}, too"\t"{b}, auch"' for a, b in (PAIRS[0], PAIRS[2])]
    assert read(write("a.tsv", *excel))[1] == ("Thanks, too", "Danke, auch")


@pytest.mark.parametrize("name", ["a.tsv", "a.csv"])
@pytest.mark.parametrize("plain_rows", [3, 1200])
def test_what_pythons_csv_writer_quotes_comes_back(name, plain_rows):
    generator = random.Random(1)

    def cell(space):
        return "".join(["x", *generator.choices(['"', space, ",", ";", "y"], k=2), "z"])

    rows = [("a", "b")] * plain_rows + [(cell(space), cell(space)) for space in "\t\n" * 100]
    expected = [[text.split() for text in row] for row in rows]
    found = read(save(name, [("en", "de"), *rows]))
    assert [[text.split() for text in row] for row in found] == expected


def test_a_workbook_with_several_sheets():
    two = [("de", "en"), (3, "a_x000D_\nb")]
    workbook(notes=[("Read this first.",)], one=[("en", "de"), *PAIRS], two=two)
    assert read("a.xlsx") == [*PAIRS, ("a b", "3")]


@pytest.mark.parametrize("name", ["a.jsonl", "a.parquet"])
def test_hugging_faces_translation_field(name):
    save_records(name, [{"id": "7", "translation": {"de": de, "en": en}} for en, de in PAIRS])
    assert read(name) == read(name, "eng German") == PAIRS
    save_records(name, [{"id": "7", "translation": {"en": "a", "id": "b"}}])
    assert read(name, "en id") == [("a", "b")]


def test_records_that_name_their_languages():
    records = [
        {"src_lang": "en", "tgt_lang": "de_DE", "src_text": "a", "refs": {"refA": {"ref": "b"}}},
        {"src_lang": "en", "tgt_lang": "ja_JP", "src_text": "c", "refs": {"refA": {"ref": "d"}}},
        {"src_lang": "de", "tgt_lang": "en", "src_text": "e", "refs": {"refA": {"ref": "f"}}},
        {"src_lang": "en", "tgt_lang": "de_DE", "src_text": "g"},
    ]
    name = save_records("a.jsonl", records)
    assert read(name) == [("a", "b"), "other languages", ("f", "e"), "empty"]
    assert read(name, "ja en", columns=("refA", "src_text"))[:2] == ["other languages", ("d", "c")]
    japanese = Text(name).for_target("ja")
    assert (*japanese.lines("source"), *japanese.lines(), *Text(f"{name}#ja").lines()) == (*"cdd",)
    assert japanese.recorded_language() == "ja_JP"
    with pytest.raises(InputError, match="into de_DE, ja_JP, en"):
        list(Text(name).lines())
    with pytest.raises(InputError, match=r"line 4: it has no 'refs\.refA\.ref'"):
        list(Text(f"{name}#de").lines())
    with pytest.raises(InputError, match="no en-fr pairs"):
        read(name, "en fr")


def test_a_broken_record_costs_a_corpus_one_pair_and_is_refused_in_a_text():
    good = '{"source": "a", "target": "b"}'
    name = write("a.jsonl", good, "", good[:-3], good.replace('"b"', '"\\ud83d"'), good)
    assert read(name) == [("a", "b"), "broken", "encoding", ("a", "b")]
    with pytest.raises(InputError, match="line 3: it is not a JSON record"):
        list(Text(name).lines())


def test_columns_are_found_by_their_roles():
    for header in (("src", "reference", "mt"), ("EN (source)", "ref_de", "German (MT)")):
        name = save("a.csv", [(*header, "comment"), "abcd"])
        texts = Text(name).lines("source"), Text(name).lines(), Text(name, is_output=True).lines()
        assert [line for text in texts for line in text] == ["a", "b", "c"]
    name = save_records("a.jsonl", [{"source": "a newspaper", "text": "words"}])
    with pytest.raises(InputError, match="does not show which"):
        list(Text(name).lines("source"))


@pytest.mark.parametrize("name", ["a.tsv", "a.csv", "a.xlsx"])
@pytest.mark.parametrize("header", [[], [("German",)]])
def test_one_column_is_a_text(name, header):
    given = [GERMAN[0], "", "Deutsch", *GERMAN[1:]]
    assert list(Text(save(name, [*header, *((line,) for line in given)])).lines()) == given


def test_columns_that_bear_the_names_of_systems(caplog):
    save("a.csv", [("source", "deepl", "google"), *((en, de, "x") for en, de in PAIRS)])
    save("b.xlsx", [("deepl", "google"), *((de, "x") for de in GERMAN)])
    for name in ("a.csv#deepl", "a.csv#2", "b.xlsx#deepl"):
        assert list(Text(name).lines()) == GERMAN
    assert read(save("c.tsv", [("source", "deepl"), *PAIRS]))[1:] == PAIRS
    assert "If it is the header" in caplog.text


@pytest.mark.parametrize(
    "record",
    [
        lambda en, de: {"src_text": en, "refs": {"refA": {"ref": de, "translator": "t1"}}},
        lambda en, de: {"source": en, "target": de, "original_target": "before post-editing"},
        lambda en, de: {"translation": {"source": en, "target": de}},
        lambda en, de: [{"source_text": en, "translation_text": de}],
    ],
)
def test_fields_beside_the_text_are_not_taken_for_it(record):
    name = save_records("a.jsonl", [record(*pair) for pair in PAIRS])
    assert read(name) == PAIRS
    assert list(Text(name).lines()) == GERMAN and not Text(name).parts("ref")


def workbook(**sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save("a.xlsx")
    return "a.xlsx"


def sheet_rows(name):
    rows = Sheet(name).rows(lambda names: {"en", "de"} <= {*names})
    return [(row.cells["en"], row.cells["de"]) for row in rows]


@pytest.mark.parametrize("reader", [read, sheet_rows])
def test_no_sheet_or_column_of_a_workbook_is_skipped(reader):
    table = [("en", "de"), *PAIRS]
    assert reader(workbook(notes=[("Hello",)], one=table, two=table)) == PAIRS * 2
    with pytest.raises(InputError, match="the sheet two has no header"):
        reader(workbook(one=table, two=PAIRS))
    assert read("a.xlsx", columns=("1", "2")) == PAIRS * 2
    assert reader(workbook(wide=[(en, *[None] * 150, de) for en, de in table])) == PAIRS
    with pytest.raises(InputError, match="the sheet two has no header"):
        Text(workbook(one=[("German",), ("eins",)], two=[("zwei",)])).load()


@pytest.mark.parametrize("reader", [read, sheet_rows])
@pytest.mark.parametrize("name", ["a.csv", "a.tsv"])
@pytest.mark.parametrize("separator", "\t;,|")
def test_corpora_and_sheets_take_any_separator_title_and_case(reader, name, separator):
    with Path(name).open("w", encoding="utf-8-sig", newline="") as file:
        rows = [("Pairs, for May", ""), ("", ""), ("EN", " De"), PAIRS[0], (), *PAIRS[1:], ("", "")]
        csv.writer(file, delimiter=separator).writerows(rows)
    assert [pair for pair in reader(name) if pair != "empty"] == PAIRS


def test_a_sheet_loses_no_row_above_its_header_and_no_doubled_column():
    with pytest.raises(InputError, match="row 2: rows of the table stand above"):
        sheet_rows(save("a.csv", [PAIRS[0], ("en", "de"), *PAIRS[1:]]))
    with pytest.raises(InputError, match="two columns are called 'de'"):
        sheet_rows(save("a.csv", [("en", "de", "DE"), "abc"]))
