"""A pool of engines is exported as one system, which goes on when some of them fail."""

import json
import shutil
import signal
import threading
from collections import Counter
from contextlib import chdir
from pathlib import Path
from unittest import mock

import pytest

import paratune as api
from catalogues import checked_po
from llm_mock import completion, failure, llm_server
from paratune.engines.kinds.kind import ModelKind
from paratune.engines.kinds.table import MODELS
from paratune.engines.protocols import Hypothesis
from paratune.storage.workspace import EngineUse
from pools import (
    ERROR_RATES,
    endpoints,
    engine,
    engine_servers,
    pooled,
    sentences,
    translated,
    tuned,
)
from support import (
    EN_DE,
    attempt,
    lines,
    manifest,
    pairs,
    paratune,
    refusal,
    run_steps_here,
    spawn,
    wait_until,
    write,
)

FIRST, SECOND, THIRD = ERROR_RATES
NEW = sentences(12, "new")


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """Has the tuned `system`, and `ranking`, which fell back to its best engine."""
    root = tmp_path_factory.mktemp("pool")
    cache = mock.patch.dict("os.environ", PARATUNE_CACHE=str(root / "cache"), OPENAI_API_KEY="")
    with chdir(root), cache, engine_servers() as servers:
        dev = pooled(servers, write("dev", *sentences(40, "dev")))
        pooled(servers, write("new", *NEW))
        paratune("rerank", "export", "--weights", tuned(dev, "--keep-weights"), "--out", "system")
        own = write("own.de", *(f"{line} eins" for line in lines("dev-0/translations.txt")))
        paratune("rerank", "tune", "--nbest", dev, "--ref", own, "--method=smooth", "--out", "best")
        paratune("rerank", "export", "--weights", "best", "--out", "ranking")
    return root


@pytest.fixture
def servers(made, monkeypatch):
    shutil.copytree(made, ".", dirs_exist_ok=True)
    monkeypatch.setenv("OPENAI_API_KEY", "dummy-default")
    monkeypatch.setattr("paratune.engines.llm.connection._FIRST_WAIT", 0.001)
    with engine_servers() as running:
        yield running


def decoding(servers, *options, system="system", text="new"):
    return "decode", "--model", system, "--input", text, *endpoints(servers), *options


def applied(weights="weights", nbest="new-pool"):
    return paratune("rerank", "apply", "--nbest", nbest, "--weights", weights).splitlines()


def asked(server):
    return sorted(request.line for request in server.requests)


def failed_lines(folder):
    rows = (row.split("\t") for row in lines(f"{folder}/flaws.tsv"))
    return {int(line): detail for flaw, _, line, detail in rows if flaw == "engine_failed"}


def test_it_gives_the_picks_of_apply_and_each_engine_its_own_prompt_and_key(servers, monkeypatch):
    monkeypatch.setenv("SECOND_KEY", "dummy-second")
    together = threading.Barrier(len(servers), timeout=30)

    def waiting_for_the_others(answer):
        return lambda request: (request.line == NEW[0] and together.wait(), answer(request))[1]

    for server in servers.values():
        server.answer = waiting_for_the_others(server.answer)
    paratune(*decoding(servers, "--key-variable", "second=SECOND_KEY", "--out", "out"))
    assert lines("out/translations.txt") == applied()
    assert all(applied() != lines(f"new-{number}/translations.txt") for number in range(3))
    for name, server in servers.items():
        assert asked(server) == sorted(NEW)
        assert all(request.prompt.startswith(f"As {name}:") for request in server.requests)
        keys = {request.headers.get("authorization") for request in server.requests}
        assert keys == {"Bearer dummy-second" if name == SECOND else None}
    assert {n: own["requests"] for n, own in manifest("out")["usage"].items()} == dict.fromkeys(
        servers, len(NEW)
    )
    assert not [file for file in Path("system").iterdir() if "127.0.0.1" in file.read_text()]
    assert f"--endpoint {FIRST}=URL" in Path("system/README.md").read_text()


def test_wrong_options_are_refused_before_any_request(servers):
    assert "needs --endpoint third=URL" in refusal(*decoding(dict(list(servers.items())[:2])))
    misspelt = f"--endpoint=secnod={servers[SECOND].url}"
    assert "Did you mean 'second'" in refusal(*decoding(servers, misspelt))
    assert "for third is not set" in refusal(*decoding(servers, "--key-variable", "third=UNSET"))
    assert "its own prompt" in refusal(*decoding(servers, "--prompt", "Mine: {text}"))
    assert not any(server.requests for server in servers.values())


