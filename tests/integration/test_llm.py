"""`openai:NAME` against a loopback server that fails in every way that real ones do."""

import json
import signal
import threading
import time
from collections import Counter
from email.utils import formatdate
from pathlib import Path

import pytest

from catalogues import checked_po
from llm_mock import Answer, choice, completion, failure, llm_server, shout
from paratune import load_model
from paratune.engines.endpoint import Endpoint
from paratune.engines.llm import connection
from paratune.engines.llm.replies import ReplyReader
from paratune.errors import InputError, ParatuneError
from paratune.text.languages import Languages
from support import (
    EN_DE,
    attempt,
    dropped,
    lines,
    manifest,
    pairs,
    paratune,
    records,
    refusal,
    spawn,
    wait_until,
    write,
)

KEY = "sk-dummy-0123456789"
MANY = [f"line {number}" for number in range(24)]


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setattr(connection, "_FIRST_WAIT", 0.005)
    with llm_server() as running:
        yield running


def command(server, sources, *options):
    usual = {"--endpoint": server.url, "--src-lang": "en", "--tgt-lang": "de"}
    kept = [word for pair in usual.items() if pair[0] not in options for word in pair]
    model = "--model", "openai:org/chat:7b"
    return "decode", *model, *kept, "--input", write("in", *sources), *options


def capitals(sources):
    return [line.upper() for line in sources]


def asked(server):
    return Counter(request.line for request in server.requests)


def test_the_request_names_the_languages_and_keeps_the_users_text(server):
    sources = ["Hi {target_language} {text} {0} \\1 $x", "", "  ", "Grüße"]
    assert paratune(*command(server, sources, "--no-protect")).split("\n")[:-1] == [
        sources[0].upper(),
        "",
        "",
        "GRÜSSE",
    ]
    assert asked(server) == {sources[0]: 1, "Grüße": 1}
    request = server.requests[0]
    assert request.path == "/v1/chat/completions" and "from English to German" in request.prompt
    assert (request.body["model"], request.body["temperature"]) == ("org/chat:7b", 0)

    template = 'Answer as {"to": "{target_language}"} {}\n{text}'
    fields = '{"max_tokens": null, "top_p": 0.5}'
    paratune(
        *command(
            server, ["a"], "--prompt", template, "--tgt-lang", "pt_BR", "--request-fields", fields
        )
    )
    request = server.requests[-1]
    assert request.prompt == 'Answer as {"to": "Portuguese (Brazil)"} {}\na'
    assert request.body["top_p"] == 0.5 and "max_tokens" not in request.body
    assert "{lang} is sent" in attempt(*command(server, "a", "--prompt", "{lang}: {text}")).err


