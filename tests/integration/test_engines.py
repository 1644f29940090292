"""One checkpoint in torch, CTranslate2 and real Marian."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import sentencepiece
import torch
import yaml

from paratune.engines.loading import open_scorer
from paratune.engines.models import Model
from paratune.engines.protocols import Runtime
from paratune.engines.torch.transformer import Transformer
from paratune.text.languages import Languages
from support import EN_DE, attempt, lines, manifest, paratune, records, refusal, write

ENGINES = ("torch", "ctranslate2", "marian")


@pytest.fixture
def pairs(toy):
    sides = (lines(toy.data / f"test-ende.{code}")[:25] for code in ("en", "de"))
    return [*zip(*sides, strict=True), ("", "Leer."), ("Empty.", ""), ("a ||| </s>\tb", "猫 <unk>")]


def logprobs(model, engine, pairs, languages=None):
    scorer = open_scorer(Model(str(model)), Runtime(engine), languages)
    return [found.logprob for found in scorer.score(pairs)]


def assert_engines_agree(model, pairs):
    expected = logprobs(model, "marian", pairs)
    for engine in ENGINES[:2]:
        assert logprobs(model, engine, pairs) == pytest.approx(expected, abs=1e-3), engine


def pymarian(*arguments):
    command = [
        sys.executable,
        "-m",
        "pymarian",
        *map(str, arguments),
        "--cpu-threads",
        "1",
        "-w",
        "64",
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-2000:]
    return done.stdout


def train_with_marian_alone(corpus, vocabularies, *options):
    Path("own").mkdir(exist_ok=True)
    pymarian(
        *("train", "--model", "own/final.npz", "--train-sets", f"{corpus}.en", f"{corpus}.de"),
        *("--vocabs", *vocabularies, "--after", "40u", "--mini-batch", 8, "--learn-rate", 0.003),
        *("--dim-emb", 16, "--transformer-dim-ffn", 32, "--transformer-heads", 2, "--seed", 1),
        *("--enc-depth", 2, "--dec-depth", 1, *options),
    )


def test_a_torch_model_scores_alike_in_all_engines(marian, toy, pairs):
    assert_engines_agree(toy.tuned, pairs)


@pytest.mark.long
def test_a_marian_model_scores_alike_in_all_engines(marian, toy, pairs):
    options = "--max-steps", 60, "--batch-tokens", 300, "--engine", "marian"
    paratune("train", *toy.training(), *EN_DE, *options, "--out", "model")
    assert_engines_agree("model", pairs)


@pytest.mark.parametrize(
    "options",
    [
        ["--tied-embeddings-all"],
        ["--tied-embeddings-src", "--transformer-ffn-activation", "relu"],
        ["--tied-embeddings", "--transformer-preprocess", "n", "--transformer-postprocess", "da",
         "--transformer-postprocess-top", "n"],
    ],
    ids=["swish", "own output layer", "pre-norm"],
)  # fmt: skip
@pytest.mark.long
def test_models_from_marian_itself(marian, toy, pairs, options):
    Path("own").mkdir()
    vocabulary = shutil.copy(toy.vocab / "vocab.spm", "own/vocab.spm")
    train_with_marian_alone(
        toy.data / "trusted", [vocabulary] * 2, "--type", "transformer", *options
    )
    assert_engines_agree("own", pairs)
    # Marian's own reading of the text is the oracle for ours.
    texts = [
        write(name, *side) for name, side in zip("st", zip(*pairs[:25], strict=True), strict=True)
    ]
    printed = pymarian("score", "-m", "own/final.npz", "-v", vocabulary, vocabulary, "-t", *texts)
    expected = list(map(float, printed.split()))
    assert logprobs("own", "torch", pairs[:25]) == pytest.approx(expected, abs=1e-3)


def opus_mt_table(name, pieces):
    """Writes a table as OPUS-MT's recipes do: quoted by sed, dumped by PyYAML, or as a list."""
    if name.endswith(".vocab"):
        return write(name, "<unk>", "<s>", "</s>", *pieces, ">>deu<<")
    entries = sorted({"<unk>", "<s>", "</s>", "null", ">>deu<<", ">>pob<<", *pieces})
    if "src" in name or "trg" in name:  # Two pieces that differ only in a space leave a gap.
        ids = {piece: number + (number > 3) for number, piece in enumerate(entries)}
        return write(name, yaml.safe_dump(ids, allow_unicode=True))
    entries = sorted({*entries, "\x7f", "\x85", "a\x85", "\x92s", "\x03", "\u2028", "\ufffe"})
    quoted = (piece.replace("\\", "\\\\").replace('"', '\\"') for piece in entries)
    return write(name, *(f'"{piece}": {number}' for number, piece in enumerate(quoted)))


