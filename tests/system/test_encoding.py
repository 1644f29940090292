"""`encode`, and training on what it writes."""

import shutil
from pathlib import Path
from unicodedata import normalize
from unittest import mock

import pytest

from paratune.errors import InputError
from support import EN_DE, attempt, lines, manifest, paratune, refusal, write, write_corpus

DE_EN = "--src-lang", "de", "--tgt-lang", "en"
ENCODING = "paratune.training.encoded.Encoder.encode"


@pytest.fixture
def text(toy, monkeypatch):
    """Has an empty pair, a long one and decomposed accents, and fills several chunks."""
    monkeypatch.setattr("paratune.training.encoded._CHUNK", 16)
    pairs = list(zip(*(lines(toy.data / f"dev-ende.{s}")[:60] for s in ("en", "de")), strict=True))
    pairs[3:3] = ("A man.", ""), ("~ " * 140, "Mann"), ("Big.", normalize("NFD", "für Bär"))
    return write_corpus("text", pairs)


def encode(toy, data, *options):
    paratune("encode", "--data", data, "--vocab", toy.vocab, *EN_DE, *options)


def training(toy, data, *options):
    options += "--vocab", toy.vocab, "--preset", "tiny", "--epochs", 1
    return "train", "--data", data, *options


@pytest.mark.parametrize(
    "options", [EN_DE, DE_EN, (*DE_EN, "--max-length", 12), (*EN_DE, "--max-length", 400)]
)
def test_ids_train_the_same_model_as_their_text_without_encoding_it(toy, text, options):
    encode(toy, text, "--out", "ids")
    paratune(*training(toy, text, *options), "--out", "from-text")
    with mock.patch(ENCODING, side_effect=AssertionError):
        paratune(*training(toy, "ids", *options), "--out", "from-ids")
    for part in ("files", "counts"):
        assert manifest("from-ids")[part] == manifest("from-text")[part]
    counts = manifest("from-ids")["counts"]
    assert counts["read"] == 63 and bool(counts["dropped"]["too_long"]) == (400 not in options)


@pytest.mark.parametrize("limit", [256, 400])
def test_dev_and_test_sentences_are_never_trained_on(toy, text, limit):
    pairs = list(zip(lines("text.en"), lines("text.de"), strict=True))
    write_corpus("dev", [(pairs[0][0].upper(), "Anders."), ("Other.", pairs[9][1][:-1] + " .")])
    write("paraphrased.de", pairs[10][1], "Noch anders.")
    write("test.en", pairs[4][0], pairs[62][0])  # The first is too long for the usual limit.
    write_corpus("rest", [pair for n, pair in enumerate(pairs) if n not in (0, 4, 9, 10, 62)])
    encode(toy, text, "--out", "ids")
    options = *EN_DE, "--max-length", limit, "--dev", "dev", "--dev-ref", "paraphrased.de"
    for data in ("rest", "text", "ids"):
        paratune(*training(toy, data, *options), "--exclude-text", "test.en", "--out", f"m-{data}")
        assert manifest(f"m-{data}")["files"] == manifest("m-rest")["files"]
        assert manifest(f"m-{data}")["counts"]["dropped"]["held_out"] == 5 * (data != "rest")
    assert "nothing is left" in refusal(*training(toy, "dev", *options), "--out", "out")


def test_shards_give_the_same_files(toy, text):
    encode(toy, text, "--out", "whole")
    for shard in range(3):
        encode(toy, text, "--shards", 3, "--shard", shard, "--out", "parts")
    with mock.patch(ENCODING, side_effect=AssertionError):
        encode(toy, text, "--shards", 3, "--out", "parts")
    assert manifest("parts")["files"] == manifest("whole")["files"]


@pytest.mark.parametrize("resumed_on", ["corpus", "ids"])
def test_a_training_that_began_on_text_resumes_without_encoding(toy, text, resumed_on):
    paratune("select", "--data", text, *EN_DE, "--out", "corpus")
    encode(toy, "corpus", "--out", "ids")
    options = *EN_DE, "--save-every", 0, "--out", "model"
    with mock.patch("paratune.training.loop.Loop._validate", side_effect=InputError("cut off")):
        assert "cut off" in attempt(*training(toy, "corpus", *options)).err
    with mock.patch(ENCODING, side_effect=AssertionError):
        paratune(*training(toy, resumed_on, *options))
    assert manifest("model")["counts"]["resumed_at_step"] > 0


def test_ids_that_do_not_suit_the_model_are_refused(toy, text):
    encode(toy, text, "--out", "ids")
    tuning = "finetune", "--data", "ids", "--out", "out", "--model"
    assert "another vocabulary" in refusal(*tuning, toy.stranger)
    french = training(toy, "ids", "--src-lang", "en", "--tgt-lang", "fr", "--out", "out")
    assert "holds en-de pairs" in refusal(*french)
    assert "--vocab" in refusal("train", "--data", "ids", *EN_DE, "--epochs", 1, "--out", "out")
    twice = "--data", text, "--data", text, "--vocab", toy.vocab, *EN_DE
    assert "one --data" in refusal("encode", *twice, "--out", "out")
    shutil.copy("ids/index.bin", "ids/ids.bin")
    assert "checksum" in refusal(*tuning, toy.base)
    Path("ids/ids.bin").unlink()
    assert "ids.bin" in refusal(*tuning, toy.base)