def test_text_goes_only_to_the_named_endpoint_and_with_no_other_secret(server, monkeypatch):
    with llm_server() as other:
        for name in ("OPENAI_BASE_URL", "HTTP_PROXY", "http_proxy"):
            monkeypatch.setenv(name, other.url)
        for name in ("OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "OPENAI_ADMIN_KEY"):
            monkeypatch.setenv(name, "private")
        monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Team: private\nAuthorization: private")
        assert "no default" in refusal("decode", "--model", "openai:a", "--input", write("in", "a"))
        paratune(*command(server, ["a"]))
        assert server.requests[-1].headers["authorization"] == f"Bearer {KEY}"
        monkeypatch.setenv("OTHER_KEY", "second\n")
        paratune(*command(server, ["a"], "--key-variable", "OTHER_KEY"))
        assert server.requests[-1].headers["authorization"] == "Bearer second"
        monkeypatch.delenv("OPENAI_API_KEY")
        paratune(*command(server, ["a"]))
        assert "authorization" not in server.requests[-1].headers
        assert "private" not in str(server.requests)

        server.answer = lambda _: Answer(307, b"", (("Location", f"{other.url}/chat/completions"),))
        assert "answered 307" in refusal(*command(server, ["a"]))
        assert not other.requests


def test_the_key_is_in_no_file_and_no_message(server):
    server.answer = lambda r: failure(400, f"Not for {KEY}") if r.line == "b" else shout(r)
    outcome = attempt(*command(server, "ab", "--out", "out"))
    assert outcome.code == 1 and "Not for [key]" in outcome.err
    assert not [file for file in Path().rglob("*") if file.is_file() and KEY in file.read_text()]
    server.answer = lambda _: failure(401, f"Incorrect API key: {KEY}")
    message = refusal(*command(server, "a"))
    assert "Check the key in OPENAI_API_KEY" in message and KEY not in message
    for option in (
        ("--endpoint", server.url.replace("//", f"//user:{KEY}@")),
        ("--endpoint", f"{server.url}?key={KEY}"),
        ("--endpoint", KEY),
        ("--key-variable", KEY),
    ):
        message = refusal(*command(server, "a", *option))
        assert option[0] in message and KEY not in message


def test_a_secret_request_field_is_sent_but_never_recorded(server, monkeypatch):
    server.answer = lambda r: failure(400, "Not hunter2") if r.line == "b" else shout(r)
    monkeypatch.setenv("TENANT", "hunter2")
    for out, value in (("literal", "hunter2"), ("named", "$TENANT")):
        fields = json.dumps({"extra": [{"id": value}], "reasoning_effort": "low", "top_p": 0.5})
        outcome = attempt(*command(server, "ab", "--request-fields", fields, "--out", out))
        assert server.requests[-1].body["extra"] == [{"id": "hunter2"}]
        assert "Not [key]" in outcome.err and "hunter2" not in outcome.err
        recorded = manifest(out)["options"]["runtime"]["endpoint"]["request_fields"]
        assert '"reasoning_effort": "low", "top_p": 0.5' in recorded
        # A tuned system has only the record, and takes neither a secret nor a variable from it.
        with pytest.raises(InputError, match="with your own values"):
            Endpoint(server.url).tuned_as(Endpoint.prompt, recorded)
        own = Endpoint(server.url, request_fields=fields.replace(value, "mine"))
        assert own.tuned_as(Endpoint.prompt, recorded).fields()["extra"] == [{"id": "mine"}]
    assert not [f for f in Path().rglob("*") if f.is_file() and "hunter2" in f.read_text()]
    other = command(server, "ab", "--request-fields", fields.replace("$TENANT", "other"))
    assert "other options" in attempt(*other, "--out", "literal").err
    assert "$UNSET, which" in refusal(*command(server, "a", "--request-fields", '{"a": "$UNSET"}'))


def test_no_bad_reply_is_written_or_shifts_a_line(server):
    answers = {
        "long": completion(choice("Ein Anf", "length")),
        "nothing": completion(None),
        "blank": completion(" \n"),
        "lines": completion("Here it is:\r\n\r\nHallo\u2028Welt"),
        "chatty": completion("Here is the translation: Hallo"),
        "declined": completion(choice(None, refusal="I cannot.")),
        "filtered": completion(choice("Ein", "content_filter: RECITATION")),
        "blocked": completion({"finish_reason": "content_filter: OTHER"}),
        "huge": failure(400, "The context is too long."),
        "padded": completion("\nHallo\tWelt \ud83d\n"),
        "parts": completion([{"type": "thinking"}, {"type": "text", "text": "Teil"}]),
    }
    server.answer = lambda request: answers.get(request.line) or shout(request)
    outcome = attempt(*command(server, [*answers, "last"], "--out", "out"))
    assert outcome.code == 1 and "9 line(s) got no usable translation" in outcome.err
    assert lines("out/translations.txt") == [""] * 9 + ["Hallo Welt ?", "Teil", "LAST"]
    causes = {"cut_off": 1, "empty_reply": 2, "many_lines": 1, "chatty": 1, "refused": 4}
    assert manifest("out")["counts"] == {"segments": 12, "missing": 9, **causes}
    assert "refused to translate lines 6, 7, 8, 9: " in outcome.err
    assert "too long" in Path("out/flaws.tsv").read_text()
    assert [asked(server)[line] for line in ("chatty", "huge", "parts")] == [2, 2, 1]


@pytest.mark.parametrize(
    ("source", "content", "expected"),
    [
        ("A cat.", "<think>\nLet me see.\n</think>\n\nEine Katze.", "Eine Katze."),
        ("A cat.", "<think>Cat is Katze.</think>Eine Katze.", "Eine Katze."),
        ("A cat.", "It is feminine.</think>Eine Katze.", "Eine Katze."),
        ("A cat.", "[THINK]Easy.[/THINK]Eine Katze.", "Eine Katze."),
        ("A cat.", "<|channel|>analysis<|message|>Hm<|channel|>final<|message|>Katze", "Katze"),
        ("Use </think> here", "On </think>.</think>Nutze </think> hier", "Nutze </think> hier"),
        ("A cat.", "<think>Cat is Katze, so", ""),
        ("A cat.", "<answer>Eine Katze.</answer>", ""),
        ("A cat.", "The user wants me to translate this. Eine Katze.", ""),
        ("A cat.", "Sure! Eine Katze.", ""),
        ("A cat.", "I'm sorry, but I can't help with that.", ""),
        ("A cat.", "Hier ist die Übersetzung: Eine Katze.", ""),
        ("A cat.", "**Translation:** Eine Katze.", ""),
        ("A cat.", "German: Eine Katze.", ""),
        ("A cat.", "Gern, hier ist der Text auf Deutsch: Eine Katze.", ""),
        ("A cat.", "Hier ist die Übersetzung:", ""),
        ("A cat.", "Eine Katze. (Das ist eine wörtliche Übersetzung.)", ""),
        ("Note: a cat.", "Übersetzung: Hinweis: eine Katze.", ""),
        ("A bad translation.", "Hier die Übersetzung: Eine schlechte Übersetzung.", ""),
        ("Here is the translation: a cat.", "Hier ist die Übersetzung: eine Katze.", None),
        ("Here is the translation", "Hier ist die Übersetzung:", None),
        ("The translator said no.", "Der Übersetzer sagte: „Nein.“", None),
        ("The German minister said no.", "Der deutsche Minister sagte: „Nein.“", None),
        ("German: fluent", "Deutsch: fließend", None),
        ("Here is Now opens today.", "Here is Now öffnet heute.", None),
        ("Click translate.", "Auf translate klicken.", None),
    ],
)
def test_only_the_translation_is_taken_from_a_reply(source, content, expected):
    reply = ReplyReader(Languages("en", "de")).read(source, content, "stop")
    assert reply.text == (content if expected is None else expected)
    assert bool(reply.flaw) != bool(reply.text)


def test_english_that_looks_like_a_preamble_is_judged_by_its_source():
    read = ReplyReader(Languages("zh_Hans", "en-GB")).read
    for source, content, is_true in (
        ("当然，给你。", "Sure, here you go.", True),
        ("以下是译文：猫", "Here is the translation: cat", True),
        ("猫", "Here is the translation: cat", False),
    ):
        assert read(source, content, "").text == content * is_true
    assert ReplyReader(Languages("src", "tgt")).read("a", "b: c", "").text == "b: c"


def test_it_asks_again_with_more_room_or_more_firmly(server):
    def answer(request):
        if request.body["max_tokens"] < 1000:
            return completion(choice("<think>First I", "length"))
        is_chatty = request.line == "b" and request.prompt.startswith("Translate")
        return completion("Here you go:\nB") if is_chatty else shout(request)

    server.answer = answer
    outcome = attempt(*command(server, "abc", "--concurrency", 1))
    assert (outcome.code, outcome.out) == (0, "A\nB\nC\n") and "Warning" not in outcome.err
    assert asked(server) == {"a": 2, "b": 2, "c": 1}
    outcome = attempt(*command(server, "d", "--request-fields", '{"max_tokens": 5}'))
    assert (outcome.code, outcome.out, server.requests[-1].body["max_tokens"]) == (1, "\n", 5)


def test_it_does_without_a_field_that_the_server_rejects_unless_the_user_chose_it(server):
    def answer(request):
        if "max_tokens" in request.body:
            return failure(400, "'max_tokens' is unknown. Use 'max_completion_tokens'.")
        if request.body.get("temperature", 1) != 1:
            return failure(400, "Only the default is supported.", param="temperature")
        return shout(request)

    server.answer = answer
    assert paratune(*command(server, "abc", "--concurrency", 1)) == "A\nB\nC\n"
    assert asked(server) == {"a": 3, "b": 1, "c": 1}
    assert set(server.requests[-1].body) == {"model", "messages", "max_completion_tokens"}
    assert "Only the default" in refusal(*command(server, "a", "--sampling", "--temperature", 0.5))


def forbid_b(request):
    return failure(403) if request.line.startswith("b") else shout(request)


@pytest.mark.parametrize("accepted", [(), ("--allow-gaps",)])
@pytest.mark.parametrize("options", [(), ("--out", "out"), ("--out", "out", "--shards", 2)])
def test_the_same_command_asks_only_for_the_missing_lines(server, options, accepted):
    decode = command(server, ["a", "b {name} c", "d"], *options, *accepted)
    for answer, code, expected, sent in (
        (forbid_b, int(not accepted), ["A", "", "D"], "Gabd"),  # G is for "Good morning."
        (forbid_b, int(not accepted), ["A", "", "D"], "Gb"),
        (shout, 0, ["A", "B {name} C", "D"], "b"),
    ):
        server.answer, server.requests = answer, []
        outcome = attempt(*decode)
        written = lines("out/translations.txt") if options else outcome.out.splitlines()
        assert (outcome.code, written) == (code, expected)
        assert {line[0] for line in asked(server)} == set(sent)
    assert not list(Path().rglob("replies*"))


@pytest.mark.long
def test_a_pipeline_does_not_take_gaps_for_done_unless_they_are_allowed(server):
    options = {"model": "openai:a", "endpoint": server.url, "prompt": "To German:\n{text}"}
    options["input"] = write("in", "a", "b")
    server.answer = forbid_b
    for allowed, code in ((False, 1), (False, 1), (True, 0)):
        step = {"command": "decode", "options": options | {"allow-gaps": allowed}}
        pipeline = write("p.yaml", json.dumps({"steps": {"llm": step}}))
        assert attempt("run", pipeline, "--out", "out").code == code
    assert (asked(server)["a"], asked(server)["b"]) == (1, 4)


def test_a_document_gets_no_bad_reply_and_is_completed_later(server):
    write("app.po", 'msgid "a cat"', 'msgstr ""', "", 'msgid "big %s cat"', 'msgstr ""')
    decode = "decode", "--model", "openai:a", "--endpoint", server.url, *EN_DE, "--input", "app.po"
    server.answer = lambda r: completion(f"Übersetzung: {r.line}") if "big" in r.line else shout(r)
    outcome = attempt(*decode)
    assert outcome.code == 1 and outcome.out.count("cat") == 2 and "A CAT" in outcome.out
    server.answer = shout
    assert [entry.msgstr for entry in checked_po(paratune(*decode))] == ["A CAT", "BIG %s CAT"]
    assert asked(server)["a cat"] == 1
    server.answer = lambda _: completion("Eine {invented} Katze")
    outcome = attempt(*decode)
    assert outcome.code == 1 and "invented" not in outcome.out


@pytest.mark.parametrize("options", [(), ("--out", "out"), ("--out", "out", "--shards", 2)])
@pytest.mark.parametrize("name", ["app.po", "in"])
def test_a_reply_that_invents_a_code_is_asked_for_again(server, name, options):
    texts = "a cat", "big %s cat", "big dog"
    write("app.po", *(f'msgid "{text}"\nmsgstr ""\n' for text in texts))
    write("in", *texts[:2])
    decode = "decode", "--model", "openai:a", "--endpoint", server.url, *EN_DE, "--input", name
    server.answer = lambda r: completion("Ein {invented} Tier") if "big" in r.line else shout(r)
    assert attempt(*decode, *options).code == 1
    server.answer = shout
    written = paratune(*decode, *options)
    if options:
        written = Path("out", "translations.txt" if name == "in" else name).read_text()
    assert "BIG %s CAT" in written and ("BIG DOG" in written) == (name == "app.po")
    assert "A CAT" in written and asked(server)["a cat"] == 1
    assert name == "in" or checked_po(written)


def test_cached_replies_are_private(server, monkeypatch):
    monkeypatch.setenv("PARATUNE_CACHE", str(Path("cache").absolute()))
    server.answer = forbid_b
    assert attempt(*command(server, "ab")).code == 1
    (folder,) = Path("cache").rglob("replies")
    (file,) = folder.rglob("*.json")
    assert [path.stat().st_mode & 0o777 for path in (folder, file)] == [0o700, 0o600]


def test_it_stops_early_only_if_the_first_replies_are_all_bad(server):
    sources = [f"line {number}" for number in range(300)]
    server.answer = lambda _: completion("Sure!\nHere it is.")
    decode = command(server, sources, "--concurrency", 1, "--allow-gaps")
    assert "for its first 10 lines (many_lines)" in refusal(*decode) and len(asked(server)) < 50
    server.answer = lambda r: shout(r) if r.line == MANY[3] else completion("")
    for _ in range(2):  # The second run asks only for bad lines.
        assert paratune(*command(server, MANY, "--allow-gaps")).strip() == "LINE 3"


def test_python_raises_for_a_missing_line_and_keeps_the_others(server):
    server.answer = forbid_b
    options = {"src_lang": "en", "tgt_lang": "de", "endpoint": server.url}
    with pytest.raises(ParatuneError, match="allow_gaps") as raised:
        load_model("openai:a", **options).translate(["a", "b"])
    lenient = load_model("openai:a", **options, allow_gaps=True)
    assert raised.value.result == lenient.translate(["a", "b"]) == ["A", ""]


def test_reevaluate_asks_again_only_when_told_to(server):
    source = write("test.en", "a b c d")
    watch = "reevaluate", "--model", "openai:m", "--endpoint", server.url, *EN_DE, "--src", source
    for flags, requests in (((), 1), ((), 1), (("--recompute",), 2)):
        printed = paratune(*watch, "--ref", write("ref", "A B C D"), "--out", "history", *flags)
        assert "bleu 100.00" in printed and len(server.requests) == requests


@pytest.mark.parametrize(
    "most", [100, 2, 1, 400, 500], ids=["honours", "caps", "ignores", "400", "500"]
)
def test_n_best_lists_whatever_the_server_makes_of_n(server, most):
    def answer(request):
        count = request.body.get("n", 1)
        if most >= 400 and count > 1:
            return failure(most, "Only one choice is allowed.")
        return completion(*(f"a{request.body['seed']} {i}" for i in range(min(count, most))))

    server.answer = answer
    paratune(*command(server, "ab", "--nbest", 5, "--temperature", 0.7, "--out", "out"))
    for entry in records("out/nbest.jsonl"):
        assert len({candidate["text"] for candidate in entry["candidates"]}) == 5
        assert not any(candidate["features"] for candidate in entry["candidates"])
    assert {request.body["temperature"] for request in server.requests} == {0.7}
    assert most != 100 or len(server.requests) == 2


def test_one_bad_sample_does_not_end_a_list_but_three_do(server):
    replies = iter(["", "", "Eins", "Zwei", *[""] * 6])  # Each bad one is asked for twice.
    server.answer = lambda _: completion(next(replies))
    entry = json.loads(paratune(*command(server, "a", "--nbest", 50)))
    assert [candidate["text"] for candidate in entry["candidates"]] == ["Eins", "Zwei"]
    assert len(server.requests) == 10


def test_a_server_that_does_not_sample_is_noticed(server):
    assert "all samples of org/chat:7b" in attempt(*command(server, "ab", "--nbest", 2)).err
    assert "only with --sampling" in refusal(*command(server, "a", "--temperature", 0.5))


def test_a_loaded_model_translates_many_times_without_a_folder(server):
    model = load_model("openai:a", src_lang="en", tgt_lang="de", endpoint=server.url)
    assert [model.translate(texts) for texts in (["a", ""], [], ["b"])] == [["A", ""], [], ["B"]]
    assert not list(Path().iterdir())


def test_a_pipeline_runs_it_and_neither_its_files_nor_its_jobs_hold_the_key(server):
    options = {"model": "openai:a", "endpoint": server.url, "prompt": "To German:\n{text}"}
    step = {"command": "decode", "options": options | {"input": write("in", "a")}}
    paratune("run", write("p.yaml", json.dumps({"steps": {"llm": step}})), "--out", "out")
    assert lines("out/llm/translations.txt") == ["A"]
    assert server.requests[0].headers["authorization"] == f"Bearer {KEY}"
    assert not [file for file in Path().rglob("*") if file.is_file() and KEY in file.read_text()]
    step["options"]["input"] = "s3://bucket/in"
    write("p.yaml", json.dumps({"steps": {"llm": step}}))
    rendered = paratune("render", "p.yaml", "--out", "s3://bucket/out")
    assert "openai:a" in rendered and KEY not in rendered


@pytest.mark.long
def test_the_commonest_sound_sample_comes_first_and_the_list_can_be_reranked(server):
    cut = choice("Der", "length")
    server.answer = lambda _: completion("Ein Hund", cut, cut, cut, "Der Hund", "Der Hund")
    paratune(*command(server, ["The dog"], "--nbest", 6, "--sampling", "--moses", "--out", "list"))
    assert manifest("list")["counts"]["cut_off"] == 1
    paratune("rerank", "features", "--nbest", "list", "--consensus", "--out", "out")
    (entry,) = records("out/nbest.jsonl")
    assert [candidate["text"] for candidate in entry["candidates"]] == ["Der Hund", "Ein Hund"]


def test_requests_run_together_up_to_the_bound(server):
    barrier, running, peaks = threading.Barrier(3, timeout=60), [], []

    def answer(request):
        running.append(request)
        barrier.wait()
        time.sleep(0.01)
        peaks.append(len(running))
        running.remove(request)
        return shout(request)

    server.answer = answer
    assert paratune(*command(server, MANY, "--concurrency", 3)).splitlines() == capitals(MANY)
    assert max(peaks) == 3


@pytest.mark.parametrize("as_date", [False, True])
def test_it_waits_as_long_as_the_server_asks(server, as_date):
    until, times = int(time.time()) + 2, []

    def answer(request):
        times.append(time.time())
        wait = formatdate(until, usegmt=True) if as_date else "0.3"
        return shout(request) if times[1:] else failure(429, headers=(("Retry-After", wait),))

    server.answer = answer
    assert paratune(*command(server, "a")) == "A\n"
    assert times[1] >= (until if as_date else times[0] + 0.3) - 0.01


def test_temporary_failures_are_tried_again_and_lasting_ones_explained(server):
    faults = [
        failure(429),
        failure(500),
        None,
        Answer(502, b"<html>"),
        Answer(200, b"{"),
        completion(),
        completion(choice("Ein Anf", "abort")),
    ]
    server.answer = lambda r: faults.pop() if r.line == "b" and faults else shout(r)
    assert paratune(*command(server, "abc", "--concurrency", 1, "--retries", 7)) == "A\nB\nC\n"
    assert asked(server) == {"a": 1, "b": 8, "c": 1}
    for answer, code, requests, message in (
        (failure(503, "Overloaded"), 1, 4, "503: Overloaded"),
        (failure(429, "No credit", code="insufficient_quota"), 1, 1, "No credit"),
        (failure(429, headers=(("Retry-After", "86400"),)), 1, 1, "429"),
        (failure(404, "No such model"), 2, 1, "No such model"),
        (failure(400, "Unsupported: max_tokens"), 2, 4, "Unsupported: max_tokens"),
        (None, 1, 3, "cannot be reached"),
    ):
        server.answer, server.requests = lambda _, answer=answer: answer, []
        outcome = attempt(*command(server, "x", "--retries", 3))
        assert (outcome.code, outcome.out, len(server.requests)) == (code, "", requests)
        assert message in outcome.err


def test_a_request_that_hangs_is_sent_again(server):
    again = threading.Event()

    def answer(request):
        again.set() if server.requests[1:] else again.wait(60)
        return completion("late") if request is server.requests[0] else shout(request)

    server.answer = answer
    assert paratune(*command(server, "a", "--request-timeout", 1)) == "A\n"


@pytest.mark.parametrize("status", [401, 503])
@pytest.mark.parametrize("options", [(), ("--out", "out"), ("--out", "out", "--shards", 3)])
def test_a_failed_run_goes_on_without_paying_twice(server, status, options):
    server.answer = lambda r: failure(status) if r.line == MANY[15] else shout(r)
    assert attempt(*command(server, MANY, "--retries", 0, *options[:2])).code
    paid = set(asked(server)) - {MANY[15]}
    server.answer, server.requests = shout, []
    printed = paratune(*command(server, MANY, "--concurrency", 2, *options))
    assert (lines("out/translations.txt") if options else printed.splitlines()) == capitals(MANY)
    assert len(paid) > 5 and asked(server) == Counter(set(MANY) - paid)
    assert not list(Path().rglob("replies"))


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM])
@pytest.mark.long
def test_a_killed_shard_goes_on_within_a_line(server, ending):
    killed = threading.Event()

    def answer(request):
        if len(server.requests) == 6:
            killed.wait(60)
        return completion(f"line {request.body['seed']}")

    server.answer = answer
    decode = command(
        server, MANY[:4], "--nbest", 3, "--concurrency", 1, "--shards", 2, "--out", "out"
    )
    process = spawn(*decode, "--shard", 1)
    wait_until(lambda: len(server.requests) == 6)
    process.send_signal(ending)
    killed.set()
    process.wait()
    paratune(*decode)
    assert [len(entry["candidates"]) for entry in records("out/nbest.jsonl")] == [3] * 4
    # Only a kill loses the one request that was under way.
    assert len(server.requests) == 12 + (ending == signal.SIGKILL)