@pytest.mark.parametrize(
    "tables", [["vocab.yml"], ["src.vocab.yml", "trg.vocab.yml"], ["src.vocab", "trg.vocab"]]
)
@pytest.mark.long
def test_vocabularies_as_opus_mt_ships_them(marian, toy, pairs, tables):
    Path("own").mkdir()
    pieces = {}
    for code, side, size, tag in (("en", "source", 120, ">>deu<< "), ("de", "target", 150, "")):
        text = lines(toy.data / f"trusted.{code}")
        with Path(f"own/{side}.spm").open("wb") as file:
            sentencepiece.SentencePieceTrainer.train(
                sentence_iterator=iter(text), model_writer=file, vocab_size=size, minloglevel=2
            )
        split = sentencepiece.SentencePieceProcessor(f"own/{side}.spm").encode(text, out_type=str)
        write(f"split.{code}", *(tag + " ".join(line) for line in split))
        pieces[code] = sorted({piece for line in split for piece in line})
    if len(tables) == 1:
        vocabularies = [opus_mt_table("own/opus.vocab.yml", pieces["en"] + pieces["de"])] * 2
    else:  # The source's </s> gets another id than the target's.
        sides = ["!!", *pieces["en"]], pieces["de"]
        vocabularies = [
            opus_mt_table(f"own/opus.{t}", p) for t, p in zip(tables, sides, strict=True)
        ]
    train_with_marian_alone("split", vocabularies, "--type", "transformer")
    assert_engines_agree("own", pairs)
    printed = pymarian(
        "score", "-m", "own/final.npz", "-v", *vocabularies, "-t", "split.en", "split.de"
    )
    raw = list(zip(*(lines(toy.data / f"trusted.{c}")[:20] for c in ("en", "de")), strict=True))
    expected = pytest.approx(list(map(float, printed.split()))[:20], abs=1e-3)
    assert logprobs("own", "torch", [(f">>deu<< {s}", t) for s, t in raw]) == expected
    assert logprobs("own", "torch", raw, Languages("en", "German")) == expected

    options = "--learning-rate", 0.02, "--warmup", 0, "--batch-tokens", 200, "--out", "tuned"
    paratune("finetune", "--model", "own", "--data", toy.data / "dev-ende", *EN_DE, *options)
    assert_engines_agree("tuned", pairs)
    command = "decode", "--model", "tuned", "--input", write("in", pairs[0][0]), "--nbest", 8
    for engine in ENGINES:
        texts = [
            c["text"] for c in json.loads(paratune(*command, "--engine", engine))["candidates"]
        ]
        assert any(texts) and not re.search("▁|</s>|<unk>", "".join(texts)), engine


@pytest.mark.long
def test_what_only_marian_runs_goes_to_marian_or_is_refused_by_name(marian, toy):
    Path("own").mkdir()
    vocabulary = shutil.copy(toy.vocab / "vocab.spm", "own/vocab.spm")
    options = "--type", "transformer", "--transformer-decoder-autoreg", "average-attention"
    train_with_marian_alone(toy.data / "trusted", [vocabulary] * 2, *options)
    command = "decode", "--model", "own", "--input", write("in", "A man."), "--out", "out"
    assert "'average-attention', which only --engine marian" in refusal(
        *command, "--engine", "torch"
    )
    assert "Marian is not installed" in refusal(*command, "--marian", "/no/such/marian")
    paratune(*command)
    assert manifest("out")["engines"][0]["engine"] == "marian"


@pytest.mark.parametrize("engine", ENGINES[1:])
def test_decoding_agrees_with_torch(marian, toy, pairs, engine):
    source = write("in", *(source for source, _ in pairs))
    for name in ("torch", engine):
        options = "--input", source, "--nbest", 8, "--engine", name, "--out", name
        paratune("decode", "--model", toy.tuned, *options)
    ours, theirs = (
        [e["candidates"] for e in records(f"{n}/nbest.jsonl")] for n in ("torch", engine)
    )
    same = [(a[0], b[0]) for a, b in zip(ours, theirs, strict=True) if a[0]["text"] == b[0]["text"]]
    assert len(same) >= len(pairs) - 3 and len(theirs[0]) > 5
    for a, b in same[:20]:
        assert a["features"] == pytest.approx(b["features"], abs=0.02)


@pytest.mark.parametrize("engine", ENGINES[1:])
def test_sampling_varies(marian, toy, pairs, engine):
    command = "decode", "--model", toy.tuned, "--input", write("in", *[pairs[0][0]] * 30)
    command += "--engine", engine, "--sampling"
    assert len(set(paratune(*command).splitlines())) > 5
    assert len(set(paratune(*command, "--top-k", 1).splitlines())) == 1
    assert "Only torch" in refusal(*command, "--shards", 2, "--out", "out")


