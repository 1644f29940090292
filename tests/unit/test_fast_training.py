"""The packed and compiled way to a gradient, against the plain one."""

import numpy as np
import pytest
import torch

from paratune.engines.learning import Learning, Update
from paratune.engines.marian_format.architecture import Architecture
from paratune.engines.torch import packed
from paratune.engines.torch.device import TorchDevice
from paratune.engines.torch.gradients import Gradients, logger
from paratune.engines.torch.packed import pack
from paratune.engines.torch.transformer import Transformer

CPU = TorchDevice(torch.device("cpu"), torch.float32)


def random_pairs(count, mean, seed=0):
    generator = np.random.default_rng(seed)
    lengths = generator.gamma(3, mean / 3, (count, 1)) * generator.normal(1, 0.15, (count, 2))
    return [[generator.integers(20, size=n) for n in side] for side in lengths.astype(int).T + 2]


def gradient(fast_path, pre_norm=False):
    """Returns an update's loss and gradients, and whether the fast path is still in use."""
    torch.manual_seed(1)
    network = Transformer.initialised(Architecture(8, 16, 2, 2, 2, pre_norm=pre_norm), (20, 20))
    gradients = Gradients(network, CPU, Learning(1, 1, 0, 0, 0.1, 0, 1, 60, fast_path))
    too_long = [np.arange(70) % 20], [np.arange(5)]
    loss = gradients.add(gradients.prepare(Update([random_pairs(110, 10), too_long], 1000)))
    return [loss, *(each.grad for each in network.parameters())], bool(gradients.fast)


@pytest.fixture
def uncompiled(monkeypatch):
    monkeypatch.setattr(torch, "compile", lambda function, **_: function)


@pytest.fixture
def warnings(monkeypatch):
    said = []
    monkeypatch.setattr(logger, "warning", lambda text, *values: said.append(text % values))
    return said


def test_packing_keeps_every_pair_and_wastes_little():
    sources, targets = random_pairs(4000, 30)
    rows = pack(sources, targets, 320)
    found = [
        tuple(tuple(ids[pairs == pair]) for ids, _, pairs in row)
        for row in rows
        for pair in set(row[0, 2]) - {0}
    ]
    assert sorted(found) == sorted(zip(map(tuple, sources), map(tuple, targets), strict=True))
    assert (rows[:, :, 2] > 0).mean() > 0.93


def test_the_compiled_path_has_the_plain_gradient_and_one_graph_for_a_shape(monkeypatch):
    graphs = []

    def record(graph, _inputs):
        graphs.append(graph)
        return graph

    def compile_whole(function, **options):
        return compile(function, **options | {"backend": record, "fullgraph": True})

    compile = torch.compile
    monkeypatch.setattr(torch, "compile", compile_whole)
    monkeypatch.setattr(packed, "_ROWS", (4,))
    found, is_fast = gradient("on")
    # The layers are traced with dropout off for the check, and then with it on. The loss is once.
    assert is_fast and len(graphs) == 5
    torch.testing.assert_close(found, gradient("off")[0], rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("most_rows", [64, 4, 0])
def test_too_little_memory_leads_to_smaller_shapes(uncompiled, monkeypatch, most_rows):
    output_loss, heights = packed._output_loss, set()

    def in_little_memory(states, *others):
        if len(states) > most_rows:
            raise torch.OutOfMemoryError
        heights.add(len(states))
        return output_loss(states, *others)

    monkeypatch.setattr(packed, "_output_loss", in_little_memory)
    found, is_fast = gradient("on", pre_norm=True)
    assert is_fast == bool(most_rows) and heights == {h for h in (16, 4) if h <= most_rows}
    torch.testing.assert_close(found, gradient("off", pre_norm=True)[0], rtol=1e-4, atol=1e-5)


def leaking_mask(queries, keys):
    return torch.ones(len(queries), 1, queries.shape[1], keys.shape[1], dtype=torch.bool)


def failing_after_a_batch(queries, keys, same_pair=packed._same_pair):
    if len(queries) == 4 and failing_after_a_batch.has_begun:
        raise RuntimeError("no C compiler")
    failing_after_a_batch.has_begun |= len(queries) == 16
    return same_pair(queries, keys)


@pytest.mark.parametrize(
    ("fault", "reason"), [(leaking_mask, "differs"), (failing_after_a_batch, "no C compiler")]
)
def test_a_faulty_fast_path_is_given_up(uncompiled, warnings, monkeypatch, fault, reason):
    fault.has_begun = False
    monkeypatch.setattr(packed, "_same_pair", fault)
    found, is_fast = gradient("on")
    assert not is_fast and len(warnings) == 1 and reason in warnings[0]
    torch.testing.assert_close(found, gradient("off")[0])