@pytest.mark.long
def test_documents_shards_and_the_other_commands_run_it(servers):
    picks, options = applied(), ("--model", "system", *endpoints(servers))
    paratune(*decoding(servers, "--shards", 3, "--out", "sharded"))
    assert lines("sharded/translations.txt") == picks
    write("de.po", f'msgid "{NEW[0]}"', 'msgstr ""', "", 'msgid "river %s"', 'msgstr ""')
    filled = checked_po(paratune(*decoding(servers, text="de.po")))
    assert filled[0].msgstr == picks[0] and filled[1].msgstr.count("%s") == 1
    testing = "--src", "new", "--ref", write("picks.de", *picks), "--out", "history"
    assert "bleu 100.00" in paratune("reevaluate", *options, *testing)
    loaded = api.load_model("system", endpoint={n: server.url for n, server in servers.items()})
    assert loaded.translate(["", *NEW]) == ["", *picks]
    for entry, line in zip(loaded.candidates(NEW, nbest=9), NEW, strict=True):
        distinct = {translated(line, name, rate) for name, rate in ERROR_RATES.items()}
        assert sorted(candidate.text for candidate in entry.candidates) == sorted(distinct)

    servers[THIRD].answer = lambda _: failure(401)  # That is no reason to drop a pair.
    paratune("backtranslate", *options, "--mono", "new", "--forward", "--no-langid", "--out", "bt")
    assert [source for source, _ in pairs("bt")] == NEW


@pytest.mark.parametrize("fault", ["drops", "overloaded", "bad key", "hangs"])
def test_the_others_serve_for_an_engine_that_is_down(servers, fault, monkeypatch):
    released = threading.Event()
    servers[FIRST].answer = {
        "drops": lambda _: None,
        "overloaded": lambda _: failure(503),
        "bad key": lambda _: failure(401),
        "hangs": lambda _: released.wait(60) and None,
    }[fault]
    monkeypatch.setattr("paratune.decoding.decode._WINDOW", 16)  # It is not tried in each batch.
    if fault == "hangs":
        monkeypatch.setattr("paratune.engines.llm.connection._TIMEOUT_IN_A_POOL", 1)
    outcome = attempt(*decoding(servers, "--concurrency", 1, "--out", "out"))
    released.set()
    assert outcome.code == 0 and outcome.err.count(f"The engine {FIRST} has failed") == 1
    assert len(servers[FIRST].requests) <= 6  # The next line may have been begun too.
    assert failed_lines("out") == dict.fromkeys(range(1, 13), FIRST)
    assert manifest("out")["counts"]["engine_failed"] == 12
    options = "--src", "new", "--consensus", "--by-system", "--out", "two"
    paratune("rerank", "pool", "second=new-1", "third=new-2", *options)
    assert lines("out/translations.txt") == applied(nbest="two")


def test_only_the_lines_that_an_engine_did_not_answer_do_without_it(servers):
    first, second = servers[FIRST].answer, servers[SECOND].answer
    servers[FIRST].answer = lambda r: first(r) if r.line in NEW[:8] else None
    servers[SECOND].answer = lambda r: failure(400) if r.line == NEW[1] else second(r)
    outcome = attempt(*decoding(servers, "--concurrency", 1, "--out", "out"))
    assert outcome.code == 0 and "lines 2, 9, 10, 11, 12" in outcome.err
    assert failed_lines("out") == {2: SECOND} | dict.fromkeys(range(9, 13), FIRST)
    found = lines("out/translations.txt")
    assert all(found) and found[2:8] == applied()[2:8]

    servers[FIRST].answer, servers[SECOND].answer = first, second
    for server in servers.values():
        server.requests.clear()
    for _ in range(2):  # The first asks for what is lacking, and the second for nothing.
        paratune(*decoding(servers, "--out", "out"))
        assert list(map(asked, servers.values())) == [sorted(NEW[8:]), [NEW[1]], []]
    assert lines("out/translations.txt") == applied()


def test_an_outage_is_no_baseline(servers):
    usual, servers[FIRST].answer = servers[FIRST].answer, lambda _: failure(401)
    watch = "reevaluate", "--model", "system", *endpoints(servers), "--src", "new"
    watch += "--ref", write("picks.de", *applied()), "--out", "history"
    outcome = attempt(*watch)
    assert outcome.code == 1 and "12 line(s) of new did without an engine" in outcome.err
    servers[FIRST].answer = usual
    assert "bleu 100.00" in paratune(*watch) and asked(servers[SECOND]) == sorted(NEW)


