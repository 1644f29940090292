"""A tuned system is exported as one folder, and then serves as a MODEL."""

import io
import json
import runpy
import shutil
import sys
import tracemalloc
from collections import Counter
from contextlib import chdir, redirect_stdout
from itertools import islice
from pathlib import Path
from unittest import mock

import ctranslate2
import kenlm
import pytest
import sentencepiece
from sacrebleu import corpus_bleu

import paratune as api
from catalogues import checked_po
from learned_models import tiny_similarity
from llm_mock import completion, llm_server
from paratune.corpus.texts import Text
from paratune.decoding.decode import DecodeTask, printed
from paratune.engines.models import Model
from paratune.engines.torch.transformer import Transformer
from paratune.reranking.feature_kinds.by_metric import Consensus
from paratune.reranking.provenance import identities_agree
from paratune.shipping.privacy import remove_paths
from paratune.storage.bucket import connect
from published_models import m2m100, opus_mt
from servers import Minio
from support import (
    EN_DE,
    attempt,
    lines,
    manifest,
    pairs,
    paratune,
    records,
    refusal,
    run_steps_here,
    write,
)

COMMIT = "@" + "a" * 40


@pytest.fixture(scope="module")
def finished(toy, tmp_path_factory):
    """A folder in which the pipeline `tune` has run, with relative paths."""
    root = tmp_path_factory.mktemp("tuned")
    with chdir(root), mock.patch.dict("os.environ", PARATUNE_CACHE=str(root.with_name("cache"))):
        for name in ("tuned", "reverse"):
            shutil.copytree(getattr(toy, name), f"mine/{name}")
        for name in ("dev-ende.en", "dev-paraphrased.de", "test-ende.en", "test-paraphrased.de"):
            write(name, *lines(toy.data / name)[:40])
        text = write("mono.de", *lines(toy.data / "mono.de")[:1500])
        paratune("lm", "--text", text, "--order", 3, "--out", "mine/lm")
        settings = {
            "model": "mine/tuned",
            "dev": "dev-ende.en",
            "tune_on": "p=dev-paraphrased.de",
            "test_sets": "[{name: test, src: test-ende.en, ref: p=test-paraphrased.de}]",
            "decoding": "{length-penalty: 0.5}",
            "tuning": "{keep-weights: true}",
            "nbest": 6,
            "forward": "own=mine/tuned",
            "backward": "channel=mine/reverse",
            "lm": "native=mine/lm",
            "consensus": "true",
            "consensus_by": "agreed=bleu",
        }
        run_steps_here("tune", *(f"--set={k}={v}" for k, v in settings.items()), "--out", "run")
    return root


@pytest.fixture
def project(finished):
    shutil.copytree(finished, ".", dirs_exist_ok=True)


@pytest.fixture
def system(finished):
    return finished / "run/system"


@pytest.fixture
def picks(finished):
    return lines(finished / "run/test-translations/translations.txt")


@pytest.fixture
def source(finished):
    return finished / "test-ende.en"


def translate(model, source, *options):
    return paratune("decode", "--model", model, "--input", source, *options).splitlines()


def standalone(folder, source):
    """Runs the exported program, which must not need paratune."""
    modules = {name: None for name in sys.modules if name.partition(".")[0] == "paratune"}
    with (
        mock.patch.dict(sys.modules, modules),
        mock.patch("sys.stdin", lines(source)),
        redirect_stdout(io.StringIO()) as output,
    ):
        runpy.run_path(f"{folder}/translate.py")
    return output.getvalue().splitlines()


def export(weights, *options, out="system"):
    return attempt("rerank", "export", "--weights", weights, "--no-trial", *options, "--out", out)


def tune_on(nbest, out="weights"):
    options = "--ref", "dev-paraphrased.de", "--method", "smooth", "--no-verdict"
    paratune("rerank", "tune", "--nbest", nbest, *options, "--out", out, "--update")
    return out


