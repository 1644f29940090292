"""Reading glossaries from tables and TBX."""

import pickle
from pathlib import Path

import pytest
from openpyxl import Workbook

from paratune.corpus.glossary.files import GlossaryFile
from paratune.corpus.glossary.terms import Term
from paratune.errors import InputError
from paratune.text.languages import Languages
from support import write

ORDER = Term("order", ("Auftrag",))
RICH = Term("order", ("Auftrag", "Bestellung"), ("Order",))


def terms(*rows, name="terms.csv", source="en", target="de"):
    write(name, *rows)
    return GlossaryFile(name).open(Languages(source, target)).terms


@pytest.mark.parametrize(
    "rows",
    [
        ("en,de", "order,Auftrag"),
        ("German;English", "Auftrag;order"),
        ("Our terms", "", "en-US,de_DE", " order , Auftrag ", ","),
        ("ID,English term,POS,German (Germany),French", "7,order,noun,Auftrag,commande"),
        ("Source (en),Target (de),Domain", "order,Auftrag,sales"),
        ("Term [en],Term [de],Status", "order,Auftrag,approved"),
        ("eng_Latn,deu_Latn", "order,Auftrag", "order,Auftrag"),
    ],
)
def test_columns_are_found_by_their_languages(rows):
    assert terms(*rows) == [ORDER]


@pytest.mark.parametrize(
    "rows",
    [
        ("source,target", "order,Auftrag"),
        ("tgt\tsrc", "Auftrag\torder"),
        ("Term;Translation", "order;Auftrag"),
        ("term,pos,translation_de,translation_fr", "order,noun,Auftrag,commande"),
        ("term,language,translation", "order,de,Auftrag", "order,fr,commande"),
        ("source,target,source_lang,target_lang", "Auftrag,order,de,en", "order,ordre,en,fr"),
        ("en,de,source,German (gender)", "order,Auftrag,the web,m"),
        ("order,Auftrag",),
        ("order\tAuftrag",),
        ("order,Auftrag,EN,DE", "order,commande,EN,FR"),
    ],
)
def test_columns_are_found_by_their_roles_or_their_order(rows):
    assert terms(*rows) == [ORDER]


def test_a_first_pair_may_spell_the_name_of_a_column():
    assert terms("status,Status", "order,Auftrag") == [Term("status", ("Status",)), ORDER]


def test_a_dictionarys_signs_are_no_part_of_a_term():
    rows = "en,ro", "to delete,a șterge", "file(s),fișier(e)", "R&amp;D,C&amp;D", "speed,km/h"
    found = {term.source: term.allowed for term in terms(*rows, target="ro")}
    assert found == {
        "delete": ("șterge",),
        "file": ("fișier",),
        "R&D": ("C&D",),
        "speed": ("km/h",),
    }
    found = terms("en,zh", "order,订单、订购（名词）", target="zh")
    assert found == [Term("order", ("订单", "订购"), note="名词")]


@pytest.mark.parametrize(
    "rows",
    [
        ("en,de,forbidden", "order,Auftrag | Bestellung,Order"),
        ("en,de,Do not use (de),fr,Do not use (fr)", "order,Auftrag; Bestellung,Order,ordre,ordo"),
        ("en;de;avoid", "order;Auftrag, Bestellung;Order"),
        ("en;de;German (forbidden)", "order;Auftrag / Bestellung;Order"),
        ("en,de,avoid", "order,Auftrag/Bestellung,Order"),
        ("en,de,avoid", 'order,"Auftrag', 'Bestellung",Order'),
        ("en,de,alternatives,avoid", "order,Auftrag,Bestellung,Order"),
        ("en,de,de synonyms,de_forbidden", "order,Auftrag,Bestellung,Order"),
        ("en,de,status", "order,Bestellung,", "order,Order,Deprecated", "order,Auftrag,preferred"),
        ("en,de,forbidden", "order,Auftrag,no", "order,Order,yes", "order,Bestellung,"),
    ],
)
def test_allowed_and_forbidden_translations(rows):
    assert terms(*rows) == [RICH]


