"""The fast paths of the torch engine, against the plainest way to compute the same."""

import itertools
from types import SimpleNamespace

import pytest
import torch
import torch.nn.functional as F

from paratune.engines.loading import open_scorer
from paratune.engines.marian_format.architecture import Architecture
from paratune.engines.models import Model
from paratune.engines.protocols import Runtime, Search
from paratune.engines.torch import products
from paratune.engines.torch.device import TorchDevice
from paratune.engines.torch.network import output_loss
from paratune.engines.torch.search import Ensemble, beam_search, sample
from paratune.engines.torch.transformer import Transformer
from paratune.engines.vocabulary.subwords import EOS
from support import lines

CPU = TorchDevice(torch.device("cpu"), torch.float32)
CODEC = SimpleNamespace(eos=EOS, banned=[1], start=[EOS], positions=99)


def random_network(seed):
    torch.manual_seed(seed)
    return Transformer.initialised(Architecture(16, 32, 2, 1, 2), sizes=(4, 4)).eval()


@torch.inference_mode()
def uncached_logprobs(network, source, target):
    state = network.encode(*CPU.padded([source]))
    states = network.decode(torch.tensor([[0, *target[:-1]]]), torch.arange(len(target)), state)
    return network.log_probabilities(states)[0]


def uncached_logprob(network, source, target):
    return uncached_logprobs(network, source, target)[range(len(target)), target].sum().item()


@pytest.mark.parametrize("seed", range(3))
@torch.inference_mode()
def test_wide_beam_finds_the_best_of_all_sequences(seed):
    networks, sources = [random_network(seed), random_network(seed + 9)], [[2, 3, 3, EOS], [3, EOS]]
    search = Search(beam=200, length_penalty=0)
    found = beam_search(Ensemble(networks, sources, CPU, CODEC, search), 2, search)
    for source, hypotheses in zip(sources, found, strict=True):
        everything = {
            ids: sum(uncached_logprob(n, source, [*ids, EOS]) for n in networks) / 2
            for length in range(1, 6)
            for ids in itertools.product([2, 3], repeat=length)
        }
        logprobs = {tuple(hypothesis.ids): hypothesis.logprob for hypothesis in hypotheses}
        assert {ids: logprobs[ids] for ids in everything} == pytest.approx(everything, abs=1e-4)


@pytest.mark.parametrize("search", [Search(beam=3), Search(sampling=True)])
@torch.inference_mode()
def test_looking_only_now_and_then_as_on_a_gpu_finds_the_same(search, monkeypatch):
    networks, sources = [random_network(4)], [[2] * n + [3, EOS] for n in range(12)]

    def find():
        ensemble = Ensemble(networks, sources, CPU, CODEC, search)
        if search.sampling:
            return sample(ensemble, [[n] for n in range(12)], search)
        return beam_search(ensemble, 12, search)

    watched = find()
    monkeypatch.setattr(TorchDevice, "steps_unwatched", 8)
    for expected, found in zip(watched, find(), strict=True):
        assert [f.ids for f in found] == [f.ids for f in expected]
        assert [f.logprob for f in found] == pytest.approx([f.logprob for f in expected], abs=1e-4)


@torch.inference_mode()
def test_sampling_follows_the_models_distribution():
    network, source, draws = random_network(1), [2, 3, EOS], 2000
    ensemble = Ensemble([network], [source] * draws, CPU, CODEC, Search())
    found = sample(ensemble, [[n] for n in range(draws)], Search(sampling=True))
    expected = uncached_logprobs(network, source, [2])[0, 2:].softmax(0)[0].item()
    assert sum(f.ids[0] == 2 for (f,) in found) / draws == pytest.approx(expected, abs=0.035)


def test_prefix_tree_scores_like_each_pair_alone(toy):
    model = Model(str(toy.base))
    scorer, codec = open_scorer(model, Runtime("torch")), model.kind().codec(None)
    sources, targets = lines(toy.data / "dev-ende.en")[:3], lines(toy.data / "dev-ende.de")[:8]
    pairs = list(itertools.product([*sources, ""], [*targets, "", targets[0][:12], targets[0]]))
    network = model.kind().torch_network(codec).eval()
    expected = [
        uncached_logprob(network, *codec.sources([s]), *codec.targets([t])) for s, t in pairs
    ]
    assert [found.logprob for found in scorer.score(pairs)] == pytest.approx(expected, abs=1e-3)


def test_fused_loss_has_the_gradients_of_cross_entropy():
    torch.manual_seed(1)
    inputs = [torch.randn(shape, requires_grad=True) for shape in [(7, 8), (11, 8), (11,)]]
    targets = torch.randint(11, (7,))
    fused = output_loss(*inputs, targets, 0.1)
    plain = F.cross_entropy(F.linear(*inputs), targets, label_smoothing=0.1, reduction="sum")
    torch.testing.assert_close(fused, plain)
    torch.testing.assert_close(
        torch.autograd.grad(fused / 3, inputs), torch.autograd.grad(plain / 3, inputs)
    )


@pytest.mark.parametrize("outputs", [5, 40])
@pytest.mark.parametrize("biased", [False, True])
def test_onednn_has_the_results_and_gradients_of_a_plain_product(outputs, biased, monkeypatch):
    monkeypatch.setattr(products, "_USES_ONEDNN", torch.backends.mkldnn.is_available())
    monkeypatch.setattr(products, "_LEAST_WORK", 0)
    torch.manual_seed(1)
    shapes = [(7, 3, 16), (outputs, 16), (outputs,)][: 2 + biased]
    inputs = [torch.randn(shape, requires_grad=True) for shape in shapes]
    outer = torch.randn(7, 3, outputs).transpose(0, 1)
    found = []
    for multiply in (products.linear, F.linear):
        result = multiply(inputs[0].transpose(0, 1), *inputs[1:])
        found.append([result, *torch.autograd.grad(result, inputs, outer)])
    torch.testing.assert_close(*found)
