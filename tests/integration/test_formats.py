"""Structured files on the command line: the right score or pairs, or a refusal that says why."""

import gzip
import json
from pathlib import Path

import pytest
import sacrebleu

from paratune.corpus.texts import Text
from support import (
    EN_DE,
    attempt,
    dropped,
    lines,
    manifest,
    pairs,
    paratune,
    refusal,
    scores,
    write,
)

SOURCES = ["The ferry is late again today.", "My sister paints old doors.", "We eat at six."]
FIRST = [
    "Die Fähre hat heute wieder Verspätung.",
    "Meine Schwester streicht alte Türen.",
    "Wir essen um sechs Uhr.",
]
SECOND = [
    "Heute kommt die Fähre erneut zu spät.",
    "Alte Türen bemalt meine Schwester.",
    "Um sechs gibt es Essen.",
]
OUTPUT = [
    "Die Fähre hat heute erneut Verspätung.",
    "Meine Schwester bemalt alte Türen.",
    "Wir essen um sechs.",
]
PAIRS = list(zip(SOURCES, FIRST, strict=True))
IDS = [("b", 1), ("b", 2), ("a", 1)]


def bleu(*arguments):
    (score,) = scores(*arguments).values()
    return pytest.approx(score)


def expected(*references):
    return sacrebleu.corpus_bleu(OUTPUT, references).score


def json_lines(name, key, texts, order=(0, 1, 2), **more):
    records = ({"doc_id": IDS[n][0], "seg_id": IDS[n][1], key: texts[n], **more} for n in order)
    return write(name, *map(json.dumps, records))


def sgml(name, texts, order=(0, 1, 2)):
    documents = (
        f'<doc docid="{IDS[n][0]}"><seg id="{IDS[n][1]}">{texts[n]}</seg></doc>' for n in order
    )
    return write(name, '<refset trglang="de">', *documents, "</refset>")


def iwslt(name, start, texts):
    segments = (f'<seg id="{n}"> {text} </seg>' for n, text in enumerate(texts, 1))
    document = '<doc docid="7">', "<title>A talk</title>", *segments, "</doc>"
    return write(name, f"<mteval><{start}>", *document, f"</{start.split()[0]}></mteval>")


def selected(corpus, languages=EN_DE):
    paratune("select", "--data", corpus, *languages, "--out", "out", "--force")
    return pairs("out")


def test_segments_are_matched_by_their_ids():
    output = json_lines("out.jsonl", "hypothesis", OUTPUT, (2, 1, 0))
    for reference in (json_lines("ref.jsonl", "reference", FIRST), sgml("r.sgm", FIRST, (1, 2, 0))):
        assert bleu(output, "--ref", reference) == expected(FIRST)
        source = json_lines("src.jsonl", "src_text", SOURCES)
        assert selected(f"{source}::{reference}") == PAIRS
        assert bleu(output, "--ref", "out") == expected(FIRST)
    for order in ((0, 2), (0, 0, 2)):
        output = json_lines("out.jsonl", "hypothesis", OUTPUT, order)
        printed = refusal("score", output, "--ref", "ref.jsonl", "--src", source)
        assert "lacks the segment '2' of the document 'b'" in printed


def test_a_file_gives_its_language_and_documents():
    chinese = ["渡轮今天又晚点了。", "我姐姐给旧门刷漆。", "我们六点吃饭。"]
    output = [text.replace("了", "").replace("我", "他") for text in chinese]
    reference = json_lines("ref.jsonl", "target", chinese, tgt_lang="zh_CN")
    right = sacrebleu.corpus_bleu(output, [chinese], tokenize="zh").score
    assert bleu(write("out.txt", *output), "--ref", reference) == right
    for name in (sgml("a.sgm", FIRST), json_lines("a.jsonl", "text", FIRST, lp="en-de")):
        assert Text(name).recorded_language() == "de"
        assert [segment.origin.document for segment in Text(name).load()] == ["b", "b", "a"]


