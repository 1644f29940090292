"""Folders in format 1, which every release must open. They are never made anew."""

import json
import shutil
from pathlib import Path

import pytest

from paratune.commands.catalog import read_task
from paratune.human.analysis import Analysis
from paratune.pipeline.files import load_pipeline
from paratune.pipeline.plan import make_plan
from paratune.reranking.lm.language_model import LanguageModelTask
from paratune.storage.destination import current_result
from paratune.storage.locate import locate
from support import (
    EN_DE,
    attempt,
    lines,
    manifest,
    pairs,
    paratune,
    records,
    refusal,
    scores,
    write,
)


@pytest.fixture(autouse=True)
def _stored(_own_folder):
    shutil.copytree(Path(__file__).parents[1] / "fixtures/format-1", ".", dirs_exist_ok=True)


def test_results_stay_current_until_their_task_is_revised(monkeypatch):
    monkeypatch.setattr(LanguageModelTask, "revision", 1)  # Every task here has been revised.
    assert "11 of 11 steps done" in paratune("status", "run")
    plan = make_plan(load_pipeline("pipeline.yaml"), "run", read_task)
    unrevised = {name for name, task in plan.tasks.items() if task.revision == 1}
    assert unrevised and {name for name in plan.steps if plan.is_current(name)} == unrevised


def test_a_revised_task_says_that_the_method_has_changed():
    command = "clean", "--data", "text", *EN_DE, "--no-langid", "--out", "run/corpus"
    outcome = attempt(*command)
    assert outcome.code == 2 and "method has changed since. Add --recompute" in outcome.err
    paratune(*command, "--recompute")
    assert "up to date" in attempt(*command).err


def test_a_stored_key_that_leaves_out_the_format_does_not_match_another_suffix():
    """The manifest is changed to what the same bytes would have given under the name text.sgm."""
    folder = Path("run/lm")
    stored = manifest(folder)
    task = read_task(["lm", "--text", "text.de", "--order", "2", "--out", "run/lm"])
    assert current_result(locate(folder), stored["key"], task)
    stored["inputs"] = {"text.sgm": stored["inputs"]["text.de"]}
    (folder / "manifest.json").write_text(json.dumps(stored))
    assert not current_result(locate(folder), stored["key"], task)


def test_a_stored_pipeline_still_owns_its_results():
    write("p.yaml", "steps: {lm: {command: lm, options: {text: text.de, estimator: embedded}}}")
    paratune("run", "p.yaml", "--out", "run")
    assert manifest("run/lm")["options"]["estimator"] == "embedded"
    assert "# corpus: to run" in paratune("run", "pipeline.yaml", "--out", "run", "--dry-run")


def test_corpora_and_vocabularies():
    paratune("select", "--data", "run/corpus", *EN_DE, "--out", "out")
    assert pairs("out") == list(zip(lines("text.en"), lines("text.de"), strict=True))
    paratune("lm", "--text", "run/translations", "--vocab", "run/vocabulary", "--out", "lm")
    assert "ngram 1=" in Path("lm/lm.arpa").read_text()


def test_models_and_lists_give_the_stored_features():
    models = "--lm", "run/lm", "--backward", "run/model"
    paratune("rerank", "features", "--nbest", "run/pooled", *models, "--out", "out")
    for new, old in zip(records("out/nbest.jsonl"), records("run/nbest/nbest.jsonl"), strict=True):
        for ours, stored in zip(new["candidates"], old["candidates"], strict=True):
            assert ours["features"] == pytest.approx(stored["features"], abs=1e-2)


def test_weights_and_scores():
    chosen = paratune("rerank", "apply", "--nbest", "run/nbest", "--weights", "run/weights")
    assert chosen.splitlines() == lines("text.de")
    stored = "--dev-scores", "run/scores", "--include", "run/weights", "--include", "run/model"
    printed = paratune("score", "text.de", "other.de", "--ref", "text.de", *stored, "--out", "out")
    assert "Chosen from the dev set" in printed


def test_sheets_studies_and_histories():
    sheet = Path("run/sheets/paraphrase-1.csv")
    Path("filled.csv").write_bytes(sheet.read_bytes().replace(b",,\r\n", b",neu,\r\n"))
    paratune("paraphrase", "import", "filled.csv", "--ref", "text.de", "--out", "out")
    assert lines("out/translations.txt") == ["neu"] * 4

    analyse = "human", "analyse", "made-up-ratings.csv", "--key", "run/study", "--json"
    stored = Analysis.from_json(Path("analysis/analysis.json").read_bytes())
    assert [each.mean for each in stored.means] == [2, 5]
    ratings = "score", "text.de", "other.de", "--ratings", "analysis"
    assert "--recompute" in refusal(*ratings)
    for out in ((), ("--out", "analysis", "--recompute")):
        assert [each["mean"] for each in json.loads(paratune(*analyse, *out))["means"]] == [2, 5]

    assert "mean rating" in paratune(*ratings)

    test_set = "--src", "t=text.en", "--ref", "r=text.de", "--beam", 1
    assert "p=1.0000" in paratune(
        "reevaluate", "--model", "run/model", *test_set, "--out", "history"
    )
    assert len(list(Path("history/evaluations").iterdir())) == 2  # The defaults have changed.
    assert "2dd4a7c1097a056e" in Path("history/baselines/e2a09580ce28cea1.json").read_text()


def test_a_tuned_system_and_its_weights_give_their_picks():
    decode = "decode", "--input", "text.en", "--model"
    assert paratune(*decode, "system").splitlines() == lines("system-picks.de")
    apply = "rerank", "apply", "--nbest", "features", "--weights", "model-weights"
    assert paratune(*apply).splitlines() == lines("system-picks.de")
    paratune("rerank", "export", "--weights", "model-weights", "--out", "again")
    assert paratune(*decode, "again").splitlines() == lines("system-picks.de")


def test_a_pools_weights_give_their_picks():
    picks = paratune("rerank", "apply", "--nbest", "pool", "--weights", "pool-weights")
    assert picks.splitlines() == lines("pool-picks.de")


def test_an_esa_study_and_its_analysis():
    stored = Analysis.from_json(Path("esa-analysis/analysis.json").read_bytes())
    means = {each.system: each.mean for each in stored.means}
    assert means == pytest.approx({"a.de": 1103 / 12, "b.de": 743 / 12, "c.de": 45.25})
    again = json.loads(
        paratune("human", "analyse", "made-up-esa.csv", "--key", "esa-study", "--json")
    )
    assert {each["system"]: each["mean"] for each in again["means"]} == pytest.approx(means)
    rated = scores("a.de", "b.de", "c.de", "--ratings", "esa-analysis")
    assert {key[0]: score for key, score in rated.items()} == pytest.approx(means)


def test_an_encoded_corpus_trains_the_model_of_its_text():
    command = "finetune", "--model", "run/model", "--max-steps", 2
    command += "--exclude-text", write("test.de", lines("text.de")[1].upper())
    for data in ("text", "encoded"):
        paratune(*command, "--data", data, "--out", f"from-{data}")
    assert manifest("from-encoded")["files"] == manifest("from-text")["files"]
    assert manifest("from-encoded")["counts"]["dropped"]["held_out"] == 1