def edit_steps(edit):
    """Changes what the weights recorded of `decode` and `rerank features`."""
    stored = manifest("run/weights")
    edit(*stored["lineage"]["steps"])
    write("run/weights/manifest.json", json.dumps(stored))


def test_the_moved_folder_gives_the_pipelines_picks_when_the_run_is_gone(project, picks):
    first = [entry["candidates"][0]["text"] for entry in records("run/test-nbest/nbest.jsonl")]
    assert sum(map(str.__ne__, first, picks)) >= 10
    Path("run/system").rename("a colleague's")
    shutil.rmtree("run")
    shutil.rmtree("mine")
    assert translate("a colleague's", "test-ende.en") == picks
    assert sorted(path.name for path in Path("a colleague's/models").iterdir()) == [
        "lm",
        "reverse",
        "tuned",
    ]


@pytest.mark.long
def test_it_is_exported_to_a_bucket_and_runs_from_there(
    project, picks, tmp_path_factory, monkeypatch
):
    server = Minio(tmp_path_factory.mktemp("minio"))
    try:
        for name, value in server.variables().items():
            monkeypatch.setenv(name, value)
        connect.cache_clear()
        assert export("run/weights", out="s3://test/system").code == 0
        shutil.rmtree("run")
        shutil.rmtree("mine")
        assert translate("s3://test/system", "test-ende.en") == picks
    finally:
        server.kill()


def test_the_card_says_what_was_tuned_the_verdict_and_the_cost(system):
    card = (system / "README.md").read_text()
    assert "English to German" in card and "BLEU against p, on 40 segments of dev-ende.en" in card
    assert (system.parent / "weights/verdict.txt").read_text() in card
    assert "times as long as plain decoding" in card and "For 40 of them it picked" in card
    assert "| native | lm models/lm |" in card
    assert not files_that_hold(system, system.parent.parent, "mine/", "run/", "mono.de")


@pytest.mark.long
def test_shards_and_the_other_commands_run_it(system, source, picks, finished):
    paratune("decode", "--model", system, "--input", source, "--shards", 3, "--out", "sharded")
    assert lines("sharded/translations.txt") == picks
    assert manifest("sharded")["details"]["tgt_lang"] == "de"

    options = "--mono", source, "--forward", "--no-langid", "--max-ratio", 9, "--min-ratio", 0
    paratune("backtranslate", "--model", system, *options, "--out", "synthetic")
    assert dict(pairs("synthetic")) == dict(zip(lines(source), picks, strict=True))

    options = "--src", source, "--ref", write("picks.de", *picks), "--out", "history"
    assert "bleu 100.00" in paratune("reevaluate", "--model", system, *options)

    loaded = api.load_model(system)
    assert loaded.translate(["", *lines(source)]) == ["", *picks]
    ranked = loaded.candidates(lines(source), nbest=99)
    weights = json.loads((system / "weights.json").read_text())["weights"]
    for entry, stored in zip(
        ranked, records(finished / "run/test-features/nbest.jsonl"), strict=True
    ):
        by_sum = sorted(
            stored["candidates"],
            key=lambda c: -sum(w * c["features"][n] for n, w in weights.items()),
        )
        assert [c.text for c in entry.candidates] == [c["text"] for c in by_sum]


@pytest.mark.parametrize(
    ("engine", "expected"), [("torch", {"torch": 2}), ("ctranslate2", {"ctranslate2": 2})]
)
def test_each_model_loads_once(system, source, picks, monkeypatch, engine, expected):
    """One of the two translation models is both the decoder and a feature."""
    loads = Counter()

    def counting(owner, name, label):
        load = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *a, **k: loads.update([label]) or load(*a, **k))

    counting(Transformer, "load", "torch")
    counting(ctranslate2, "Translator", "ctranslate2")
    counting(kenlm, "Model", "kenlm")
    monkeypatch.setattr("paratune.decoding.decode._WINDOW", 60)
    assert translate(system, source, "--engine", engine) == picks
    assert loads == expected | {"kenlm": 1}