def test_a_real_wmt25_submission(data):
    path = data / "formats/wmt25-submission.jsonl"
    records = [json.loads(line) for line in lines(path)]
    found = [(s.origin.document, s.text.split()) for s in Text(str(path), is_output=True).load()]
    assert found == [(record["doc_id"], record["hypothesis"].split()) for record in records]
    assert Text(str(path)).recorded_language() == "is_IS"


def test_references_in_columns():
    output, rows = write("out.de", *OUTPUT), list(map("\t".join, zip(FIRST, SECOND, strict=True)))
    both = expected(FIRST, SECOND)
    assert bleu(output, "--ref", write("named.tsv", "ref1\tref2", *rows)) == both
    records = (json.dumps({"references": row.split("\t")}) for row in rows)
    assert bleu(output, "--ref", write("refs.jsonl", *records)) == both
    assert "2 columns and no header" in refusal("score", output, "--ref", write("refs.tsv", *rows))
    assert bleu(output, "--ref", "r=refs.tsv#1", "--ref", "r=refs.tsv#2") == both
    assert "have tabs" in refusal("score", output, "--ref", write("refs.de", *rows))


def test_translators_who_split_a_test_set_make_one_reference():
    def document(n, *references):
        texts = "".join(
            f'<ref translator="{who}"><seg id="1">{text[n]}</seg></ref>' for who, text in references
        )
        return f'<doc id="{n}"><src lang="en"><seg id="1">{SOURCES[n]}</seg></src>{texts}</doc>'

    def test_set(*documents):
        return write("dev.xml", "<dataset>", *documents, "</dataset>")

    output = write("out.de", *OUTPUT)
    split = test_set(*(document(n, (who, FIRST)) for n, who in enumerate("ABA")))
    assert bleu(output, "--ref", split) == expected(FIRST)
    assert selected(split) == PAIRS
    twice = test_set(*(document(n, ("A", FIRST), (who, SECOND)) for n, who in enumerate("BCC")))
    assert bleu(output, "--ref", twice) == expected(FIRST, SECOND)
    assert bleu(output, "--ref", f"{twice}#A") == expected(FIRST)


def test_translators_may_split_a_document():
    def part(start, texts, numbers):
        segments = "".join(f'<seg id="{n}">{texts[n]}</seg>' for n in numbers)
        return f"<{start}>{segments}</{start[:3]}>"

    halves = part('ref translator="A"', FIRST, (2, 0)), part('ref translator="B"', FIRST, (1,))
    source = part('src lang="en"', SOURCES, range(3))
    assert selected(write("a.xml", "<dataset><doc>", source, *halves, "</doc></dataset>")) == PAIRS


def test_iwslt():
    source = iwslt("tst.en-de.en.xml", 'srcset srclang="english"', SOURCES)
    reference = iwslt("tst.en-de.de.xml", 'refset trglang="german" refid="ref"', FIRST)
    assert bleu(write("out.de", *OUTPUT), "--ref", reference, "--src", source) == expected(FIRST)
    assert selected("tst.en-de") == selected(f"{source}::{reference}") == PAIRS
    backwards = "--data", f"{reference}::{source}", "--out", "swapped"
    assert "Its languages are: german" in refusal("select", *backwards, *EN_DE)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("out.txt", '{"text": "a"}\n{"text": "b"}', "it is JSON"),
        ("out.de", '<?xml version="1.0"?>\n<dataset/>', "it is XML"),
        ("out", '<refset setid="a">\n<seg>a</seg>', "it is SGML"),
        ("out.srt", "1\n00:00:01,000 --> 00:00:02,000\nHallo", ".srt names no other format"),
        ("out.docx", "PK\x03\x04", ".docx names no other format"),
        ("out.best", "0 ||| a ||| f= 1 ||| 1", "an n-best list"),
    ],
)
def test_a_structured_file_is_never_scored_as_text(name, content, message):
    assert message in refusal("score", write(name, content), "--ref", name)


