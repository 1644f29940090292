"""Who may read an output, and which variables a pipeline may spell out."""

import json
import os
import stat
from pathlib import Path

import pytest

from paratune.storage.privacy import private_cache
from support import EN_DE, attempt, lines, paratune, refusal, write, write_corpus

CLEAN = "clean", "--data", "raw/in", *EN_DE, "--no-langid", "--shards", 2, "--out", "out"


@pytest.fixture(autouse=True)
def _corpus_under_a_teams_umask(_own_folder):
    earlier = os.umask(0o002)
    Path("raw").mkdir()
    write_corpus("raw/in", [("one", "eins"), ("two", "zwei")])
    yield
    os.umask(earlier)


def mode(path):
    return stat.S_IMODE(Path(path).stat().st_mode) & 0o777


@pytest.mark.parametrize(
    ("path", "given", "expected"),
    [
        ("raw/in.de", 0o444, 0o664),
        ("raw", 0o555, 0o664),
        ("raw/in.de", 0o640, 0o660),
        ("raw/in.de", 0o600, 0o600),
        ("raw", 0o700, 0o600),
        (".", 0o700, 0o664),  # This folder guards the output as well as the input.
    ],
)
def test_an_output_is_no_more_readable_than_its_inputs(path, given, expected):
    Path(path).chmod(given)
    paratune(*CLEAN, "--shard", 0)
    assert mode("out/.partial") & 0o666 == expected
    paratune(*CLEAN)
    assert set(map(mode, Path("out").iterdir())) == {expected}


def test_another_groups_input_is_not_opened_to_ours(monkeypatch):
    Path("raw/in.de").chmod(0o640)
    monkeypatch.setattr(os, "getegid", lambda: Path("raw/in.de").stat().st_gid + 1)
    paratune(*CLEAN)
    assert mode("out/corpus.de") == 0o600


def test_a_volume_that_pods_share_by_its_group_stays_shared(monkeypatch):
    """Kubernetes gives such a volume the group of fsGroup, which is not the pod's first group."""
    Path().chmod(0o2770), Path("raw/in.de").chmod(0o660)
    monkeypatch.setattr(os, "getegid", lambda: Path().stat().st_gid + 1)
    paratune(*CLEAN)
    assert mode("out/corpus.de") == 0o660


def test_a_programs_copies_result_and_log_stay_private():
    Path("raw/deep").mkdir()
    Path(write("raw/deep/text", "private")).chmod(0o600)
    step = {"run": ["sh", "-c", "stat -c %a . raw/deep/text > out/modes"], "inputs": "raw"}
    paratune("run", write("p.yaml", json.dumps({"steps": {"a": step}})), "--out", "out")
    assert lines("out/a/modes") == ["700", "700"]
    assert mode("out/a/modes") == mode("out/logs/a.log") == 0o600


def test_each_user_has_a_private_folder_in_a_shared_cache(monkeypatch):
    mine = private_cache("replies")
    monkeypatch.setattr(os, "getuid", lambda: 54321)
    assert mode(mine) == 0o700 and mode(mine.parent) == 0o775 and private_cache("replies") != mine


def echoing(variable):
    step = {"run": ["echo", f"${{env.{variable}}}"]}
    return write("p.yaml", json.dumps({"steps": {"a": step}}))


@pytest.mark.parametrize("command", [("run", "--out", "out"), ("render", "--out", "s3://b/run")])
@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("PARATUNE_API_KEY", "tiger7"),
        ("PARATUNE_DB_PASSWORD", "/tiger7"),
        ("PARATUNE_OTHER", "tiger7"),
        ("PARATUNE_OTHER", "/tiger7/0123456789"),
        ("PARATUNE_OTHER", "sk-tiger7-0123456789"),
        ("PARATUNE_OTHER", "tiger7/0123456789"),
        ("PARATUNE_DATA", "https://me:tiger7@host.example/a"),
        ("PARATUNE_DATA", "az://data/a?sig=tiger7"),
    ],
)
def test_a_variable_that_may_hold_a_secret_is_refused(monkeypatch, command, name, value):
    monkeypatch.setenv(name, value)
    message = refusal(*command, echoing(name))
    assert f"{name} may hold a secret" in message and "tiger7" not in message


@pytest.mark.parametrize(
    "value", ["/tmp/not/made/yet", "raw/in/or/below", "s3://b/data", "pt-BR", "50000"]
)
def test_a_place_or_a_short_setting_is_read(monkeypatch, value):
    monkeypatch.setenv("PARATUNE_X", value)
    assert f"echo {value}" in paratune("run", echoing("PARATUNE_X"), "--out", "o", "--dry-run")


def test_a_request_field_reaches_a_job_only_as_a_variables_name(monkeypatch):
    def render(value):
        options = {"model": "openai:a", "endpoint": "http://127.0.0.1:9/v1", "input": "s3://b/in"}
        options["request-fields"] = json.dumps({"top_p": 0.9, "access": {"code": value}})
        step = {"command": "decode", "options": options | {"src-lang": "en", "tgt-lang": "de"}}
        return "render", write("p.yaml", json.dumps({"steps": {"a": step}})), "--out", "s3://b/run"

    monkeypatch.setenv("CODE", "tiger7")
    message, manifests = refusal(*render("tiger7")), paratune(*render("$CODE"))
    assert "'access' may hold a secret" in message and "$CODE" in manifests
    assert "tiger7" not in message + manifests


def test_a_container_gets_a_secret_by_its_name(monkeypatch):
    Path(write("docker", "#!/bin/sh", 'echo "$@" > out/words')).chmod(0o755)
    monkeypatch.setenv("PATH", f"{Path.cwd()}:{os.environ['PATH']}")
    monkeypatch.setenv("PARATUNE_TOKEN", "tiger7")
    assert attempt("program", "--image", "mine:1", "--out", "o", "true").code == 0
    (words,) = lines("o/words")
    assert "--env=PARATUNE_TOKEN " in words and "tiger7" not in words
