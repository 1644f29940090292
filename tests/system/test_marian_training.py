import signal

import pytest

from paratune.storage.locate import locate
from paratune.storage.output import recorded_progress
from support import EN_DE, manifest, paratune, records, spawn, wait_until

pytestmark = [pytest.mark.usefixtures("marian"), pytest.mark.long]


def dev_losses(folder):
    return {row["step"]: row["dev_loss"] for row in records(f"{folder}/history.jsonl")}


def test_it_learns_resumes_and_writes_what_torch_writes(toy):
    command = (
        "train",
        *toy.training(),
        *EN_DE,
        "--dev",
        toy.data / "dev-ende",
        "--batch-tokens",
        300,
    )
    command += "--max-steps", 240, "--validate-every", 80
    paratune(*command, "--out", "torch")
    command += "--engine", "marian"
    paratune(*command, "--out", "unbroken")
    assert manifest("unbroken")["files"].keys() == manifest("torch")["files"].keys()
    assert manifest("unbroken")["counts"] == manifest("torch")["counts"]
    losses = dev_losses("unbroken")
    assert losses[240] < losses[160] < losses[80] and losses[240] < 1.5 * dev_losses("torch")[240]

    process = spawn(*command, "--out", "broken")
    wait_until(
        lambda: any(p.activity == "training step" for p in recorded_progress(locate("broken")))
    )
    process.send_signal(signal.SIGTERM)
    assert process.wait() == 143
    paratune(*command, "--out", "broken")
    assert manifest("broken")["counts"]["resumed_at_step"] < 240
    assert dev_losses("broken") == pytest.approx(losses, rel=0.05)


def test_it_fine_tunes_a_torch_model_as_torch_does(toy):
    command = "finetune", "--model", toy.base, "--data", toy.data / "dev-deen", "--epochs", 6
    command += "--dev", toy.data / "test-deen", "--select-by", "bleu", "--validate-every", 12
    for engine in ("torch", "marian"):
        paratune(*command, "--engine", engine, "--out", engine)
    assert dev_losses("marian") == pytest.approx(dev_losses("torch"), rel=0.1)
    assert records("marian/history.jsonl")[-1]["dev_bleu"] > 45
