"""A glossary from the command line, with a real model."""

import json
from pathlib import Path

import pytest

import paratune as api
from support import lines, paratune, refusal, run_steps_here, scores, write

SOURCES = (
    "The doctor wants to use the old box.",
    "A woman hides a carpet today.",
    "A man sees a cat.",
)


def test_terms_are_used_or_listed_and_survive_reranking(toy):
    write("in.en", *SOURCES)
    # The model knows Arzt as well as Doktor, and can copy neither a new word nor a placeholder.
    write("terms.csv", "English,German,forbidden", "doctor,Arzt,Doktor", "carpet,Läufer,")
    decode = "decode", "--model", toy.tuned, "--input", "in.en"
    paratune(*decode, "--out", "plain")
    paratune(*decode, "--glossary", "terms.csv", "--out", "guided")
    plain, guided = lines("plain/translations.txt"), lines("guided/translations.txt")
    assert "Doktor" in plain[0] and "Arzt" in guided[0] and guided[1:] == plain[1:]
    assert lines("guided/flaws.tsv")[1:] == ["missing_term\t\t2\t(carpet: Läufer)"]

    found = scores("plain", "guided", "--src", "in.en", "--metric", "terms:terms.csv")
    assert {key[0]: score for key, score in found.items()} == {"plain": 0, "guided": 50}

    paratune(*decode, "--glossary", "terms.csv", "--nbest", 8, "--out", "list")
    candidates = json.loads(lines("list/nbest.jsonl")[0])["candidates"]
    assert "Doktor" in max(candidates, key=lambda each: each["features"]["decoder"])["text"]
    write("weights.json", '{"weights": {"decoder": 1}}')
    paratune("rerank", "apply", "--nbest", "list", "--weights", "weights.json", "--out", "picks")
    assert lines("picks/translations.txt")[0] == guided[0]


def test_a_faulty_glossary_is_refused_before_the_model_is_fetched():
    write("in.en", *SOURCES)
    write("terms.csv", "en,fr", "doctor,médecin")
    options = "--src-lang", "en", "--tgt-lang", "de", "--input", "in.en", "--glossary", "terms.csv"
    message = refusal("decode", "--model", "hf:google-t5/t5-small", *options)
    assert "has terms in en, fr, but is needed for en to de" in message


def test_the_metric_reads_what_decode_reads():
    Path("terms.tsv").write_bytes("Gerät\tdevice\n".encode("cp1252"))
    Path("in.de").write_bytes("Zwei Netzwerkgeräte\n".encode("cp1252"))
    options = "--src", "in.de", "--metric", "terms:terms.tsv", "--encoding", "cp1252"
    systems = write("right", "Two network devices"), write("wrong", "Two network gadgets")
    found = scores(*systems, *options, "--src-lang", "de", "--tgt-lang", "en")
    assert {key[0]: score for key, score in found.items()} == {"right": 100, "wrong": 0}


@pytest.mark.long
def test_the_tune_pipeline_makes_a_system_that_carries_both(toy):
    dev = [lines(toy.data / name)[:20] for name in ("dev-ende.en", "dev-paraphrased.de")]
    write("terms.csv", "doctor,Arzt")
    write("approved.tsv", f"{SOURCES[2]}\tApproved.", f"{dev[0][0]}\t{dev[1][0]}")
    settings = f"model={toy.tuned}", f"dev={write('dev.en', *dev[0])}", "nbest=4"
    settings += f"tune_on={write('dev.de', *dev[1])}", "glossary=terms.csv", "memory=approved.tsv"
    run_steps_here("tune", *(f"--set={each}" for each in settings), "--out", "run")
    assert "from_memory" not in Path("run/dev-nbest/nbest.jsonl").read_text()
    Path("terms.csv").unlink(), Path("approved.tsv").unlink()
    with_term, _, approved = api.load_model("run/system").translate(SOURCES)
    assert "Arzt" in with_term and approved == "Approved."
    other = "--glossary", write("other.csv", "doctor,Doktor"), "--input", write("in", SOURCES[0])
    assert "Doktor" in paratune("decode", "--model", "run/system", *other)