@pytest.mark.parametrize(
    "rows",
    [
        ("en,de", "Lumen,Lumen"),
        ("en,de", "Lumen,DO NOT TRANSLATE"),
        ("de,en", "Lumen,(DNT)"),
        ("en,de,Do not translate", "Lumen,,x"),
        ("en,de,translatable", "Lumen,,no"),
        ("en,de,status", "Lumen,,do not translate"),
    ],
)
def test_a_term_may_stay_untranslated(rows):
    assert [term.is_kept for term in terms(*rows)] == [True]


def test_a_comma_may_belong_to_a_phrase_and_a_remark_is_a_note():
    rows = (
        "en;de",
        "Acme, Inc.;Acme, Inc.",
        "lost data;Daten, die verloren sind",
        "order (noun);Auftrag",
    )
    assert terms(*rows) == [
        Term("Acme, Inc.", ("Acme, Inc.",)),
        Term("lost data", ("Daten, die verloren sind",)),
        ORDER._replace(note="noun"),
    ]


def test_a_term_may_have_only_a_forbidden_translation():
    assert terms("en,de,forbidden", "order,,Order") == [Term("order", (), ("Order",))]


def test_in_reverse_each_translation_is_a_source_term():
    rows = "en,de,de forbidden,note", "order,Auftrag|Bestellung,Order,In sales"
    expected = [Term(word, ("order",), (), "In sales") for word in RICH.allowed + RICH.forbidden]
    assert terms(*rows, source="de", target="en") == expected


def test_an_allowed_word_is_not_forbidden_for_its_capital():
    found = terms("en,de,forbidden", "order,Auftrag,Order", source="de", target="en")
    assert found == [Term("Auftrag", ("order",))]


def test_a_variety_falls_back_to_its_language_but_not_to_another_variety(caplog):
    rows = "en,de,de-AT,de-CH", "January,Januar,Jänner,", "order,Auftrag,,", "bike,,,Velo"
    assert terms(*rows, target="de-AT") == [Term("January", ("Jänner",)), ORDER]
    assert "no de-AT for 1 term(s), such as bike" in caplog.text


def test_id_is_indonesian_where_that_is_wanted():
    assert terms("en,de,id", "order,Auftrag,pesanan", target="id") == [Term("order", ("pesanan",))]


def test_every_sheet_of_a_workbook_is_read():
    book = Workbook()
    for sheet, rows in [
        (book.active, [["en", "de"], ["order", "Auftrag"]]),
        (book.create_sheet(), [["German", "English"], ["Beleg", "receipt"]]),
    ]:
        for row in rows:
            sheet.append(row)
    book.save("terms.xlsx")
    found = GlossaryFile("terms.xlsx").open(Languages("en", "de")).terms
    assert found == [ORDER, Term("receipt", ("Beleg",))]


TBX_2 = """<?xml version="1.0"?><!DOCTYPE martif SYSTEM "TBXcoreStructV02.dtd">
<martif type="TBX" xml:lang="en"><text><body><termEntry>
<descrip type="definition">A request to deliver.</descrip>
<langSet xml:lang="en-US"><ntig><termGrp><term>order</term></termGrp></ntig></langSet>
<langSet xml:lang="de-DE">
<tig><term>Bestellung</term><termNote type="partOfSpeech">noun</termNote></tig>
<tig><term>Order</term>
<termNote type="administrativeStatus">deprecatedTerm-admn-sts</termNote></tig>
<tig><term>Auftrag</term>
<termNote type="administrativeStatus">preferredTerm-admn-sts</termNote></tig>
</langSet></termEntry></body></text></martif>"""
TBX_3 = """<tbx xmlns="urn:iso:std:iso:30042:ed-2" xmlns:min="urn:min" xmlns:basic="urn:basic">
<text><body><conceptEntry id="1"><basic:definition>A request to deliver.</basic:definition>
<langSec xml:lang="de"><termSec><term>Auftrag</term></termSec>
<termSec><term>Bestellung</term></termSec><termSec><term>Order</term>
<min:administrativeStatus>supersededTerm-admn-sts</min:administrativeStatus></termSec></langSec>
<langSec xml:lang="en"><termSec><term>order</term></termSec></langSec>
</conceptEntry></body></text></tbx>"""


