"""What is peculiar to the files of published Hugging Face models, and to the hub."""

import json
import os
import shutil
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file, save_file

from hub_mock import go_offline, serving_hub
from paratune.engines.loading import open_codec, open_scorer
from paratune.engines.models import Model
from paratune.engines.protocols import Runtime
from paratune.errors import InputError
from paratune.text.languages import Languages
from published_models import (
    ENGLISH,
    GERMAN,
    m2m100,
    madlad,
    numbered,
    opus_mt,
    opus_mt_separate,
    oracle_logprob,
    write_json,
)
from support import EN_DE, attempt, manifest, paratune, refusal, write, write_corpus

PAIR = ENGLISH[0], GERMAN[0]
ENGINES = "torch", "ctranslate2"


def assert_scores_like(name, imitation):
    network, tokenizer, prefix = imitation
    expected = oracle_logprob(network, tokenizer, prefix + PAIR[0], PAIR[1])
    for engine in ENGINES:
        (found,) = open_scorer(Model(name), Runtime(engine), Languages("en", "de")).score([PAIR])
        assert found.logprob == pytest.approx(expected, abs=1e-3), engine


def decoding(name, *options):
    return "decode", "--model", name, *EN_DE, "--input", write("in", PAIR[0]), *options


def weights_of(folder):
    return torch.load(f"{folder}/pytorch_model.bin", weights_only=True)


@pytest.fixture
def hub(monkeypatch):
    with serving_hub(monkeypatch) as server:
        yield server


@pytest.mark.long
def test_an_upload_outdates_results_and_conversions_but_not_a_revision(hub, monkeypatch):
    old, new = m2m100("old"), m2m100("new", seed=2)
    commit = hub.upload("lab/m2m", "old")
    assert_scores_like("hf:lab/m2m", old)
    paratune(*decoding("hf:lab/m2m", "--out", "out"))
    assert manifest("out")["inputs"]["hf:lab/m2m"] == f"hf:lab/m2m@{commit}"

    hub.upload("lab/m2m", "new")
    assert_scores_like("hf:lab/m2m", new)
    assert attempt(*decoding("hf:lab/m2m", "--out", "out")).code == 2
    go_offline(monkeypatch)
    shutil.rmtree("cache")
    assert_scores_like("hf:lab/m2m", new)
    assert_scores_like(f"hf:lab/m2m@{commit}", old)
    assert "cannot be downloaded" in attempt(*decoding("hf:lab/m2m@never-fetched")).err


def test_a_downloaded_model_runs_at_once_when_the_hub_is_down(hub, monkeypatch):
    imitation = m2m100()
    hub.upload("lab/m2m", "model")
    assert_scores_like("hf:lab/m2m", imitation)
    hub.go_down()
    monkeypatch.setattr("time.sleep", lambda _: pytest.fail("A request is being retried."))
    assert_scores_like("hf:lab/m2m", imitation)


def test_a_revision_is_converted_by_its_own_configuration(hub):
    opus_mt("main")
    hub.upload("lab/model", "main")
    other = madlad("other")
    torch.save({}, "other/pytorch_model.bin")
    hub.upload("lab/model", "other", "refs/pr/1")
    assert_scores_like("hf:lab/model@refs/pr/1", other)
    assert "pytorch_model.bin" not in hub.fetched
    assert "has no such revision" in refusal(*decoding("hf:lab/model@v2"))
    assert "neither a folder nor a model" in refusal(*decoding("hf:lab/none"))


class MakesAFolder:
    def __reduce__(self):
        return os.mkdir, ("ran",)


@pytest.mark.parametrize("engine", ENGINES)
def test_weights_that_hold_code_or_are_damaged_are_refused(engine):
    opus_mt()
    command, file = decoding("hf:model", "--engine", engine), Path("model/pytorch_model.bin")
    whole = file.read_bytes()
    torch.save(weights_of("model") | {"extra": MakesAFolder()}, file)
    assert "hold code" in refusal(*command) and not Path("ran").exists()
    for content in (whole[:5000], b"", b"version https://git-lfs.github.com/spec/v1\n"):
        file.write_bytes(content)
        assert "Git LFS" in refusal(*command)
    file.unlink()
    assert "neither model.safetensors nor pytorch_model.bin" in refusal(*command)


def test_opus_mts_stray_output_layer_is_ignored_with_a_warning():
    imitation, weights = opus_mt(), weights_of("model")
    weights["lm_head.weight"] = torch.randn_like(weights["lm_head.weight"])
    torch.save(weights, "model/pytorch_model.bin")
    assert "lm_head" in attempt(*decoding("hf:model")).err
    assert_scores_like("hf:model", imitation)

    config = json.loads(Path("model/config.json").read_text())
    write_json("model/config.json", config | {"tie_word_embeddings": False})
    imitation.network.lm_head.weight = torch.nn.Parameter(weights["lm_head.weight"].float())
    assert_scores_like("hf:model", imitation)


def test_other_weights_that_the_configuration_does_not_expect_are_named():
    imitation, weights = m2m100(), weights_of("model")
    assert "lm_head" not in attempt(*decoding("hf:model")).err
    head = imitation.network.lm_head.weight = torch.nn.Parameter(weights["lm_head.weight"] * 2)
    strays = {"lm_head.weight": head, "lm_head.bias": torch.ones(len(head))}
    torch.save(weights | strays, "model/pytorch_model.bin")
    warnings = attempt(*decoding("hf:model")).err
    assert "an lm_head of its own" in warnings and "no place for lm_head.bias" in warnings
    assert_scores_like("hf:model", imitation)


