"""Finding a glossary's terms, checking a translation for them, and scoring by them."""

import re
import unicodedata

import pytest

from paratune.corpus.glossary.terms import Glossary, Term
from paratune.metrics.table import MetricOptions
from paratune.text.languages import Languages
from support import write


def is_found(language, term, text):
    return bool(Glossary([Term(term, ("zzz",))], Languages(language, "yo")).find(text))


def is_accepted(language, term, text):
    return not Glossary([Term("zzz", (term,))], Languages("yo", language)).failures("zzz", text)


def glossary(*terms):
    return Glossary(terms, Languages("en", "de"))


@pytest.mark.parametrize(
    ("language", "term", "text"),
    [
        ("en", "child", "Two Children."),
        ("en", "log in", "She logged in"),
        ("en", "webhook", "WEBHOOKS"),
        ("en", "user", "the user’s"),
        ("en", "email", "an e-mail"),
        ("en", "e-mail", "emails"),
        ("en", "API", "two APIs"),
        ("en", "C++", "in C++."),
        ("en", "R&D team", "our R&amp;D&nbsp;teams"),
        ("en", "Node.js runtime", "The Node.js runtime."),
        ("fr", "café", "deux caf&eacute;s"),
        ("ko", "비밀번호", "비밀 번호를"),
        ("ja", "ユーザーアカウント", "ユーザー・アカウントを"),
        ("ja", "アカウント", "ユーザーアカウントページ"),
        ("en", "file", "{n, plural, one {# file} other {# files}}"),
        ("de", "Konto", "die Benutzerkonten"),
        ("de", "Auftrag", "Kundenauftragsnummer"),
        ("de", "Art", "Dokumentart"),
        ("de", "Straße", "STRASSE"),
        ("de", "Gerät", unicodedata.normalize("NFD", "mit Geräten")),
        ("de", "Audit-Protokoll", "Audit\xadprotokolle"),
        ("nb", "konto", "brukerkontoen"),
        ("fr", "cheval de course", "d’anciens chevaux de course"),
        ("cs", "uživatelský účet", "uživatelského účtu"),
        ("ar", "حساب المستخدم", "وحسابات المستخدمين"),
        ("ar", "مِلَفّ", "والملفات"),
        ("he", "חשבון משתמש", "לחשבון המשתמש"),
        ("fa", "فایل", "فایل\u200cها"),
        ("ko", "사용자 계정", "사용자계정을"),
        ("ko", "앱", "앱을"),
        ("ko", "저장하다", "저장합니다"),
        ("ja", "ファイル", "ファイルシステムを開く"),
        ("ja", "保存する", "保存します"),
        ("ja", "ユーザー", "ﾕｰｻﾞ名"),
        ("zh", "API", "调用API时"),
        ("zh", "文件", "打开文件。"),
        ("th", "ไฟล์", "เปิดไฟล์นี้"),
        ("vi", "tài khoản", "Tài khoản của bạn"),
        *(
            pytest.param(*case, marks=pytest.mark.long)  # These dictionaries are large.
            for case in [
                ("ru", "учётная запись", "без учетной записи"),
                ("tr", "ışık", "IŞIKLAR"),
                ("tr", "istek", "İsteğinizi"),
                ("fi", "asetus", "käyttäjäasetuksissa"),
            ]
        ),
    ],
)
def test_a_term_is_known_in_its_forms(language, term, text):
    assert is_found(language, term, text)
    assert is_accepted(language, term, text)


@pytest.mark.parametrize(
    ("language", "term", "text"),
    [
        ("en", "cat", "category"),
        ("en", "art", "start"),
        ("en", "IT", "Do it. It works."),
        ("en", "C++", "in C."),
        ("en", "data point", "data, point"),
        ("en", "file", "{file} %(file)s <file> https://example.org/file `file` file@example.org"),
        ("en", "Node.js", "https://example.org/ Node.jsx https://example.org/?q=Node.js"),
        ("en", "user", "user.yaml &user; user_id"),
        ("de", "Art", "Start"),
        ("de", "Ort", "Sport, Export, Antwort und Passwort"),
        ("ko", "집", "집합"),
        ("ja", "ログ", "カタログ"),
        ("th", "มา", "ม้า"),
    ],
)
def test_another_word_is_no_form(language, term, text):
    assert not is_found(language, term, text)
    assert not is_accepted(language, term, text)


