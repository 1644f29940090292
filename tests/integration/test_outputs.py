"""The rules that every output folder follows, seen through one cheap command."""

import json
from pathlib import Path

import pytest

from paratune.corpus.assembling import SelectTask
from paratune.storage.local import LocalPath
from support import (
    EN_DE,
    attempt,
    manifest,
    pairs,
    paratune,
    refusal,
    spawn,
    watch_for_replacement,
    write,
    write_corpus,
)

PAIRS = [("one", "eins"), ("two", "zwei"), ("three", "drei")]
SELECT = "select", "--data", "in", *EN_DE, "--out", "out"
READ_IT = "select", "--data", "out", *EN_DE, "--out", "next"


@pytest.fixture(autouse=True)
def _corpus(_own_folder):
    write_corpus("in", PAIRS)


def test_the_same_command_again_does_nothing():
    paratune(*SELECT)
    before = Path("out/manifest.json").stat().st_mtime_ns
    assert "up to date" in attempt(*SELECT).err
    assert Path("out/manifest.json").stat().st_mtime_ns == before
    assert sorted(p.name for p in Path("out").iterdir()) == [
        "corpus.de",
        "corpus.en",
        "manifest.json",
    ]


@pytest.mark.parametrize("change", ["option", "input"])
def test_another_command_needs_force(change):
    paratune(*SELECT)
    command = (*SELECT, "--take", 1) if change == "option" else SELECT
    if change == "input":
        write_corpus("in", PAIRS[:1])
    outcome = attempt(*command)
    assert (outcome.code, "--force" in outcome.err, pairs("out")) == (2, True, PAIRS)
    paratune(*command, "--force")
    assert pairs("out") == PAIRS[:1]


def test_other_peoples_files_are_never_removed():
    Path("out").mkdir()
    write("out/notes.txt", "mine")
    assert "notes.txt" in attempt(*SELECT).err
    paratune(*SELECT, "--force")
    assert Path("out/notes.txt").read_text() == "mine\n"


def test_a_failed_replacement_keeps_the_earlier_result():
    paratune(*SELECT)
    write("in.de", "too short")
    assert attempt(*SELECT, "--force").code == 2
    paratune(*READ_IT)
    assert pairs("next") == PAIRS


def test_a_crash_while_publishing_is_no_result_and_is_mended(monkeypatch):
    adopt = LocalPath.adopt

    def adopt_one(self, other):
        adopt(self, other)
        raise OSError("the power went")

    with monkeypatch.context() as patch:
        patch.setattr(LocalPath, "adopt", adopt_one)
        assert attempt(*SELECT).code == 1
    assert "unfinished" in refusal(*READ_IT)
    paratune(*SELECT)
    assert pairs("out") == PAIRS


def test_a_crash_while_writing_the_manifest_leaves_no_draft(monkeypatch):
    replace = Path.replace

    def fail_on_the_manifest(self, target):
        if Path(target).name == "manifest.json":
            raise OSError("the power went")
        return replace(self, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", fail_on_the_manifest)
        assert attempt(*SELECT).code == 1
    paratune(*SELECT)
    assert {path.name for path in Path("out").iterdir()} == {
        *manifest("out")["files"],
        "manifest.json",
    }


def test_a_crash_while_replacing_a_result_leaves_none_of_its_files(monkeypatch):
    paratune(*SELECT)
    delete, other = LocalPath.delete, ("lm", "--text", "in.de", "--estimator", "embedded")

    def fail_on_the_corpus(self):
        if self.name == "corpus.de":
            raise OSError("the power went")
        delete(self)

    with monkeypatch.context() as patch:
        patch.setattr(LocalPath, "delete", fail_on_the_corpus)
        assert attempt(*other, "--out", "out", "--force").code == 1
    paratune(*other, "--out", "out")
    assert {path.name for path in Path("out").iterdir()} == {"lm.arpa", "manifest.json"}


def test_a_result_with_gaps_is_done_for_neither_its_command_nor_a_pipeline(monkeypatch):
    step = "{command: select, options: {data: in, src-lang: en, tgt-lang: de}}"
    paratune(*SELECT[:-1], "run/a")
    plan = "run", write("p.yaml", f"steps: {{a: {step}}}"), "--out", "run", "--force", "--dry-run"
    assert "# a: up to date" in paratune(*plan)
    monkeypatch.setattr(SelectTask, "accepts", lambda self, counts: False)
    assert "# a: to run" in paratune(*plan)
    replaced = watch_for_replacement("run/a/corpus.de")
    paratune(*SELECT[:-1], "run/a")
    assert replaced()


def test_rivals_leave_one_result():
    assert [process.wait() for process in [spawn(*SELECT) for _ in range(3)]] == [0, 0, 0]
    assert pairs("out") == PAIRS


def test_an_altered_file_is_noticed():
    paratune(*SELECT)
    write("out/corpus.de", "eins", "zwei", "vier")
    assert "out/corpus.de is missing or differs from its checksum" in refusal(*READ_IT)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 99}, "newer paratune"),
        ({"files": {"../in.en": {"bytes": 1, "sha256": ""}}}, "damaged"),
    ],
)
def test_a_manifest_that_cannot_be_trusted(change, message):
    paratune(*SELECT)
    write("out/manifest.json", json.dumps(manifest("out") | change))
    assert message in refusal(*READ_IT)


def test_select_slices_and_samples():
    paratune(*SELECT, "--data", "in", "--skip", 2, "--take", 3, "--sample", 2)
    assert pairs("out") in ([PAIRS[2], PAIRS[0]], [PAIRS[2], PAIRS[1]], PAIRS[:2])
