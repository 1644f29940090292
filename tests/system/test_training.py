import signal
from pathlib import Path

import numpy as np
import pytest

from support import (
    EN_DE,
    dropped,
    lines,
    manifest,
    paratune,
    records,
    refusal,
    scores,
    spawn,
    wait_until,
    write,
)


def bleu(model, source, reference):
    decode = "decode", "--model", model, "--input", source, "--engine", "torch"
    output = write("output", paratune(*decode).rstrip("\n"))
    (score,) = scores(output, "--ref", reference).values()
    return score


def weights(folder):
    return dict(np.load(f"{folder}/model.npz"))


def test_a_model_learns(toy):
    test = toy.data / "test-ende.en", toy.data / "test-ende.de"
    assert bleu(toy.stranger, *test) < 2
    assert bleu(toy.tuned, *test) > 60
    assert list(manifest(toy.tuned)["files"]) == ["history.jsonl", "model.npz", "vocab.spm"]


@pytest.mark.long
def test_cds_drops_the_planted_noise(toy):
    models = "--base-model", toy.base, "--tuned-model", toy.tuned
    paratune("clean", "--data", toy.data / "crawl", *EN_DE, "--no-langid", *models, "--out", "out")
    labels = lines(toy.data / "crawl.labels")
    cut = [labels[int(row["line"]) - 1] for row in dropped("out") if row["reason"] == "cds"]
    assert len(cut) == pytest.approx(0.3 * (len(cut) + manifest("out")["counts"]["kept"]), abs=1)
    assert cut.count("misaligned") > 0.9 * labels.count("misaligned")
    assert cut.count("scrambled") > 0.9 * labels.count("scrambled")
    assert cut.count("good") < 0.12 * labels.count("good")


@pytest.mark.parametrize("device", ["cpu", "cpu,cpu"])
@pytest.mark.long
def test_a_run_that_is_killed_twice_ends_like_an_unbroken_one(toy, device):
    command = "train", *toy.training(), *EN_DE, "--dev", toy.data / "dev-ende", "--accumulate", 2
    command += "--batch-tokens", 400, "--max-steps", 70, "--validate-every", 10, "--device", device
    paratune(*command, "--out", "unbroken")

    def last_save():
        return [path.stat().st_mtime_ns for path in Path().glob("broken/.partial/*/training.state")]

    for stop, code in ((signal.SIGKILL, -9), (signal.SIGTERM, 143)):
        earlier = last_save()
        process = spawn(*command, "--save-every", 0.5, "--out", "broken")
        wait_until(lambda earlier=earlier: last_save() != earlier)
        process.send_signal(stop)
        assert process.wait() == code
    assert "unfinished" in refusal("decode", "--model", "broken", "--input", write("in", "A man."))
    paratune(*command, "--out", "broken")
    assert 0 < manifest("broken")["counts"]["resumed_at_step"] < 70
    assert manifest("broken")["files"] == manifest("unbroken")["files"]


@pytest.mark.long
def test_the_checkpoint_is_chosen_by_bleu_on_the_given_reference(toy):
    # The reference is the output of step 10, so neither the start nor the last step is the best.
    source = write("dev.en", *lines(toy.data / "dev-ende.en")[:60])
    write("dev.de", *lines(toy.data / "dev-ende.de")[:60])
    command = "finetune", "--model", toy.base, "--data", toy.data / "dev-deen", "--epochs", 99
    command += "--exclude", "dev"
    paratune(*command, "--max-steps", 10, "--out", "early")
    reference = write("own", paratune("decode", "--model", "early", "--input", source).rstrip("\n"))
    command += "--dev", "dev", "--dev-ref", reference, "--select-by", "bleu", "--validate-every", 5
    paratune(*command, "--patience", 2, "--out", "out")
    history = [row["dev_bleu"] for row in records("out/history.jsonl")]
    assert history[0] < history[-3] == max(history) > history[-1]
    assert bleu("out", source, reference) == pytest.approx(max(history))


def test_seeds_and_warm_starts(toy):
    command = "train", *toy.training(), *EN_DE, "--max-steps", 1
    for name, options in {
        "a": [],
        "b": [],
        "c": ["--seed", 2],
        "warm": ["--init", toy.base],
    }.items():
        paratune(*command, *options, "--out", name)
    a, b, c, warm, base = (weights(name)["Wemb"] for name in ("a", "b", "c", "warm", toy.base))
    assert (a == b).all() and abs(a - c).max() > 0.1 and abs(warm - base).max() < 0.001
    assert "different vocabularies" in refusal(*command, "--init", toy.stranger, "--out", "out")


def test_a_run_with_one_validation_records_a_curve(toy):
    options = "--max-steps", 40, "--batch-tokens", 200, "--warmup", 5
    paratune("train", *toy.training("dev-ende"), *EN_DE, *options, "--out", "model")
    (row,) = records("model/history.jsonl")
    steps, losses = zip(*row["train_curve"], strict=True)
    assert steps == tuple(range(2, 41, 2)) and losses[0] > losses[-1] + 1
    assert np.mean(losses) == pytest.approx(row["train_loss"], rel=0.03)


def test_the_saved_weights_are_the_moving_average(toy):
    command = "finetune", "--model", toy.base, "--data", toy.data / "trusted", "--max-steps", 1
    paratune(*command, "--ema-decay", 0, "--out", "plain")
    paratune(*command, "--ema-decay", 0.1, "--out", "averaged")
    start, plain, averaged = (weights(name)["Wemb"] for name in (toy.base, "plain", "averaged"))
    assert abs(plain - start).max() > 1e-4
    np.testing.assert_allclose(averaged, 0.1 * start + 0.9 * plain, atol=2e-7)


@pytest.mark.long
def test_weights_and_oversampling_set_what_an_epoch_holds(toy):
    options = "--mono", toy.data / "mono.de", "--sample", 400, "--beam", 1, "--no-langid"
    paratune("backtranslate", "--model", toy.reverse, *options, "--out", "synthetic")
    synthetic = manifest("synthetic")["counts"]["kept"]
    command = (
        "finetune",
        "--model",
        toy.base,
        "--data",
        toy.data / "dev-ende",
        "--data",
        "synthetic",
    )
    paratune(*command, "--out", "matched")
    paratune(*command, "--no-oversample", "--weight", 0.5, "--weight", 2, "--out", "weighted")
    seen = [records(f"{name}/history.jsonl")[-1]["pairs"] for name in ("matched", "weighted")]
    assert synthetic > 150 and seen == [2 * synthetic, 75 + 2 * synthetic]


@pytest.mark.long
def test_bfloat16_learns_as_float32_does(toy):
    losses = []
    for precision in ("float32", "bfloat16"):
        options = "--max-steps", 15, "--batch-tokens", 300, "--precision", precision
        paratune("train", *toy.training(), *EN_DE, *options, "--warmup", 5, "--out", precision)
        losses.append(records(f"{precision}/history.jsonl")[-1]["train_loss"])
    assert losses[0] != losses[1] == pytest.approx(losses[0], rel=0.02)
