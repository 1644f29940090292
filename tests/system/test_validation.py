"""What selects a checkpoint, and what a run survives."""

from pathlib import Path

import numpy as np
import pytest
import sacrebleu
import torch

from learned_models import tiny_comet
from paratune.engines.protocols import Runtime
from paratune.engines.torch.device import TorchDevice
from paratune.engines.torch.learner import TorchLearner
from paratune.engines.torch.transformer import Transformer
from support import (
    attempt,
    lines,
    manifest,
    paratune,
    records,
    refusal,
    scores,
    write,
    write_corpus,
)


@pytest.fixture
def finetuning(toy):
    return "finetune", "--model", toy.base, "--data", toy.data / "dev-deen", "--batch-tokens", 300


@pytest.mark.long
def test_a_metric_where_lower_is_better_keeps_the_lowest_checkpoint(toy, finetuning):
    # Fine-tuning moves the output away from the base model's own, so TER rises.
    write("dev.en", *lines(toy.data / "dev-ende.en")[:30])
    decode = "decode", "--input", "dev.en", "--engine", "torch", "--model"
    write("dev.de", *paratune(*decode, toy.base).splitlines())
    options = "--dev", "dev", "--select-by", "ter", "--validate-every", 4, "--max-steps", 16
    paratune(*finetuning, *options, "--out", "out")
    history = [row["dev_ter"] for row in records("out/history.jsonl")]
    kept = sacrebleu.corpus_ter(paratune(*decode, "out").splitlines(), [lines("dev.de")])
    assert kept.score == pytest.approx(min(history)) and history[-1] > min(history)


def test_a_learned_metric_selects_by_what_score_gives(toy, finetuning):
    metric = tiny_comet(Path("comet"))
    for code in ("en", "de"):
        write(f"dev.{code}", *lines(toy.data / f"dev-ende.{code}")[:8])
    options = "--dev", "dev", "--select-by", metric, "--validate-every", 4, "--max-steps", 12
    paratune(*finetuning, *options, "--out", "out")
    paratune("decode", "--model", "out", "--input", "dev.en", "--engine", "torch", "--out", "kept")
    (kept,) = scores("kept", "--src", "dev.en", "--ref", "dev.de", "--metric", metric).values()
    history = [row["dev_comet"] for row in records("out/history.jsonl")]
    assert kept == pytest.approx(max(history), abs=1e-4) and len(set(history)) > 1


@pytest.mark.parametrize("language", ["cmn_Hans", "tgt"])
def test_chinese_is_never_selected_by_words_between_spaces(language):
    write("c.tsv", "a small dog\t一只很小的狗")
    write("dev.tsv", "a small small dog\t一只很小的猫")
    command = "train", "--data", "c.tsv", "--dev", "dev.tsv", "--select-by", "bleu"
    command += "--preset", "tiny", "--max-steps", 40, "--warmup", 10, "--out", "out"
    command += "--src-lang", "en", "--tgt-lang", language
    if language == "tgt":
        assert "script without spaces" in refusal(*command)
    else:
        paratune(*command)
        expected = sacrebleu.corpus_bleu(["一只很小的狗"], [["一只很小的猫"]], tokenize="zh").score
        assert records("out/history.jsonl")[-1]["dev_bleu"] == pytest.approx(expected)


def test_a_bad_dev_set_or_criterion_is_refused_before_training(toy, finetuning):
    sources, targets = (lines(toy.data / f"dev-ende.{code}") for code in ("en", "de"))
    late = [targets[-1], *targets[:-1]]
    command = *finetuning, "--out", "out", "--dev"
    shifted = write_corpus("shifted", list(zip(sources, late, strict=True)))
    assert "one line too late" in refusal(*command, shifted)
    command += (toy.data / "dev-ende",)
    assert "one line too late" in refusal(*command, "--dev-ref", write("late", *late))
    assert "blank" in refusal(*command, "--dev-ref", write("blank", *[""] * len(late)))
    assert "Did you mean 'chrf'" in refusal(*command, "--select-by", "chrff")


def test_running_out_of_memory_costs_neither_the_result_nor_the_checkpoint(finetuning, monkeypatch):
    command = *finetuning, "--max-steps", 4, "--dropout", 0, "--save-every", 0
    paratune(*command, "--out", "roomy")
    loss = Transformer.loss

    def loss_in_little_memory(network, states, *arguments):
        saved = any(Path().glob("tight/.partial/**/training.state"))
        if len(states) > (0 if saved and is_taken else 100):
            raise torch.OutOfMemoryError
        return loss(network, states, *arguments)

    monkeypatch.setattr(Transformer, "loss", loss_in_little_memory)
    is_taken = True  # Another program takes all the memory after the first checkpoint.
    outcome = attempt(*command, "--out", "tight")
    assert outcome.code == 1 and "too little memory" in outcome.err
    is_taken = False
    paratune(*command, "--out", "tight")
    assert manifest("tight")["counts"]["resumed_at_step"] == 1
    roomy, tight = (np.load(f"{name}/model.npz")["Wemb"] for name in ("roomy", "tight"))
    np.testing.assert_allclose(tight, roomy, atol=1e-5)


@pytest.mark.parametrize("engine", ["torch", pytest.param("marian", marks=pytest.mark.long)])
def test_the_starting_model_competes(toy, engine, request):
    if engine == "marian":
        request.getfixturevalue("marian")
    pairs = list(zip(*(lines(toy.data / f"dev-ende.{s}")[:40] for s in ("en", "de")), strict=True))
    write_corpus("dev", pairs[:20])
    write_corpus("junk", [(source, "ja ja ja") for source, _ in pairs[20:]])
    options = "--data", "junk", "--dev", "dev", "--max-steps", 12, "--engine", engine
    outcome = attempt("finetune", "--model", toy.base, *options, "--out", "out")
    assert outcome.code == 0 and "its weights are kept" in outcome.err
    start, end = records("out/history.jsonl")
    assert start["step"] == manifest("out")["counts"]["best_step"] == 0
    assert start["dev_loss"] < end["dev_loss"]
    given, saved = np.load(toy.base / "model.npz"), np.load("out/model.npz")
    assert all(np.array_equal(given[name], saved[name]) for name in given if ":" not in name)


@pytest.mark.parametrize("spoilt", [[3], range(3, 13)])
def test_a_gradient_that_is_not_finite_never_reaches_the_weights(finetuning, monkeypatch, spoilt):
    update, seen = TorchLearner.update, []

    def spoiling(learner, planned, step):
        weights = list(learner._network.parameters())
        before = [each.detach().clone() for each in weights]
        # The loss stays finite, as it does when only a backward kernel fails.
        hook = weights[-1].register_hook(lambda grad: grad * (np.nan if step in spoilt else 1))
        update(learner, planned, step)
        hook.remove()
        seen.append(all(map(torch.equal, before, weights)))

    monkeypatch.setattr(TorchLearner, "update", spoiling)
    outcome = attempt(*finetuning, "--max-steps", 12, "--out", "out")
    assert seen == [step in spoilt for step in range(1, 13)]
    if len(spoilt) > 1:
        assert outcome.code == 1 and "diverged" in outcome.err
    else:
        assert manifest("out")["counts"]["skipped_steps"] == 1
        assert all(np.isfinite(array).all() for array in np.load("out/model.npz").values())


def test_cudnn_attention_is_never_used():
    torch.backends.cuda.enable_cudnn_sdp(True)
    TorchDevice.choose(Runtime())
    assert not torch.backends.cuda.cudnn_sdp_enabled()