@pytest.mark.long
def test_memory_does_not_grow_with_the_input(system, source, monkeypatch):
    monkeypatch.setattr("paratune.decoding.decode._WINDOW", 60)
    text = write("long.en", *(f"{n} {line}" for n, line in enumerate(lines(source) * 3)))
    entries, held = printed(DecodeTask((Model(str(system)),), Text(text))), []
    next(entries)
    tracemalloc.start()
    for _ in range(7):
        assert sum(1 for _ in islice(entries, 15)) == 15
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    # The candidates of these 75 lines, with their features, would take about 300 kB.
    assert held[-1] - held[1] < 100_000


def test_score_is_told_what_chose_the_picks_and_what_they_were_tuned_on(system, finished):
    paratune("decode", "--model", system, "--input", finished / "dev-ende.en", "--out", "dev")
    assert manifest("dev")["details"] == manifest(finished / "run/dev-translations")["details"]
    scoring = attempt("score", "dev", "--ref", finished / "dev-paraphrased.de", "--bootstrap", 0)
    assert "was tuned on 40 of these 40 segments" in scoring.err


def test_options_that_the_weights_do_not_fit_are_refused(system, source, toy):
    decode = "decode", "--model", system, "--input", source
    assert "whose beam is 4" in refusal(*decode, "--beam", 8)
    assert "whose length-penalty is 0.5" in refusal(*decode, "--length-penalty", 2)
    assert "translates en-de" in refusal(*decode, "--src-lang", "de", "--tgt-lang", "en")
    assert "cannot be part of an ensemble" in refusal(*decode, "--model", toy.tuned)
    assert "applies only to" in refusal(*decode, "--endpoint", "http://127.0.0.1:9/v1")


def test_a_damaged_copy_is_refused_but_the_card_may_be_edited(system, source, picks):
    copy = shutil.copytree(system, "copy")
    write("copy/README.md", "Notes of my own.")
    assert translate(copy, write("one.en", lines(source)[0])) == picks[:1]
    Path("copy/models/lm/manifest.json").unlink()
    assert "lm/manifest.json is missing" in refusal("decode", "--model", copy, "--input", source)


@pytest.mark.parametrize("change", ["lists deleted", "moved", "other folder"])
def test_the_weights_lead_to_their_models(project, system, monkeypatch, change):
    weights = "run/weights"
    if change == "lists deleted":
        shutil.rmtree("run/dev-nbest")
        shutil.rmtree("run/dev-features")
    if change == "moved":
        weights = Path("run").rename("renamed") / "weights"
    if change == "other folder":
        monkeypatch.chdir("run/dev-scores")
        weights = "../weights"
    assert export(weights).code == 0
    assert Model("system").fingerprint() == Model(str(system)).fingerprint()


def test_the_folders_of_version_0_1_0_export_after_a_move():
    """Its lists recorded no steps, and its weights no working folder."""
    old = shutil.copytree(Path(__file__).parents[1] / "fixtures/format-1", "moved")
    source = Path(old, "text.en").absolute()
    tuning = "rerank", "tune", "--nbest", "moved/features", "--ref", "moved/text.de"
    paratune(*tuning, "--metric", "chrf", "--keep-weights", "--out", "new-weights")
    Path("moved/a/b").mkdir(parents=True)
    Path("moved/model-weights").rename("moved/a/b/weights")
    paratune("rerank", "export", "--weights", "moved/a/b/weights", "--out", "old")
    assert translate("old", source) == lines("moved/system-picks.de")

    Path("archive").mkdir()
    Path("moved/lists").rename("archive/lists")
    paratune(*tuning, "--metric", "chrf", "--keep-weights", "--out", "moved/late-weights")
    assert "n-best list, and lists is no longer there" in export("moved/late-weights").err
    assert export("moved/late-weights", "--look-in", "archive", out="late").code == 0

    shutil.rmtree("archive")
    paratune("rerank", "export", "--weights", Path("new-weights").rename("moved/w"), "--out", "new")
    assert "For 4 of them it picked" in Path("new/README.md").read_text()
    picks = paratune("rerank", "apply", "--nbest", "moved/features", "--weights", "moved/w")
    assert translate("new", source) == translate("late", source) == picks.splitlines()


