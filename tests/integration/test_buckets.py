import io
import json
import random
import signal
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest.mock import ANY

import obstore
import pytest

from llm_mock import completion, failure, llm_server
from paratune.corpus.texts import Text
from paratune.errors import InputError, ParatuneError
from paratune.storage import bucket
from paratune.storage.bucket import connect
from paratune.storage.destination import Destination
from paratune.storage.locate import locate
from paratune.storage.output import produce
from paratune.storage.result import find_result, open_result
from paratune.training.vocabulary import VocabularyTask
from servers import KEY, SECRET, Azurite, Minio, Seaweed
from support import EN_DE, attempt, manifest, paratune, spawn, wait_until, write, write_corpus

only_minio = pytest.mark.parametrize("server", [Minio], indirect=True)


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    servers = {}

    def get(kind):
        if kind not in servers:
            servers[kind] = kind(tmp_path_factory.mktemp(kind.program))
        return servers[kind]

    yield get
    for server in servers.values():
        server.kill()


@pytest.fixture(params=[Seaweed, Minio, Azurite])
def server(request, running):
    return running(request.param)


@pytest.fixture
def configure(monkeypatch):
    def configure(variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        connect.cache_clear()

    return configure


@pytest.fixture
def root(server, configure):
    configure(server.variables())
    return locate(f"{server.scheme}://test/{uuid.uuid4().hex}/ä b+c%20#1")


@pytest.fixture(params=[None, Seaweed, Minio], ids=["local", "Seaweed", "Minio"])
def anywhere(request, running, configure):
    """A folder on disk, and one on each S3 server."""
    if request.param is None:
        return locate("folder")
    configure(running(request.param).variables())
    return locate(f"s3://test/{uuid.uuid4().hex}")


def upload(folder, location):
    for path in Path(folder).iterdir():
        (location / path.name).write(path.read_bytes())
    return location


def test_a_large_file_goes_up_in_parts_and_streams_down(server, root):
    content = random.Random(1).randbytes(20 << 20)
    Path("large").write_bytes(content)
    (root / "large").take(Path("large"))
    if server.scheme == "s3":
        assert "-3 " in (root / "large").fingerprint()  # S3's mark of three parts
    assert (root / "large").local().read_bytes() == content
    with (root / "large").open() as file:
        assert file.read(10) == content[:10]
        (root / "large").write(content[::-1])
        with pytest.raises(ParatuneError, match="changed while it was read"):
            file.read()


@only_minio
def test_a_glossary_and_a_memory_are_read_from_a_bucket(root):
    (root / "terms.csv").write(b"order,Auftrag\n")
    (root / "memory.tsv").write(b"en\tde\nHello\tHallo\n")
    assets = "--glossary", root / "terms.csv", "--memory", root / "memory.tsv"
    with llm_server(lambda _: completion("Der Auftrag")) as llm:
        options = "--endpoint", llm.url, *EN_DE, "--input", write("in", "Hello", "The order")
        paratune("decode", "--model", "openai:m", *options, *assets, "--out", "out")
    assert Path("out/translations.txt").read_text() == "Hallo\nDer Auftrag\n"
    assert '"order": write "Auftrag"' in llm.requests[0].prompt
    assert "100.00" in paratune("score", "out", "--src", "in", "--metric", f"terms:{assets[1]}")


def test_folders_list_and_vanish(root):
    for name in ("a/x", "a/y/z", "a.txt", "ab/x"):
        (root / name).write(b"")
    assert (root.names(), (root / "a").names()) == (["a", "a.txt", "ab"], ["x", "y"])
    assert not (root / "a").is_file() and list(Text(str(root / "a.txt")).lines()) == []
    (root / "a").delete()
    (root / "a.txt").delete()
    assert root.names() == ["ab"]


@pytest.mark.long
def test_commands_give_what_they_give_on_disk(toy, root):
    def chain(data, model, out):
        steps = {
            "clean": ["clean", "--data", data / "dev-ende", *EN_DE, "--no-langid", "--shards", 2],
            "tuned": ["finetune", "--model", model, "--data", out / "clean"],
            "list": ["decode", "--model", out / "tuned", "--input", out / "clean", "--nbest", 2],
            "lm": ["lm", "--text", out / "clean", "--order", 2, "--estimator", "embedded"],
            "more": ["rerank", "features", "--nbest", out / "list", "--lm", out / "lm"],
            "weights": ["rerank", "tune", "--nbest", out / "more", "--ref", out / "clean"],
            "best": ["rerank", "apply", "--nbest", out / "more", "--weights", out / "weights"],
            "scores": ["score", out / "best", "--ref", out / "clean"],
        }
        for name, command in steps.items():
            paratune(*command, "--out", out / name)
        return {name: open_result(out / name).manifest.fingerprint() for name in steps}

    in_bucket = chain(upload(toy.data, root / "data"), upload(toy.base, root / "base"), root)
    assert in_bucket == chain(toy.data, toy.base, locate("local"))
    assert (root / "clean").names() == ["corpus.de", "corpus.en", "dropped.tsv", "manifest.json"]


@pytest.mark.long
def test_rivals_with_different_files_leave_one_whole_result(root):
    task, barrier = VocabularyTask(()), threading.Barrier(4)

    def rival(out):
        def work(workspace):
            content = uuid.uuid4().hex
            for name in "abc":
                write(workspace.files / name, content)
            barrier.wait(30)

        return produce(task, str(out), work).manifest

    for out in (root / str(number) for number in range(5)):
        with ThreadPoolExecutor(4) as pool:
            seen = list(pool.map(rival, [out] * 4))
        result = open_result(out)
        assert len({result.read(name) for name in "abc"}) == 1
        assert seen == [result.manifest] * 4
        assert out.names() == ["a", "b", "c", "manifest.json"]


def contents(folder):
    return {name: (folder / name).read_if_present() for name in folder.walk()}


def writing_files(files, before=lambda: None):
    def work(workspace):
        for name, content in files.items():
            (locate(workspace.files) / name).write(content)
        before()

    return work


def test_subfolders_are_published_read_and_replaced(anywhere):
    first = {"a/x": b"1", "a/deep/y": b"2", "b": b"3", "c/z": b"4"}
    result = produce(VocabularyTask((), size=1), str(anywhere), writing_files(first))
    assert {name: result.read(name) for name in result.manifest.files} == first
    (anywhere / "a/notes").write(b"mine")
    second = {"a/x": b"5", "b/now-a-folder": b"6", "c": b"7"}
    forced = Destination(str(anywhere), force=True)
    later = produce(VocabularyTask((), size=2), forced, writing_files(second))
    assert contents(anywhere) == second | {"a/notes": b"mine", "manifest.json": ANY}
    assert (anywhere / "a").names() == ["notes", "x"]
    assert later.manifest.fingerprint() != result.manifest.fingerprint()
    with pytest.raises(InputError, match="a/notes is in the way"):
        produce(VocabularyTask((), size=3), forced, writing_files({"a": b"8"}))


@pytest.mark.parametrize("moment", ["delete", "adopt"])
def test_a_commit_with_subfolders_is_finished_after_a_crash(anywhere, monkeypatch, moment):
    produce(VocabularyTask((), size=1), str(anywhere), writing_files({"a": b"1", "old/x": b"2"}))
    files, original = {"a/x": b"3", "new/deep/y": b"4"}, getattr(type(anywhere), moment)

    def crash(self, *others):
        original(self, *others)
        if self.name == "x":
            raise OSError("the power went")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="power"):
        patch.setattr(type(anywhere), moment, crash)
        produce(VocabularyTask(()), Destination(str(anywhere), force=True), writing_files(files))
    produce(VocabularyTask(()), str(anywhere), lambda _: pytest.fail("it was computed again"))
    assert contents(anywhere) == files | {"manifest.json": ANY}


