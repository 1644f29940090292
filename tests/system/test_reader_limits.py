"""Under a 3 GB cap, each reader takes a file at its limit and refuses one just past it.

The limits that are costly to reach are lowered here. `make test-limits` tests their real values.
"""

import gzip
import json
import os
import random
import resource
import subprocess
import sys
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
from backports import zstd

from paratune import limits
from support import EN_DE, refusal, spawn, write

READ = """
import sys
from paratune import limits

limit, value, *names = sys.argv[1:]
setattr(limits, limit, int(value))

from paratune.corpus.tables.sheets import Sheet
from paratune.corpus.texts import Text
from paratune.errors import InputError

for name in names:
    try:
        if "sheet" in name:
            print(len(Sheet(name).rows(any)))
        elif "streamed" in name:
            print(sum(1 for _ in Text(name).lines("source")))
        else:
            print(len(Text(name).load("source")))
    except InputError as error:
        print(error)
"""
LOWERED = {
    "TEXT_SEGMENTS": 10_000,
    "TEXT_CHARACTERS": 1_000_000,
    "SGML_CHARACTERS": 1_000_000,
    "XML_EMBEDDED_BYTES": 6_000_000,
    "SHEET_CELLS": 100_000,
    "SHEET_CHARACTERS": 1_000_000,
    "PARQUET_BYTES": 2_000_000,
    "PARQUET_ROW_BYTES": 2_000_000,
    "XLSX_BYTES": 2_000_000,
    "XLSX_ELEMENTS": 50_000,
    "XLSX_STYLE_ELEMENTS": 5_000,
    "XLSX_ROWS": 10_000,
}
IS_FULL_SIZE = bool(os.environ.get("FULL_SIZE"))
SLACK = 40_000  # XML is read in blocks, and a workbook has parts besides its cells.
UNIT = "<trans-unit><source>a</source></trans-unit>"


