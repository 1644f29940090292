"""`score` on test sets in other scripts and formats, and on references that would mislead."""

import json
from pathlib import Path

import pytest
import sacrebleu
from backports import zstd

from support import attempt, paratune, refusal, scores, write

CHINESE = ["今天早上的火车晚点了二十分钟。", "请把窗户关上，外面很冷。"]
OUTPUT = ["今天早上火车晚了二十分钟。", "请关上窗户，外面很冷。"]
GERMAN = ["Der Zug kam heute zu spät an.", "Bitte mach das große Fenster zu.", "Es ist sehr kalt."]


def sgml(path, kind, attributes, texts):
    segments = (f'<seg id="{n}">{text}</seg>' for n, text in enumerate(texts, 1))
    return write(path, f"<{kind} {attributes}>", '<doc docid="d">', *segments, f"</doc></{kind}>")


def json_lines(path, records):
    return write(path, *map(json.dumps, records))


def only_score(*arguments):
    (score,) = scores(*arguments).values()
    return score


def test_the_tokeniser_follows_the_language_wherever_it_is_recorded():
    output, plain = write("out", *OUTPUT), write("ref", *CHINESE)
    source = sgml("src.sgm", "srcset", 'srclang="en" trglang="zh"', ["a", "b"])
    languages = ({"translation": {"en": "a", "de": "b", "zh": text}} for text in CHINESE)
    expected = sacrebleu.corpus_bleu(OUTPUT, [CHINESE], tokenize="zh").score
    for options in [
        *(("--ref", plain, "--tgt-lang", code) for code in ("zho_Hans", "cmn", "Chinese", "zh-TW")),
        ("--ref", sgml("ref.sgm", "refset", 'srclang="any" trglang="zh"', CHINESE)),
        ("--ref", plain, "--src", source),
        ("--ref", json_lines("several.jsonl", languages), "--tgt-lang", "zh"),
    ]:
        assert only_score(output, *options) == pytest.approx(expected), options


def test_a_script_without_spaces_needs_its_language_only_for_word_metrics():
    command = "score", write("out", *OUTPUT), "--ref", write("ref", *CHINESE)
    assert "--tgt-lang" in refusal(*command)
    assert "--tgt-lang" in refusal(*command, "--metric", "ter")
    assert "without spaces" in attempt(*command, "--tokenize", "13a").err
    paratune(*command, "--metric", "chrf", "--out", "report")
    assert "Judged by" in Path("report/report.html").read_text()


def test_json_keys_and_tabs_are_not_scored_as_words():
    output = json_lines("out.jsonl", [{"id": n, "text": "ganz anders"} for n in range(3)])
    reference = json_lines("ref.jsonl", [{"id": n, "text": t} for n, t in enumerate(GERMAN)])
    assert only_score(output, "--ref", reference) == 0
    columns = [f"Etwas anderes steht hier.\t{text}" for text in GERMAN]
    write("out", *GERMAN)
    for name, cause in (("r.txt", "tabs"), ("r.tsv", "2 columns")):
        assert cause in refusal("score", "out", "--ref", write(name, *columns))
    assert only_score("out", "--ref", "r=r.tsv#1", "--ref", "r=r.tsv#2") == pytest.approx(100)


def test_lines_without_ids_are_never_put_in_a_guessed_order():
    records = [{"id": n, "text": text} for n, text in enumerate(GERMAN)]
    output, reference = json_lines("out.jsonl", records), json_lines("ref.jsonl", records[::-1])
    assert only_score(output, "--ref", reference) == pytest.approx(100)
    command = output, write("plain", *GERMAN), "--ref", reference
    assert "plain has no ids" in refusal("score", *command)
    source = json_lines("src.jsonl", [{"id": n, "text": "a"} for n in range(3)])
    assert list(scores(*command, "--src", source).values()) == pytest.approx([100, 100])


def test_a_blank_reference_is_refused_and_a_partly_blank_one_is_reported():
    output = write("out", *GERMAN)
    assert "only blank lines" in refusal("score", output, "--ref", write("blank", "", " ", ""))
    outcome = attempt("score", output, "--ref", write("gap", GERMAN[0], "", GERMAN[2]))
    assert outcome.code == 0 and "blank in 1 of its 3 segments, first in line 2" in outcome.err


def test_sixty_million_lines_are_refused_unread():
    Path("huge.zst").write_bytes(zstd.compress(b"a\n" * 1_000_000) * 60)
    one = write("one", "a")
    assert "huge.zst has over" in refusal("score", "huge.zst", "--ref", one)
    assert "huge.zst has over" in refusal("score", one, "--ref", "huge.zst")