@pytest.mark.parametrize("fault", ["down", "refused"])
def test_if_all_fail_the_same_command_goes_on_and_pays_for_nothing_twice(servers, fault):
    answered = {name: Counter() for name in servers}

    def answer(name, failing):
        def own(request):
            if request.line in failing:
                return None if fault == "down" else failure(400)
            answered[name][request.line] += request.line in NEW
            return engine(name, ERROR_RATES[name])(request)

        return own

    command = decoding(servers, "--concurrency", 1, "--out", "out")
    for failing, code in ((NEW[7:], 1), ((), 0)):
        for name, server in servers.items():
            server.answer = answer(name, failing)
        outcome = attempt(*command)
        assert outcome.code == code and ("same command" in outcome.err) == bool(code)
    assert lines("out/translations.txt") == applied()
    assert all(+counts == Counter(NEW) for counts in answered.values())


@pytest.mark.long
def test_a_signal_stops_all_engines(servers):
    released = threading.Event()
    for server in servers.values():
        server.answer = lambda _: released.wait(0.5) or completion("eins")
    write("many", *sentences(500, "many"))
    with spawn(*decoding(servers, "--concurrency", 1, "--out", "out", text="many")) as process:
        wait_until(lambda: all(len(server.requests) > 1 for server in servers.values()), 120)
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) == 128 + signal.SIGTERM
    assert all(len(server.requests) < 60 for server in servers.values())


def test_a_system_that_fell_back_asks_the_others_only_where_its_best_engine_fails(servers):
    assert json.loads(Path("best/weights.json").read_text())["stored"] == "best_system"
    best = lines("new-0/translations.txt")
    for given in (servers, {FIRST: servers[FIRST]}):
        assert paratune(*decoding(given, system="ranking")).splitlines() == applied("best") == best
    assert not servers[SECOND].requests and not servers[THIRD].requests

    usual, bad = servers[FIRST].answer, {NEW[0]: failure(400), NEW[1]: completion(NEW[1])}
    servers[FIRST].answer = lambda request: bad.get(request.line) or usual(request)
    paratune(*decoding(servers, "--out", "out", system="ranking"))
    stand_in = next(name for name in (SECOND, THIRD) if servers[name].requests)
    assert asked(servers[SECOND]) + asked(servers[THIRD]) == sorted(NEW[:2])
    served = [translated(line, stand_in, ERROR_RATES[stand_in]) for line in NEW[:2]]
    assert lines("out/translations.txt") == served + best[2:] and failed_lines("out") == {1: FIRST}

    servers[FIRST].answer = lambda _: failure(503)
    assert all(paratune(*decoding(servers, system="ranking")).splitlines())
    assert attempt(*decoding({FIRST: servers[FIRST]}, system="ranking")).code == 1


def test_an_engine_that_tuning_left_out_is_not_called_and_needs_no_model(servers):
    systems = f"{FIRST}=dev-0", "second=dev-1", "third=dev-2", f"file={write('file', *['x'] * 40)}"
    paratune("rerank", "pool", *systems, "--src", "dev", "--consensus", "--by-system", "--out", "4")
    exporting = "rerank", "export", "--out", "cheap", "--weights"
    assert "no model to translate new text: file" in refusal(*exporting, tuned("4", out="all"))
    prices = (f"--price={name}={99 * (name != SECOND)}/characters" for name in (*servers, "file"))
    paratune(*exporting, tuned("4", *prices, "--margin", 40, out="one"))
    for given in (servers, {SECOND: servers[SECOND]}):
        assert paratune(*decoding(given, system="cheap")).splitlines() == applied("one")
    assert not servers[FIRST].requests and not servers[THIRD].requests


@pytest.mark.long
def test_a_tuned_system_and_an_nbest_list_are_engines_too(servers):
    inner = {f"--endpoint={name}={server.url}" for name, server in servers.items()}
    with engine_servers({"other": 0.1}) as others:
        for text in ("dev", "new"):
            paratune(*decoding(servers, "--out", f"{text}-inner", text=text))
            llm = "--model", "openai:o", "--endpoint", others["other"].url, *EN_DE, "--nbest", 2
            paratune("decode", *llm, "--input", text, "--out", f"{text}-list")
            systems = f"inner={text}-inner", f"other={text}-list", f"second={text}-1"
            paratune("rerank", "pool", *systems, "--src", text, "--consensus", "--out", f"{text}-3")
        weights = tuned("dev-3", "--keep-weights", out="outer-weights")
        paratune("rerank", "export", "--weights", weights, "--out", "outer")
        shutil.rmtree("system")
        found = paratune(*decoding(others, *inner, system="outer"))
    assert found.splitlines() == applied(weights, "new-3")


