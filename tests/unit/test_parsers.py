"""Seeded properties of every parser: what is written comes back, and damage is never a crash."""

import csv
import json
import random
from pathlib import Path
from xml.sax.saxutils import escape

import pytest

from paratune.corpus.lines import one_line
from paratune.corpus.nbest.candidates import Candidate, Entry
from paratune.corpus.nbest.files import NBest, json_line, moses_lines
from paratune.corpus.parallel import Corpus
from paratune.corpus.tables.sheets import Sheet, SheetColumn, write_sheet
from paratune.corpus.texts import Text
from paratune.errors import InputError
from paratune.pipeline.files import load_pipeline
from paratune.pipeline.substitution import Budget, Substitution
from paratune.reranking.reranker import Weights
from paratune.text.languages import Languages
from support import write

PIECES = [*"aäb語😀 ,;\"'&=|$#:-1", "|||", "\xa0", "\x85", "\u2028", "\t", "<b>", "${x}", "f= 1"]


def texts(generator):
    """With a letter at each end, since some formats trim spaces."""
    return [
        "".join(["x", *generator.choices(PIECES, k=generator.randrange(9)), "y"]) for _ in range(6)
    ]


def sources(name):
    return [source for source, _ in Corpus(name, Languages("en", "de")).pairs()]


def plain(given):
    return write("in.txt", *given), lambda name: list(Text(name).lines())


def sgml(given):
    segments = (f'<seg id="{n}">{text}</seg>' for n, text in enumerate(given))
    return write("in.sgm", '<doc docid="d">', *segments, "</doc>"), lambda n: list(Text(n).lines())


def wmt_xml(given):
    segments = "".join(f'<seg id="{n}">{escape(text)}</seg>' for n, text in enumerate(given))
    content = f'<dataset><doc><ref translator="A">{segments}</ref></doc></dataset>'
    return write("in.xml", content), lambda name: list(Text(name).lines())


def tmx(given):
    unit = '<tu><tuv xml:lang="en-US"><seg>{}</seg></tuv><tuv xml:lang="de"><seg>z</seg></tuv></tu>'
    return write(
        "in.tmx", "<tmx><body>", *(unit.format(escape(t)) for t in given), "</body></tmx>"
    ), sources


def xliff(given):
    units = (f"<trans-unit><source>{escape(text)}</source></trans-unit>" for text in given)
    return write("in.xlf", '<xliff><file source-language="en">', *units, "</file></xliff>"), sources


def table(given):
    with Path("in.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([["en", "de"], *([text, "z"] for text in given)])
    return "in.csv", sources


def tsv(given):
    return write("in.tsv", *(f"{one_line(text)}\tz" for text in given)), sources


def candidates(name):
    return [c.text for entry in NBest(name).entries() for c in entry.candidates]


def moses(given):
    return write(
        "in.nbest", *moses_lines(Entry(None, [Candidate(t, {"f": 1.5})]) for t in given)
    ), candidates


def json_lines(given):
    return write(
        "in.jsonl", *(json_line(Entry("s", [Candidate(t, {"f": 1})])) for t in given)
    ), candidates


def sheet(given, name="in.csv"):
    write_sheet(
        Path(name),
        ["Title, here"],
        [SheetColumn("a", 9), SheetColumn("b", 9)],
        [[t, "z"] for t in given],
    )
    return name, lambda name: [row.cells["a"] for row in Sheet(name).rows(lambda n: "a" in n) or []]


def workbook(given):
    return sheet(given, "in.xlsx")


def pipeline(given):
    def read(name):
        return Substitution(load_pipeline(name).parameters, {}, {}, Budget()).expand("${p}")

    values = ", ".join(
        json.dumps(one_line(t).replace("$", "$$"), ensure_ascii=False) for t in given
    )
    return write("in.yaml", "parameters:", f"  p: [{values}]"), read


def weights(given):
    names = [f"{n}{text}" for n, text in enumerate(given)]
    content = json.dumps({"weights": dict.fromkeys(names, 0.5)})
    return write("in.json", content), lambda name: [n[1:] for n in Weights(name).load().weights]


FORMATS = [
    plain,
    sgml,
    wmt_xml,
    tmx,
    xliff,
    table,
    tsv,
    moses,
    json_lines,
    sheet,
    workbook,
    pipeline,
    weights,
]


@pytest.mark.parametrize("form", FORMATS)
def test_any_text_comes_back_in_its_place(form):
    for seed in range(25):
        given = texts(random.Random(seed))
        name, read = form(given)
        assert list(map(one_line, read(name))) == list(map(one_line, given))


@pytest.mark.parametrize("form", FORMATS)
def test_damage_is_read_or_refused_by_name(form):
    generator, refusals = random.Random(1), []
    name, read = form(texts(generator))
    whole = Path(name).read_bytes()
    for _ in range(150):
        start = generator.randrange(len(whole))
        end = start + generator.choice([0, 1, 5, len(whole)])
        filler = generator.choice([b"", b"\n", b"\0", b"\xff", b'"', b"<", b"[", b"\\ud800", b"\r"])
        Path(name).write_bytes(whole[:start] + filler + whole[end:])
        try:
            read(name)
        except InputError as error:
            refusals.append(str(error))
    assert refusals and (form is pipeline or all(name in message for message in refusals))
