import json
import shutil
from pathlib import Path

import pytest
import sacrebleu

from support import paratune, records, refusal, run_steps_here, write

REFERENCE = ["the dog runs in the park", "it rains on the old roof"]
OUTPUT = ["the dog runs in a park", "it rains on an old roof"]
PIPELINE = """
parameters: {edit: s/x/x/, extra: []}
steps:
  text: {run: [cp, output, out/text], inputs: output}
  edited: {run: [sh, -c, 'sed "$0" text > out/text', "${edit}"], inputs: "${steps.text}/text"}
  scores:
    command: score
    arguments: mine=${steps.edited}/text
    options: {ref: ref, bootstrap: 0, metric: [bleu, ter]}
  extra-${n}: {for: {n: "${extra}"}, run: [touch, out/a]}
"""


@pytest.fixture
def first_run():
    write("ref", *REFERENCE), write("output", *OUTPUT), write("p.yaml", PIPELINE)
    run_steps_here("p.yaml", "--out", "first")


def test_changed_options_and_scores_are_shown_and_the_runs_own_folders_are_not(first_run):
    run_steps_here("p.yaml", "--out", "second", "--set", "edit=s/ a / the /", "--set", "extra=[1]")
    shutil.move("second", "moved")
    found = json.loads(paratune("compare", "./first/", "moved", "--json"))
    steps = {step["name"]: step for step in found["steps"]}
    changed = {name: [o["name"] for o in step["options"]] for name, step in steps.items()}
    assert changed == {"text": [], "edited": ["arguments.4"], "scores": [], "extra-1": []}
    assert steps["scores"]["changed_inputs"] == ["OUT/edited/text"]
    bleu = next(score for score in found["scores"] if score["metric"] == "bleu")
    outputs = OUTPUT, [REFERENCE[0], OUTPUT[1]]
    before, after = (sacrebleu.corpus_bleu(output, [REFERENCE]).score for output in outputs)
    assert (bleu["first"], bleu["second"]) == pytest.approx((before, after))
    assert bleu["caution"] is None

    text = paratune("compare", "first", "moved")
    for part in (
        "extra-1: no result in first",
        "3 of 4 steps",
        f"+{after - before:.2f}",
        "lower is",
    ):
        assert part in text
    assert "The runs are the same" in paratune("compare", "first", "first")


def test_scores_against_other_references_are_marked(first_run):
    write("ref", *OUTPUT)
    paratune("score", "mine=first/edited/text", "--ref", "ref", "--out", "scores")
    text = paratune("compare", "first/scores", "scores")
    assert "ref has other content" in text and "the references or sources may differ" in text
    assert "two pipelines" in refusal("compare", "first", "scores")
    assert "no such file" in refusal("compare", "first", "absent")


@pytest.mark.long
def test_two_tunings_and_two_trainings_show_their_dev_scores(toy):
    released = Path(__file__).parents[1] / "fixtures/format-1/run"

    def figures(first, second):
        (step,) = json.loads(paratune("compare", first, second, "--json"))["steps"]
        return {figure["name"]: figure["first"] for figure in step["figures"]}

    references = toy.data / "dev-ende.de"
    paratune("rerank", "tune", "--nbest", toy.nbest, "--ref", references, "--out", "weights")
    tuned = json.loads((released / "weights/weights.json").read_text())["dev_score"]["after"]
    assert figures(released / "weights", "weights")["dev_score.after"] == tuned
    (validation,) = records(released / "model/history.jsonl")
    found = figures(released / "model", toy.base)
    assert found["at_best_step.train_loss"] == validation["train_loss"]