def test_inputs_edits_and_other_files_survive(anywhere):
    for name in ("raw/corpus.en", "raw/corpus.de", "own/.partial/notes", "own/corpus.de"):
        (anywhere / name).write(b"a\nb\n")
    select = "select", "--data", anywhere / "raw/corpus", *EN_DE, "--out"
    paratune(*select, anywhere / "edited")
    (anywhere / "edited/corpus.de").write(b"a\nB\n")
    before = contents(anywhere)
    for arguments, message in {
        (f"{anywhere}//raw/", "--take", 1): "an input of this command",
        (f"{anywhere}//raw/", "--take", 1, "--force"): "an input of this command",
        (anywhere / "edited", "--take", 1, "--update"): "corpus.de changed",
        (anywhere / "edited", "--recompute"): "corpus.de changed",
        (anywhere / "own",): "holds other files",
    }.items():
        outcome = attempt(*select, *arguments)
        assert outcome.code == 2 and message in outcome.err
        assert "input" not in message or "--force" not in outcome.err
    assert contents(anywhere) == before


@pytest.mark.parametrize("force", [False, True])
@pytest.mark.parametrize("moment", ["work", "upload"])
def test_a_later_finisher_leaves_the_earlier_result(root, monkeypatch, moment, force):
    create = bucket.BucketPath.create

    def rival():
        produce(VocabularyTask((), size=1), str(root), writing_files({"a": b"first"}))

    def rival_commits_first(self, content):
        monkeypatch.setattr(bucket.BucketPath, "create", create)
        rival()
        return create(self, content)

    if moment == "upload":
        monkeypatch.setattr(bucket.BucketPath, "create", rival_commits_first)
    work = writing_files({"a": b"late"}, rival if moment == "work" else lambda: None)
    with pytest.raises(InputError, match="Another command wrote"):
        produce(VocabularyTask((), size=2), Destination(str(root), force), work)
    assert open_result(root).read("a") == b"first" and root.names() == ["a", "manifest.json"]


