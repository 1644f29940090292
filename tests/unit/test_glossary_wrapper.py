"""The glossary's wrapper around a model whose replies are scripted."""

import json
from itertools import chain

import pytest

from paratune.corpus.glossary.terms import Glossary, Term
from paratune.corpus.nbest.candidates import Candidate, Entry
from paratune.corpus.nbest.files import NBest, json_line
from paratune.engines.flaws import COPIED, FORBIDDEN_TERM, MISSING, MISSING_TERM, Flaw
from paratune.engines.protocols import Hypothesis, Search
from paratune.engines.wrappers.checks import OutputChecks
from paratune.engines.wrappers.glossary import GlossaryTranslator
from paratune.engines.wrappers.protection.translator import ProtectedTranslator
from paratune.reranking.reranker import Reranker
from paratune.text.languages import Languages
from support import write

TERMS = Glossary(
    [
        Term("order", ("Auftrag",), ("Befehl",)),
        Term("receipt", ("Beleg",)),
        Term("Wallet", ("Wallet",)),
    ],
    Languages("en", "de"),
)


class Scripted:
    """It copies any text that it has no replies for."""

    use = None

    def __init__(self, replies):
        self.replies, self.asked = replies, []

    def translate(self, numbered, search):
        self.asked.append(([text for _, text in numbered], search.nbest))
        lists = (self.replies.get(text, [text])[: search.nbest] for _, text in numbered)
        return [[Hypothesis(t, -9.0 - n, -1.0 - n) for n, t in enumerate(own)] for own in lists]


def translate(source, replies, is_told=False, **search):
    model = Scripted(replies)
    wrapper = GlossaryTranslator(ProtectedTranslator(model), TERMS, is_told)
    (found,) = wrapper.translate([(0, source)], Search(**search))
    return found, list(chain(*(texts for texts, _ in model.asked)))


def test_a_line_without_terms_is_asked_for_as_before():
    model = Scripted({"Hello": ["Hallo", "Hi"]})
    found = GlossaryTranslator(model, TERMS).translate([(0, "Hello")], Search())
    assert (found, model.asked) == ([[Hypothesis("Hallo", -9, -1)]], [(["Hello"], 1)])


def test_the_beam_is_searched_before_the_source_is_changed():
    found, asked = translate("The order", {"The order": ["Der Befehl", "Der Auftrag"]})
    assert (found, asked) == ([Hypothesis("Der Auftrag", -10, -2)], ["The order"])


def test_only_wrong_terms_go_into_the_source_and_lists_hold_all_candidates():
    replies = {
        "Orders and receipts": ["Befehle und Belege", "Befehle und Zettel"],
        "Auftrag and receipts": ["Aufträge und Zettel", "Aufträge und Belege"],
    }
    found, asked = translate("Orders and receipts", replies, nbest=4)
    assert asked == list(replies)
    assert [(each.text, each.score, [name for name, _ in each.flaws]) for each in found] == [
        ("Aufträge und Belege", -2, []),
        ("Befehle und Belege", -1, [FORBIDDEN_TERM]),
        ("Befehle und Zettel", -2, [FORBIDDEN_TERM, MISSING_TERM]),
    ]


@pytest.mark.parametrize("protect", [True, False])
def test_a_term_that_the_model_will_not_copy_becomes_a_placeholder(protect):
    replies = {
        "Open the order": ["Öffne den Befehl"],
        "Open the Auftrag": ["Öffne den Job"],
        "Open the X1": ["Öffne den X1"],
    }
    found, asked = translate("Open the order", replies, protect=protect)
    assert (found[0].text, found[0].flaws, asked) == ("Öffne den Auftrag", (), list(replies))


def test_an_untranslated_term_is_hidden_at_once():
    replies = {"Open your Wallet": ["Öffne deine Börse"], "Open your X1": ["Öffne dein X1"]}
    found, asked = translate("Open your Wallet", replies)
    assert (found[0].text, asked) == ("Öffne dein Wallet", list(replies))