def test_a_stored_first_best_ships_and_computes_no_feature(project):
    """No reranker can beat the first candidates where they are the reference."""
    firsts = paratune("rerank", "apply", "--nbest", "run/dev-nbest").splitlines()
    tuning = "--nbest", "run/dev-features", "--ref", write("firsts.de", *firsts)
    paratune("rerank", "tune", *tuning, "--out", "weights")
    shutil.rmtree("mine/reverse")
    paratune("rerank", "export", "--weights", "weights", "--out", "system")
    assert [path.name for path in Path("system/models").iterdir()] == ["tuned"]
    assert json.loads(Path("system/system.json").read_text())["features"] == []
    card = Path("system/README.md").read_text()
    assert "the first is taken" in card and "flatters" not in card
    applied = paratune("rerank", "apply", "--nbest", "run/dev-nbest", "--weights", "weights")
    assert translate("system", "dev-ende.en") == applied.splitlines() == firsts


def files_that_hold(folder, *texts):
    files = filter(Path.is_file, Path(folder).rglob("*"))
    return [str(f) for f in files if any(str(t).encode() in f.read_bytes() for t in texts)]


@pytest.mark.long
def test_an_export_holds_none_of_its_makers_paths(project, toy):
    home = Path("private home").absolute()
    shutil.copytree("mine", home)
    tiny_similarity(home / "similarity")
    quality = f"similarity:{home}/similarity"
    options = "--input", Path("dev-ende.en").absolute(), "--nbest", 2, "--out", home / "list"
    paratune("decode", "--model", home / "tuned", *options)
    options = "--lm", home / "lm", "--quality", quality, "--out", home / "more"
    paratune("rerank", "features", "--nbest", home / "list", *options)
    options = "--metric", quality, "--keep-weights", "--out", home / "weights"
    paratune("rerank", "tune", "--nbest", home / "more", *options)
    assert files_that_hold(home / "weights", home) and files_that_hold(home / "lm", "mono.de")

    outcome = attempt("rerank", "export", "--weights", home / "weights", "--out", "system")
    assert outcome.code == 0 and "other translations" not in outcome.err
    paratune("distil", "export", "--model", home / "tuned", "--out", "plain")
    for folder in ("system", "plain"):
        assert not files_that_hold(folder, Path.cwd(), "private", "/trusted", "mono.de")
    assert (
        "up to date" in attempt("distil", "export", "--model", home / "tuned", "--out", "plain").err
    )


def test_other_tools_files_lose_their_paths_and_work_as_before(toy):
    home = Path("private home").absolute()
    (folder := home / "model").mkdir(parents=True)
    settings = {
        "_name_or_path": "private/model",
        "file": f"{folder}/a.spm",
        "eos": "</s>",
        "x": "/",
    }
    write(folder / "config.json", json.dumps(settings))
    write(folder / "decoder.yml", "models:", "  - /private/a/model.npz", "vocabs: [../private/v]")
    write(folder / "README.md", "From /private/base, see https://example.org/a/b and/or LICENSE.")
    text = write(home / "text", *lines(toy.data / "mono.de")[:100])
    sentencepiece.SentencePieceTrainer.train(
        input=str(text), model_prefix=str(folder / "a"), vocab_size=90, minloglevel=2
    )

    def pieces():
        return sentencepiece.SentencePieceProcessor(str(folder / "a.model")).encode(lines(text))

    before = pieces()
    assert len(files_that_hold(folder, "private")) == 4
    remove_paths(folder)
    assert not files_that_hold(folder, "private") and pieces() == before
    settings |= {"_name_or_path": "model", "file": "a.spm"}
    assert json.loads((folder / "config.json").read_text()) == settings
    assert lines(folder / "decoder.yml") == ["models:", "  - model.npz", "vocabs: [v]"]
    assert lines(folder / "README.md") == ["From base, see https://example.org/a/b and/or LICENSE."]


