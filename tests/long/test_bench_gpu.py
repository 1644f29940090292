"""`make bench-gpu`, with a tiny model on the CPU."""

import importlib
import re
from pathlib import Path

import pytest

from paratune.engines.torch.transformer import TransformerState


@pytest.fixture
def gpu(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2])
    return importlib.import_module("benchmarks.gpu")


def test_it_checks_every_path_and_prints_every_rate(gpu, capsys):
    gpu.main(["--device", "cpu", "--tiny"])
    printed = capsys.readouterr().out
    assert printed.count("| ok |") == 9 and "FAILED" not in printed
    for work in ("beam 4", "sampling", "50-best", r"rescoring \(.*", "50-best with rescoring"):
        assert re.search(
            rf"^\| {work} \|.*\| [1-9][\d,]* \| [1-9][\d,]* \| [\d.]+ \|$", printed, re.M
        )
    assert re.search(r"Training: [1-9][\d,]* target tokens/s. That is [\d.]+% of", printed)


def test_it_fails_if_the_beams_get_each_others_states(gpu, capsys, monkeypatch):
    keep = TransformerState.keep
    monkeypatch.setattr(
        TransformerState, "keep", lambda self, rows, *rest: keep(self, rows.flip(0), *rest)
    )
    monkeypatch.setattr(gpu, "_training", lambda *_: True)
    with pytest.raises(SystemExit, match="differs from the CPU's"):
        gpu.main(["--device", "cpu", "--tiny"])
    assert re.search(r"4-best, torch.*FAILED", capsys.readouterr().out)


def test_without_a_card_it_says_why(gpu, monkeypatch):
    monkeypatch.setattr("paratune.engines.devices.hardware._driver", lambda: None)
    monkeypatch.setattr("torch.cuda.device_count", lambda: 0)
    with pytest.raises(SystemExit, match=r"cuda:0 is not available.*libcuda"):
        gpu.main([])