def capped():
    resource.setrlimit(resource.RLIMIT_AS, (3 << 30, 3 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (600, 600) if IS_FULL_SIZE else (60, 60))


def packed(name, start, unit, count, end=""):
    """Writes `unit` `count` times, but compresses only one block of them."""
    size = max(1, 1_000_000 // len(unit))
    blocks, rest = divmod(count, size)
    first, block, last = (
        gzip.compress(t.encode(), 1) for t in (start, unit * size, unit * rest + end)
    )
    Path(name).write_bytes(first + block * blocks + last)
    return name


def workbook(name, part="xl/worksheets/sheet1.xml", before="</sheetData>", addition=""):
    book = openpyxl.Workbook()
    book.active.append(["a"])
    book.save("plain.xlsx")
    return amended("plain.xlsx", name, {part: (before, addition)})


def amended(original, name, additions):
    """Copies a workbook. For each part, `additions` has a place and the text to put before it."""
    with (
        zipfile.ZipFile(original) as plain,
        zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        for member in {*plain.namelist(), *additions}:
            before, addition = additions.get(member, ("", ""))
            content = plain.read(member).decode() if member in plain.namelist() else before
            archive.writestr(member, content.replace(before, addition + before, 1))
    return name


def repeated_string(characters):
    """Every row names one shared string, so the workbook stays small once it is unpacked."""
    kind = "application/vnd.openxmlformats-officedocument.spreadsheetml.sharedStrings+xml"
    space = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
    rows = '<row><c t="s"><v>0</v></c></row>' * (characters // 10_000)
    parts = {
        "xl/worksheets/sheet1.xml": ("</sheetData>", rows),
        "[Content_Types].xml": ("<Override", f'<Override PartName="/s.xml" ContentType="{kind}"/>'),
        "s.xml": ("</sst>", f'<sst xmlns="{space}"><si><t>{"a" * 10_000}</t></si>'),
    }
    return amended(workbook("one.xlsx"), f"streamed{characters}.xlsx", parts)


def parquet(name, *texts):
    table = pyarrow.table({"text": texts})
    pyarrow.parquet.write_table(table, name, compression="zstd", dictionary_pagesize_limit=1 << 30)
    return name


def large_dictionary(size):
    """The metadata cannot rule out that one row holds the whole dictionary of about this size."""
    generator = random.Random(1)  # The reader judges a dictionary by its share of the file.
    texts = (generator.randbytes(2000).hex().ljust(100_000) for _ in range(size // 100_000))
    return parquet(f"streamed{size}.parquet", *texts)


def padded_parquet(size):
    """Fills the gap between the data and the footer, until the file unpacks to `size` bytes."""
    content = Path(parquet("small.parquet", "a")).read_bytes()
    footer = int.from_bytes(content[-8:-4], "little") + 8
    gap = Path(packed("gap.gz", "", " ", size - len(content))).read_bytes()
    name = f"{size}.parquet.gz"
    Path(name).write_bytes(
        gzip.compress(content[:-footer]) + gap + gzip.compress(content[-footer:])
    )
    return name


def fields(count):
    return json.dumps({"text": "a", **dict.fromkeys(map(str, range(count - 1)), "b")})


class Case(NamedTuple):
    limit: str
    make: Callable[[int], str]  # It writes a file of the given size, in the limit's own unit.
    reason: str = "over {:,}"
    under: int = 0  # The file that is read lies this far below the limit,
    over: int = 1  # and the file that is refused lies this far above it.


BLANK, XLSX_PART = " " * 999 + "\n", "xl/worksheets/unused.xml"
CASES = {
    "line": Case("LINE_CHARACTERS", lambda n: packed(f"{n}.gz", "", "a", n), "of {:,}", 1, 0),
    "text lines": Case("TEXT_SEGMENTS", lambda n: packed(f"{n}.gz", "", "a\n", n)),
    "text characters": Case(
        "TEXT_CHARACTERS",
        lambda n: packed(f"{n}.gz", "", "a" * 1000 + "\n", n // 1000, "a" * (n % 1000)),
        "{:,} characters",
    ),
    "sgml": Case(
        "SGML_CHARACTERS",
        lambda n: packed(f"{n}.sgm.gz", "<seg>a</seg>", BLANK, n // 1000),
        under=1000,
    ),
    "xml unit": Case(
        "XML_UNIT_BYTES",
        lambda n: packed(
            f"{n}.xlf.gz", "<xliff><trans-unit><source>", "a", n, "</source></trans-unit></xliff>"
        ),
        under=100,
    ),
    "xml embedded": Case(
        "XML_EMBEDDED_BYTES",
        lambda n: packed(
            f"{n}.xlf.gz", "<xliff><internal-file>", "a", n, f"</internal-file>{UNIT}</xliff>"
        ),
        under=100,
        over=SLACK,
    ),
    "xml depth": Case(
        "XML_DEPTH",
        lambda n: write(f"{n}.xlf", f"<xliff>{'<g>' * (n - 3)}{UNIT}{'</g>' * (n - 3)}</xliff>"),
    ),
    "po entry": Case(
        "LINE_CHARACTERS",
        lambda n: packed(f"{n}.po.gz", 'msgid "a"\nmsgstr "b"\n', f'"{"b" * 998}"\n', n // 1000),
        "entry has over {:,}",
        under=1000,
    ),
    "csv columns": Case(
        "TABLE_COLUMNS",
        lambda n: write(f"{n}.csv", "id,text" + ",b" * (n - 2), "1,a" + ",c" * (n - 2)),
    ),
    "csv cell": Case(
        "CELL_LINES",
        lambda n: write(f"{n}.csv", "id,text", '1,"' + "a\n" * (n - 1) + 'a"'),
        "quotes do not pair up",
    ),
    "json fields": Case("TABLE_COLUMNS", lambda n: write(f"{n}.jsonl", fields(n))),
    "json list": Case(
        "LINE_CHARACTERS",
        lambda n: packed(f"{n}.json.gz", '[{"text": "a"}', BLANK, n // 1000, "]"),
        "list of over {:,}",
        under=1000,
    ),
    "parquet row": Case("LINE_CHARACTERS", lambda n: parquet(f"{n}.parquet", "a" * n)),
    "parquet metadata": Case("PARQUET_ROW_BYTES", large_dictionary, under=500_000, over=500_000),
    "parquet bytes": Case("PARQUET_BYTES", padded_parquet),
    "xlsx bytes": Case(
        "XLSX_BYTES", lambda n: workbook(f"{n}.xlsx", XLSX_PART, "end", " " * n), under=SLACK
    ),
    "xlsx cells": Case(
        "XLSX_ELEMENTS", lambda n: workbook(f"{n}.xlsx", XLSX_PART, "end", "<c/>" * n), under=100
    ),
    "xlsx styles": Case(
        "XLSX_STYLE_ELEMENTS",
        lambda n: workbook(f"{n}.xlsx", "old/styles.xml", "end", "<xf/>" * n),
        under=100,
    ),
    "xlsx rows": Case("XLSX_ROWS", lambda n: workbook(f"{n}.xlsx", addition=f'<row r="{n}"/>')),
    "xlsx characters": Case("SHEET_CHARACTERS", repeated_string, "{:,} characters", under=1),
    "sheet characters": Case(
        "SHEET_CHARACTERS",
        lambda n: packed(f"sheet{n}.tsv.gz", "a\n", "b" * 100_000 + "\n", n // 100_000),
        "{:,} characters",
        under=1,
    ),
    "sheet cells": Case(
        "SHEET_CELLS",
        lambda n: packed(f"sheet{n}.tsv.gz", "a\t" * 999 + "b\n", "\t" * 999 + "c\n", n // 1000),
        over=1000,
    ),
}


def value_of(limit):
    real = getattr(limits, limit)
    return real if IS_FULL_SIZE else LOWERED.get(limit, real)


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_just_under_and_just_over(case):
    most = value_of(case.limit)
    names = case.make(most - case.under), case.make(most + case.over)
    command = sys.executable, "-c", READ, case.limit, str(most), *names
    done = subprocess.run(command, capture_output=True, text=True, preexec_fn=capped)
    assert done.returncode == 0, done.stderr[-500:]
    under, over = done.stdout.splitlines()
    assert under.isdecimal() and int(under) > 0, under
    assert case.reason.format(most) in over


@pytest.mark.long
def test_score_holds_a_system_and_a_reference_at_both_limits_of_a_text():
    count = value_of("TEXT_SEGMENTS")
    width = limits.TEXT_CHARACTERS // limits.TEXT_SEGMENTS
    for name, last in (("system", "wrong"), ("reference", "right")):
        # The lines all differ, so that no cache can spare memory.
        texts = (
            f"{n} is the line, and {n * 7} its word: {last} ".ljust(width, "x")
            for n in range(count)
        )
        write(name, *texts)
    arguments = "score", "system", "--ref", "reference", "--json"
    process = spawn(*arguments, stdout=subprocess.PIPE, text=True, preexec_fn=capped)
    printed = process.communicate()[0]
    assert process.returncode == 0
    assert {score["segments"] for score in json.loads(printed)["scores"]} == {count}


def many_lines(name, line):
    Path(name).write_bytes(zstd.compress(line * 100_000) * 600)
    return name


def long_rows():
    """Each of 100,000 rows repeats one text of 9 million characters, and the file takes 1 KB."""
    column = pyarrow.DictionaryArray.from_arrays([0] * 100_000, ["a" * 9_000_000])
    table = pyarrow.table({"text": column})
    pyarrow.parquet.write_table(
        table,
        "a.parquet",
        compression="zstd",
        store_schema=False,
        dictionary_pagesize_limit=1 << 30,
    )
    return "a.parquet"


SMALL_FILES_THAT_UNPACK = {
    "text": (lambda: many_lines("a.zst", b"a b\n"), "has over 10,002 lines"),
    "jsonl": (lambda: many_lines("a.jsonl.zst", b'{"text": "a"}\n'), "has over 10,002 lines"),
    "po": (lambda: many_lines("a.po.zst", b'msgid "a"\nmsgstr "b"\n'), "has over 10,002 lines"),
    "parquet": (long_rows, "held in memory"),
    "xlsx": (
        lambda: workbook("a.xlsx", addition=f"<row>{'<c/>' * 100}</row>" * 200_000),
        "too many cells",
    ),
}


@pytest.mark.long
@pytest.mark.parametrize("case", SMALL_FILES_THAT_UNPACK)
def test_a_huge_reference_for_one_line_is_refused(case):
    make, reason = SMALL_FILES_THAT_UNPACK[case]
    arguments = "score", write("one", "a line"), "--ref", make()
    process = spawn(*arguments, stderr=subprocess.PIPE, text=True, preexec_fn=capped)
    printed = process.communicate()[1]
    assert process.returncode == 2 and reason in printed, printed[-500:]


def test_a_huge_first_system_is_not_read_far_past_its_reference():
    system = many_lines("a.po.zst", b'msgid "a"\nmsgstr "b"\n')
    assert "has over 10,002 lines" in refusal("score", system, "--ref", write("one", "a line"))


@pytest.mark.long
def test_a_huge_side_of_a_corpus_is_not_read_to_its_end():
    corpus = f"{write('one', 'a line')}::{many_lines('a.zst', b'a b' + bytes([10]))}"
    arguments = "select", "--data", corpus, *EN_DE, "--out", "out"
    process = spawn(*arguments, stderr=subprocess.PIPE, text=True, preexec_fn=capped)
    assert "has at least 1,000,001" in process.communicate()[1] and process.returncode == 2