def test_a_model_that_has_changed_or_moved_since_tuning(project, system, toy):
    edit_steps(lambda *steps: [step.update(folder=str(Path.cwd())) for step in steps])
    Path("archive").mkdir()
    Path("mine/reverse").rename("archive/reverse")
    assert "'channel', and mine/reverse is no longer there" in export("run/weights").err
    shutil.copytree(toy.stranger, "mine/reverse")
    assert "mine/reverse has changed since" in export("run/weights").err
    assert not Path("system").exists()
    assert export("run/weights", "--look-in", "archive").code == 0
    assert Model("system").fingerprint() == Model(str(system)).fingerprint()


def test_a_system_that_does_not_repeat_the_picks_of_tuning_is_refused(project):
    edit_steps(lambda decoding, _: decoding["options"]["search"].update(max_length=3))
    message = refusal("rerank", "export", "--weights", "run/weights", "--out", "system")
    assert "other translations than tuning did" in message and not Path("system").exists()


def test_the_export_never_replaces_a_model(project):
    assert "Choose another --out" in export("run/weights", "--force", out="mine/lm").err
    assert manifest("mine/lm")["command"] == "lm"


def test_new_options_that_give_the_same_weights_outdate_the_system(project):
    def ship(*options):
        options += "--input", "dev-ende.en", "--nbest", 2, "--out", "list", "--update"
        paratune("decode", "--model", "mine/tuned", *options)
        paratune("rerank", "features", "--nbest", "list", "--out", "more", "--update")
        assert export(tune_on("more"), "--update").code == 0
        described = json.loads(Path("system/system.json").read_text())
        return manifest("list")["files"], described["decoder"]["search"]["max_length"]

    same_list, _ = ship()
    assert ship("--max-length", 99) == (same_list, 99)


def test_weights_that_cannot_be_shipped_are_refused_with_the_reason(project):
    outputs = "a=run/dev-nbest", "b=run/dev-translations"
    paratune("rerank", "pool", *outputs, "--src", "dev-ende.en", "--consensus", "--out", "pool")
    paratune("rerank", "features", "--nbest", "pool", "--out", "more")
    paratune("rerank", "features", "--nbest", "run/dev-nbest/nbest.jsonl", "--out", "copied")
    write(f"{shutil.copytree('run/weights', 'edited')}/weights.json", '{"weights": {"words": 1}}')
    reasons = {
        "edited": "has been edited",
        tune_on("more", "pooled"): "no model to translate new text: b",
        tune_on("copied", "of-a-file"): "was read from a file",
        "run/weights/weights.json": "Give the folder",
        "mine/lm": "cannot serve as weights",
    }
    for weights, reason in reasons.items():
        assert reason in refusal("rerank", "export", "--weights", weights, "--out", "system")

    outcome = export("pooled", "--if-possible")
    assert outcome.code == 0 and "Warning: pooled cannot be exported" in outcome.err
    assert "finished translations" in refusal(
        "decode", "--model", "system", "--input", "dev-ende.en"
    )


