"""A program of the user's, as a command and as a step."""

import json
import os
import select
import signal
import subprocess
from pathlib import Path

import pytest
import yaml

from paratune.commands.catalog import read_task
from paratune.pipeline.files import load_pipeline
from paratune.pipeline.kubernetes.jobs import step_jobs
from paratune.pipeline.plan import make_plan
from paratune.storage.locate import locate
from support import EN_DE, attempt, lines, manifest, paratune, refusal, spawn, write


def shell(script, *options):
    return "program", *options, "--out", "result", "--", "sh", "-c", script


def test_a_pipeline_caches_its_programs_and_later_steps_read_their_files():
    write("news.de", "b b b b", "a a a a"), write("ref.de", "a a a a", "b b b b")
    write("order.sh", "#!/bin/sh", 'mkdir out/sub; sort "$1" > out/sub/text.de')
    odd = ["$HOME; `id` *", "", "--help", "007"]
    steps = {
        "sorted": {"run": ["./order.sh", "news.de"], "inputs": ["order.sh", "news.de"]},
        "echo": {
            "run": ["sh", "-c", 'printf "%s\\n" "$@" | cat - all/sub/* > out/a', "-", *odd],
            "inputs": {"all": "${steps.sorted}"},
            "resources": {"gpus": 1},
        },
        "scores": {
            "command": "score",
            "arguments": "${steps.sorted}/sub/text.de",
            "options": {"ref": "ref.de", "bootstrap": 0},
        },
    }
    run = "run", write("p.yaml", json.dumps({"steps": steps})), "--out", "run"
    first = attempt(*run)
    assert first.code == 0 and "echo asks for a GPU" in first.err, first.err
    assert lines("run/echo/a") == [*odd, "a a a a", "b b b b"]
    assert json.loads(Path("run/scores/scores.json").read_text())["scores"][0]["score"] > 99.9
    assert attempt(*run).err.count("up to date") == 3
    write("news.de", "a a a a", "b b b b")  # The program runs again, and gives the same result.
    again = attempt(*run).err
    assert "sorted: done" in again and again.count("up to date") == 2


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ({"run": "sort a > b"}, "is a list"),
        ({"run": []}, "is a list"),
        ({"run": ["sort", {"a": "b"}]}, "run: 1"),
        ({"run": ["sort"], "command": "lm"}, "has no `command`"),
        ({"run": ["sort"], "shards": 2}, "has no shards"),
        ({"run": ["cat", "${steps.data}/a"]}, "List it under `inputs`"),
        ({"run": ["cat"], "inputs": ["a/x", "b/x"]}, "cannot be called 'x'"),
        ({"run": ["cat"], "inputs": {"..": "p.yaml"}}, "cannot be called '..'"),
        ({"run": ["cat"], "inputs": {"a/b": "p.yaml"}}, "no such file"),
        ({"run": ["cat"], "image": "--privileged"}, "not the name of an image"),
        ({"command": "demo-data", "image": "mine"}, "only a step with `run`"),
    ],
)
def test_a_mistake_is_found_before_anything_runs(step, message):
    file = write("p.yaml", json.dumps({"steps": {"data": {"command": "demo-data"}, "own": step}}))
    assert message in refusal("run", file, "--out", "run")


def test_arguments_reach_a_program_as_they_are_spelled():
    file = write("p.yaml", "steps: {a: {run: [echo, True, null, no, 0.10, 007, '$${HOME}']}}")
    assert "echo True null no 0.10 007 '${HOME}'" in paratune(
        "run", file, "--out", "o", "--dry-run"
    )


def test_a_later_step_is_told_to_name_one_of_the_programs_files():
    paratune(*shell("echo a > out/text.en; echo b > out/text.de"))
    assert "Name a file or subfolder" in refusal("select", "--data", "result", *EN_DE, "--out", "o")
    paratune("select", "--data", "result/text", *EN_DE, "--out", "o")
    assert lines("o/corpus.de") == ["b"]


def test_a_program_sees_copies_of_its_inputs_and_nothing_else():
    Path("folder/sub").mkdir(parents=True)
    write("folder/sub/a", "one"), write("undeclared", "x")
    command = shell("ls > out/seen; cp f/sub/a out; echo ruined > f/sub/a", "--input", "f=folder")
    paratune(*command)
    assert lines("result/seen") == ["f", "out"] and lines("folder/sub/a") == ["one"]
    write("folder/sub/a", "two")
    assert "other options or inputs" in attempt(*command).err
    assert "holds --out" in attempt(*shell("true", "--input", "all=.")).err


@pytest.mark.parametrize(
    ("script", "code", "message"),
    [
        ("touch out/a; exit 3", 3, "exit code 3"),
        ("touch out/a; exit 7", 1, "exit code 7"),
        ("kill -9 $$", 1, "Killed"),
        ("echo only printed", 2, "wrote no file into out/"),
        ("ln -s /bin/sh out/a", 2, "out/a is no file or folder, or is a link"),
        ("ln -s . out/a", 2, "in a circle"),
        ("mkfifo out/a", 2, "no file or folder"),
        ("rmdir out; touch out", 2, "no folder"),
        ("touch out/$(printf '\\377')", 2, "cannot be stored"),
    ],
)
def test_a_failed_program_leaves_no_result(script, code, message):
    outcome = attempt(*shell(script))
    assert outcome.code == code and message in outcome.err and not Path("result").exists()