def test_fine_tuning_keeps_opus_mts_start_embedding_and_one_that_has_moved_is_used():
    imitation = opus_mt()
    options = "--data", write_corpus("data", [PAIR]), *EN_DE, "--learning-rate", 0.01, "--warmup", 0
    paratune("finetune", "--model", "hf:model", *options, "--epochs", 3, "--out", "tuned")
    embeddings = load_file("tuned/model.safetensors")["model.shared.weight"]
    assert not embeddings[-1].any()
    assert not torch.equal(embeddings[:-1], imitation.network.lm_head.weight[:-1])

    with torch.no_grad():  # This is what transformers' own trainer does to it.
        imitation.network.lm_head.weight[-1] = 0.5
    weights = {name: value.clone() for name, value in imitation.network.state_dict().items()}
    save_file(weights, "model/model.safetensors", {"format": "pt"})
    assert_scores_like("hf:model", imitation)


def test_an_upload_with_only_the_targets_vocabulary_is_refused():
    opus_mt()
    write_json("model/vocab.json", numbered(["<unk>", "<s>", "</s>", *"가나다", "<pad>"]))
    assert "vocab.json lacks" in refusal(*decoding("hf:model"))


@pytest.mark.parametrize(
    ("build", "tags"),
    [
        (opus_mt, {"pt-BR": ">>pob<<", "Brazilian Portuguese": ">>pob<<", "pt": ">>por<<",
                   "pt-PT": ">>por<<"}),
        (madlad, {"Dutch": "<2nl>", "tha_Thai": "<2th>", "zh-TW": "<2zh_Hant>", "zho_Hans": "<2zh>",
                  "fr-CA": "<2fr_CA>", "fr-BE": "<2fr>", "en-GB": "<2en>"}),
    ],
)  # fmt: skip
def test_a_target_language_finds_its_tag(build, tags):
    build()
    for language, tag in tags.items():
        codec = open_codec(Model("hf:model"), Languages("es", language))
        assert codec.source_pieces(codec.source_prefix())[-1] == tag


def test_a_lines_own_tag_replaces_that_of_the_target_language():
    opus_mt()
    codec = open_codec(Model("hf:model"), Languages("en", "de"))
    plain, tagged = map(codec.source_pieces, codec.sources([PAIR[0], f">>pob<< {PAIR[0]}"]))
    assert (plain[0], tagged[0]) == (">>deu<<", ">>pob<<") and plain[1:] == tagged[1:]


def test_madlad_reads_an_unknown_character_as_unknown_and_not_as_the_end():
    madlad()
    codec = open_codec(Model("hf:model"), Languages("en", "de"))
    (ids,) = codec.source_words(["A 猫 </s> sees"])
    assert codec.unknown in ids and codec.eos not in ids
    write("in", "A 猫 sees")
    options = "--model", "hf:model", *EN_DE, "--input", "in", "--no-protect"
    assert "猫" in attempt("decode", *options).err


@pytest.mark.parametrize("build", [madlad, m2m100, opus_mt_separate])
def test_a_fine_tuned_model_is_saved_with_all_that_it_computes_with(build):
    """MADLAD's output layer is not its embeddings, and it does not scale that layer's input."""
    imitation = build()
    options = "--data", write_corpus("data", [PAIR]), *EN_DE, "--learning-rate", 1e-9
    paratune("finetune", "--model", "hf:model", *options, "--out", "tuned")
    assert_scores_like("tuned", imitation)
    assert "lm_head" not in attempt(*decoding("tuned")).err


@pytest.mark.long
@pytest.mark.parametrize("engine", ENGINES)
def test_a_pair_beyond_the_models_positions_is_scored_whole(engine):
    opus_mt()
    codec = open_codec(Model("hf:model"), Languages("en", "de"))
    scorer = open_scorer(Model("hf:model"), Runtime(engine), Languages("en", "de"))
    times = codec.positions // max(map(len, codec.sources(PAIR[:1]) + codec.targets(PAIR[1:])))
    half = tuple(" ".join([side] * times) for side in PAIR)
    whole = tuple(f"{side} {side}" for side in half)
    assert codec.fits(*half) and not codec.fits(*whole)
    short, long, unspaced = scorer.score([half, whole, (PAIR[0], "e" * 900)])
    assert (long.logprob, long.tokens) == pytest.approx((2 * short.logprob, 2 * short.tokens))
    assert unspaced.tokens >= len(codec.target_words(["e" * 900])[0]) > codec.positions
    with pytest.raises(InputError, match="cannot hold"):
        codec.targets(["e" * 900])


@pytest.mark.long
def test_training_leaves_out_a_pair_beyond_the_models_positions():
    opus_mt()
    long = tuple(" ".join([side] * 40) for side in PAIR)
    data = write_corpus("data", [*zip(ENGLISH[1:4], GERMAN[1:4], strict=True), long])
    dev = write_corpus("dev", [tuple(f"{side} {side}" for side in long)])
    options = "--data", data, "--dev", dev, "--select-by", "loss", "--max-length", 4000
    paratune("finetune", "--model", "hf:model", *EN_DE, *options, "--out", "out")
    assert manifest("out")["counts"]["dropped"]["too_long"] == 1
    assert len({Path("out", n).stat().st_mode for n in ("config.json", "model.safetensors")}) == 1
