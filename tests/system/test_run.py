import json
import re
import shlex
import signal
from pathlib import Path

import pytest

from support import (
    attempt,
    paratune,
    run_steps_here,
    spawn,
    wait_until,
    watch_for_replacement,
    write,
    write_corpus,
)

PIPELINE = """
parameters: {order: 2, take: 50}
steps:
  data: {command: demo-data, options: {pairs: 200, test-size: 5}}
  clean:
    command: clean
    shards: 2
    options: {data: "${steps.data}/crawl", src-lang: en, tgt-lang: de, no-langid: true}
  part:
    command: select
    options: {data: "${steps.clean}", src-lang: en, tgt-lang: de, take: "${take}"}
  part-lm: {command: lm, options: {text: "${steps.part}", estimator: embedded}}
  own-lm: {command: lm, options: {text: own.txt, order: "${order}", estimator: embedded}}
"""


def started(*arguments):
    outcome = attempt("run", *arguments, "--out", "out")
    assert outcome.code == 0, outcome.err
    return {line.split(":")[0] for line in outcome.err.splitlines() if line.endswith(": running")}


def states():
    found = json.loads(paratune("status", "out", "--json"))
    return found["state"], {step["name"]: step["state"] for step in found["steps"]}


@pytest.fixture
def pipeline():
    write("own.txt", "some text")
    return write("p.yaml", PIPELINE)


@pytest.mark.long
def test_only_what_depends_on_a_change_is_redone(pipeline):
    assert started(pipeline) == {"data", "clean", "part", "part-lm", "own-lm"}
    assert Path("out/logs/clean.log").read_text().count("$ paratune clean") == 3
    assert started(pipeline) == set()
    dry_run = paratune("run", pipeline, "--set", "take=9999", "--out", "out", "--dry-run")
    assert [line for line in dry_run.splitlines() if "to run" in line] == [
        "# part: to run",
        "# part-lm: to run",
    ]
    assert started(pipeline, "--set", "take=9999") == {"part", "part-lm"}
    # Another option with the same result, and then a changed input, and a lost file.
    assert started(pipeline, "--set", "take=8888") == {"part"}
    write("own.txt", "other text")
    Path("out/clean/corpus.de").unlink()
    assert started(pipeline, "--set", "take=8888") == {"own-lm", "clean"}


def test_the_printed_commands_do_what_the_runner_does(pipeline):
    for line in paratune("run", pipeline, "--out", "out", "--dry-run").splitlines():
        if not line.startswith("#"):
            paratune(*shlex.split(line)[1:])
    outcome = attempt("run", pipeline, "--out", "out")
    assert outcome.code == 2 and "--force" in outcome.err
    assert started(pipeline, "--force") == set()


@pytest.mark.long
def test_a_step_or_the_whole_pipeline_is_computed_again():
    step = {"for": {"n": [1, 2]}, "command": "paraphrase export", "options": {"ref": "ref"}}
    write("ref", "Ein Satz.")
    pipeline = write("p.yaml", json.dumps({"steps": {"s${n}": step}}))
    started(pipeline)
    replaced = watch_for_replacement("out/s2/manifest.json")
    assert started(pipeline, "--recompute-step", "*2") == {"s2"}
    assert replaced()
    dry_run = paratune("run", pipeline, "--out", "out", "--recompute", "--dry-run")
    assert dry_run.count("to run") == dry_run.count("--recompute") == 2


SHEETS = "sheets: {command: paraphrase export, options: {ref: ref, format: csv}}"


def test_a_filled_in_sheet_survives():
    write("ref", "Ein Satz.")
    pipeline, sheet = write("p.yaml", f"steps: {{{SHEETS}}}"), Path("out/sheets/paraphrase-1.csv")
    started(pipeline)
    sheet.write_bytes(filled := sheet.read_bytes().replace(b",,\r\n", b",Neu.,\r\n"))
    assert started(pipeline) == started(pipeline, "--force", "--recompute") == set()
    write("ref", "Ein anderer Satz.")
    outcome = attempt("run", pipeline, "--out", "out", "--force")
    assert outcome.code == 2 and "paraphrase-1.csv changed" in outcome.err
    assert sheet.read_bytes() == filled
    sheet.rename("kept.csv")
    assert started(pipeline) == {"sheets"}