@pytest.mark.long
def test_an_ensemble_with_foreign_models_and_features_in_two_steps(project, toy):
    for name in ("base", "tuned"):  # These two have the same name, and no manifest.
        shutil.copytree(getattr(toy, name), f"{name}/marian", ignore=lambda *_: ["manifest.json"])
    write("base/marian/model.npz.optimizer.npz", "It stays behind.")
    tiny_similarity("similarity")
    for name in ("dev", "test"):
        models = "--model", "base/marian", "--model", "tuned/marian"
        paratune("decode", *models, "--input", f"{name}-ende.en", "--nbest", 3, "--out", name)
        features = "rerank", "features", "--nbest"
        paratune(*features, name, "--lm", "n=mine/lm/lm.arpa", *EN_DE, "--out", f"{name}-1")
        paratune(*features, f"{name}-1", "--quality=similarity:similarity", "--out", f"{name}-2")
    expected = paratune("rerank", "apply", "--nbest", "test-2", "--weights", tune_on("dev-2"))
    assert export("weights").code == 0
    for name in ("base", "tuned", "mine", "similarity"):
        shutil.rmtree(name)
    assert translate("system", "test-ende.en") == expected.splitlines()
    assert not list(Path("system").rglob("*optimizer*"))
    data = "--data", toy.data / "dev-ende", "--out", "student"
    assert "system/models/2-marian" in refusal("finetune", "--model", "system", *data)


def test_paragraphs_and_placeholders_get_the_pipelines_picks(project):
    sentences = lines("test-ende.en")
    joined = (f"{a} <b>{b}</b> %s" for a, b in zip(sentences[:6], sentences[6:], strict=False))
    write("new.en", *joined, "")
    for name, text in (("dev", "dev-ende.en"), ("new", "new.en")):
        options = "--input", text, "--nbest", 4, "--out", name
        paratune("decode", "--model", "mine/tuned", *options)
        features = "--backward", "mine/reverse", "--lm", "mine/lm", "--out", f"{name}-more"
        paratune("rerank", "features", "--nbest", name, *features)
    expected = paratune("rerank", "apply", "--nbest", "new-more", "--weights", tune_on("dev-more"))
    assert export("weights").code == 0
    assert translate("system", "new.en") == expected.splitlines()
    assert expected.count("</b>") == expected.count("%s") == 6
    assert expected.splitlines() != [e["candidates"][0]["text"] for e in records("new/nbest.jsonl")]


@pytest.mark.parametrize("make", [opus_mt, m2m100])
def test_a_hugging_face_student_runs_without_paratune(make):
    make("model")
    source = write("in.en", "The man sees a car.", "", "A woman buys books.")
    paratune("distil", "export", "--model", Path("model").absolute(), *EN_DE, "--out", "plain")
    assert not files_that_hold("plain", Path.cwd())
    found, expected = standalone("plain", source), translate("model", source, *EN_DE)
    assert found == expected and all(found[::2])


def test_a_hub_model_keeps_the_commit_that_it_was_tuned_with(project):
    def from_hub(decoding, features):
        decoding["options"]["models"] = ["hf:some/model@main"]
        decoding["inputs"]["hf:some/model@main"] = f"hf:some/model{COMMIT}"
        (lm,) = (each for each in features["options"]["features"] if each["role"] == "lm")
        lm["argument"], features["inputs"]["hf:some/lm"] = "hf:some/lm", f"hf:some/lm{COMMIT}"

    edit_steps(from_hub)
    assert export("run/weights").code == 0
    described = json.loads(Path("system/system.json").read_text())
    assert described["decoder"]["models"] == [f"hf:some/model{COMMIT}"]
    assert f"hf:some/lm{COMMIT}" in [feature["argument"] for feature in described["features"]]


def test_released_weights_agree_with_any_commit_of_their_hub_model():
    now = f"forward hf:some/model{COMMIT} for English to German"
    assert identities_agree("forward hf:some/model", now)
    assert identities_agree("forward hf:some/model@main", now)
    assert not identities_agree("forward hf:other/model", now)
    assert not identities_agree(now.replace("aaa", "bbb"), now)


