"""Training in several processes under torchrun, on one node and on two."""

import os
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest

from support import EN_DE, attempt, manifest, paratune, records, refusal, spawn, wait_until


@pytest.fixture
def command(toy):
    # Three batches make an update, so each process gets a whole one and half of another.
    options = "--dropout", 0, "--accumulate", 3, "--batch-tokens", 200, "--save-every", 0
    return "finetune", "--model", toy.base, "--data", toy.data / "trusted", *options


def assert_alike(toy, one, other):
    start, first, second = (
        np.load(f"{name}/model.npz")["decoder_l1_ffn_W1"] for name in (toy.base, one, other)
    )
    assert abs(first - second).mean() < abs(first - start).mean() / 1000
    for expected, found in zip(*(records(f"{n}/history.jsonl") for n in (one, other)), strict=True):
        assert found["pairs"] == expected["pairs"]
        if expected["step"]:  # The starting model has no training loss.
            assert found["train_loss"] == pytest.approx(expected["train_loss"], rel=1e-4)


def saves(folder):
    return [path.stat().st_mtime_ns for path in Path(folder).glob(".partial/*/training.state")]


def children(pid):
    return list(map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split()))


def test_two_ranks_train_what_one_does_and_stop_when_it_would(toy, command):
    command += "--dev", toy.data / "dev-deen", "--validate-every", 2, "--patience", 1
    paratune(*command, "--out", "one")
    outcome = attempt(*command, "--device", "cpu,cpu", "--out", "two")
    assert outcome.code == 0 and outcome.err.count("Step 2: ") == 1, outcome.err
    assert manifest("two")["engines"][0]["device"] == "2 x cpu"
    assert manifest("two")["counts"] == manifest("one")["counts"]
    assert_alike(toy, "one", "two")


def test_two_nodes_outlive_a_rank_that_is_killed_and_one_node_finishes(toy, command):
    command += "--max-steps", 40
    paratune(*command, "--out", "one")

    def node(rank):
        nodes = "--nodes", 2, "--node-rank", rank, "--node-address", "127.0.0.1"
        return spawn(*command, *nodes, "--out", "two", stderr=subprocess.PIPE, text=True)

    nodes = [node(0), node(1)]
    try:
        wait_until(lambda: saves("two"))
        (torchrun,) = children(nodes[1].pid)
        os.kill(*children(torchrun), signal.SIGKILL)  # The kernel does so when memory runs out.
        assert "ran out of memory" in nodes[1].communicate()[1] and nodes[1].returncode == 1
        nodes[1], earlier = node(1), saves("two")
        wait_until(lambda: saves("two") != earlier)
        nodes[1].terminate()
        assert nodes[1].wait() == 143 and nodes[0].poll() is None
        nodes[0].terminate()
        assert "Resuming after step" in nodes[0].communicate()[1] and nodes[0].returncode == 143
    finally:
        for each in nodes:
            each.kill()
            each.wait()
            each.stderr.close()
    paratune(*command, "--out", "two")
    assert 1 < manifest("two")["counts"]["resumed_at_step"] < 40
    assert_alike(toy, "one", "two")
    paratune(*command, "--nodes", 2, "--node-rank", 1, "--out", "two")  # A latecomer just leaves.


def test_impossible_nodes_are_refused(command):
    assert "below --nodes" in refusal(*command, "--node-rank", 1, "--out", "out")
    assert "Only torch" in refusal(*command, "--nodes", 2, "--engine", "marian", "--out", "out")


@pytest.mark.parametrize("device", ["cpu", "cpu,cpu"])
def test_a_lack_of_memory_is_named_and_leaves_the_folder_free(toy, device):
    huge = "--feed-forward", 10**13, "--max-steps", 1, "--device", device
    outcome = attempt("train", *toy.training("dev-ende"), *EN_DE, *huge, "--out", "out")
    assert outcome.code == 1 and "too little memory for the model" in outcome.err
    assert "Traceback" not in outcome.err and not Path("out").exists()