def test_bad_input_never_removes_a_checkpoint(anywhere):
    def fail_after(*names):
        def work(workspace):
            workspace.preparations.add("vocabulary")
            for name in names:
                (workspace.state / name).write(b"saved")
            raise InputError("The GPU is out of memory.")

        with pytest.raises(InputError, match="out of memory"):
            produce(VocabularyTask(()), str(anywhere), work)

    def resume(workspace):
        (workspace.files / "model").write_bytes((workspace.state / "checkpoint").read_if_present())

    fail_after("vocabulary")
    assert contents(anywhere) == {}
    fail_after("vocabulary", "checkpoint")
    with pytest.raises(InputError, match="unfinished work of another command"):
        produce(VocabularyTask((), size=1), str(anywhere), resume)
    assert produce(VocabularyTask(()), str(anywhere), resume).read("model") == b"saved"


def test_a_pipeline_keeps_out_of_the_users_folders(anywhere):
    (anywhere / "data/crawl.en").write(b"mine")
    pipeline = write("p.yaml", "steps: {data: {command: demo-data}}")
    assert "this pipeline did not make" in attempt("run", pipeline, "--out", anywhere).err
    (anywhere / "pipeline.json").write(b'{"steps": {}}')
    before = contents(anywhere)
    assert "not the record" in attempt("run", pipeline, "--out", anywhere, "--force").err
    assert contents(anywhere) == before


def test_an_altered_object_is_noticed(root):
    paratune("select", "--data", write_corpus("in", [("a", "b")]), *EN_DE, "--out", root)
    (root / "corpus.de").write(b"c\n")
    outcome = attempt("lm", "--text", root, "--out", "lm")
    assert outcome.code == 2 and "corpus.de is missing or differs from its checksum" in outcome.err


def test_refusals_name_the_bucket_and_no_secret(server, root, configure):
    absent = f"{server.scheme}://absent"
    outcomes = {
        f"The bucket {absent} does not exist": attempt("lm", "--text", f"{absent}/a", "--out", "x"),
        f"bucket {absent} does not": attempt("lm", "--text", write("a", "b"), "--out", absent),
        f"{root}/a: no such file": attempt("lm", "--text", root / "a", "--out", "x"),
        "holds credentials": attempt("status", f"s3://{KEY}:{SECRET}/x@test/a"),
    }
    configure(server.wrong_key())
    outcomes["access was refused"] = attempt("lm", "--text", "a", "--out", root)
    for message, outcome in outcomes.items():
        assert outcome.code == 2 and message in outcome.err
        assert KEY not in outcome.err and "secret-value" not in outcome.err