def test_corpora_are_found_by_suffix_or_prefix():
    table = "".join(f"{source}\t{target}\n" for source, target in PAIRS)
    Path("both.txt.gz").write_bytes(gzip.compress(table.encode()))
    write("train.eng", *SOURCES), write("train.de_DE.txt", *FIRST), write("train.de.bak", "x")
    assert selected("both.txt.gz") == selected("train") == PAIRS
    select = "select", *EN_DE, "--out", "none", "--data"
    assert "no corpus format has the suffix .bitext" in refusal(*select, write("a.bitext", table))
    assert "absent.jsonl: no such file" in refusal(*select, "absent.jsonl")


@pytest.mark.parametrize("command", [("select",), ("clean", "--no-langid")])
def test_rows_that_are_left_out_are_counted_and_listed(command):
    rows = list(map("\t".join, PAIRS))
    table = write("a.tsv", rows[0], "Good\tnight.\tGute Nacht.", *rows[1:])
    paratune(*command, "--data", table, *EN_DE, "--out", "out")
    assert pairs("out") == PAIRS
    assert [(row["reason"], row["line"]) for row in dropped("out")] == [("ragged", "2")]
    assert manifest("out")["counts"]["dropped"] == {"ragged": 1}


@pytest.mark.parametrize(
    "first",
    [
        '[{"a": 1}] ist eine Liste.',
        "<html> ist ein Tag.",
        '<?xml version="1.0"?> steht vorn.',
        "WEBVTT ist ein Format.",
        "%PDF-1.4 ist alt.",
        'msgid "a" ist ein Schlüssel.',
    ],
)
def test_a_sentence_may_begin_as_another_format_does(first):
    assert list(Text(write("a.de", first, *OUTPUT)).lines()) == [first, *OUTPUT]


def test_the_tag_lines_of_iwslts_training_files_are_no_pairs():
    for language, texts in (("en", SOURCES), ("de", FIRST)):
        tags = '<doc docid="1">', "<url>talks/1</url>", f"<title>{language}</title>"
        write(f"train.tags.en-de.{language}", *tags, *texts, "</doc>")
    for command in (["select"], ["clean", "--no-langid"]):
        paratune(*command, "--data", "train.tags.en-de", *EN_DE, "--out", command[0])
        assert pairs(command[0]) == list(zip(SOURCES, FIRST, strict=True))
        assert [row["reason"] for row in dropped(command[0])] == ["markup"] * 4


def test_a_reference_leaves_out_the_segments_that_nobody_has_translated():
    def xliff(*drafts):
        mark = 'state="needs-review-translation" state-qualifier="mt-suggestion"'
        units = (
            f"<trans-unit><source>{SOURCES[n]}</source><target {mark * (n in drafts)}>"
            f"{(OUTPUT if n in drafts else FIRST)[n]}</target></trans-unit>"
            for n in range(3)
        )
        return write("ref.xlf", "<xliff><file>", *units, "</file></xliff>")

    output = write("out.de", *OUTPUT)
    outcome = attempt("score", output, "--ref", xliff(1), "--json")
    (found,) = json.loads(outcome.out)["scores"]
    right = sacrebleu.corpus_bleu(OUTPUT[::2], [FIRST[::2]]).score
    assert (found["score"], found["segments"]) == (pytest.approx(right), 2)
    assert "1 untranslated" in outcome.err
    both = "--ref", "r=ref.xlf", "--ref", f"r={write('second.de', *SECOND)}"
    assert bleu(output, *both) == expected([FIRST[0], None, FIRST[2]], SECOND)
    assert "it is no reference" in refusal("score", output, "--ref", xliff(0, 1, 2))


def test_no_dropped_cell_runs_as_a_formula():
    rows = "=1+1\t", '\t"@SUM(A1)"', "\t".join(PAIRS[0])
    selected(write("a.tsv", "en\tde", *rows))
    cells = [line.split("\t")[4:] for line in lines("out/dropped.tsv")[1:]]
    assert cells == [["'=1+1", ""], ["", '\'"@SUM(A1)"']]