@pytest.mark.long
def test_a_new_step_does_not_take_over_the_users_folder():
    write("ref", "Ein Satz.")
    started(write("p.yaml", f"steps: {{{SHEETS}}}"))
    paratune("demo-data", "--pairs", 100, "--out", "out/result")
    Path("out/files").mkdir()
    write("out/files/notes", "mine")
    for name in ("result", "files"):
        write("p.yaml", f"steps: {{{SHEETS.replace('sheets', name)}}}")
        outcome = attempt("run", "p.yaml", "--out", "out")
        assert outcome.code == 2 and f"out/{name}, which this pipeline did not" in outcome.err
    assert started("p.yaml", "--force") == {"files"} and Path("out/files/notes").exists()
    # A step that was away for a run still owns its folder.
    write("ref", "Ein anderer Satz.")
    assert started(write("p.yaml", f"steps: {{{SHEETS}}}")) == {"sheets"}


def test_a_step_never_writes_over_the_pipelines_inputs():
    Path("raw").mkdir()
    write_corpus("raw/corpus", [("a", "b")])
    step = "{command: select, options: {data: raw/corpus, src-lang: en, tgt-lang: de}}"
    outcome = attempt("run", write("p.yaml", f"steps: {{raw: {step}}}"), "--out", ".", "--force")
    assert outcome.code == 2 and "an input of the pipeline" in outcome.err


def test_a_steps_warning_is_repeated():
    write("text", "Das ist ein Satz .")
    step = "{command: score, arguments: text, options: {ref: text}}"
    outcome = attempt("run", write("p.yaml", f"steps: {{a: {step}}}"), "--out", "out")
    assert re.search("^Warning: a: .* looks tokenised", outcome.err, re.MULTILINE)


@pytest.mark.long
def test_a_failure_names_the_step_and_its_cause(pipeline):
    write("own.txt", "")
    outcome = attempt("run", pipeline, "--out", "out")
    assert outcome.code == 2
    assert "Step own-lm failed" in outcome.err and "own.txt is empty" in outcome.err
    overall, steps = states()
    assert (overall, steps["own-lm"]) == ("failed", "failed")
    assert "own.txt is empty" in paratune("status", "out")


@pytest.mark.parametrize(("cores", "expected"), [(1, 1), (2, 2)])
@pytest.mark.long
def test_steps_share_the_cores_and_save_when_the_run_is_stopped(toy, cores, expected):
    options = {"model": str(toy.base), "data": str(toy.data / "trusted"), "epochs": 999}
    step = {"for": {"n": [1, 2, 3]}, "command": "finetune", "options": options}
    write("p.yaml", json.dumps({"steps": {"t${n}": step}}))
    process = spawn("run", "p.yaml", "--cores", cores, "--out", "out")
    try:
        wait_until(lambda: attempt("status", "out").out.count("training step") == expected)
        assert list(states()[1].values()).count("running") == expected
    finally:
        process.send_signal(signal.SIGTERM)
    assert process.wait() == 143
    assert states()[0] == "stopped"
    assert len(list(Path("out").glob("*/.partial/*/training.state"))) == expected


@pytest.mark.long
def test_tune_takes_a_model_and_gives_weights_translations_and_a_comparison(toy):
    test = {
        "name": "test",
        "src": f"{toy.data}/test-ende.en",
        "ref": f"p={toy.data}/test-paraphrased.de",
    }
    settings = {
        "model": toy.tuned,
        "dev": toy.data / "dev-ende.en",
        "tune_on": f"p={toy.data}/dev-paraphrased.de",
        "also_score": f"standard={toy.data}/dev-ende.de",
        "test_sets": json.dumps([test]),
        "nbest": 10,
    }
    printed = run_steps_here(
        "tune", *(f"--set={k}={v}" for k, v in settings.items()), "--out", "out"
    )
    assert printed.index("dev tuned") < printed.index("test tuned") and "standard" in printed
    (change,) = json.loads(Path("out/test-scores/scores.json").read_text())["comparisons"]
    assert change["delta"] > 0 and Path("out/weights/weights.json").exists()