@only_minio
@pytest.mark.long
def test_an_outage_is_outlasted_or_else_explained(server, root, configure):
    server.kill()
    try:
        configure({"PARATUNE_RETRY_SECONDS": "0.5"})
        outcome = attempt("status", root)
    finally:
        threading.Timer(1, server.start).start()
    configure({"PARATUNE_RETRY_SECONDS": "60"})
    paratune("select", "--data", write_corpus("in", [("a", "b")]), *EN_DE, "--out", root)
    assert open_result(root).read("corpus.de") == b"b\n"
    assert outcome.code == 1 and str(root) in outcome.err and server.url in outcome.err


@pytest.mark.parametrize("server", [Minio, Seaweed], indirect=True)
@pytest.mark.long
def test_a_restart_in_the_middle_of_an_upload(server, root, configure, monkeypatch):
    content, restarted = random.Random(1).randbytes(30 << 20), []
    configure({"PARATUNE_RETRY_SECONDS": "90"})

    class Restarting(io.FileIO):
        def read(self, *size):
            if self.tell() > len(content) // 2 and not restarted:
                server.kill()
                restarted.append(server.start())
            return super().read(*size)

    def work(workspace):
        (workspace.files / "big").write_bytes(content)

    put = obstore.put
    monkeypatch.setattr(
        obstore,
        "put",
        lambda s, k, f, **o: put(s, k, Restarting(f) if isinstance(f, Path) else f, **o),
    )
    try:
        produce(VocabularyTask(()), str(root), work)
    except ParatuneError as error:  # the server may have forgotten the upload
        assert str(root) in str(error) and find_result(root) is None
    assert restarted and produce(VocabularyTask(()), str(root), work).read("big") == content


@only_minio
def test_an_object_too_large_to_copy_is_moved_through_this_machine(root, monkeypatch):
    monkeypatch.setattr(bucket, "_MAX_COPY", 1)
    paratune("select", "--data", write_corpus("in", [("a", "b")]), *EN_DE, "--out", root)
    assert open_result(root).read("corpus.de") == b"b\n"


@only_minio
@pytest.mark.long
def test_training_resumes_from_the_bucket(toy, root):
    command = "train", *toy.training(), *EN_DE, "--max-steps", 80, "--batch-tokens", 400
    process = spawn(*command, "--save-every", 0.3, "--out", root)
    wait_until(lambda: any(name.endswith("training.state") for name in root.walk()))
    process.send_signal(signal.SIGKILL)
    process.wait()
    paratune(*command, "--out", root)
    paratune(*command, "--out", "unbroken")
    stored = (root / "manifest.json").read_if_present().decode()
    assert json.loads(stored)["counts"]["resumed_at_step"] > 0
    assert json.loads(stored)["files"] == manifest("unbroken")["files"]
    assert KEY not in stored and SECRET not in stored


@only_minio
@pytest.mark.long
def test_the_local_runner_writes_to_a_bucket(root):
    (root / "p.yaml").write(b"steps: {data: {command: demo-data, options: {pairs: 100}}}")
    paratune("run", root / "p.yaml", "--out", root)
    assert "1 of 1 steps done" in paratune("status", root)
    assert b"pairs 100" in (root / "logs" / "data.log").read_if_present()


@only_minio
def test_another_pod_resumes_a_judge_and_its_count(root, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "dummy")
    verdict = completion('{"score": 70}')
    with llm_server(lambda r: failure(503) if "Zwei" in r.line else verdict) as llm:
        score = "score", write("de", "Eins", "Zwei"), "--src", write("en", "One", "Two")
        score += "--metric", "judge:a", "--endpoint", llm.url, "--retries", 0, "--out", root
        assert attempt(*score, "--concurrency", 1).code == 1
        monkeypatch.setenv("PARATUNE_CACHE", "another pod")
        llm.answer = lambda _: verdict
        assert "70.00" in paratune(*score) and len(llm.requests) == 3
    assert open_result(root).manifest.usage["judge:a"]["requests"] == 2