def test_another_packages_local_models_take_turns_and_may_fail(servers, monkeypatch):
    threads, broken = set(), set()

    class Kind(ModelKind):
        use = EngineUse("made-up", "none", "cpu")

        def translator(self, setup):
            if self.model.name in broken:
                raise ConnectionError("no licence server")
            return self

        def translate(self, numbered, search):
            threads.add(threading.current_thread())
            return [[Hypothesis(translated(line, self.model.name, 0.2))] for _, line in numbered]

    monkeypatch.setattr("pools.Kind", Kind, raising=False)
    monkeypatch.setitem(vars(MODELS), "_added", {"own": "pools:Kind"})
    for name in "abc":
        paratune("decode", "--model", f"own:{name}", "--input", "dev", "--out", name)
    paratune("rerank", "pool", *"abc", "--src", "dev", "--consensus", "--out", "abc")
    weights = tuned("abc", "--keep-weights", out="abc-weights")
    paratune("rerank", "export", "--weights", weights, "--out", "own")
    assert "For 40 of them it picked what tuning" in Path("own/README.md").read_text()
    assert len(threads) == 1
    broken.add("a")
    outcome = attempt(*decoding({}, system="own"))
    assert outcome.code == 0 and "a has failed, so the others serve. no licence" in outcome.err
    assert len(list(filter(None, outcome.out.splitlines()))) == len(NEW)


@pytest.mark.long
def test_it_carries_the_glossary_and_memory_that_its_engines_had(servers):
    write("terms.csv", "en,de", "river,revir")
    write("approved.tsv", "en\tde", f"{NEW[0]}\tVertraulich")
    assets = "--glossary", "terms.csv", "--memory", "approved.tsv"
    dev, new = (pooled(servers, shutil.copy(t, f"own-{t}"), *assets) for t in ("dev", "new"))
    exporting = "rerank", "export", "--weights", tuned(dev, out="own"), "--out"
    assert "anyone with the folder can read" in attempt(*exporting, "with").err
    card = Path("with/README.md").read_text()
    assert "carries a glossary" in card and "carries a translation memory" in card
    Path("approved.tsv").unlink()
    assert "Name the one to use with --memory" in refusal(*exporting, "lost")
    paratune(*exporting, "without", "--no-memory")
    assert "memory" not in str(list(Path("without").iterdir()))

    Path("terms.csv").unlink()
    for server in servers.values():
        server.requests.clear()
    later = write("later.tsv", "en\tde", f"{NEW[1]}\tNeuer")
    found = paratune(*decoding(servers, "--memory", later, system="with")).splitlines()
    assert found == ["Vertraulich", "Neuer", *applied("own", new)[2:]]
    assert all(
        "revir" in text for line, text in zip(NEW[2:], found[2:], strict=True) if "river" in line
    )
    assert all(set(asked(server)) == set(NEW[2:]) for server in servers.values())


@pytest.mark.long
def test_combine_goes_from_engines_to_raters_pages_and_from_ratings_to_a_system(
    servers, monkeypatch
):
    monkeypatch.setenv("OWN_KEY", "dummy-own")

    def judge(request):
        score = 100 - sum(request.prompt.count(letter) for letter in "jqxz") % 100
        return completion(json.dumps({"errors": [], "score": score}))

    engines = {
        name: {"model": "openai:m", "endpoint": server.url} for name, server in servers.items()
    }
    engines[SECOND]["key_variable"] = "OWN_KEY"
    run = "combine", f"--set=engines={json.dumps(engines)}", "--set=dev=dev", "--out", "run"
    run += "--set=languages={src-lang: en, tgt-lang: de}", "--set=study.items=5"
    run_steps_here(*run)
    assert list(Path("run/study").glob("*.html")) and not Path("run/system").exists()

    rows = [
        f"{name},{number},{sum(map(str.__eq__, text.split(), translated(line).split()))}"
        for name, rate in ERROR_RATES.items()
        for number, line in enumerate(lines("dev"), 1)
        for text in [translated(line, name, rate)]
    ]
    run += (f"--set=ratings={write('ratings.csv', 'system,line,score', *rows)}",)
    with llm_server(judge) as judging:
        run += (f"--set=judge={{model: 'judge:j', endpoint: '{judging.url}'}}",)
        shown = run_steps_here(*run, "--set=tuning.keep-weights=true")
        assert "combined" in shown and FIRST in shown and Path("run/report/report.html").is_file()
        for name, server in (servers | {"judge": judging}).items():
            keys = {request.headers.get("authorization") for request in server.requests}
            assert keys == {"Bearer dummy-own" if name == SECOND else None}
        assert all(len(server.requests) == 40 for server in servers.values())
        assert "needs --endpoint judge=URL" in refusal(*decoding(servers, system="run/system"))
        found = paratune(*decoding(servers | {"judge": judging}, system="run/system", text="dev"))
    assert found.splitlines() == applied("run/weights", "run/judged")
