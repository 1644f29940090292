"""Software's messages through `decode`, and what a file says about each. msgfmt is the oracle."""

import re
from pathlib import Path

import pytest

from catalogues import checked_po
from llm_mock import completion
from paratune.corpus.formats.table import format_class
from paratune.corpus.texts import Text
from paratune.decoding.documents import Filling
from paratune.storage.local import LocalPath
from paratune.text.languages import Languages
from pools import endpoints, engine_servers, pooled, sentences, tuned
from support import EN_DE, attempt, paratune, refusal, write

SIZES = 'xmlns:slr="urn:oasis:names:tc:xliff:sizerestriction:2.0"'


@pytest.fixture
def decode(server):
    """The model answers in capitals."""
    return "decode", "--model", "openai:chat", "--endpoint", server.url, "--input"


def po(*entries, language="de", name="a.po", more=""):
    fields = rf"Language: {language}\nContent-Type: text/plain; charset=UTF-8\n{more}"
    return write(name, 'msgid ""', f'msgstr "{fields}"', *(f"\n{entry}" for entry in entries))


def entry(source, target="", before=""):
    return f'{before}msgid "{source}"\nmsgstr "{target}"'


def xliff(*units, file='target-language="de"', name="a.xlf"):
    start = f'<xliff version="1.2"><file source-language="en" {file}><body>'
    return write(name, start, *units, "</body></file></xliff>")


def unit(source, rest="", attributes=""):
    return f"<trans-unit {attributes}><source>{source}</source>{rest}</trans-unit>"


def filling(name, target="de"):
    return Filling(Text(name), Languages("en", target))


def units(name):
    return list(format_class(name)(LocalPath(name), Text(name).reading).units())


DIRECTIVES = {
    "c": "%-5ld",
    "objc": "%@",
    "python": "%(a b)s",
    "python-brace": "{a.b}",
    "java": "{0,number}",
    "java-printf": "%1$,d",
    "csharp": "{0:N2}",
    "javascript": "%j",
    "php": "%'*9s",
    "perl": "%vd",
    "perl-brace": "{a}",
    "ruby": "%<a>d",
    "sh": "$US1",
    "qt": "%L1",
    "qt-plural": "%n",
    "kde": "%1",
    "boost": "%|1$+5|",
    "lua": "%q",
    "awk": "% d",
    "tcl": "%1$s",
    "lisp": "~5,2f",
    "scheme": "~a",
    "object-pascal": "%0:s",
    "gcc-internal": "%qs",
}


def test_every_format_passes_msgfmt_whatever_signs_the_model_adds(decode, server):
    server.answer = lambda request: completion(f"l'a 5% ~ {request.line} ok")
    entries = (entry(f"{n}: a {d} b", before=f"#, {n}-format\n") for n, d in DIRECTIVES.items())
    filled = checked_po(paratune(*decode, po(*entries)))
    for each, directive in zip(filled, DIRECTIVES.values(), strict=True):
        assert each.msgstr.count(f" a {directive} b ") == 1, each
    signs = {each.flags[1]: each.msgstr.partition(" ~")[0] for each in filled}
    assert [signs[f"{name}-format"] for name in ("c", "java", "qt")] == [
        "l'a 5%%",
        "l''a 5%",
        "l'a 5%",
    ]


def test_a_lone_apostrophe_in_java_hides_the_same_placeholders(decode, server):
    server.answer = lambda request: completion(f"l'a {request.line}")
    sources = "{1} won't see {0}", "It won't see '{0}'"
    outcome = attempt(*decode, po(*(entry(each, before="#, java-format\n") for each in sources)))
    assert [each.msgstr for each in checked_po(outcome.out)] == [
        "l''a {1} won''t see '{0}'",
        "l''a It won''t see ''{0}''",
    ]
    assert outcome.err.count("lone '") == 2


@pytest.mark.parametrize(
    ("attributes", "source", "expected"),
    [
        ('datatype="java"', 'Hi <x id="1"/>', "l''a Hi <x id=\"1\"/>"),
        ('datatype="java"', 'Hi <g id="1">all</g>', 'l\'a Hi <g id="1">all</g>'),
        ('datatype="javapropertyresourcebundle"', "Hi {0}", "l''a Hi {0}"),
        ('datatype="javapropertyresourcebundle"', "Hi", "l'a Hi"),
        ('datatype="javascript"', "Hi {0}", "l'a Hi {0}"),
        ('datatype="x-icu"', "Hi {n}", "l''a Hi {n}"),
        ('weblate-flags="java-format, max-length:90"', "Hi", "l''a Hi"),
    ],
)
def test_xliff_declares_formats_in_attributes(decode, server, attributes, source, expected):
    server.answer = lambda request: completion(f"l'a {request.line}")
    assert f">{expected}</target>" in paratune(*decode, xliff(unit(source, "", attributes)))


