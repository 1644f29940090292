"""What an LLM is told of a line's terms, examples and context, and what it must then deliver."""

import json
from collections import Counter
from pathlib import Path

import pytest

from catalogues import checked_po
from llm_mock import completion, llm_server, shout
from paratune.corpus.context import Context
from paratune.engines.endpoint import Endpoint
from paratune.engines.guidance import Guidance
from paratune.engines.llm.background import Background
from paratune.engines.llm.translator import LlmTranslator
from paratune.engines.protocols import Runtime, Search, TranslatorSetup
from paratune.storage.local import LocalPath
from paratune.text.languages import Languages
from support import EN_DE, lines, manifest, paratune, write

PLAIN = Endpoint.prompt.format(source_language="English", target_language="German", text="{}")


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "dummy")
    terms = "order\tBestellung\t", "cart\tWarenkorb\tKarren", "Django\tDjango\t"
    write("terms.tsv", "en\tde\tforbidden", *terms)
    with llm_server() as running:
        running.decode = "decode", "--model", "openai:a", "--endpoint", running.url, *EN_DE
        yield running


def prompts(server):
    """Has the first request for each line."""
    return {request.line: request.prompt for request in reversed(server.requests)}


def translate(server, text, context):
    guidance, state = Guidance(contexts={0: context}), LocalPath("state")
    setup = TranslatorSetup(Runtime(), Languages("en", "de"), state=state, guidance=guidance)
    translator = LlmTranslator("openai:a", Endpoint(server.url), setup)
    return translator.translate([(0, text)], Search())[0][0].text


@pytest.mark.parametrize("own", [(), ("--prompt", "In {target_language}, please:\n{text}")])
def test_a_line_is_told_its_own_terms_and_examples_and_another_nothing(server, own):
    memory = write("memory.tsv", "en\tde", "Please sign in again.\tBitte neu anmelden.")
    sources = "Empty the carts in Django.", "Please sign in first.", "Why?"
    assets = "--glossary", "terms.tsv", "--memory", memory
    paratune(*server.decode, "--input", write("in", *sources), *assets, *own)
    with_terms, with_example, without = map(prompts(server).get, sources)
    assert '"cart": write "Warenkorb"; never "Karren"' in with_terms
    assert '"Django": leave it untranslated' in with_terms and "Bestellung" not in with_terms
    assert '"Please sign in again." became "Bitte neu anmelden."' in with_example
    assert without == ("In German, please:\nWhy?" if own else PLAIN.format("Why?"))
    assert with_terms.endswith(without.replace("Why?", sources[0]))


def test_a_wrong_term_gets_one_more_try_and_is_then_a_flaw(server):
    replies = {
        "My order": iter(["Mein Befehl", "Meine Bestellung"]),
        "My cart": iter(["Mein Karren", "Mein Wagen"]),
        "Your order": iter(["Deine Bestellung"]),
    }
    server.answer = lambda request: completion(next(replies[request.line]))
    decode = *server.decode, "--input", write("in", *replies), "--glossary", "terms.tsv"
    paratune(*decode, "--out", "out")
    assert lines("out/translations.txt") == ["Meine Bestellung", "Mein Karren", "Deine Bestellung"]
    assert manifest("out")["counts"] == {"segments": 3, "forbidden_term": 1}
    assert sum('forbidden "Karren"' in request.prompt for request in server.requests) == 1


def test_a_second_try_that_is_only_the_term_is_not_taken(server):
    replies = iter(["Ihr Auftrag ist heute Morgen verschickt worden.", "Bestellung"])
    server.answer = lambda _: completion(next(replies))
    source = write("in", "Your order has been sent this morning.")
    assert "Auftrag" in paratune(*server.decode, "--input", source, "--glossary", "terms.tsv")
    assert len(server.requests) == 2


def test_a_unit_is_told_its_context_and_its_real_placeholders(server):
    unit = '#. a "button"', 'msgctxt "verb, toolbar"', 'msgid "Order %(count)d"', 'msgstr ""'
    server.answer = lambda _: completion("%(count)d bestellen")
    (entry,) = checked_po(paratune(*server.decode, "--input", write("app.po", *unit)))
    assert entry.msgstr == "%(count)d bestellen"
    (request,) = server.requests
    assert request.line == "Order %(count)d" and "Keep each placeholder" in request.prompt
    assert '- "verb, toolbar"' in request.prompt and r'- "a \"button\""' in request.prompt


def test_a_reply_beyond_the_length_limit_gets_one_more_try_and_is_then_a_flaw(server):
    unit = '<trans-unit id="{0}" maxwidth="9" size-unit="char"><source>{0}</source></trans-unit>'
    file = '<file original="a" datatype="plaintext" source-language="en" target-language="de">'
    units = map(unit.format, ["Order", "Undo"])
    write("app.xlf", '<xliff version="1.2">', file, "<body>", *units, "</body></file></xliff>")
    replies = {"Order": iter(["Jetzt bestellen", "Bestellen"]), "Undo": iter(["Rückgängig"] * 2)}
    server.answer = lambda request: completion(next(replies[request.line]))
    paratune(*server.decode, "--input", "app.xlf", "--out", "out")
    assert "at most 9 characters" in prompts(server)["Order"]
    assert ">Bestellen<" in Path("out/app.xlf").read_text()
    assert manifest("out")["counts"] == {"filled": 2, "too_long": 1}


@pytest.mark.parametrize("separator", ["\n", " "])
def test_a_reply_that_translates_the_neighbours_too_does_not_pass(server, separator):
    before, text, after = "The lamp is new.", "It does not work, whatever I try.", "Why not?"

    def answer(request):
        shown = [line for line in (text, after) if line in request.prompt]
        return completion(separator.join(shown).upper())

    server.answer = answer
    assert translate(server, text, Context(before=(before,), after=(after,))) == text.upper()
    assert [json.dumps(before) in request.prompt for request in server.requests] == [True, False]


@pytest.mark.parametrize(
    "translation",
    [
        "Sie funktioniert nicht, was auch immer ich versuche.",
        "Она не работает, что бы я ни пробовал делать.",
        "無論我怎麼嘗試，它都無法正常運作。",
        "Sie geht nicht. Ich habe alles versucht.",
    ],
)
def test_an_ordinary_translation_is_not_taken_for_several_lines(translation):
    context = Context(before=("The lamp is new.",), after=("Why not?",))
    background = Background("It does not work, whatever I try.", context)
    assert not background.may_cover_neighbours(translation)


def test_a_stored_reply_serves_only_the_same_background(server):
    server.answer = shout
    contexts = Context(), Context("verb"), Context("noun"), Context(before=("Pay.",))
    for context in contexts * 2:
        assert translate(server, "Order", context) == "ORDER"
    assert list(Counter(request.prompt for request in server.requests).values()) == [1] * 4
