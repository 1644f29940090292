"""What a command may replace in its output folder, and what it must leave."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from paratune.cleaning.task import CleanTask
from paratune.corpus import assembling
from paratune.corpus.texts import Text
from paratune.errors import InputError
from paratune.storage.destination import Destination
from paratune.storage.output import produce
from paratune.training.vocabulary import VocabularyTask
from support import (
    EN_DE,
    attempt,
    lines,
    manifest,
    pairs,
    paratune,
    watch_for_replacement,
    write,
    write_corpus,
)

PAIRS = [("one", "eins"), ("two", "zwei")]
SELECT = "select", "--data", "in", *EN_DE, "--out", "out"


@pytest.fixture(autouse=True)
def _corpus(_own_folder):
    write_corpus("in", PAIRS)


def refused(*arguments):
    outcome = attempt(*arguments)
    assert outcome.code == 2, outcome
    return outcome.err


@pytest.mark.parametrize("is_result", [False, True])
@pytest.mark.parametrize(
    ("data", "out"),
    [
        ("raw/corpus", "raw"),
        ("raw/corpus", "./other/../raw/"),
        ("{cwd}/raw/corpus", "raw"),
        ("raw/corpus", "alias"),
        ("alias/corpus", "raw"),
        ("linked", "raw"),
        ("in.en::raw/corpus.de", "raw"),
    ],
)
def test_no_output_replaces_an_input(data, out, is_result):
    for name in ("raw", "other"):
        Path(name).mkdir()
    if is_result:
        paratune(*SELECT[:-2], "--out", "raw")
    write_corpus("raw/corpus", PAIRS)
    Path("alias").symlink_to("raw")
    for language in ("en", "de"):
        Path(f"linked.{language}").symlink_to(f"raw/corpus.{language}")
    command = "select", "--data", data.format(cwd=Path.cwd()), *EN_DE, "--take", 1, "--out", out
    for flags in ((), ("--update",), ("--force",)):
        message = refused(*command, *flags)
        assert "an input of this command" in message and "--force" not in message
    assert pairs("raw") == PAIRS


@pytest.mark.parametrize("text", ["out", "out/corpus.de"])
def test_an_input_is_not_removed_with_the_result_that_it_belongs_to(text):
    paratune(*SELECT)
    assert "an input" in refused("lm", "--text", text, "--out", "out", "--force")
    assert pairs("out") == PAIRS


@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("translations.txt", "decode --model out --input out/translations.txt"),
        ("corpus.en", "backtranslate --model out --mono out/corpus.en"),
        ("corpus.de", "clean --data in.en::out/corpus.de"),
        ("vocab.spm", "train --data in --vocab out/vocab.spm --epochs 1"),
        ("model.npz", "finetune --data in --model out"),
    ],
)
def test_a_long_command_refuses_before_its_work(name, command):
    Path("out").mkdir()
    for each in (name, "model.npz", "vocab.spm"):
        write(f"out/{each}", "No work could begin with this.")
    message = refused(*command.split(), *EN_DE, "--out", "out", "--force")
    assert f"would replace out/{name}" in message


def test_a_report_does_not_replace_an_input():
    Path("out").mkdir()
    write("out/table.txt", "eins", "zwei")
    command = "score", "out/table.txt", "--ref", "in.de", "--out", "out", "--force"
    assert "would replace out/table.txt" in refused(*command)
    assert lines("out/table.txt") == ["eins", "zwei"]


def test_a_subfolder_of_an_input_is_not_replaced():
    def nested(workspace):
        (workspace.files / "inner").mkdir()
        write(workspace.files / "inner/a", "text")

    outer = produce(VocabularyTask(()), "outer", nested)
    task, inner = VocabularyTask((Text("outer"),)), Destination("outer/inner", force=True)
    with pytest.raises(InputError, match="would replace outer/inner/a"):
        produce(task, inner, lambda workspace: write(workspace.files / "a", "other"))
    assert outer.read("inner/a") == b"text\n"


def test_an_output_may_lie_beside_or_inside_its_input():
    paratune(*SELECT[:-2], "--out", ".", "--force")
    assert pairs(".") == PAIRS and lines("in.de") == ["eins", "zwei"]
    paratune(*SELECT)
    for take in (1, 2):
        paratune("select", "--data", "out", *EN_DE, "--take", take, "--out", "out/part", "--force")
    assert pairs("out/part") == PAIRS


@pytest.mark.parametrize("correction", ["drei", "zweitens"])
def test_a_corrected_line_is_not_overwritten_without_a_word(correction):
    paratune(*SELECT)
    os.utime("out/manifest.json", (0, 0))  # The edit below may come within one tick of the clock.
    write("out/corpus.de", "eins", correction)
    Path("out/corpus.en").unlink()
    for flags in ((), ("--recompute",), ("--take", 1), ("--take", 1, "--update")):
        assert "corpus.de changed" in refused(*SELECT, *flags)
    assert lines("out/corpus.de") == ["eins", correction]
    assert "discards the edits to corpus.de" in attempt(*SELECT, "--force").err
    assert pairs("out") == PAIRS


def test_what_was_made_from_a_folder_is_not_up_to_date_after_a_correction():
    paratune(*SELECT)
    paratune(*(command := ("select", "--data", "out", *EN_DE, "--out", "next")))
    write("out/corpus.de", "eins", "zweitens")
    assert "differs from its checksum" in refused(*command, "--update")


def test_translations_are_not_up_to_date_after_their_models_weights_were_swapped(toy):
    shutil.copytree(toy.tuned, "model")
    command = "decode", "--model", "model", "--input", "in.en", "--out", "out"
    paratune(*command)
    shutil.copyfile(toy.base / "model.npz", "model/model.npz")
    assert "model.npz is missing or differs from its checksum" in refused(*command, "--update")


def test_an_edit_during_the_work_is_kept():
    paratune(*SELECT)
    with pytest.raises(InputError, match=r"corpus\.de changed"):
        destination = Destination("out", update=True)
        produce(VocabularyTask(()), destination, lambda _: write("out/corpus.de", "neu"))
    assert lines("out/corpus.de") == ["neu"]


def test_update_replaces_a_result_but_no_file_beside_it():
    paratune(*SELECT)
    paratune(*SELECT, "--take", 1, "--update")
    write("out/dropped.tsv", "mine")
    clean = "clean", "--data", "in", *EN_DE, "--no-langid", "--out", "out", "--update"
    assert "dropped.tsv that paratune did not write" in refused(*clean)
    assert lines("out/dropped.tsv") == ["mine"] and pairs("out") == PAIRS[:1]


def test_unfinished_work_does_not_hide_other_files():
    Path("out/.partial/work").mkdir(parents=True)
    write("out/corpus.de", "mine")
    assert "other files, such as corpus.de" in refused(*SELECT)


@pytest.mark.parametrize("name", [".partial/notes", ".lock", ".draft-letter"])
def test_a_users_file_with_a_name_like_ours_survives(name):
    Path("out", name).parent.mkdir(parents=True)
    write(f"out/{name}", "mine")
    assert name in refused(*SELECT)
    paratune(*SELECT, "--force")
    assert lines(f"out/{name}") == ["mine"]


def test_recompute_repeats_only_the_same_command():
    paratune(*SELECT)
    replaced = watch_for_replacement("out/corpus.de")
    paratune(*SELECT, "--recompute")
    assert replaced()
    assert "other options" in refused(*SELECT, "--take", 1, "--recompute")


@pytest.mark.parametrize("change", ["revision", "reader"])
def test_a_changed_method_outdates_the_result(monkeypatch, change):
    paratune(*SELECT)
    key, fingerprint = manifest("out")["key"], Text.fingerprint
    if change == "revision":
        monkeypatch.setattr(assembling.SelectTask, "revision", assembling.SelectTask.revision + 1)
    else:
        monkeypatch.setattr(Text, "fingerprint", lambda self: f"{fingerprint(self)} text/2")
    assert "method has changed since. Add --recompute" in refused(*SELECT)
    assert "other options" in refused(*SELECT, "--take", 1, "--recompute")
    paratune(*SELECT, "--recompute")
    assert manifest("out")["key"] != key


def test_shards_of_another_method_are_never_merged(monkeypatch):
    command = "clean", "--data", "in", *EN_DE, "--no-langid", "--shards", 2, "--out", "out"
    with monkeypatch.context() as patch:
        patch.setattr(CleanTask, "revision", 1)
        paratune(*command, "--shard", 0)
    write(next(Path("out").rglob("shard-*")), "not to be read")
    assert "unfinished work of another command or version" in refused(*command)
    paratune(*command, "--update")
    assert pairs("out") == PAIRS and not Path("out/.partial").exists()


@pytest.mark.parametrize(
    "command",
    [
        ("run", "demo", "--out", "closed"),
        ("run", "demo", "--out", "closed/new"),
        ("run", "demo", "--out", "in.de"),
        (*SELECT[:-2], "--out", "closed"),
    ],
)
def test_a_folder_that_cannot_be_written_is_named(command):
    Path("closed").mkdir(0o555)
    # Root may write anywhere, unless it gives up that right.
    limited = ["setpriv", "--bounding-set=-dac_override"] * (os.geteuid() == 0)
    arguments = [*limited, sys.executable, "-m", "paratune", *command]
    process = subprocess.run(arguments, capture_output=True, text=True, check=False)
    assert process.returncode == 2 and f"Cannot write to {command[-1]}" in process.stderr