def test_shortcuts_wraps_and_credits(decode, server):
    file = po(
        entry("Re_fresh"),
        entry(r"\nThe disk will be wiped\nwhen you go on.\n"),
        entry("translator-credits"),
        entry("Your emails", before='msgctxt "EMAIL OF TRANSLATORS"\n'),
        entry("default:LTR"),
    )
    filled = checked_po(paratune(*decode, file))
    wrapped = "\nTHE DISK WILL BE WIPED\nWHEN YOU GO ON.\n"
    assert [each.msgstr for each in filled] == ["RE_FRESH", wrapped, "", "", ""]
    asked = {request.line for request in server.requests}
    assert asked == {"Refresh", "The disk will be wiped when you go on."}


@pytest.mark.long
def test_formats_shortcuts_and_wraps_hold_through_a_tuned_pool(server):
    with engine_servers() as servers:
        weights = tuned(pooled(servers, write("dev", *sentences(40, "dev"))), "--keep-weights")
        paratune("rerank", "export", "--weights", weights, "--out", "system")
        for each in servers.values():
            each.answer = lambda request: completion(f"l'a 5% {request.line}")
        formats = (entry(f"Use {name}", before=f"#, {name}-format\n") for name in ("c", "java"))
        file = po(*formats, entry("Re_fresh"), entry(r"The big disk will be\nwiped."))
        paratune("decode", "--model", "system", *endpoints(servers), "--in-place", file)
    assert [each.msgstr for each in checked_po(Path(file))] == [
        "l'a 5%% Use c",
        "l''a 5% Use java",
        "l'a 5% Re_fresh",
        "l'a 5% The big disk\nwill be wiped.",
    ]


def test_an_llm_that_changes_a_leading_tag_gets_another_try(decode):
    assert '><g id="1">GO</g></target>' in paratune(*decode, xliff(unit('<g id="1">go</g>')))


def test_html_in_inline_codes_may_say_translate_no(decode):
    codes = '<bpt id="1">&lt;b translate="no"&gt;</bpt>Red Fox<ept id="1">&lt;/b&gt;</ept>'
    assert f">AT {codes} NOW</target>" in paratune(*decode, xliff(unit(f"at {codes} now")))


def test_a_template_that_names_english_gets_the_new_language_and_its_plurals(decode):
    plural = 'msgid "%d cat"\nmsgid_plural "%d cats"\nmsgstr[0] "%d cat"\nmsgstr[1] "%d cats"'
    rule = r"Plural-Forms: nplurals=2; plural=n != 1;\n"
    file = po(entry("Go", "Go"), f"#, c-format\n{plural}", language="en_US", more=rule)
    filled = checked_po(paratune(*decode, file, "--src-lang", "en", "--tgt-lang", "sr-Latn"))
    assert (filled.metadata["Language"], filled[0].msgstr) == ("sr@latin", "GO")
    assert list(filled[1].msgstr_plural.values()) == ["%d CAT", "%d CATS", "%d CATS"]

    file = xliff(unit("go", '<target xml:lang="en">go</target>'), file='target-language="en"')
    written = paratune(*decode, file, *EN_DE)
    assert re.findall(r'(?:target-language|lang)="(\w+)"|>(\w+)</target', written) == [
        ("de", ""),
        ("de", ""),
        ("", "GO"),
    ]


@pytest.mark.parametrize(("name", "language"), [("a.pot", "en_GB"), ("a.po", "LANGUAGE")])
def test_other_templates_are_filled_too(decode, name, language):
    filled = checked_po(paratune(*decode, po(entry("Go"), language=language, name=name), *EN_DE))
    assert (filled.metadata["Language"], filled[0].msgstr) == ("de", "GO")
    assert "as templates do" in refusal(*decode, po(entry("Go"), language="en", name=name))


@pytest.mark.parametrize(("language", "target"), [("en_GB", ""), ("en", "Stop it")])
def test_a_real_english_catalogue_is_no_template(decode, language, target):
    file = po(entry("Go"), entry("stop", target), language=language)
    assert "needs translations" in refusal(*decode, file, *EN_DE)


def test_serbian_keeps_the_script_of_its_file(decode, server):
    server.answer = lambda _: completion("Љубав и џез")
    filled = checked_po(paratune(*decode, po(entry("Love and jazz"), language="sr@latin")))
    assert (filled.metadata["Language"], filled[0].msgstr) == ("sr@latin", "Ljubav i džez")


def test_serbian_lines_are_transliterated_but_for_their_codes(decode, server):
    server.answer = lambda _: completion("ЏЕЗ за {име}")
    languages = "--src-lang", "en", "--tgt-lang", "sr@latin"
    assert paratune(*decode, write("a.en", "JAZZ for {име}"), *languages) == "DŽEZ za {име}\n"