@pytest.mark.parametrize(
    ("language", "term", "text"),
    [
        ("en", "operation", "operator"),
        ("de", "Teil", "Vorteil"),
        ("de", "auswählen", "Wählen Sie eine Datei aus."),
        ("de", "sich anmelden", "Melden Sie sich an."),
        ("fr", "se connecter", "Connectez-vous"),
        ("vi", "Lumen", "LumenPro"),
        ("ja", "開く", "開いて"),
    ],
)
def test_a_doubtful_form_makes_no_demand_but_meets_one(language, term, text):
    assert not is_found(language, term, text)
    assert is_accepted(language, term, text)


def test_an_inflected_english_entry_is_meant_as_written():
    assert not is_found("en", "fixed", "Fix the fixes")


def test_a_noun_is_not_found_in_a_participle():
    terms = glossary(Term("store", ("Filiale",)), Term("select", ("auswählen",)))
    assert [term.source for term in terms.find("stored and selected")] == ["select"]


def test_names_in_code_and_the_users_own_codes_hold_no_terms():
    terms = glossary(Term("user", ("Benutzer",)))
    assert not terms.find("user_id user.yaml --user @user «user»", [re.compile(r"«\w+»")])
    assert terms.find("«user»")


def test_the_longest_match_wins_and_then_the_exact_one():
    names = "access", "access control", "control list entry", "service", "services"
    terms = glossary(*(Term(name, ("x",)) for name in names), Term("Word", ("Word",)))
    found = terms.find("Access control list entries, access controls, services, a word")
    assert [term.source for term in found] == ["access", names[2], names[1], "services"]


def test_failures_name_what_is_missing_or_forbidden():
    terms = glossary(
        Term("order", ("Auftrag", "Bestellung"), ("Order",)), Term("Lumen", ("Lumen",))
    )

    def failures(translation):
        return list(map(str, terms.failures("Lumen orders, and more orders", translation)))

    assert failures("Bestellungen in Lumen") == []
    assert failures("Befehle in lumen") == ["Lumen: Lumen", "order: Auftrag | Bestellung"]
    assert failures("Aufträge und Orders in Lumen") == ["order: not Order"]
    assert failures("{Auftrag} in Lumen") == ["order: Auftrag | Bestellung"]


def test_a_forbidden_word_may_be_part_of_an_allowed_one():
    folder = Term("folder", ("Dateiordner",), ("Ordner", "Mappe"))
    terms = glossary(folder, Term("portfolio", ("Mappe",)))
    assert not terms.failures("folder and portfolio", "Dateiordner und Mappe")
    assert terms.failures("folder", "Dateiordner und Mappe")


def test_the_metric_counts_terms_and_names_those_that_fail():
    write("terms.csv", "de,en", "Auftrag,order", "Beleg,receipt")
    metric = MetricOptions().build("terms:terms.csv")
    sources = ["Orders and receipts", "Hello", "A receipt"]
    texts = ["Aufträge und Quittungen", "Hallo", "Eine Quittung"]
    rows = metric.statistics(texts, [], None, sources)
    assert metric.score_each(rows).tolist() == [50, 100, 0]
    assert metric.score(rows.sum(0)) == pytest.approx(100 / 3)
    assert metric.statistics(["Ein Beleg"], [], [2], sources).tolist() == [[1, 1]]
    expected = [("receipt", "Beleg", (0, 2), (0, 2)), ("order", "Auftrag", (0,), ())]
    assert metric.by_term(texts, sources) == expected
