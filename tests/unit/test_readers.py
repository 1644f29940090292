import bz2
import gzip
import lzma
import random
from pathlib import Path

import pytest
from backports import zstd

from paratune.corpus.lines import Reading
from paratune.corpus.nbest.candidates import Candidate, Entry
from paratune.corpus.nbest.files import NBest, moses_lines, read_moses
from paratune.corpus.parallel import Corpus
from paratune.corpus.segments import Origin
from paratune.corpus.texts import Text
from paratune.errors import InputError
from paratune.text.languages import Languages
from support import write

LINES = ["Grüße", "", "a\rb\x85c\u2028d\x0ce\tf", "end"]
CLEAN = "\n".join(LINES).encode() + b"\n"
EN_DE = Languages("en", "de")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("crlf", CLEAN.replace(b"\n", b"\r\n")),
        ("boms", b"\xef\xbb\xbf" + CLEAN.replace(b"end", b"\xef\xbb\xbfend")),
        ("no final néwline", CLEAN[:-1]),
        ("a.gz", gzip.compress(CLEAN, mtime=0)),
        ("a.xz", lzma.compress(CLEAN)),
        ("a.bz2", bz2.compress(CLEAN)),
        ("a.zst", zstd.compress(CLEAN)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_text_as_people_save_it(name, content):
    Path(name).write_bytes(content)
    assert list(Text(name).lines()) == LINES


def test_other_encodings_are_refused_until_named():
    Path("a.de").write_bytes("gut\nschön\n".encode("cp1252"))
    with pytest.raises(InputError, match=r"a\.de, line 2.*--encoding"):
        list(Text("a.de").lines())
    Path("long.de").write_bytes("schön\n".encode() * 5000 + b"\xff")
    with pytest.raises(InputError, match="line 5001:"):
        Text("long.de").load()
    assert list(Text("a.de", Reading("cp1252")).lines()) == ["gut", "schön"]


def test_truncated_archive_is_refused():
    Path("a.gz").write_bytes(gzip.compress(CLEAN * 100)[:-12])
    with pytest.raises(InputError, match="cannot be decompressed"):
        list(Text("a.gz").lines())


TMX = """<tmx><body><tu><tuv xml:lang="de-DE"><seg>Ja, "so"</seg></tuv>
<tuv xml:lang="EN-US"><seg><bpt i="1">&lt;b></bpt>Yes</seg></tuv></tu></body></tmx>"""
XLIFF = """<xliff xmlns="urn:oasis:names:tc:xliff:document:1.2"><file source-language="en"
target-language="de"><body><trans-unit><source><g>Yes</g></source><target>Ja, "so"</target>
</trans-unit></body></file></xliff>"""


@pytest.mark.parametrize(
    ("name", "content", "columns"),
    [
        ("a.tsv", 'Yes\tJa, "so"', None),
        ("a.tsv", 'de\ten\nJa, "so"\tYes', None),
        ("a.tsv", '7\tJa, "so"\tYes', ("3", "2")),
        ("a.csv", 'id,English,German\n7,Yes,"Ja, ""so"""', ("English", "German")),
        ("a.tsv", '"de"\t"en"\n"Ja, ""so"""\t"Yes"', None),
        ("a.csv", 'A title,\n\nde,en\n"Ja, ""so""", Yes', None),
        ("a.csv", 'sep=;\nde;en\n"Ja, ""so""";Yes', None),
        ("a.csv", 'Yes;"Ja, ""so"""', None),
        ("a.tmx", TMX, None),
        ("a.xlf", XLIFF, None),
    ],
)
def test_corpus_formats(name, content, columns):
    corpus = Corpus(write(name, content), EN_DE, Reading(columns=columns))
    assert list(corpus.pairs()) == [("Yes", 'Ja, "so"')]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "a|b", "--columns"),
        ("a.tmx", TMX.replace("de-DE", "fr"), "fr, EN-US"),
        ("a.tmx", '<!DOCTYPE tmx [<!ENTITY a "b">]>' + TMX, "entities"),
    ],
)
def test_ambiguous_corpora_are_refused(name, content, message):
    with pytest.raises(InputError, match=message):
        list(Corpus(write(name, content), EN_DE).pairs())


def test_sgml_keeps_origins_and_bare_ampersands():
    write("a.sgm", '<doc origlang="de" docid="x">', '<seg id="1">A & B</seg>', "<seg></seg></doc>")
    expected = [("A & B", Origin("de", "x", "1")), ("", Origin("de", "x"))]
    assert list(Text("a.sgm").segments()) == expected


def test_moses_round_trip():
    generator = random.Random(1)

    def candidate():
        words = generator.choices(["a", "|||", "1.5", "x=", "0-1"], k=generator.randrange(5))
        return Candidate(" ".join(words), {"decoder": generator.random(), "lm": -1e-7})

    entries = [Entry(None, [candidate() for _ in range(3)]) for _ in range(100)]
    assert list(read_moses(moses_lines(entries), "list")) == entries


def test_moses_dialects():
    (entry,) = read_moses(["0 |||  ein Ha@@ us  ||| d: 0 -1  lm= -2.5 ||| -3 ||| 0-0"], "list")
    assert entry.candidates == [
        Candidate("ein Haus", {"d_0": 0, "d_1": -1, "lm": -2.5, "decoder": -3})
    ]


@pytest.mark.parametrize(
    "name", ["marian-wmt16.nbest", "marian-rescored.nbest", "moses-example/NBEST"]
)
def test_real_lists_are_read_whole(data, name):
    path = data / "nbest" / name
    candidates = [c for entry in NBest(str(path)).entries() for c in entry.candidates]
    assert len(candidates) == path.read_bytes().count(b"\n")
    assert all(len(c.features) > 1 and "@@" not in c.text for c in candidates)


def test_a_list_with_lone_crs_is_not_taken_for_one_candidate():
    with pytest.raises(InputError, match="lone CRs"):
        list(read_moses(["0 ||| a ||| x= 1 ||| 1\r1 ||| b ||| x= 1 ||| 1"], "list"))
