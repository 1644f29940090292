"""What paratune does on a GPU, as far as a pretend driver and a CPU can show it."""

import ctypes
import json
import threading
from types import SimpleNamespace

import ctranslate2
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from paratune.engines.ct2 import inference
from paratune.engines.devices.hardware import GPUS_VARIABLE
from paratune.engines.kinds.network import choose_engine
from paratune.engines.loading import open_codec, open_scorer, open_translator
from paratune.engines.models import Model
from paratune.engines.protocols import Runtime, Search
from support import EN_DE, attempt, lines, paratune, refusal, write

V100 = SimpleNamespace(name="Tesla V100", major=7, minor=0)


@pytest.fixture
def machine(monkeypatch):
    """Returns a function that pretends a driver, and a build of torch that counts its card."""

    def pretend(driver=13000, status=0, built_for="13.0", capability=(8, 0)):
        def report(value):
            return lambda pointer: setattr(pointer.contents, "value", value)

        def load(name, *arguments, real=ctypes.CDLL, **options):
            if str(name).endswith("libcublas.so.12"):
                return None
            if name != "libcuda.so.1":
                return real(name, *arguments, **options)
            if not driver:
                raise OSError(name)
            return SimpleNamespace(
                cuInit=lambda _: status,
                cuDriverGetVersion=report(driver),
                cuDeviceGetCount=report(1),
                cuDeviceGet=lambda *_: 0,
                cuDeviceGetAttribute=lambda found, part, _: report(capability[part - 75])(found),
            )

        monkeypatch.setattr(ctypes, "CDLL", load)
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        monkeypatch.setattr(torch.version, "cuda", built_for)
        cards = int(bool(driver and built_for and status != 100))
        monkeypatch.setattr(torch.cuda, "device_count", lambda: cards)
        monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_90a", "compute_120"])
        monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: V100)

    return pretend


def decoding(toy, *options):
    return "decode", "--model", toy.tuned, "--input", write("in", "A man."), *options


@pytest.mark.parametrize(
    ("state", "cause"),
    [
        ({"driver": None}, "kubernetes.runtime_class"),
        ({"status": 100}, "offers no GPU"),
        ({"status": 803}, "CUDA error 803"),
        ({"built_for": None}, "built for CPUs only"),
        ({"driver": 12040}, "runs only CUDA 12.4. Update the driver to version 580"),
        ({}, "needs compute capability 7.5, and the Tesla V100 has only 7.0"),
    ],
)
def test_a_step_says_why_it_cannot_use_its_gpu(toy, machine, monkeypatch, state, cause):
    command = decoding(toy, "--engine", "torch")
    training = "train", *toy.training(), *EN_DE, "--max-steps", 1, "--out", "model"
    machine(**state)
    assert cause in refusal(*command, "--device", "cuda")
    monkeypatch.setenv(GPUS_VARIABLE, "1")
    assert cause in refusal(*command) and cause in refusal(*training)
    assert paratune(*command, "--device", "cpu").strip()


def test_no_engine_runs_a_gpu_step_on_the_cpu(toy, machine, monkeypatch):
    command = decoding(toy)
    machine(driver=11080)
    monkeypatch.setenv(GPUS_VARIABLE, "1")
    assert "runs only CUDA 11.8" in refusal(*command)
    assert "CTranslate2 is built for CUDA 12" in refusal(*command, "--engine", "ctranslate2")
    machine(driver=None)
    assert "was given a GPU" in refusal(*command, "--engine", "marian")


@pytest.mark.parametrize(
    ("driver", "capability", "built_for_gpus", "engine"),
    [
        (12040, (8, 9), True, "ctranslate2"),
        (12080, (9, 0), True, "ctranslate2"),
        (12060, (9, 0), True, "torch"),
        (11080, (8, 0), True, "torch"),
        (12080, (5, 0), True, "torch"),
        (13000, (9, 0), False, "torch"),
    ],
)
def test_auto_takes_ctranslate2_only_where_it_can_run(
    machine, monkeypatch, driver, capability, built_for_gpus, engine
):
    machine(driver, capability=capability)
    monkeypatch.setattr(ctranslate2, "get_cuda_device_count", lambda: int(built_for_gpus))
    assert choose_engine([], Runtime(), "beam") == engine
    assert choose_engine([], Runtime(device="cpu"), "beam") == "ctranslate2"


def test_ctranslate2_gets_work_for_every_card_at_once(toy, monkeypatch):
    sources = [" ".join(["man"] * length) for length in (1, 12, 20, 28)]
    command = "decode", "--model", toy.tuned, "--input", write("in", *sources)
    expected, all_busy = paratune(*command), threading.Barrier(4, timeout=30)

    class FourCards(CoarseTranslator):
        def translate_batch(self, *arguments, **options):
            all_busy.wait()
            return self._translator.translate_batch(*arguments, **options)

    monkeypatch.setattr(ctranslate2, "Translator", FourCards)
    monkeypatch.setattr(ctranslate2, "get_cuda_device_count", lambda: 4)
    assert paratune(*command, "--precision", "float32") == expected


