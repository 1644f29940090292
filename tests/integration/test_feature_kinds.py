"""Features and tuning with any metric, in any script."""

import json
import random
from pathlib import Path

import pytest
import sacrebleu

from learned_models import tiny_comet, tiny_kiwi
from paratune.metrics.table import MetricOptions
from paratune.reranking.feature_kinds.kind import FeatureContext
from paratune.reranking.feature_kinds.length import Length
from paratune.reranking.features import Feature
from paratune.text.languages import Languages
from support import attempt, lines, paratune, records, refusal, write

CHINESE = ["今天的天气非常好。", "今天天气很好。", "他昨天买了一本书。"]


def write_list(lists, features=lambda rank: {"x": rank}):
    entries = (
        {
            "source": f"the house {n}",
            "candidates": [{"text": t, "features": features(r)} for r, t in enumerate(texts)],
        }
        for n, texts in enumerate(lists)
    )
    return "--nbest", write("list.jsonl", *map(json.dumps, entries))


def column(folder, name):
    entries = records(f"{folder}/nbest.jsonl")
    return [candidate["features"][name] for entry in entries for candidate in entry["candidates"]]


def report(folder):
    return json.loads(Path(folder, "weights.json").read_text())


def sentences(count):
    generator = random.Random(1)
    return [" ".join(f"w{generator.randrange(900)}" for _ in range(9)) for _ in range(count)]


def test_a_users_own_feature_is_never_overwritten():
    nbest = write_list([["a b", "c"]], lambda rank: {"words": 7 + rank, "consensus": rank + 0.5})
    command = "rerank", "features", *nbest
    assert "feature called 'consensus'" in refusal(*command, "--consensus", "--out", "out")
    paratune(*command, "--feature", "size=length", "--consensus-by", "chrf", "--out", "out")
    found = [column("out", name) for name in ("words", "consensus", "size", "consensus-chrf")]
    assert found == [[7, 8], [0.5, 1.5], [2, 1], [0, 0]]
    assert "length" in refusal(*command, "--feature", "lenght", "--out", "other")


def test_an_identity_follows_the_languages_but_not_their_spelling():
    def identity(*codes):
        return (
            Feature.parse("forward:hf:" + str(Path.cwd()))
            .kind()
            .language_fingerprint(FeatureContext(languages=Languages(*codes)))
        )

    write("config.json", "{}")
    assert identity("en", "de") == identity("eng", "deu_Latn") != identity("en", "fr")


def test_a_new_fingerprint_outdates_the_stored_values(monkeypatch):
    command = "rerank", "features", *write_list([["a b"]]), "--feature", "size=length"
    paratune(*command, "--out", "out")
    assert "up to date" in attempt(*command, "--out", "out").err
    monkeypatch.setattr(Length, "fingerprint", lambda _self: "version 2")
    assert attempt(*command, "--out", "out").code == 2


def test_learned_metrics_as_features_in_shards_and_as_the_target():
    comet, kiwi = tiny_comet(Path("comet")), tiny_kiwi(Path("kiwi"))
    lists = [["das Haus", "ein Hund", "der Baum ist alt"], ["ein Haus", "Haus"], ["der Hund"]]
    command = "rerank", "features", *write_list(lists), "--quality", f"qe={kiwi}"
    command += ("--consensus-by", comet, "--shards", 4)
    paratune(*command, "--shard", 1, "--out", "out")
    paratune(*command, "--out", "out")

    def scores(name, texts, references, source):
        streams = [[reference] * len(texts) for reference in references]
        return MetricOptions().build(name).segment_scores(texts, streams, [source] * len(texts))

    expected = [
        v for n, texts in enumerate(lists) for v in scores(kiwi, texts, [], f"the house {n}")
    ]
    assert column("out", "qe") == pytest.approx(expected, abs=1e-5)
    (expected,) = scores(comet, lists[0][:1], lists[0][1:], "the house 0")
    assert column("out", "consensus-comet")[0] == pytest.approx(expected, abs=1e-5)

    tuning = "--nbest", "out", "--metric", kiwi, "--keep-weights"
    outcome = attempt("rerank", "tune", *tuning, "--out", "w")
    quality = column("out", "qe")
    best = (max(quality[:3]) + max(quality[3:5]) + quality[5]) / 3
    assert report("w")["dev_score"]["after"] == pytest.approx(best, abs=1e-5)
    assert "both chose the candidates, as the feature 'qe'" in outcome.err
    assert "needs a reference" in refusal(*command[:4], "--quality", comet, "--out", "other")


@pytest.mark.parametrize("method", ["mert", "averaged", "smooth"])
def test_tuning_lowers_a_metric_for_which_lower_is_better(method):
    truth = sentences(30)
    nbest = write_list([[f"so {text} no", f"{text} no", text] for text in truth])
    options = "--ref", write("ref", *truth), "--metric", "ter", "--method", method
    paratune("rerank", "tune", *nbest, *options, "--restarts", 2, "--out", "w")
    assert report("w")["dev_score"] == pytest.approx({"before": 200 / 9, "after": 0})
    assert "(lower is better): it beats the first-best (-22.22" in report("w")["verdict"]


def test_without_weights_the_consensus_is_picked_whichever_way_is_better():
    nbest = write_list([["x y z", "a b c", "a b d", "a e c"]])
    paratune("rerank", "features", *nbest, "--consensus-by", "ter", "--out", "out")
    assert paratune("rerank", "apply", "--nbest", "out") == "a b c\n"


def test_tuning_checks_the_reference():
    truth = sentences(60)
    command = "rerank", "tune", *write_list([[f"{t} no", t] for t in truth]), "--out", "w", "--ref"
    assert "one line too early" in refusal(*command, write("shifted", *truth[1:], "one more line"))
    assert "blank" in refusal(*command, write("blank", *[""] * 60))


def test_the_tokeniser_follows_the_language_that_a_pool_records():
    systems = [write(f"s{n}", text) for n, text in enumerate(CHINESE)]
    pool = "rerank", "pool", *systems, "--src", write("src", "It is fine today."), "--consensus"
    paratune(*pool, "--out", "unknown")
    paratune(*pool, "--src-lang", "en", "--tgt-lang", "zho_Hans", "--out", "known")
    tune = "rerank", "tune", "--ref", write("ref", "今天的天气很好。"), "--method", "smooth"
    features = "rerank", "features", "--consensus-by", "bleu"
    for command in (tune, features):
        assert "without spaces" in refusal(*command, "--nbest", "unknown", "--out", "out")

    paratune(*features, "--nbest", "known", "--out", "out")
    first, *others = (c["text"] for c in records("out/nbest.jsonl")[0]["candidates"])
    expected = sacrebleu.corpus_bleu([first] * 2, [others], tokenize="zh").score
    assert column("out", "consensus-bleu")[0] == pytest.approx(expected)
    assert min(column("out", "words")) > 3
    paratune(*tune, "--nbest", "out", "--out", "w")
    expected = sacrebleu.corpus_bleu([first], [lines("ref")], tokenize="zh").score
    assert report("w")["dev_score"]["before"] == pytest.approx(expected)
