import hashlib
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from itertools import compress
from pathlib import Path
from threading import Thread

import pytest

from paratune.cleaning import langid
from paratune.cleaning.filters.encoding import EncodingFilter
from support import (
    EN_DE,
    attempt,
    dropped,
    lines,
    manifest,
    pairs,
    paratune,
    refusal,
    write,
    write_corpus,
)

GOOD = ("The dog runs across the street.", "Der Hund läuft über die Straße.")
FRENCH = ("The weather is very nice today.", "Il fait très beau aujourd'hui.")


def test_each_rule_is_counted_and_its_pairs_are_kept_aside():
    bad = [
        ("empty", ("Hello", " ")),
        ("too_long", ("word " * 251, "Wort " * 251)),
        ("ratio", ("Yes", "ja ja ja ja")),
        ("copied", ("Same text", "same  text")),
        ("duplicate", GOOD),
        ("held_out", ("a DEV sentence", "Etwas ganz anderes")),
        ("held_out", ("Something else", "Eine Paraphrase")),
    ]
    write_corpus("in", [GOOD, *(pair for _, pair in bad)])
    held_out = "--exclude", write_corpus("dev", [("A dev sentence", "Ein Satz")])
    held_out += "--exclude-text", write("p.de", "Eine Paraphrase")
    paratune("clean", "--data", "in", *EN_DE, "--no-langid", *held_out, "--out", "out")
    assert pairs("out") == [GOOD]
    rows = dropped("out")
    assert [(row["reason"], (row["en"], row["de"])) for row in rows] == bad
    assert (rows[2]["score"], rows[2]["line"]) == ("4", "4")
    counts = manifest("out")["counts"]
    assert (counts["read"], counts["kept"], counts["dropped"]["held_out"]) == (8, 1, 2)


@pytest.mark.parametrize(
    "target",
    [
        "我今天早上在公园里看到了一只很大的狗。",
        "今朝、公園でとても大きな犬を見ました。",
        "เช้านี้ฉันเห็นสุนัขตัวใหญ่มากในสวนสาธารณะ",
    ],
)
def test_defaults_suit_languages_without_spaces(target):
    write_corpus("in", [("I saw a very big dog in the park this morning.", target), ("Hi", target)])
    paratune("clean", "--data", "in", *EN_DE, "--no-langid", "--out", "out")
    assert [(row["reason"], row["line"]) for row in dropped("out")] == [("ratio", "2")]


@pytest.mark.parametrize("mistaken", ["latin-1", "cp1252"])
def test_mojibake_is_dropped(mistaken):
    sound = ["Die Tür bleibt offen.", "Il va à Paris.", "Это наш дом.", "It’s late.", "你好，世界"]
    garbled = [text.encode().decode(mistaken, "ignore") for text in sound]
    garbled += [
        "Die Tür ist schÃ¶n.",
        "Die T\ufffdr bleibt offen.",
        "Die Tür".encode().decode("mac-roman"),
        "Это".encode().decode("cp1251"),
    ]
    write_corpus("in", [("This is it.", text) for text in sound + garbled])
    paratune("clean", "--data", "in", *EN_DE, "--no-langid", "--out", "out")
    assert [target for _, target in pairs("out")] == sound
    assert manifest("out")["counts"]["dropped"] == {"encoding": len(garbled)}


def test_sound_text_that_is_valid_utf8_in_an_old_encoding_is_kept():
    sound = [
        *("„Viel Spaß“, rief sie.", "«A MINHA IRMÃ»", "Un café…»", "«\xa0Il est arrivé\xa0»"),
        *("QUEL ÉTÉ\xa0!", "Він і ВІРА їдуть.", "Всё, ВСЁ!", "PĚŠKY přes VÝŠKU", "NESCAFÉ® Gold"),
        *("SÃO JOÃO", "Größe: 3×½ m²", "L’été d’Émile", "“É” e “Å”", "KSIĄŻĘ ŁÓDŹ RÓŻA"),
    ]
    verdicts = EncodingFilter().judge([("a", text) for text in sound])
    assert list(compress(sound, (verdict.reason for verdict in verdicts))) == []


def test_a_damaged_test_set_never_lets_its_sentences_through_in_silence():
    command = "clean", "--data", write_corpus("in", [GOOD, FRENCH]), *EN_DE, "--no-langid"
    write("dev.tsv", "One\tEins", "Two\tZwei", f"{FRENCH[0]}\tDas Wetter\tist gut.")
    paratune(*command, "--exclude", "dev.tsv", "--out", "out")
    assert pairs("out") == [GOOD]
    assert "no sentences" in refusal(*command, "--exclude-text", write("e.de", ""), "--out", "x")


def test_fasttexts_identifier(data):
    write_corpus("in", [GOOD, FRENCH, GOOD[::-1]])
    model = "--langid-model", data / "models/lid.176.ftz"
    paratune("clean", "--data", "in", *EN_DE, *model, "--out", "out")
    assert pairs("out") == [GOOD]
    assert manifest("out")["counts"]["dropped"] == {"language": 2}
    languages = "--src-lang", "en", "--tgt-lang", "tlh"
    assert "--langid-text" in refusal(
        "clean", "--data", "in.en::in.de", *languages, *model, "--out", "x"
    )