def test_outside_a_step_an_idle_gpu_gets_a_warning(toy, machine):
    command = decoding(toy, "--engine", "torch")
    machine(driver=12040)
    outcome = attempt(*command)
    assert outcome.code == 0 and outcome.err.count("The work runs on the CPU") == 1
    assert "CPU" not in attempt(*command, "--device", "cpu").err
    machine(status=803)
    assert "CUDA error 803" in attempt(*command).err
    assert "CUDA error 803" in attempt(*decoding(toy, "--engine", "ctranslate2")).err
    machine(driver=None)
    assert "CPU" not in attempt(*command).err


class CastCounter(TorchDispatchMode):
    """Counts the parameters that are cast to bfloat16."""

    casts = 0

    def __torch_dispatch__(self, function, _types, arguments=(), options=None):
        result = function(*arguments, **(options or {}))
        if arguments and isinstance(arguments[0], torch.nn.Parameter) and "to" in function.name():
            self.casts += result.dtype != arguments[0].dtype
        return result


def test_a_search_in_bfloat16_casts_only_the_output_layer_and_only_once(toy):
    sources = list(enumerate(lines(toy.data / "test-ende.en")[:3]))
    translators = [
        open_translator([Model(str(toy.tuned))], Runtime("torch", precision))
        for precision in ("bfloat16", "float32")
    ]
    with CastCounter() as counter:
        halved = translators[0].translate(sources, Search())
    assert counter.casts == 2
    exact = translators[1].translate(sources, Search())
    for (ours,), (theirs,) in zip(halved, exact, strict=True):
        assert ours.logprob == pytest.approx(theirs.logprob, abs=0.3)


class CoarseTranslator:
    """Rounds the beam's totals as CTranslate2 does when it computes in bfloat16."""

    compute_type, real = "bfloat16", ctranslate2.Translator

    def __init__(self, folder, **_options):
        self._translator = self.real(folder)
        self.score_batch = self._translator.score_batch

    def translate_batch(self, *arguments, **options):
        return [
            SimpleNamespace(
                hypotheses=each.hypotheses, scores=torch.tensor(each.scores).bfloat16().tolist()
            )
            for each in self._translator.translate_batch(*arguments, **options)
        ]


def test_an_n_best_list_does_not_carry_ctranslate2s_coarse_totals(toy, monkeypatch):
    command = decoding(toy, "--nbest", 8)
    expected = {c["text"]: c["features"] for c in json.loads(paratune(*command))["candidates"]}
    monkeypatch.setattr(ctranslate2, "Translator", CoarseTranslator)
    candidates = json.loads(paratune(*command))["candidates"]
    scorer = open_scorer(Model(str(toy.tuned)), Runtime("torch"))
    exact = scorer.score([("A man.", c["text"]) for c in candidates])
    # A search may split a text into other subwords than the vocabulary does.
    comparable = [
        (c["features"]["logprob"], found.logprob)
        for c, found in zip(candidates, exact, strict=True)
        if abs(expected[c["text"]]["logprob"] - found.logprob) < 0.1
    ]
    assert len(comparable) > 4
    assert all(abs(ours - theirs) < 2e-4 for ours, theirs in comparable)


@pytest.mark.parametrize(("fits_float16", "precision"), [(True, "float16"), (False, "float32")])
def test_ctranslate2_never_chooses_bfloat16_itself(toy, monkeypatch, fits_float16, precision):
    model = Model(str(toy.tuned))
    folder = model.kind().ctranslate2_folder(codec := open_codec(model))
    monkeypatch.setattr(ctranslate2, "Translator", CoarseTranslator)
    monkeypatch.setattr(ctranslate2, "get_cuda_device_count", lambda: 1)
    native = {"float32", "float16", "bfloat16"}
    monkeypatch.setattr(ctranslate2, "get_supported_compute_types", lambda *_: native)
    assert inference.Ctranslate2(folder, codec, Runtime(), fits_float16).use.precision == precision


def test_an_overflow_in_float16_is_no_result(toy, monkeypatch):
    monkeypatch.setattr(ctranslate2, "Translator", CoarseTranslator)
    monkeypatch.setattr(ctranslate2, "get_cuda_device_count", lambda: 1)
    monkeypatch.setattr(ctranslate2, "get_supported_compute_types", lambda *_: {"float16"})
    overflowed = [SimpleNamespace(hypotheses=[["5", "0"]], scores=[float("nan")])]
    monkeypatch.setattr(CoarseTranslator, "translate_batch", lambda *_, **__: overflowed)
    assert "Give --precision float32" in refusal(*decoding(toy))