def test_an_llm_keeps_its_prompt_but_the_user_names_its_server(project):
    def answer(request):
        words = request.line.split()
        return completion(*(" ".join(words[n:]) for n in range(request.body.get("n", 1))))

    with llm_server(answer) as server:
        llm = "--model", "openai:any", "--endpoint", server.url, "--prompt", "Mine:\n{text}"
        paratune("decode", *llm, "--input", "dev-ende.en", "--nbest", 3, "--out", "list")
        paratune("rerank", "features", "--nbest", "list", "--lm", "mine/lm", "--out", "more")
        expected = paratune("rerank", "apply", "--nbest", "more", "--weights", tune_on("more"))
        server.requests.clear()
        paratune("rerank", "export", "--weights", "weights", "--out", "system")
        assert "needs --endpoint" in refusal(
            "decode", "--model", "system", "--input", "dev-ende.en"
        )
        assert not server.requests
        assert translate("system", "dev-ende.en", "--endpoint", server.url) == expected.splitlines()
        assert all(request.prompt.startswith("Mine:") for request in server.requests)

    # Version 0.1.0 recorded the request fields as they were given.
    stored = manifest("weights")
    endpoint = stored["lineage"]["steps"][0]["options"]["runtime"]["endpoint"]
    endpoint["request_fields"] = '{"user": "s3cret"}'
    write("weights/manifest.json", json.dumps(stored))
    assert export("weights", out="older").code == 0
    assert not files_that_hold("system", server.url) + files_that_hold("older", "s3cret")


def test_a_precision_that_needs_a_gpu_gives_way_with_a_warning(project, source, picks):
    edit_steps(lambda decoding, _: decoding["options"]["runtime"].update(precision="float16"))
    assert export("run/weights").code == 0
    outcome = attempt("decode", "--model", "system", "--input", source, "--device", "cpu")
    assert outcome.out.splitlines() == picks and "a few picks may differ" in outcome.err


def test_a_feature_kind_of_another_version_is_refused(system, source, monkeypatch):
    monkeypatch.setattr(Consensus, "fingerprint", lambda kind: f"{kind.argument} 2")
    message = refusal("decode", "--model", system, "--input", source)
    assert "'agreed' was tuned with 'bleu'" in message and "has 'bleu 2'" in message


@pytest.mark.long
def test_a_student_learns_the_picks_and_runs_without_paratune(system, source, picks, toy, finished):
    settings = {
        "system": system,
        "mono": write("mono.en", *lines(toy.data / "trusted.en")[:400], *lines(source)),
        "test": source,
        "ref": f"p={finished / 'test-paraphrased.de'}",
        "langid": "{no-langid: true}",
        "training": "{epochs: 3}",
    }
    run_steps_here("distil", *(f"--set={k}={v}" for k, v in settings.items()), "--out", "out")
    assert not set(lines(source)) & set(lines("out/picks/corpus.en"))
    outputs = {name: lines(f"out/report/{name}.txt") for name in ("untuned", "teacher", "student")}
    assert outputs["teacher"] == picks
    assert outputs["untuned"] == translate(toy.tuned, source, "--length-penalty", 0.5)

    references = [lines(finished / "test-paraphrased.de")]
    untuned, teacher, student = (corpus_bleu(o, references).score for o in outputs.values())
    (kept,) = json.loads(Path("out/report/report.json").read_text())["gain_kept"]
    assert kept["share"] == pytest.approx((student - untuned) / (teacher - untuned))
    assert kept["share"] > 0.3
    assert standalone("out/ctranslate2", source) == outputs["student"]
    assert "not a single neural" in refusal("distil", "export", "--model", system, "--out", "no")


def test_it_protects_placeholders_unless_told_not_to_whatever_it_was_tuned_with(project, picks):
    first, second = lines("test-ende.en")[:2]
    marked = write("in", first, second.replace(" ", " {name} ", 1))
    edit_steps(lambda decoding, _: decoding["options"]["search"].update(protect=False))
    assert export("run/weights").code == 0
    for system in ("run/system", "system"):
        plain, protected = translate(system, marked)
        assert plain == picks[0] and protected.count("{name}") == 1
        assert "{name}" not in translate(system, marked, "--no-protect")[1]
    write("de.po", f'msgid "<b>{first}</b>"', 'msgstr ""')
    filled = checked_po(paratune("decode", "--model", system, "--input", "de.po"))
    assert filled[0].msgstr == f"<b>{picks[0]}</b>"