def test_marian_averages_an_ensemble_as_torch_does(marian, toy, pairs):
    command = "decode", "--model", toy.tuned, "--model", toy.base, "--nbest", 4
    command += "--input", write("in", pairs[0][0])
    ours, theirs = (json.loads(paratune(*command, "--engine", e)) for e in ("torch", "marian"))
    best = ours["candidates"][0]
    assert theirs["candidates"][0] == best | {"features": pytest.approx(best["features"], abs=1e-3)}
    assert "no ensembles" in refusal(*command, "--engine", "ctranslate2")


@pytest.mark.parametrize(
    ("options", "engine", "precision"),
    [
        ([], "ctranslate2", "float32"),
        (["--threads", 2, "--beam", 1], "ctranslate2", "float32"),
        (["--shards", 2], "ctranslate2", "float32"),
        (["--precision", "int8"], "ctranslate2", "int8"),
        (["--precision", "bfloat16"], "torch", "bfloat16"),
        (["--sampling"], "torch", "float32"),
    ],
)
def test_the_manifest_names_the_engine_that_was_chosen(toy, options, engine, precision):
    paratune(
        "decode", "--model", toy.tuned, "--input", write("in", "A man."), *options, "--out", "out"
    )
    assert manifest("out")["engines"] == [
        {"engine": engine, "precision": precision, "device": "cpu"}
    ]


def test_a_model_is_converted_once(toy):
    command = "decode", "--model", toy.tuned, "--input", write("in", "A man.")
    assert ["Converting" in attempt(*command).err for _ in range(2)] == [True, False]


@pytest.mark.long
def test_a_native_build_is_called_as_pymarian_is_and_its_abort_is_explained(
    marian, toy, monkeypatch
):
    # Real Marian behind the name of a native build, made to abort by a file that is missing.
    script = f'[ -z "$SPOIL" ] || rm source.ids\nexec {sys.executable} -m pymarian "$@"'
    Path(write("marian", "#!/bin/sh", script)).chmod(0o755)
    command = "decode", "--model", toy.tuned, "--input", write("in", "A man sees a car.")
    native = "--engine", "marian", "--marian", "./marian"
    assert paratune(*command, *native) == paratune(*command)
    monkeypatch.setenv("SPOIL", "1")
    outcome = attempt(*command, *native, "--out", "out")
    assert outcome.code == 1 and not Path("out").exists()
    assert "Marian failed to decode" in outcome.err and "source.ids" in outcome.err
    assert outcome.err.count("\n") == 1


@pytest.mark.long
def test_several_devices_and_a_full_one_give_the_same_translations(toy, pairs, monkeypatch):
    source = write("in", *lines(toy.data / "test-ende.en"))
    command = "decode", "--model", toy.tuned, "--input", source, "--engine", "torch"
    expected, encode, sizes = paratune(*command), Transformer.encode, []

    def cramped(self, source, real):
        sizes.append(len(source))
        if len(source) > room:
            raise torch.OutOfMemoryError("CUDA out of memory.")
        return encode(self, source, real)

    monkeypatch.setattr(Transformer, "encode", cramped)
    room = 10
    assert paratune(*command, "--device", "cpu,cpu") == expected
    assert max(sizes) > 4 * room
    room = 0
    assert "A single sentence does not fit" in attempt(*command).err


def test_ctranslate2_on_several_devices(toy):
    command = "decode", "--model", toy.tuned, "--input", toy.data / "test-ende.en"
    assert paratune(*command, "--device", "cpu,cpu") == paratune(*command)


def test_training_with_sentencepieces_own_special_ids(marian, toy, pairs):
    """By default spm_train makes <unk> 0 and </s> 2."""
    text = lines(toy.data / "trusted.en") + lines(toy.data / "trusted.de")
    with Path("own.spm").open("wb") as file:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(text), model_writer=file, vocab_size=150, minloglevel=2
        )
    options = "--data", toy.data / "dev-ende", "--vocab", "own.spm", "--preset", "tiny"
    paratune("train", *options, *EN_DE, "--max-steps", 3, "--batch-tokens", 200, "--out", "model")
    source, target = write("s", pairs[0][0]), write("t", pairs[0][1])
    printed = pymarian(
        "score", "-m", "model/model.npz", "-v", *["own.spm"] * 2, "-t", source, target
    )
    for engine in ENGINES[:2]:
        assert logprobs("model", engine, pairs[:1]) == pytest.approx([float(printed)], abs=1e-3)
