import json
import os
import re
import shlex
from pathlib import Path
from subprocess import PIPE

import jsonschema
import pytest
import yaml

from paratune.commands.catalog import read_task, stage_names
from paratune.pipeline.files import load_pipeline
from paratune.pipeline.plan import make_plan
from support import paratune, refusal, spawn

ROOT = Path(__file__).parents[2]


def test_every_help_has_an_example_that_is_accepted():
    listed = re.findall(
        r"^  ([a-z-]+)  ", paratune("--help").partition("The recipe:")[2], re.MULTILINE
    )
    assert len(listed) == 25
    assert " ".join(listed[:7]) == "clean backtranslate train finetune decode rerank score"
    for name in dict.fromkeys([*listed, *stage_names()]):
        text = paratune(*name.split(), "--help").replace("\\\n", " ")
        examples = re.findall(
            rf"^  (?:echo .* \| )?paratune ({name}\b[^|>\n]*)", text, re.MULTILINE
        )
        assert examples, name
        if name in stage_names():
            assert all(read_task(shlex.split(example)).command == name for example in examples)


def test_help_shows_the_main_options_first():
    text = paratune("train", "--help")
    main = text[text.index("Options:") :].partition("\n\n")[0]
    assert "--data" in main and "--out" in main
    assert "--warmup" in text and "--warmup" not in main and "--force" not in main


@pytest.mark.parametrize(
    "command",
    [
        "decode --model m --input a --input b",
        "decode --model m --input=a --input b",
        "train --data a --src-lang en --tgt-lang de --out o --dev a --dev b",
        "rerank apply --nbest a --weights w --nbest b",
    ],
)
def test_a_second_value_never_replaces_the_first(command):
    assert "is given 2 times" in refusal(*command.split())


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("rer", "rerank"), ("rerank tu", "tune"), ("rerank tune --len", "--length-from")],
)
def test_shell_completion(typed, offered):
    asking = {"COMP_WORDS": f"paratune {typed}", "COMP_CWORD": str(len(typed.split()))}
    process = spawn(env=os.environ | asking | {"_PARATUNE_COMPLETE": "complete_bash"}, stdout=PIPE)
    assert process.communicate()[0].decode().split() == [offered]


def test_the_schema_accepts_our_pipelines_and_finds_mistakes():
    validator = jsonschema.Draft202012Validator(json.loads(paratune("schema")))
    validator.check_schema(validator.schema)
    for path in (ROOT / "pipelines").iterdir():
        validator.validate(yaml.safe_load(path.read_text()))
    for step in (
        {"command": "decod"},
        {"command": "lm", "resource": {}},
        {"command": "lm", "resources": {"gpu": 1}},
    ):
        assert not validator.is_valid({"steps": {"a": step}})


def test_the_pipeline_files_in_the_manual_can_be_planned():
    pages = "".join(path.read_text() for path in (ROOT / "docs").glob("*.md"))
    blocks = re.findall(r"```yaml\n(.*?)```", pages, re.DOTALL)
    whole = [block for block in blocks if re.search(r"^(extends|steps):", block, re.MULTILINE)]
    assert whole
    for block in whole:
        Path("example.yaml").write_text(block)
        assert make_plan(load_pipeline("example.yaml"), "out", read_task).steps


def test_a_key_can_be_set_where_a_parameter_names_another():
    steps = make_plan(load_pipeline("demo", ["model_resources.gpus=2"]), "out", read_task).steps
    assert [steps[name].fields.resources.gpus for name in ("bitext", "vocab")] == [2, 0]