def test_a_plural_is_written_whole_or_not_at_all():
    plural = '#, c-format\nmsgid "%d cat\\n"\nmsgid_plural "%d cats\\n"\nmsgstr[0] ""\nmsgstr[1] ""'
    own = filling(po(plural, entry("Go")))
    own.gaps[0].fill("%d Katze\n")
    own.gaps[2].fill("Los")
    assert checked_po(own.document.written())[0].msgstr_plural == {0: "", 1: ""}


def test_a_gap_knows_its_context_notes_limit_and_neighbours():
    before = '# Formal\n#. A short\n#. button\n#: a.c:1\n#, max-length:9\nmsgctxt "verb"\n'
    (gap,) = filling(po(entry("A", "x"), entry("Order", before=before), entry("B", "y"))).gaps
    assert (gap.context, gap.notes, gap.max_length) == ("verb", ("Formal A short button",), 9)
    assert (gap.before, gap.after) == (("A",), ("B",))

    contexts = '<context context-type="x-use">verb</context>'
    contexts += '<context context-type="linenumber">7</context>'
    rest = f"<context-group>{contexts}</context-group><note>Short</note>"
    first = unit('Order <x id="1" equiv-text="%s"/>', rest, 'resname="bar" maxwidth="9"')
    first, second = filling(
        xliff(first, unit("B", "", 'id="7" maxwidth="90" size-unit="pixel"'))
    ).gaps
    assert (first.context, first.notes, first.max_length) == (
        "bar; verb",
        ("Short", "<x1/> is %s"),
        9,
    )
    assert (second.context, second.max_length, second.before) == ("", None, ("Order <x1/>",))

    name = write(
        "b.xlf",
        f'<xliff {SIZES} srcLang="en"><file><unit id="u1" name="bar" slr:sizeRestriction="2,9">',
        "<notes><note>Short</note></notes><segment><source>A</source></segment></unit></file></xliff>",
    )
    (gap,) = filling(name).gaps
    assert (gap.context, gap.notes, gap.max_length) == ("bar", ("Short",), 9)


def test_a_reused_target_counts_as_reviewed_unless_its_context_was_another():
    labelled = (entry("Order", before=f'msgctxt "{label}"\n') for label in ("verb", "noun"))
    own = filling(po(*labelled))
    assert all(gap.reuse("Bestellen", "verb") for gap in own.gaps)
    filled = checked_po(own.document.written())
    assert [(each.fuzzy, "memory" in each.tcomment) for each in filled] == [
        (False, True),
        (True, True),
    ]

    own = filling(xliff(*(unit("Order", "", f'resname="{label}"') for label in ("verb", "noun"))))
    assert all(gap.reuse("Bestellen", "verb") for gap in own.gaps)
    Path("b.xlf").write_bytes(own.document.written())
    assert Path("b.xlf").read_text().count('state-qualifier="leveraged-tm"') == 2
    assert [each.is_reviewed for each in units("b.xlf")] == [True, False]


def test_a_match_that_would_break_a_declared_format_is_not_reused():
    own = filling(po(entry("%s has %d", before="#, c-format\n")))
    assert not own.gaps[0].reuse("%s hat viele") and own.gaps[0].reuse("%2$d hat %1$s")
    assert checked_po(own.document.written())[0].msgstr == "%2$d hat %1$s"


def test_a_match_takes_the_codes_of_the_file_that_it_fills():
    source, target = (
        '<g id="{0}">A</g> <x id="{1}"/><x id="{2}"/>',
        '<x id="{2}"/><x id="{1}"/> <g id="{0}">B</g>',
    )
    old = unit(source.format(1, 2, 3), f"<target>{target.format(1, 2, 3)}</target>")
    ((key, match),) = (each.exact for each in units(xliff(old, name="old.xlf")))
    own = filling(xliff(unit(source.format(7, 8, 9))))
    (gap,) = own.gaps
    assert not gap.reuse(f"{match}\x01")
    assert gap.keys == (key,) and not gap.reuse("B") and gap.reuse(match)
    assert target.format(7, 8, 9) in own.document.written().decode()


def test_a_match_gives_every_plural_form_and_has_its_files_date():
    plural = (
        'msgid "%d cat"\nmsgid_plural "%d cats"\nmsgstr[0] "{}"\nmsgstr[1] "{}"\nmsgstr[2] "{}"'
    )
    forms = "%d kot", "%d koty", "%d kotów"
    date = r"PO-Revision-Date: 1970-01-01 02:01+0200\n"
    old, _ = units(po(plural.format(*forms), language="pl", name="old.po", more=date))
    own = filling(po(plural.format("", "", ""), language="pl"), "pl")
    assert old.date == 60 and not own.gaps[1].reuse("%d koty")
    assert all(gap.keys[0] == old.exact[0] and gap.reuse(old.exact[1]) for gap in own.gaps)
    assert tuple(checked_po(own.document.written())[0].msgstr_plural.values()) == forms
