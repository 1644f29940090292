import json
import math
import shutil
import subprocess
import sys
from pathlib import Path

import kenlm
import pytest
import sacrebleu

from paratune.corpus.nbest.files import NBest
from paratune.engines.loading import open_scorer
from paratune.engines.models import Model
from paratune.engines.protocols import Runtime
from support import lines, manifest, paratune, records, refusal, write


@pytest.fixture(scope="module")
def built(toy, tmp_path_factory):
    folder = tmp_path_factory.mktemp("featured")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setenv("PARATUNE_CACHE", str(tmp_path_factory.mktemp("cache")))
        paratune("lm", "--text", toy.data / "mono.de", "--order", 3, "--out", "native")
        models = "--forward", f"direct={toy.base}", "--backward", f"channel={toy.reverse}"
        options = "--nbest", toy.nbest, *models, "--lm", "native"
        paratune("rerank", "features", *options, "--out", "list")
    return folder


@pytest.fixture
def featured(built):
    shutil.copytree(built, ".", dirs_exist_ok=True)
    return "list"


def tuned(folder):
    return json.loads(Path(folder, "weights.json").read_text())


def test_features_are_the_models_scores(toy, featured):
    entry = records("list/nbest.jsonl")[7]
    text, found = entry["candidates"][3].values()

    def logprob(model, pair):
        return pytest.approx(
            open_scorer(Model(str(model)), Runtime()).score([pair])[0][0], abs=1e-3
        )

    assert found["direct"] == logprob(toy.base, (entry["source"], text))
    assert found["channel"] == logprob(toy.reverse, (text, entry["source"]))
    tokenised = text.replace(".", " .").replace(",", " ,")
    assert found["native"] == pytest.approx(
        kenlm.Model("native/lm.arpa").score(tokenised) * math.log(10)
    )
    assert found["words"] == len(text.split())


@pytest.mark.parametrize(
    ("metric", "oracle"), [("bleu", sacrebleu.corpus_bleu), ("chrf", sacrebleu.corpus_chrf)]
)
def test_the_reported_dev_scores_are_real(toy, featured, metric, oracle):
    reference = toy.data / "dev-paraphrased.de"
    paratune(
        "rerank", "tune", "--nbest", featured, "--ref", reference, "--metric", metric, "--out", "w"
    )
    first = [entry["candidates"][0]["text"] for entry in records("list/nbest.jsonl")]
    chosen = paratune("rerank", "apply", "--nbest", featured, "--weights", "w").splitlines()
    before, after = (oracle(output, [lines(reference)]).score for output in (first, chosen))
    assert tuned("w")["dev_score"] == pytest.approx({"before": before, "after": after})
    assert after > before + 5


def test_tuning_on_a_subset_ignores_the_rest():
    texts = ["one two three four", "five six seven eight"]
    candidates = [{"text": text, "features": {"x": value}} for value, text in enumerate(texts)]
    entries = [{"origlang": code, "candidates": candidates} for code in ("de", "en", "de")]
    command = "rerank", "tune", "--nbest", write("list.jsonl", *map(json.dumps, entries))
    write("ref", *texts, texts[0])
    command += ("--keep-weights",)
    paratune(*command, "--ref", "all=ref", "--out", "all")
    paratune(*command, "--ref", "half@orig-en=ref", "--out", "half")
    assert (tuned("all")["weights"], tuned("half")["weights"]) == ({"x": -1}, {"x": 1})


def test_a_real_moses_list_with_three_references(data):
    folder = data / "nbest/moses-example"
    references = [f"--ref=three={folder}/REF.{n}" for n in range(3)]
    options = "--nbest", folder / "NBEST", "--keep-weights"
    paratune("rerank", "tune", *options, *references, "--out", "w")
    paratune("rerank", "apply", "--nbest", folder / "NBEST", "--weights", "w", "--out", "out")
    streams = [lines(folder / f"REF.{n}") for n in range(3)]
    real = sacrebleu.corpus_bleu(lines("out/translations.txt"), streams, force=True).score
    before, after = tuned("w")["dev_score"].values()
    assert before <= after == pytest.approx(real)


@pytest.mark.long
@pytest.mark.usefixtures("marian")
def test_real_marians_alignments_and_word_scores(toy):
    source = write("in", *lines(toy.data / "dev-ende.en")[:2], "")
    model = "-m", toy.base / "model.npz", "-v", toy.base / "vocab.spm", toy.base / "vocab.spm"
    decode = sys.executable, "-m", "pymarian", "decode", *model, "--cpu-threads", "1", "--quiet"

    def entries(*options):
        files = "-i", source, "-o", "list"
        subprocess.run([*decode, "--n-best", "-b", "3", *files, *options], check=True)
        return [[c.text for c in e.candidates] for e in NBest("list").entries()]

    plain = entries()
    assert [len(texts) for texts in plain[:2]] == [3, 3]
    for options in (("--alignment", "soft"), ("--alignment", "hard", "--word-scores")):
        assert entries(*options) == plain
        assert all(line.count("|||") == 2 + len(options) for line in lines("list"))


def test_a_moses_list_takes_its_source_from_src(toy):
    source = write("in", *lines(toy.data / "dev-ende.en")[:3])
    write(
        "list",
        paratune(
            "decode",
            "--model",
            toy.base,
            "--input",
            source,
            "--nbest",
            3,
            "--moses",
            "--engine",
            "torch",
        ),
    )
    command = "rerank", "features", "--nbest", "list", "--forward", toy.base, "--out", "out"
    assert "--src" in refusal(*command)
    paratune(*command, "--src", source)
    for entry in records("out/nbest.jsonl"):
        features = entry["candidates"][0]["features"]
        assert features["base"] == pytest.approx(features["logprob"], abs=1e-3)


def test_weights_for_other_features_are_refused(toy, featured):
    reference = toy.data / "dev-ende.de"
    paratune(
        "rerank", "tune", "--nbest", featured, "--ref", reference, "--no-verdict", "--out", "w"
    )
    apply = "rerank", "apply", "--weights", "w", "--out", "out", "--nbest"
    assert "channel, direct, native, words" in refusal(*apply, toy.nbest)
    features = "rerank", "features", "--nbest", toy.nbest, "--lm", "native"
    others = "--forward", f"direct={toy.tuned}", "--backward", f"channel={toy.reverse}"
    paratune(*features, *others, "--out", "other")
    assert "'direct' of other comes from another model" in refusal(*apply, "other")
    assert "must translate de-en" in refusal(*features, "--backward", toy.base, "--out", "out")


def test_a_feature_that_the_list_has_under_another_name_is_copied(toy):
    features = "rerank", "features", "--nbest"
    paratune(*features, toy.nbest, "--backward", f"a={toy.reverse}", "--out", "first")
    paratune(*features, "first", "--backward", f"b={toy.reverse}", "--out", "second")
    values = records("second/nbest.jsonl")[0]["candidates"][0]["features"]
    assert values["a"] == values["b"] < 0 and not manifest("second")["engines"]


def test_a_double_space_does_not_change_a_models_score(toy):
    outputs = write("one", "Der Mann kauft ein Buch."), write("two", "Der Mann  kauft ein Buch.")
    paratune("rerank", "pool", *outputs, "--src", write("in", "The man buys a book."), "--out", "p")
    paratune("rerank", "features", "--nbest", "p", "--forward", f"f={toy.base}", "--out", "out")
    one, two = records("out/nbest.jsonl")[0]["candidates"]
    assert one["text"] != two["text"] and one["features"]["f"] == two["features"]["f"]