@pytest.mark.parametrize(
    ("source", "own", "other"),
    [
        ("Print the receipt now", "Drucke jetzt den Zettel", "Drucke the Beleg now"),
        ("Open receipt", "Zettel öffnen", "Open Beleg"),
        ("Print receipt %s", "Drucke Zettel %s", "Drucke Beleg"),
        ("Print the receipt", "Drucke den Zettel", "Drucke den Beleg {0}"),
        ("Print 2518 receipts", "Drucke 2518 Zettel", "Drucke 2519 Belege"),
    ],
)
def test_a_term_costs_no_code_or_number_and_leaves_no_source_behind(source, own, other):
    found, _ = translate(source, {source: [own, other]}, protect=False, nbest=2)
    assert [(each.text, each.flaws) for each in found] == [
        (own, (Flaw(MISSING_TERM, "(receipt: Beleg)"),))
    ]


def test_a_term_is_escaped_as_its_message_requires():
    terms = Glossary([Term("queue", ("file d'attente",))], Languages("en", "fr"))
    replies = {"The queue": ["La queue"], "The X1": ["La X1"], "The file d'attente": ["Le fichier"]}

    def flags(_number):
        return ["java-format"]

    model = ProtectedTranslator(Scripted(replies), flags=flags)
    (found,) = GlossaryTranslator(model, terms, flags=flags).translate([(0, "The queue")], Search())
    assert (found[0].text, found[0].flaws) == ("La file d''attente", ())


def test_terms_go_into_the_branches_of_a_plural():
    source = "{n, plural, one {an order} other {many orders}}"
    replies = {"an order": ["ein Job"], "many orders": ["viele Jobs"]}
    replies |= {"an Auftrag": ["ein Auftrag"], "many Auftrag": ["viele Aufträge"]}
    found, _ = translate(source, replies)
    assert found[0].text == "{n, plural, one {ein Auftrag} other {viele Aufträge}}"


def test_a_copy_with_the_terms_is_still_a_copy():
    (found,), _ = translate("please print the receipt for me", {})
    assert (found.text, found.flaws) == ("please print the Beleg for me", (Flaw(COPIED),))


def test_a_model_that_is_told_the_terms_is_asked_once():
    replies = {"The order": ["Der Befehl", "Die Reihenfolge"]}
    found, asked = translate("The order", replies, is_told=True)
    assert (found[0].flaws, asked) == (
        (Flaw(FORBIDDEN_TERM, "(order: not Befehl)"),),
        ["The order"],
    )


def test_a_missing_line_is_not_asked_for_again():
    failed = [Hypothesis("", flaws=(Flaw(MISSING),))]
    model = Scripted({})
    model.translate = lambda numbered, _: model.asked.append(numbered) or [failed]
    assert GlossaryTranslator(model, TERMS).translate([(0, "An order")], Search()) == [failed]
    assert len(model.asked) == 1


def test_a_reranker_avoids_wrong_terms_in_a_stored_list_but_graver_flaws_first():
    source = "The order and the receipt for the Wallet"
    texts = "Der Befehl und der Zettel fürs Konto", "Der Auftrag und der Zettel fürs Konto", source
    entry = Entry(source, [Candidate(text, {"f": -n}) for n, text in enumerate(texts)])
    entry.candidates.append(Candidate("Auftrag Beleg Wallet " * 9, {"f": 1}))
    TERMS.mark([entry])
    write("list.jsonl", json_line(entry))
    assert [c.get("wrong_terms") for c in json.loads(json_line(entry))["candidates"]] == [
        3,
        2,
        2,
        None,
    ]
    stored = list(NBest("list.jsonl").entries())
    assert Reranker({"f": 1}, OutputChecks()).pick(stored) == [texts[1]]


@pytest.mark.parametrize(
    ("target", "term", "source", "supplied"),
    [
        ("es", Term("Invoice", ("Factura",)), "Pay the invoice", "Pay the factura"),
        ("es", Term("Germany", ("Alemania",)), "Fly to Germany", "Fly to Alemania"),
        ("de", Term("Invoice", ("Rechnung",)), "Pay the invoice", "Pay the Rechnung"),
        ("de", Term("R&D", ("F&E",)), "Ask R&amp;D now", "Ask F&amp;E now"),
    ],
)
def test_a_supplied_term_gets_the_capital_and_escapes_of_its_place(target, term, source, supplied):
    model, glossary = Scripted({}), Glossary([term], Languages("en", target))
    GlossaryTranslator(model, glossary).translate([(0, source)], Search())
    assert model.asked[1][0] == [supplied]
