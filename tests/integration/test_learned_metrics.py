"""What the learned metrics do around their networks: loading, refusing, reusing and warning."""

import json
import os
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml

from hub_mock import go_offline, serving_hub
from learned_models import tiny_comet, tiny_kiwi, tiny_metricx, tiny_similarity, write_json
from paratune.engines.protocols import Runtime
from paratune.errors import InputError, ParatuneError
from paratune.metrics.learned import base, checkpoint
from paratune.metrics.learned.halving import halves
from paratune.metrics.learned.running import BatchRunner
from paratune.metrics.metric import Metric
from paratune.metrics.table import MetricOptions, metric_inputs

SOURCES = ["A dog.", "Two cats sleep.", "It rains."]
OUTPUTS = ["Ein Hund.", "Zwei Katzen ruhen.", "Es regnet."]
REFERENCES = ["Der Hund.", "Zwei Katzen schlafen.", "Es regnet."]
LISTS = [["Ein Hund.", "Der Hund.", "Ein Hund.", "Hund"], ["Katzen"], ["Es regnet.", "Regen"]]
build = MetricOptions().build


def scores(metric, outputs=OUTPUTS, references=(REFERENCES,), sources=SOURCES):
    return metric.statistics(outputs, references, sources=sources)[:, 0]


def fingerprint(name):
    (model,) = metric_inputs([name])
    return model.fingerprint()


@pytest.fixture
def warnings(monkeypatch):
    """The command line stops paratune's log from propagating, so caplog cannot be relied on."""
    found = []
    monkeypatch.setattr("logging.Logger.warning", lambda _, text, *a: found.append(text % a))
    checkpoint._announce_licence.cache_clear()
    return found


@pytest.fixture
def encoded(monkeypatch):
    """Collects each sequence that goes through an encoder."""
    found, encode = [], BatchRunner.encode

    def spy(runner, rows, limit):
        found.extend(map(tuple, rows))
        return encode(runner, rows, limit)

    monkeypatch.setattr(BatchRunner, "encode", spy)
    return found


def test_each_distinct_text_is_encoded_once(encoded):
    metric = build(tiny_comet("model"))
    scores(metric)
    scores(metric, REFERENCES)
    metric.agreement(LISTS, SOURCES)
    assert len(encoded) == len({*SOURCES, *OUTPUTS, *REFERENCES}.union(*LISTS))


@pytest.mark.parametrize("make", [tiny_comet, tiny_metricx, tiny_similarity])
def test_consensus_is_the_mean_score_against_the_other_candidates(make):
    metric = build(make("model"))
    found = metric.agreement(LISTS, SOURCES)
    assert found == pytest.approx(Metric.agreement(metric, LISTS, SOURCES), abs=1e-5)
    assert found[0] == found[2] != found[1]


def test_scores_do_not_depend_on_windows_the_cache_or_the_number_of_devices(monkeypatch):
    name = tiny_comet("model")
    expected = build(name).agreement(LISTS, SOURCES)
    for limit in ("_COMPARISONS_AT_ONCE", "_CHARACTERS_AT_ONCE", "_PASSAGES_KEPT"):
        monkeypatch.setattr(base, limit, 2)
    metric = build(name, Runtime(device="cpu,cpu"))
    assert metric.agreement(LISTS, SOURCES) == pytest.approx(expected, abs=1e-5)
    assert len(metric._recent) == 2


@pytest.mark.parametrize("make", [tiny_comet, tiny_kiwi, tiny_metricx, tiny_similarity])
def test_bfloat16_is_close_and_has_a_signature_of_its_own(make):
    name = make("model")
    exact, halved = build(name), build(name, Runtime(precision="bfloat16"))
    assert scores(halved) == pytest.approx(scores(exact), rel=0.05, abs=0.05)
    assert halved.signature(1) == exact.signature(1).replace("float32", "bfloat16")
    assert exact.statistics([], [[]], sources=[]).shape == (0, 2)


def test_several_references_are_averaged_and_a_blank_one_is_left_out():
    metric, second = build(tiny_comet("model")), ["Hund!", " ", "Regen."]
    first_alone, second_alone = scores(metric), scores(metric, references=[second])
    expected = np.where([True, False, True], (first_alone + second_alone) / 2, first_alone)
    assert scores(metric, references=[REFERENCES, second]) == pytest.approx(expected, abs=1e-6)


def test_a_quality_estimator_ignores_references_and_gives_no_consensus():
    kiwi = build(tiny_kiwi("model"))
    assert scores(kiwi).tolist() == scores(kiwi, references=[]).tolist()
    assert "nrefs:0" in kiwi.signature(2)
    with pytest.raises(InputError, match="--quality"):
        kiwi.agreement(LISTS, SOURCES)


