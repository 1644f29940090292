"""What must hold for every pipeline that comes with paratune."""

import pytest

from paratune.commands.catalog import read_task
from paratune.pipeline.files import load_pipeline
from paratune.pipeline.plan import make_plan

LEARNERS = {"clean", "backtranslate", "train", "finetune", "lm"}
SETTINGS = {
    "demo": [],
    "multi30k": [],
    "wmt19-ende": [],
    "newstest-t5": [],
    "distil": ["system=s", "mono=m.en", "test=t.en", "ref=r=t.de", "bitext=b.tsv"],
}


@pytest.mark.parametrize("name", SETTINGS)
def test_nothing_learns_from_a_text_that_is_scored(name, monkeypatch):
    monkeypatch.setenv("PARATUNE_DATA", "data")
    tasks = make_plan(load_pipeline(name, SETTINGS[name]), "out", read_task).tasks
    judges = [task for task in tasks.values() if task.command in ("score", "distil report")]
    scored = {text.path for task in judges for each in task.references for text in each.texts}
    learners = {step: task for step, task in tasks.items() if task.command in LEARNERS}
    assert scored and learners
    for step, task in learners.items():
        assert scored <= {each.path for each in (*task.held_out.corpora, *task.held_out.texts)}, (
            step
        )


@pytest.mark.parametrize("name", ["multi30k", "newstest-t5"])
def test_the_language_models_can_read_their_real_texts(name, data):
    tasks = make_plan(load_pipeline(name), "out", read_task).tasks
    texts = [text for task in tasks.values() if task.command == "lm" for text in task.texts]
    real = [text for text in texts if text.path.startswith(str(data))]
    assert real and all(any(text.lines()) for text in real)
