import json
import shlex
from pathlib import Path

import pytest

from paratune.pipeline.files import bundled_names, load_pipeline
from support import paratune, refusal, write

STEP = "{command: lm, options: {text: a.txt}}"


def commands(*content, settings=()):
    write("a.txt", "text")
    printed = paratune("run", write("p.yaml", *content), "--out", "out", "--dry-run", *settings)
    return [shlex.split(line)[1:] for line in printed.splitlines() if not line.startswith("#")]


def test_order_follows_the_references_and_loops_repeat_a_step():
    found = commands(
        "parameters: {orders: [2, 3], shared: {text: a.txt, order: 6}}",
        "steps:",
        "  last: {command: rerank features, options: {nbest: a.txt, lm: '${steps.lm-*}'}}",
        "  lm-${n}: {for: {n: '${orders}'}, command: lm, options: ['${shared}', order: '${n}']}",
    )
    assert [" ".join(words) for words in found] == [
        "lm --text a.txt --order 2 --out out/lm-2 --update",
        "lm --text a.txt --order 3 --out out/lm-3 --update",
        "rerank features --nbest a.txt --lm out/lm-2 --lm out/lm-3 --out out/last --update",
    ]


@pytest.mark.parametrize("value", ["no", "007", "1e3", "a b'; $(c) ${d} $$", "-x"])
def test_a_set_value_stays_text(value):
    (words,) = commands(
        "parameters: {code: en}",
        "steps: {a: {command: lm, options: {text: a.txt, lang: '${code}'}}}",
        settings=("--set", f"code={value}"),
    )
    assert words[words.index("--lang") + 1] == value


def test_a_file_overrides_the_one_that_it_extends():
    write(
        "base.yaml",
        "parameters: {lm: {text: a.txt, order: 2, lang: no}}",
        f"steps: {{a: {{command: lm, options: '${{lm}}'}}, b: {STEP}}}",
    )
    found = commands("extends: base.yaml", "steps: {b: null}", settings=("--set", "lm.order=4"))
    assert [" ".join(w) for w in found] == [
        "lm --text a.txt --order 4 --lang no --out out/a --update"
    ]


@pytest.mark.parametrize(
    "path",
    ["out/a", "./out//a/", "out/b/../a/corpus", "{cwd}/out/a", "alias/a", "linked", "x::out/a/y"],
)
def test_a_step_that_names_anothers_folder_by_its_path_comes_after_it(path):
    Path("alias").symlink_to("out")
    Path("linked.en").symlink_to("out/a/corpus.en")
    data = json.dumps(path.format(cwd=Path.cwd()))
    found = commands(
        "steps:",
        f"  b: {{command: select, options: {{data: {data}, src-lang: en, tgt-lang: de}}}}",
        f"  a: {STEP}",
    )
    assert [words[0] for words in found] == ["lm", "select"]


def test_a_path_that_only_begins_like_a_steps_folder_is_checked_at_once():
    second = "{command: lm, options: {text: ['${steps.a}', out/ab.txt]}}"
    write("a.txt", "text")
    pipeline = write("p.yaml", f"steps: {{a: {STEP}, b: {second}}}")
    assert "out/ab.txt: no such file" in refusal("run", pipeline, "--out", "out")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_from_windows_is_read_alike(encoding):
    text = "description: >\n  Grüße\n  dazu\nsteps:\n  a:\n    command: lm\n    options:\n"
    text += "      text: größe.txt\n"
    Path("plain.yaml").write_text(text, "utf-8")
    Path("windows.yaml").write_text(text, encoding, newline="\r\n")
    assert load_pipeline("windows.yaml") == load_pipeline("plain.yaml")
    Path("windows.yaml").write_text(text, "cp1252")
    assert "Save it as UTF-8" in refusal("run", "windows.yaml", "--out", "out")


DOUBLING = ", ".join(f"p{n}: '${{p{n + 1}}}${{p{n + 1}}}'" for n in range(60))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (f"step: {{a: {STEP}}}", "Did you mean 'steps'?"),
        ("steps: {a: {command: lm, option: {}}}", "Step a: unknown key 'option'. Did you mean"),
        ("steps: {a: {command: lm, resources: {gpu: 1}}}", "Did you mean 'gpus'?"),
        ("steps: {a: {command: lm, resources: {memory: 4}}}", "with its unit"),
        ("steps: {a: {command: lm, options: {text: a.txt, ordr: 3}}}", "--order"),
        (
            "steps: {a: {command: lm, options: {text: a.txt, order: many}}}",
            "Invalid value for '--order'",
        ),
        ("steps: {a: {command: lm, shards: 2, options: {text: a.txt}}}", "--shards"),
        ("steps: {a: {command: lm}}", "Missing option '--text'"),
        ("steps: {a: {command: run}}", "unknown command 'run'"),
        ("steps: {a: {command: rerank}}", "Step a"),
        ("steps: {a: {command: lm, options: {text: b.txt}}}", "Step a: b.txt: no such file"),
        ("steps: {a: {command: lm, options: {text: '${steps.b}'}}}", "unknown step 'b'"),
        ("steps: {a: {command: lm, options: {text: '${steps.a}'}}}", "cycle: a -> a"),
        ("steps: {a: {command: lm, options: {text: '${env.HOME}'}}}", "only variables named"),
        ("steps: {a: {command: lm, options: {text: '${x'}}}", "open ${"),
        ("steps: {a: {command: lm, options: {text: '-'}}}", "standard input"),
        (f"steps: {{a: {STEP}, a: {STEP}}}", "line 1: 'a' is given twice"),
        (f"steps: {{a: &x {STEP}, b: *x}}", "aliases"),
        (f"steps: {{../a: {STEP}}}", "a name holds"),
        ("parameters: {x: '${x}'}\nsteps: {a: {command: '${x}'}}", "cycle: x -> x"),
        (f"parameters: {{{DOUBLING}, p60: x}}\nsteps: {{a: {{command: '${{p0}}'}}}}", "expand to"),
        (f"steps: {{a: {STEP.replace('a.txt', 'a' * 999)}}}", "name too long"),
        ("extends: p.yaml", "circle"),
        ("extends: recipe", "has no value. Add --set"),
        ("", "expected keys and values"),
        (f"steps: {{a: {STEP}}}\n---\nsteps: {{}}", "several YAML documents"),
        ("steps: {a: {command: lm, options: {{text: a.txt}}}}", "put quotes around"),
    ],
    ids=range(27),
)
def test_mistakes_are_reported_before_anything_starts(content, message):
    write("a.txt", "text")
    assert message in refusal("run", write("p.yaml", content), "--out", "out")


def test_bundled_pipelines_are_found_by_name(data):
    assert {"demo", "multi30k", "recipe"} <= set(bundled_names())
    assert "# results: to run" in paratune("run", "multi30k", "--out", "out", "--dry-run")
    assert "Did you mean 'demo'?" in refusal("run", "dmo", "--out", "out")
    assert "Did you mean 'nbest'?" in refusal("run", "demo", "--set", "nbst=2", "--out", "out")


@pytest.mark.parametrize("value", ["!!int x", "!!bool x", "!!timestamp x", r'"\0"', r'"\ud83d"'])
def test_a_value_that_no_command_line_can_hold_is_refused_with_its_line(value):
    file = write("p.yaml", "steps:", f"  a: {{command: lm, options: {{text: {value}}}}}")
    assert "p.yaml, line 2" in refusal("run", file, "--out", "out")
