"""What must hold for every pipeline that comes with paratune."""

import pytest

from paratune.commands.catalog import read_task
from paratune.errors import InputError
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


def combining(engines, *settings, out="out"):
    settings = f"engines={engines}", "dev=dev.en", "tune_on=dev.de", *settings
    return make_plan(load_pipeline("combine", settings), out, read_task)


@pytest.mark.parametrize(
    ("engines", "names"),
    [
        ("[models/a, 'hf:org/t5-1.1', b=models/c]", ["a", "org/t5-1.1", "b"]),
        ("{a.b: one, a/b: two, 模型: {model: three, beam: 2}}", ["a.b", "a/b", "模型"]),
        ("[{model: one, name: first}, two]", ["first", "two"]),
    ],
)
def test_combine_pools_the_engines_by_their_names(engines, names):
    plan = combining(engines, out="runs/lr=3")
    pooled = plan.tasks["pool"].systems
    assert [system.name for system in pooled] == names
    assert [system.text.path for system in pooled] == [
        plan.steps[name].out for name in plan.steps["pool"].needs
    ]
    assert len(plan.steps["pool"].needs) == len(names) and "study" not in plan.steps


@pytest.mark.parametrize(
    ("engines", "cause"),
    [
        ("[a/model, b/model]", "two models are called 'model'"),
        ("{a: {endpoint: 'http://127.0.0.1:9'}}", "a has no model"),
        ("{/a: one}", "taken for a path"),
        ("{a: {model: one, promt: x}}", "promt"),
    ],
)
def test_combine_refuses_engines_that_are_unclear(engines, cause):
    with pytest.raises(InputError, match=cause):
        combining(engines)


def test_combine_takes_its_engines_one_by_one_too():
    settings = "engines.a=one", "engines.b.model=two", "engines.b.beam=2", "dev=d", "tune_on=r"
    tasks = make_plan(load_pipeline("combine", settings), "out", read_task).tasks
    assert [system.name for system in tasks["pool"].systems] == ["a", "b"]
    assert tasks["engine-b"].search.beam == 2


def test_combine_gives_each_secret_and_key_only_to_its_own_step():
    llm = "{model: '%s', endpoint: 'http://127.0.0.1:9/v1', secrets: %s}"
    engines = f"{{a: local, b: {llm % ('openai:b', 'b-key')}, c: {llm % ('openai:c', '[c-key]')}}}"
    plan = combining(engines, f"judge={llm % ('judge:j', 'j-key')}", "quality=comet:kiwi")
    secrets = {name: step.fields.kubernetes.secrets for name, step in plan.steps.items()}
    assert {name: own for name, own in secrets.items() if own} == {
        "engine-b": ["b-key"],
        "engine-c": ["c-key"],
        "judged": ["j-key"],
    }
    assert {plan.tasks[name].runtime.endpoint.key_variable for name in ("engine-b", "judged")} == {
        ""
    }
    assert [plan.steps[name].fields.resources.gpus for name in ("engine-a", "engine-b")] == [1, 0]
    assert [plan.steps[name].needs for name in ("judged", "weights")] == [
        ("estimates",),
        ("judged",),
    ]


def test_tune_decodes_with_the_glossary_and_memory_and_ships_them():
    settings = "model=m", "dev=dev.en", "tune_on=dev.de", "glossary=g.csv", "memory=[a.tmx, b.po]"
    tasks = make_plan(load_pipeline("tune", settings), "out", read_task).tasks
    for assets in (tasks["dev-nbest"].assets, tasks["system"].carried.given):
        assert [each.path for each in (assets.glossary, *assets.memory)] == [
            "g.csv",
            "a.tmx",
            "b.po",
        ]
    assert [text.path for text in tasks["dev-nbest"].assets.references] == ["dev.de"]