def test_backtranslation_leaves_out_the_damaged_pairs(server):
    server.answer = lambda r: (
        completion(choice("HALF OF", "length")) if "cut" in r.line else shout(r)
    )
    model = "--model", "openai:a", "--endpoint", server.url, *EN_DE
    mono = write("mono", "one good line", "", "a cut line", "another good line")
    paratune("backtranslate", *model, "--mono", mono, "--no-langid", "--out", "out")
    assert pairs("out") == [(line, line.upper()) for line in ("one good line", "another good line")]
    assert [row["reason"] for row in dropped("out")] == ["empty", "cut_off"]
    server.answer, server.requests = shout, []
    paratune("backtranslate", *model, "--mono", mono, "--no-langid", "--out", "out")
    assert len(pairs("out")) == 3 and asked(server) == {"a cut line": 1}


def test_what_an_endpoint_cannot_do_is_refused(server):
    data = "--data", write("a.tsv", "a\tb"), *EN_DE, "--out", "out"
    assert "cannot be trained" in refusal("finetune", "--model", "openai:a", *data)
    models = "--base-model", "openai:a", "--tuned-model", "openai:b", "--no-langid"
    assert "no log-probabilities" in refusal("clean", *models, *data)
    assert "ensemble" in refusal(*command(server, "a", "--model", "openai:b"))
    assert "must contain {text}" in refusal(*command(server, "a", "--prompt", "Translate."))
    assert "JSON object" in refusal(*command(server, "a", "--request-fields", "top_p=1"))
    plain = "decode", "--input", "in", "--endpoint", server.url, "--model"
    assert "--src-lang" in refusal(*plain, "openai:a")
    assert "only to a model that is written openai:" in refusal(*plain, "gpt")
    assert "Did you mean 'openai'" in refusal("decode", "--input", "in", "--model", "opnai:a")
    assert not server.requests
