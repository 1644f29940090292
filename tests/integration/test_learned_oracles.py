"""unbabel-comet, transformers' mT5 and sentence-transformers are the learned metrics' oracles."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
import sentencepiece
import torch

from learned_models import (
    COMET,
    KIWI,
    WIDTH,
    RandomWeights,
    random_encoder,
    tiny_comet,
    tiny_kiwi,
    tiny_metricx,
    tiny_similarity,
    write_json,
)
from paratune.metrics.learned.checkpoint import MetricModel
from paratune.metrics.table import MetricOptions
from support import missing

pytestmark = pytest.mark.long
LONG = "Der Zug nach Köln fällt heute aus, und niemand weiß warum. "
TRIPLES = [  # Each has a source, a translation and a reference.
    ("The train is late.", "Der Zug ist spät.", "Der Zug hat Verspätung."),
    ("The train is late.", "Der Zug hat Verspätung.", "Der Zug hat Verspätung."),
    ("It costs 10⁶ €  today. ", " Es kostet ﬁx　10⁶ €.", "火车晚点了。🚆"),
    ("Nothing came out.", "", "Es kam nichts heraus."),
    ("", "Woher kommt das?", ""),
    ("", "", ""),
    ("Tags <s> stay </s> text.", "Marken <pad> und <mask> </s> bleiben.", "<unk> Text"),
    ("Several sentences. " * 5, LONG, LONG * 2),  # The oracles truncate what is much longer.
]
SOURCES, HYPOTHESES, REFERENCES = map(list, zip(*TRIPLES, strict=True))
LISTS = [["Ein Hund.", "Der Hund bellt.", "Ein Hund.", ""], ["Ja.", "Nein!", "Ein Hund.", "Doch"]]
UNITE = KIWI | {"input_segments": ["mt", "src", "ref"], "layer_transformation": "sparsemax"}
COMET_SETTINGS = {
    "comet-da": COMET,
    "kiwi": KIWI | {"layer_transformation": "sparsemax"},
    "kiwi-xl": KIWI | {"encoder_model": "XLM-RoBERTa-XL"},
    "unite": UNITE | {"layer_norm": True},
    "unite-one-layer": UNITE | {"input_segments": ["mt", "ref"], "sent_layer": 2},
    "cometinho": COMET | {"encoder_model": "MiniLM", "layer_transformation": "softmax"},
    "max-pooling": COMET | {"pool": "max", "layer": 1, "hidden_sizes": [9]},
    "wmt20-qe": COMET
    | {
        "class_identifier": "referenceless_regression_metric",
        "layer_norm": True,
        "final_activation": "Sigmoid",
    },
}
METRICX = [
    ("metricx-24", "source: {src} candidate: {mt} reference: {ref}", 1536),
    ("metricx-24", "source: {src} candidate: {mt}", 1536),
    ("metricx-23", "candidate: {mt} reference: {ref}", 1024),
    ("metricx-23-qe", "candidate: {mt} source: {src}", 1024),
]


def scores(metric, references=(REFERENCES,)):
    return metric.score_each(metric.statistics(HYPOTHESES, references, sources=SOURCES))


def assert_equal(found, expected):
    assert np.ptp(expected) > 0.01, "Scores that hardly differ would prove nothing."
    assert found == pytest.approx(np.array(expected), abs=2e-5)


def with_sentencepiece(folder):
    """Gives the model a spiece.model in place of its tokenizer.json, as mT5 has on the hub."""
    (folder / "tokenizer.json").unlink()
    with (folder / "spiece.model").open("wb") as file:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter([LONG, "source: candidate: reference:", *SOURCES[:4]]),
            model_writer=file,
            **{"pad_id": 0, "eos_id": 1, "unk_id": 2, "bos_id": -1, "minloglevel": 2},
            **{"vocab_size": 60, "hard_vocab_limit": False},
        )


@pytest.fixture(scope="module")
def oracle(tmp_path_factory):
    """Returns the folder of the checkpoints, and the oracle's scores with each of them."""
    if not (python := os.environ.get("COMET_PYTHON")):
        missing("COMET_PYTHON is not set; run make comet")
    root, models = tmp_path_factory.mktemp("comet"), {"tiny": None, "tiny-kiwi": None}
    tiny_comet(root / "tiny")
    tiny_kiwi(root / "tiny-kiwi")
    for version in ("24", "23", "23-qe"):
        tiny_metricx(root, version)
    with_sentencepiece(root / "metricx-23")
    kinds = {"XLM-RoBERTa": "xlm-roberta", "XLM-RoBERTa-XL": "xlm-roberta-xl", "MiniLM": "bert"}
    for name, settings in COMET_SETTINGS.items():
        encoder = root / f"{name}-encoder"
        random_encoder(encoder, RandomWeights(0), kind=kinds[settings["encoder_model"]])
        if name == "cometinho":  # COMET gives this one XLM-R's real tokeniser.
            config = json.loads((encoder / "config.json").read_text())
            write_json(encoder / "config.json", config | {"vocab_size": 250_037})
        unused = ("layer", "pool") if settings["class_identifier"] == "unified_metric" else ()
        given = {key: value for key, value in settings.items() if key not in unused}
        patched = {"layer_transformation": "sparsemax_patch"} if name == "kiwi" else {}
        models[name] = given | {"pretrained_model": str(encoder)}, patched
    samples = [dict(zip(("src", "mt", "ref"), triple, strict=True)) for triple in TRIPLES]
    work = {"models": models, "samples": samples, "sources": SOURCES[2:4], "lists": LISTS}
    write_json(root / "work.json", work | {"metricx": METRICX})
    script = Path(__file__).parents[1] / "comet_oracle.py"
    done = subprocess.run([python, script, "work.json"], cwd=root, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    return root, json.loads(done.stdout)


@pytest.mark.parametrize("name", [*COMET_SETTINGS, "tiny", "tiny-kiwi"])
def test_comet_equals_unbabels(name, oracle):
    root, expected = oracle[0], oracle[1][name]
    metric = MetricOptions().build(f"comet:{root / name}")
    assert_equal(scores(metric), expected["scores"])
    if name == "unite":
        assert_equal(scores(metric, []), expected["without_reference"])
    if "consensus" in expected:
        assert_equal(metric.agreement(LISTS, SOURCES[2:4]), expected["consensus"])


@pytest.mark.parametrize(("folder", "template"), [case[:2] for case in METRICX])
def test_metricx_equals_a_plain_mt5(folder, template, oracle):
    root, expected = oracle
    metric = MetricOptions().build(f"metricx:{root / folder}")
    assert_equal(scores(metric, [REFERENCES] * ("{ref}" in template)), expected[template])


def cosines(model, others):
    own, other = (model.encode(texts, normalize_embeddings=True) for texts in (HYPOTHESES, others))
    return (own * other).sum(1)


def test_similarity_with_real_weights_equals_sentence_transformers():
    from sentence_transformers import SentenceTransformer

    name = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    metric, peer = MetricOptions().build(f"similarity:{name}"), SentenceTransformer(name)
    assert_equal(scores(metric), cosines(peer, REFERENCES))
    assert_equal(scores(metric, []), cosines(peer, SOURCES))
    assert MetricModel(name).fingerprint().partition("@")[2] in metric.signature(1)


@pytest.mark.parametrize(
    "mode", ["cls", "max", "mean", "mean_sqrt_len_tokens", "weightedmean", "lasttoken"]
)
def test_similarity_follows_the_modules_that_sentence_transformers_saved(mode):
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import Dense, Normalize, Pooling

    torch.manual_seed(1)
    encoder = SentenceTransformer(tiny_similarity("encoder", max_seq_length=140).partition(":")[2])[
        0
    ]
    pooling = Pooling(WIDTH, mode, include_prompt=mode != "mean")
    prompts = {"prompts": {"query": "query: "}, "default_prompt_name": "query"}
    modules = [encoder, pooling, Dense(WIDTH, 8), Normalize()]
    SentenceTransformer(modules=modules, **prompts if "mean" in mode else {}).save("model")
    found = scores(MetricOptions().build("similarity:model"))
    assert_equal(found, cosines(SentenceTransformer("model"), REFERENCES))