def test_a_missing_source_or_reference_is_refused():
    comet, similarity = build(tiny_comet("comet")), build(tiny_similarity("similarity"))
    with pytest.raises(InputError, match="needs a reference"):
        scores(comet, references=[])
    for metric, references in ((comet, [REFERENCES]), (similarity, [])):
        with pytest.raises(InputError, match="--src"):
            scores(metric, references=references, sources=None)


SENTENCES = [f"Der {n}te Zug fährt heute nach {'Ulm' * (n % 4 + 1)} ab." for n in range(20, 68)]


@pytest.mark.parametrize("make", [tiny_comet, tiny_kiwi, tiny_metricx, tiny_similarity])
def test_all_of_a_long_text_counts(make):
    metric, whole = build(make("model")), " ".join(SENTENCES)
    outputs = [whole, " ".join(SENTENCES[:24]), " ".join([*SENTENCES[:-1], "XXX qqq " * 4]), ""]
    found = scores(metric, outputs, [[whole] * 4], [whole] * 4)
    assert len(set(found.round(6))) == 4


def test_a_long_comparison_gets_the_weighted_mean_of_its_halves():
    metric = build(tiny_comet("model"))
    outputs = [" ".join(SENTENCES[:12]), " ".join(SENTENCES[12:23])]
    sources = ["A" + "a" * 49 + ".", "B" + "b" * 45 + "."]
    references = [text.replace("Zug", "Bus") for text in outputs]
    sizes = [len("".join(texts)) for texts in zip(outputs, sources, references, strict=True)]
    expected = np.average(scores(metric, outputs, [references], sources), weights=sizes)
    output, source, reference = ([" ".join(texts)] for texts in (outputs, sources, references))
    assert scores(metric, output, [reference], source) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    "text", ["Ein Wort " * 9, "火车晚点了" * 9, "火车晚点了。" * 9, "x", "A. " + "b" * 50]
)
def test_halving_loses_no_character(text):
    (first,), (second,) = halves([text])
    assert "".join((first + second).split()) == "".join(text.split())
    assert max(len(first), len(second)) <= max(1, len(text) * 3 // 4)


def test_an_older_cometkiwi_that_says_sparsemax_was_trained_with_softmax():
    older, softmax = (tiny_kiwi(k, layer_transformation=k) for k in ("sparsemax", "softmax"))
    assert scores(build(older)).tolist() == scores(build(softmax)).tolist()


def test_the_fingerprint_and_signature_follow_the_models_content():
    name = tiny_comet("model")
    before = fingerprint(name), build(name).signature(1)
    assert name in before[1]
    assert fingerprint(f"comet:{shutil.copytree('model', 'moved')}") == before[0]
    tiny_comet("model", seed=1)
    assert fingerprint(name) != before[0]
    assert build(name).signature(1) != before[1]
    assert fingerprint(tiny_metricx(".", "23")) != fingerprint(tiny_metricx(".", "23-qe"))


class Planted:
    def __init__(self, *call):
        self.call = call

    def __reduce__(self):
        return self.call


@pytest.mark.parametrize("as_archive", [True, False])
@pytest.mark.parametrize(
    "call", [(os.system, ("touch ran",)), (exec, ("open('ran', 'w').close()",))]
)
def test_code_in_a_checkpoint_never_runs(call, as_archive):
    name, path = tiny_comet("model"), "model/checkpoints/model.ckpt"
    expected = scores(build(name)).tolist()
    stored = torch.load(path) | {"callbacks": Planted(*call)}
    torch.save(stored, path, _use_new_zipfile_serialization=as_archive)
    if as_archive and call[0] is exec:  # It is passed over, like any callback.
        assert scores(build(name)).tolist() == expected
    else:
        with pytest.raises(InputError, match="never runs"):
            build(name)
    assert not Path("ran").exists()
    pickle.loads(pickle.dumps(stored["callbacks"]))
    assert Path("ran").exists(), "An ordinary unpickler runs the planted code."


def test_code_in_hparams_never_runs():
    name = tiny_comet("model")
    Path("model/hparams.yaml").write_text("a: !!python/object/apply:os.system [touch ran]")
    with pytest.raises(InputError, match="not plain YAML"):
        build(name)
    assert not Path("ran").exists()


def edit_json(path, **changes):
    write_json(Path(path), json.loads(Path(path).read_text()) | changes)


@pytest.mark.parametrize(
    ("settings", "config", "reason"),
    [
        ({"class_identifier": "xcomet_metric"}, {}, "xcomet_metric"),
        ({"encoder_model": "RemBERT"}, {}, "RemBERT"),
        ({"pool": "attention"}, {}, "pool attention"),
        ({"activations": "Softmax"}, {}, "activation Softmax"),
        ({"layer": 9}, {}, "layer 9"),
        ({}, {"position_embedding_type": "relative_key"}, "relative_key"),
        ({}, {"hidden_act": "gelu_new"}, "gelu_new"),
        ({}, {"num_hidden_layers": 2}, "do not fit"),
        ({}, {"num_hidden_layers": 4}, "has no 'encoder.model.encoder.layer.3"),
    ],
)
def test_a_comet_that_we_do_not_implement_is_refused(settings, config, reason):
    name = tiny_comet("model", **settings)
    edit_json("model/config.json", **config)
    with pytest.raises(InputError, match=reason):
        build(name)


def test_the_checkpoints_own_settings_come_before_those_in_hparams():
    name, path = tiny_comet("model"), Path("model/hparams.yaml")
    expected = scores(build(name)).tolist()
    path.write_text(yaml.safe_dump(yaml.safe_load(path.read_text()) | {"layer_norm": True}))
    assert scores(build(name)).tolist() == expected


def test_other_wrong_models_are_refused():
    tiny_comet("comet")
    tiny_similarity("similarity")
    shutil.copytree(tiny_metricx(".").partition(":")[2], "unnamed")
    shutil.copytree("similarity", "metricx-24-other")
    shutil.copytree("similarity", "custom")
    write_json(Path("custom/modules.json"), [{"type": "own_code.Transformer", "path": ""}])
    os.truncate(shutil.copytree("comet", "cut") + "/checkpoints/model.ckpt", 5000)
    Path(shutil.copytree("comet", "pointer"), "checkpoints/model.ckpt").write_text("version 1")
    for name, reason in {
        "comet:pointer": "Git LFS",
        "comet:similarity": "has no hparams.yaml",
        "comet:cut": "incomplete",
        "comet:./absent": "not a folder with a model's weights",
        "similarity:comet": "has no modules.json",
        "similarity:custom": "own_code.Transformer",
        "metricx:unnamed": "which MetricX",
        "metricx:metricx-24-other": "not an mT5",
    }.items():
        with pytest.raises(InputError, match=reason):
            build(name)


@pytest.fixture
def mock_hub(monkeypatch):
    tiny_kiwi("served")
    Path("served/README.md").write_text("---\nlicense: cc-by-nc-sa-4.0\n---\n")
    with serving_hub(monkeypatch) as server:
        server.upload("lab/kiwi", "served")
        yield server


def test_a_gated_model_is_explained_and_its_licence_is_printed_once(
    mock_hub, monkeypatch, warnings
):
    monkeypatch.setenv("HF_TOKEN", "another-dummy-token")
    with pytest.raises(InputError, match=r"lab/kiwi is gated\. Accept its licence at .* HF_TOKEN"):
        build("comet:lab/kiwi")
    with pytest.raises(InputError, match="neither a folder nor a model"):
        build("comet:lab/other")
    monkeypatch.setenv("HF_TOKEN", "dummy-token")
    first, second = build("comet:lab/kiwi"), build("comet:lab/kiwi")
    assert [each for each in warnings if "licence" in each] == [
        "The licence of lab/kiwi, cc-by-nc-sa-4.0, allows no commercial use."
    ]
    assert (
        scores(first).tolist() == scores(second).tolist() == scores(build("comet:served")).tolist()
    )


def test_a_hub_models_fingerprint_is_its_commit_and_the_cache_serves_offline(mock_hub, monkeypatch):
    before = fingerprint("comet:lab/kiwi")
    tiny_kiwi("served", seed=1)
    mock_hub.upload("lab/kiwi", "served")
    after, metric = fingerprint("comet:lab/kiwi"), build("comet:lab/kiwi")
    assert after != before
    assert f"revision:{after.partition('@')[2]}|" in metric.signature(1)

    go_offline(monkeypatch)
    assert fingerprint("comet:lab/kiwi") == fingerprint(f"comet:{after}") == after
    assert scores(build("comet:lab/kiwi")).tolist() == scores(metric).tolist()
    with pytest.raises(ParatuneError, match="cannot be downloaded"):
        build("comet:lab/kiwi@other-branch")


def test_an_unsupported_model_is_refused_before_its_weights_are_fetched(mock_hub):
    tiny_kiwi("served", class_identifier="xcomet_metric")
    mock_hub.upload("lab/xcomet", "served")
    with pytest.raises(InputError, match="xcomet_metric"):
        build("comet:lab/xcomet")
    fetched = checkpoint.MetricModel("lab/xcomet").fetch_settings().folder
    assert (fetched / "hparams.yaml").is_file() and not any(fetched.rglob("*.ckpt"))