def test_default_identifier_is_downloaded_once_and_checksummed(data, monkeypatch):
    real = (data / "models/lid.176.ftz").read_bytes()
    assert hashlib.sha256(real).hexdigest() == langid.DEFAULT_SHA256
    command = "clean", "--data", write_corpus("in", [GOOD, FRENCH]), *EN_DE, "--out"
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=".")) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("no_proxy", "*")
        monkeypatch.setattr(langid, "DEFAULT_URL", f"http://127.0.0.1:{server.server_port}/lid.ftz")
        Path("lid.ftz").write_bytes(real[:-1])
        assert "checksum" in attempt(*command, "cut").err
        Path("lid.ftz").write_bytes(real)
        paratune(*command, "first")
        server.shutdown()
    paratune(*command, "offline")
    assert pairs("offline") == [GOOD]


def test_identifier_trained_from_trusted_text_can_be_used_again(toy):
    trusted = [f"--langid-text={code}={toy.data}/trusted.{code}" for code in ("en", "de")]
    command = "clean", "--data", toy.data / "crawl", *EN_DE
    paratune(*command, *trusted, "--out", "out")
    labels = lines(toy.data / "crawl.labels")
    found = [labels[int(row["line"]) - 1] for row in dropped("out") if row["reason"] == "language"]
    assert found == ["swapped"] * labels.count("swapped")
    paratune(*command, "--langid-model", "out", "--out", "again")
    assert pairs("again") == pairs("out")


def test_bad_input(toy):
    command = "clean", *EN_DE, "--no-langid", "--out", "out", "--data"
    write("in.en", "a", "b", "c")
    assert "in.de: no such file" in refusal(*command, "in")
    write("in.de", "x", "y")
    assert "in.en has 3 lines but in.de has 2" in refusal(*command, "in")
    Path("in.de").write_bytes(b"x\n\xfc\nz\n")
    assert "in.de, line 2" in refusal(*command, "in")
    said = refusal(*command, "in.en::in.en")
    assert "No pair is left: 3 for having the same text on both sides (copied)." in said
    models = "--base-model", toy.base, "--tuned-model", toy.stranger
    assert "different vocabularies" in refusal(*command, toy.data / "trusted", *models)


@pytest.mark.parametrize("threshold", [0, 0.9])
def test_the_shortcut_spares_only_lines_that_fasttext_is_sure_of(data, threshold, monkeypatch):
    import fasttext

    from paratune.cleaning import langid_shortcut

    monkeypatch.setattr(langid_shortcut, "_CAPACITY", 3000)
    rows = lines(data / "noisy/paracrawl-v3.en-de.tsv")
    texts = [side for row in rows for side in row.split("\t")[2:4]]
    texts += ["", "  ", "und </s> this is English", "__label__de the dog and the cat"]
    model = fasttext.load_model(str(data / "models/lid.176.ftz"))
    shortcut, answers = (
        langid_shortcut.Shortcut(model),
        list(zip(*model.predict(texts), strict=True)),
    )
    for label in ("__label__de", "__label__en"):
        spared = shortcut.is_plain(texts, label, threshold)
        assert spared.sum() > 300
        for top, chance in compress(answers, spared):
            assert top == [label] and chance[0] >= max(threshold, 0.5)


def test_a_swapped_input_is_not_lost_among_sound_ones(data):
    corpora = "--data", write_corpus("a", [GOOD]), "--data", write_corpus("b", [GOOD[::-1]] * 20)
    options = *corpora, *EN_DE, "--langid-model", data / "models/lid.176.ftz"
    assert "100% of b is not en-de" in refusal("clean", *options, "--out", "out")


def test_undecodable_pairs_can_be_dropped_and_swapped_sides_are_named(data):
    Path("in.en").write_bytes(
        b"The dog is in the house.\nCaf\xe9 and tea\nDas ist ein Haus.\nDas ist gut.\n"
        + b"Das ist nicht so.\n"
    )
    write(
        "in.de",
        "Der Hund ist im Haus.",
        "Kaffee und Tee",
        "It is a house.",
        "It is good.",
        "It is not so.",
    )
    command = "clean", "--data", "in", *EN_DE, "--langid-model", data / "models/lid.176.ftz"
    assert "in.en, line 2" in refusal(*command, "--out", "out")
    assert "swapped?" in attempt(*command, "--drop-undecodable", "--out", "out").err
    assert manifest("out")["counts"]["dropped"] == {"encoding": 1, "language": 3}


@pytest.mark.long
def test_several_processes_judge_like_one(data):
    paratune("select", "--data", data / "train/multi30k/task1/val", *EN_DE, "--out", "dev")
    corpora = "--data", data / "train/tatoeba/tatoeba", "--data", "dev", "--exclude", "dev"
    options = *corpora, *corpora[:2], *EN_DE, "--langid-model", data / "models/lid.176.ftz"
    for threads in (1, 3):
        paratune("clean", *options, "--threads", threads, "--out", threads)
    assert {"language", "held_out", "duplicate"} <= manifest("3")["counts"]["dropped"].keys()
    assert manifest("3")["files"] == manifest("1")["files"]