def test_a_whole_command_line_in_one_word_is_explained():
    assert "a word of its own" in refusal("program", "--out", "result", "sort a")


@pytest.mark.parametrize("content", [b"#!/bin/sh\r\ntrue\r\n", b"true\n"])
def test_a_script_that_the_system_cannot_start_is_explained(content):
    Path("mine").write_bytes(content)
    assert "Unix line ends" in refusal("program", "--input", "mine", "--out", "result", "./mine")


def test_links_hidden_files_and_reserved_names_among_the_outputs():
    script = "echo a > a; ln -s ../a out/b; ln -s b out/c; echo x > notes; cd out; mkdir .d; "
    outcome = attempt(*shell(script + "echo {} | tee manifest.json .lock .x > .d/.y"))
    assert outcome.code == 0 and "Only out/ is stored, and not notes." in outcome.err
    stored = [".d/.y", ".x", "b", "c", "program-.lock", "program-manifest.json"]
    assert list(manifest("result")["files"]) == stored
    assert lines("result/b") == lines("result/c") == ["a"]
    paratune("program", "--input", "result", "--out", "next", "--", "cp", "result/.d/.y", "out")
    assert lines("next/.y") == ["{}"]


@pytest.mark.parametrize(
    ("script", "kept"),
    [
        ("sort text > sorted", "sorted"),
        ("sleep 0.05; sort text -o text", "text"),
        ("mkdir output; sort text > output/a", "output/a"),
        ("sort text > out/a; ln -s /bin/sh out/b", "out/a"),
    ],
)
def test_work_that_cannot_be_stored_is_kept_and_is_no_result(script, kept):
    outcome = attempt(*shell(script, "--input", write("text", "b", "a")))
    assert outcome.code == 2 and not Path("result/manifest.json").exists()
    folder = outcome.err.rpartition(" kept in ")[2].rstrip(".\n")
    assert list(locate(folder).walk()) == [kept] and lines(f"{folder}/{kept}") == ["a", "b"]
    paratune(*shell("sort text > out/a", "--input", "text"))
    assert locate("result").names() == ["a", "manifest.json"]


@pytest.fixture
def run_pod(monkeypatch):
    """Runs the three containers of a program's Job in turn, with a folder for the bucket."""
    folder = Path("pod").absolute()
    monkeypatch.setattr("paratune.pipeline.program.POD_FOLDER", folder)
    *_, controller = yaml.safe_load_all(paratune("render", "demo", "--out", "s3://b/run"))
    controller["metadata"]["uid"] = "uid"

    def run_pod(script):
        step = {"run": ["sh", "-c", script], "inputs": "text", "image": "mine:1"}
        file = write("p.yaml", json.dumps({"steps": {"a": step}}))
        plan = make_plan(load_pipeline(file), "run", read_task)
        (job,) = step_jobs(plan.steps["a"], "key", controller)
        pod = job["spec"]["template"]["spec"]
        fetch, program, store = *pod["initContainers"], *pod["containers"]
        paratune(*fetch["args"])
        subprocess.run(program["command"], cwd=folder, check=True)
        return attempt(*store["args"]), plan.is_current("a")

    write("text", "b", "a")
    return run_pod


def test_a_pod_keeps_work_that_it_cannot_store_and_begins_anew(run_pod):
    outcome, is_current = run_pod("sort text > sorted")
    assert outcome.code == 2 and not is_current
    assert [lines(path) for path in Path("run/a/.partial").rglob("sorted")] == [["a", "b"]]
    outcome, is_current = run_pod("test ! -e sorted && sort text > out/.sorted")
    assert outcome.code == 0 and is_current and lines("run/a/.sorted") == ["a", "b"]
    assert locate("run/a").names() == [".sorted", "manifest.json"]


def test_a_pod_stores_nothing_if_an_input_changes_meanwhile(run_pod):
    outcome, _ = run_pod("cp text out; echo changed > ../text")
    assert outcome.code == 2 and "An input changed" in outcome.err and not Path("run/a").exists()


def test_a_killed_runs_program_ends_and_cannot_write_into_the_next_result():
    here = Path.cwd()
    os.mkfifo("held"), os.mkfifo("go"), os.mkfifo("done")
    # The child leaves the process group, and so outlives the program.
    child = f"echo > {here}/done; read a < {here}/go; echo x > $PWD/out/stray; echo > {here}/done"
    first = f"setsid sh -c '{child}' & exec sleep 30 > {here}/held"
    second = f"echo > {here}/go; read a < {here}/done; touch out/own"
    command = shell(f"if mkdir {here}/once; then {first}; else {second}; fi")
    process = spawn(*command)
    with Path("held").open() as held:
        Path("done").read_text()
        process.kill()
        assert process.wait() == -signal.SIGKILL
        assert select.select([held], [], [], 25)[0], "the program still runs"
    paratune(*command)
    assert list(manifest("result")["files"]) == ["own"]


def test_a_stop_ends_the_programs_children_too():
    os.mkfifo("held")
    process = spawn(*shell(f"(sleep 30; echo alive) > {Path('held').absolute()} & wait"))
    with Path("held").open() as held:
        process.send_signal(signal.SIGTERM)
        assert process.wait() == 143 and held.read() == ""
    assert not Path("result").exists()