@pytest.mark.parametrize("content", [TBX_2, TBX_3])
def test_tbx(content):
    assert terms(content, name="terms.tbx") == [RICH._replace(note="A request to deliver.")]


@pytest.mark.parametrize(
    ("name", "rows", "message"),
    [
        ("a.csv", (), "is empty"),
        ("a.csv", ("en,de",), "is empty"),
        ("a.csv", ("term,definition", "order,A request"), "no header that names two languages"),
        ("a.csv", ("en,xy", "order,Auftrag"), "no header that names two languages"),
        ("a.csv", ("German,Translation", "Auftrag,order"), "no header that names two languages"),
        ("a.txt", ("Lumen Drive",), "no header that names two languages"),
        ("a.json", ('{"a": "b", "c": "d"}',), "Save it as CSV"),
        ("a.csv", ("a,b", "7,order,Auftrag"), "row 2: it has more than a source and a target"),
        ("a.csv", ("a,b", "order"), "row 2: 'order' has nothing under de"),
        ("a.csv", ("order,commande,EN,FR",), "has terms in EN, FR, but"),
        ("a.csv", ("fr,de,source", "commande,Auftrag,web"), "has terms in fr, de, but"),
        ("a.csv", ("en,fr", "order,commande"), "has terms in en, fr, but is needed for en to de"),
        ("a.csv", ("en,de,fr", "order,,commande"), "no terms for en-de"),
        ("a.csv", ("en,de", "a,b", "order"), "row 3: 'order' has nothing under de"),
        ("a.csv", ("en,de", "a,b", ",Auftrag"), "row 3: 'Auftrag' has nothing under en"),
        ("a.csv", ("en,de", "a,b", "order,Auftrag,Order"), "row 3: there is text beyond"),
        ("a.csv", ("en,de", "a,b", '"order,Auftrag'), "row 3: its quotes"),
        ("a.csv", ("en,de,dnt", "a,b,maybe"), "row 2, column 'dnt': write yes or no"),
        ("a.tbx", ("<tbx/>",), "has no terms"),
        ("a.tbx", (TBX_3[:-9],), "not well-formed"),
        ("a.tbx", (TBX_3.replace(' xml:lang="de"', ""),), "line 3: this langSec has no language"),
        ("a.tbx", (TBX_3.replace('"de"', '"fr"'),), "has terms in fr, en"),
    ],
)
def test_a_faulty_glossary_is_refused(name, rows, message):
    with pytest.raises(InputError, match=message):
        terms(*rows, name=name)


def test_the_sources_show_an_unknown_direction():
    write("terms.csv", "en,de", "order,Auftrag")
    file = GlossaryFile("terms.csv")
    assert file.open().languages == Languages("en", "de")
    assert file.open(target="English").languages == Languages("de", "en")
    assert file.open(sources=["Der Auftrag ist da."]).languages == Languages("de", "en")
    write("terms.csv", "fr,en,de", "commande,order,Auftrag")
    assert file.open(target="de", sources=["An order."]).terms == [ORDER]
    with pytest.raises(InputError, match="--tgt-lang"):
        file.open()


def test_a_table_that_names_no_language_needs_the_target_at_least(caplog):
    file = GlossaryFile(write("terms.csv", "order,Auftrag"))
    with pytest.raises(InputError, match="--tgt-lang"):
        file.open()
    assert file.open(target="de").find("Two orders") == [ORDER]
    assert "English is assumed" in caplog.text
    with pytest.raises(InputError, match="--src-lang"):
        file.open(target="en")
    assert file.open(target="en", source="fr").languages == Languages("fr", "en")


def test_the_content_identifies_a_glossary_which_can_be_pickled():
    terms("en,de", "order,Auftrag")
    file = GlossaryFile("terms.csv")
    before, glossary = file.fingerprint(), file.open()
    assert glossary.find("orders") == pickle.loads(pickle.dumps(glossary)).find("orders") == [ORDER]
    Path("terms.csv").write_text("en,de\norder,Bestellung\n")
    assert file.fingerprint() != before
