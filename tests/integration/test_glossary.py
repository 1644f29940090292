"""A glossary from the command line, with a real model."""

import json

from support import lines, paratune, refusal, scores, write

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
