"""TMX, XLIFF and PO, as translation tools write them."""

import random
from pathlib import Path

import polib
import pytest

from paratune.corpus.pairs import LeftOut
from paratune.corpus.parallel import Corpus
from paratune.corpus.texts import Text
from paratune.errors import InputError
from paratune.text.languages import Languages
from support import write


def read(name, languages="en de"):
    """Returns the pairs, with the reason in place of each that is left out."""
    pairs = Corpus(str(name), Languages(*languages.split())).pairs()
    return [pair.reason if isinstance(pair, LeftOut) else pair for pair in pairs]


def tmx(*units, first='<?xml version="1.0" encoding="UTF-8"?>'):
    variant = '<tuv xml:lang="{}"><seg>{}</seg></tuv>'
    body = (f"<tu>{''.join(variant.format(*each) for each in unit.items())}</tu>" for unit in units)
    return write("a.tmx", first, '<tmx><header srclang="en"/><body>', *body, "</body></tmx>")


def xliff(*units, header="", languages='source-language="en-GB" target-language="de-DE"'):
    spaces = 'xmlns="urn:oasis:names:tc:xliff:document:1.2" xmlns:mq="MQXliff" xmlns:sdl="sdl"'
    start = f"<xliff {spaces}><file {languages}><header>{header}</header><body>"
    return write("a.xlf", start, *units, "</body></file></xliff>")


def unit(target, attributes="", state=""):
    texts = f"<source>a</source><target {state}>{target}</target>"
    return f"<trans-unit {attributes}>{texts}</trans-unit>"


INLINE = [
    ('Erd<x id="1" ctype="lb"/>geschoss', "Erd geschoss"),
    ("Erd<ph>&lt;BR /&gt;</ph>geschoss", "Erd geschoss"),
    ('Erd<ph>&lt;mq:rxt val="&amp;lt;br&amp;gt;" /&gt;</ph>geschoss', "Erd geschoss"),
    ("Erd <ut>\\line </ut> geschoss", "Erd geschoss"),
    ("Erd<ept>&lt;/li&gt;</ept><bpt>&lt;li&gt;</bpt>geschoss", "Erd geschoss"),
    ('Erd<ph type="x-tab"/>geschoss', "Erd geschoss"),
    ('Erd<x id="1" equiv-text="&#10;"/>geschoss', "Erd geschoss"),
    ("Erd<bpt>&lt;b&gt;</bpt>geschoss<ept>&lt;/b&gt;</ept>", "Erdgeschoss"),
    ('Erd<x id="B" ctype="x-b" equiv-text="&lt;b&gt;"/><g id="1">geschoss</g>', "Erdgeschoss"),
    ("Noch <ph>%d</ph> Tage", "Noch %d Tage"),
    ('Noch <x id="7"/> Tage', "Noch {7} Tage"),
    ('Noch <x id="N" equiv-text="{{days}}"/> Tage', "Noch {{days}} Tage"),
    ('Noch <ph>&lt;mq:rxt displaytext="d" val="{0}" /&gt;</ph> Tage', "Noch {0} Tage"),
    ('<mrk mtype="x-sdl-deleted"><g>alt</g> </mrk><mrk mtype="x-sdl-added">neu</mrk>', "neu"),
    (
        '<mrk mtype="x-mq-tc" tctype="del">alt</mrk><mrk mtype="x-mq-tc" tctype="ins">neu</mrk>',
        "neu",
    ),
    ('<hi type="x-deletion">alt</hi>neu', "neu"),
    ("ganz <del>alt</del> <ins>neu</ins>", "ganz neu"),
    ('Erd<g ctype="x-html-li">geschoss</g>', "Erd geschoss"),
    ('<sm id="m" type="x:deleted"/>alt <pc>und</pc> grau<em startRef="m"/>neu', "neu"),
    ('<mrk mtype="x-model">neu</mrk>', "neu"),
]


@pytest.mark.parametrize(("markup", "text"), INLINE)
def test_breaks_part_words_placeholders_stay_and_deletions_go(markup, text):
    assert read(xliff(unit(markup))) == read(tmx({"en": "a", "de": markup})) == [("a", text)]


def test_targets_that_are_not_yet_translated_are_left_out():
    stale = [
        unit(""),
        "<trans-unit><source>a</source><alt-trans><target>b</target></alt-trans></trans-unit>",
        unit("b", state='state="new"'),
        unit("b", state='state="needs-l10n"'),
        unit("b", state='state="needs-review-translation" state-qualifier="fuzzy-match"'),
        unit("b", 'mq:status="NotStarted"'),
        f'<group translate="no">{unit("b")}</group>',
    ]
    name = xliff(*stale, unit("c", state='state="needs-review-translation"'))
    assert read(name) == ["untranslated"] * 7 + [("a", "c")]
    assert list(Text(name).lines()) == [""] * 7 + ["c"]
    assert list(Text(name).lines("source")) == ["a"] * 8
    assert Text(name).recorded_language() == "de-DE"


def test_a_trados_paragraph_is_read_by_sentence():
    def marked(*texts):
        return " ".join(f'<mrk mtype="seg" mid="{n}">{t}</mrk>' for n, t in enumerate(texts))

    paragraph = (
        f"<trans-unit><source>A b. C.</source><seg-source>{marked('A b.', 'C.')}</seg-source>"
        f"""<target>{marked('D<x id="9"/>e.', "F.")}</target><sdl:seg-defs>"""
        '<sdl:seg id="0" conf="Translated"/><sdl:seg id="1" conf="Draft"/></sdl:seg-defs>'
        '</trans-unit><trans-unit translate="no"><source><x id="3"/></source></trans-unit>'
    )
    header = '<tag-defs><tag id="9"><ph>&lt;br/&gt;</ph></tag></tag-defs>'
    assert read(xliff(paragraph, header=header)) == [("A b.", "D e."), "untranslated"]


def test_xliff_2():
    name = write(
        "a.xliff",
        '<xliff xmlns="urn:oasis:names:tc:xliff:document:2.0" srcLang="de" trgLang="en"><file>',
        '<unit><originalData><data id="d">%s</data></originalData><segment>',
        '<source>Hallo <ph id="1" dataRef="d"/></source><target>Hi<ph id="2" subType="xlf:lb"/>you',
        "</target></segment><ignorable><source> </source></ignorable>",
        '<segment state="initial"><source>b</source><target>b</target></segment></unit>',
        "</file></xliff>",
    )
    assert read(name) == [("Hi you", "Hallo %s"), "untranslated"]


def test_an_exact_locale_wins_and_another_stands_in_only_in_its_absence():
    name = tmx({"ENG": "a", "pt": "b", "pt-BR": "c"}, {"en-US": "d", "pt_PT": "e"})
    assert read(name, "en pt") == [("a", "b"), ("d", "e")]
    assert read(name, "en pt-BR") == [("a", "c"), "untranslated"]
    assert list(Text(f"{name}#pt-BR").lines()) == ["c", ""]
    name = tmx({"en-US": "a", "en-GB": "b"}, {"en-GB": "c"})
    assert read(name, "en-GB en") == [("b", "a"), "untranslated"]
    name = xliff(unit("b"))
    assert read(name, "English de-AT") == [("a", "b")]
    assert read(name, "deu eng") == [("b", "a")]
    with pytest.raises(InputError, match=r"no en-fr pairs\. Its languages are: en-GB, de-DE"):
        read(name, "en fr")


def test_a_memory_of_two_languages_is_two_texts():
    text = Text(tmx({"de": "b", "en-US": "a"}))
    assert (*text.lines("source"), *text.lines(), text.recorded_language()) == ("a", "b", "de")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a&#11;b", "line 4: .* value 11"),
        ("a\x02b", "line 4: .* value 2"),
        ("R & D", r"line 4: .*&amp;"),
        ("a&nbsp;b", r"line 4: .*nbsp"),
        ("<b>a", r"line 4: .*mismatch"),
    ],
)
def test_a_broken_file_is_refused_with_cause_and_line(text, message):
    with pytest.raises(InputError, match=message):
        read(tmx({"en": "a", "de": "b"}, {"en": text, "de": "b"}))


def test_an_entity_of_html_is_read_where_a_dtd_is_named():
    name = tmx({"en": "a&nbsp;b", "de": "&auml;"}, first='<!DOCTYPE tmx SYSTEM "tmx14.dtd">')
    assert read(name) == [("a\xa0b", "ä")]


def test_the_declared_encoding_counts_and_a_wrong_one_is_named():
    def saved(declared, real):
        path = Path(
            tmx({"en": "a", "de": "ö"}, first=f'<?xml version="1.0" encoding="{declared}"?>')
        )
        path.write_bytes(path.read_text().encode(real))
        return path

    for encoding in ("UTF-16", "windows-1252"):
        assert read(saved(encoding, encoding)) == [("a", "ö")]
    for declared, real in (("UTF-16", "utf-8"), ("UTF-8", "cp1252")):
        with pytest.raises(InputError, match="an encoding other than the one"):
            read(saved(declared, real))


@pytest.mark.parametrize(
    ("name", "languages", "kept", "left_out", "position", "target"),
    [
        ("ChangeTracking_Trados_1.sdlxliff", "en ja", 5, 0, 4, "ABRACADABRA #4 with TAGS."),
        ("Language_Support.doc.sdlxliff", "en fr", 3, 0, 0, "Langues prises en charge"),
        ("The Man in the Moon_txt.txlf", "en ja", 7, 0, 0, "月の人"),
        ("Xliff1.xliff", "en ja", 3, 0, 0, "Quetzal"),
        ("Xliff2.xliff", "en fr", 4, 2, -1, "Coller comme"),
        ("my_memory.tmx", "en ru", 113, 0, -2, "Версия"),
    ],
)
def test_files_of_real_tools(data, name, languages, kept, left_out, position, target):
    found = read(data / "formats/cat" / name, languages)
    assert (len(found) - left_out, found.count("untranslated")) == (kept, left_out)
    assert found[position][1] == target


def test_what_polib_writes_comes_back():
    generator = random.Random(1)
    pieces = ["word ", "ß", '"', "\\", "\\n", "# ", "msgid ", "%s", "語"]
    given = [
        tuple(f"{n}{''.join(generator.choices(pieces, k=40))}." for _ in range(2))
        for n in range(50)
    ]
    catalogue = polib.POFile()
    catalogue.metadata = {"Language": "de_DE"}
    catalogue.extend(polib.POEntry(msgid=a, msgstr=b, comment="a note") for a, b in given)
    catalogue.save("a.po")
    assert read("a.po") == given
    assert read("a.po", "de en") == [pair[::-1] for pair in given]
    assert list(Text("a.po").lines("target", "en")) == [source for source, _ in given]
    with pytest.raises(InputError, match="Its languages are: de_DE"):
        read("a.po", "en fr")


def test_plural_fuzzy_and_obsolete_entries():
    entries = [
        'msgctxt "menu"\nmsgid "One\\n"\n"line"\nmsgstr "Eine Zeile"',
        '#, c-format, fuzzy\nmsgid "Close"\nmsgstr "Öffnen"',
        '#, fuzzy\n#~ msgid "Old"\n#~ msgstr "Alt"',
        'msgid "a cat"\nmsgid_plural "cats"\nmsgstr[0] "eine Katze"\nmsgstr[1] "Katzen"',
        'msgid "New"\nmsgstr ""',
    ]
    assert read(write("a.po", *entries)) == [
        ("One line", "Eine Zeile"),
        "untranslated",
        ("a cat", "eine Katze"),
        ("cats", "Katzen"),
        "untranslated",
    ]
    with pytest.raises(InputError, match="line 2"):
        read(write("a.po", 'msgid "a"', 'msgstr "say "b""'))


def test_the_codes_and_drafts_of_phrase():
    marks = '<m:tunit-metadata><m:mark id="2"><m:content>&lt;w:br/></m:content></m:mark>'
    confirmed = 'xmlns:m="http://www.memsource.com/mxlf/2.0" m:confirmed="{}"'.format
    done = unit("{1>Erd&lt;1}{b>geschoss&lt;b}{2}Raum {3}", confirmed(1))
    done = done.replace("</target>", f"</target>{marks}</m:tunit-metadata>")
    name = xliff(done, unit("Entwurf", confirmed(0)))
    assert read(name) == [("a", "Erdgeschoss Raum {3}"), "untranslated"]


def test_a_placeholder_that_only_the_source_describes():
    source = '<source>Hi <x id="N" equiv-text="{{n}}"/></source>'
    name = xliff(f'<trans-unit>{source}<target>Hallo <x id="N"/></target></trans-unit>')
    assert read(name) == [("Hi {{n}}", "Hallo {{n}}")]


def test_po_with_escaped_bytes_and_po_that_changes_its_language():
    def catalogue(language, text):
        return 'msgid ""', f'msgstr "Language: {language}\\n"', 'msgid "Door"', f'msgstr "{text}"'

    assert read(write("a.po", *catalogue("de", r"T\303\274r\x21"))) == [("Door", "Tür!")]
    joined = write("b.po", *catalogue("de", "Tür"), *catalogue("fr", "Porte"))
    with pytest.raises(InputError, match="another language, fr"):
        Text(joined).load()


@pytest.mark.parametrize(
    ("state", "is_kept"),
    [
        ('state="needs-review-translation" state-qualifier="mt-suggestion"', False),
        ('state-qualifier="mt-suggestion"', False),
        ('state="translated" state-qualifier="leveraged-mt"', False),
        ('state="x-machine-translated"', False),
        ('state="translated" state-qualifier="mt-suggestion"', True),
        ('state="signed-off" state-qualifier="leveraged-mt"', True),
        ('state="translated" state-qualifier="leveraged-tm"', True),
    ],
)
def test_machine_output_counts_only_once_it_is_reviewed(state, is_kept):
    name = xliff(unit("b", state=state), unit("c", 'approved="yes"', state))
    expected = [("a", "b") if is_kept else "untranslated", ("a", "c")]
    assert read(name) == read(f"{write('en', 'a', 'a')}::{name}") == expected
    assert list(Text(name, is_output=True).lines()) == ["b", "c"]


def test_machine_output_in_xliff_2():
    segment = '<segment state="{}" subState="paratune:machine-translation">{}</segment>'
    texts = "<source>a</source><target>b</target>"
    segments = (segment.format(state, texts) for state in ("translated", "reviewed"))
    name = write("a.xlf", '<xliff srcLang="en"><file><unit>', *segments, "</unit></file></xliff>")
    assert read(name) == ["untranslated", ("a", "b")]


@pytest.mark.parametrize(
    ("language", "rule", "forms", "expected"),
    [
        ("lv", "nplurals=3; plural=(n==0 ? 0 : n%10==1 && n%100!=11 ? 1 : 2);", "012", "12"),
        ("de", "nplurals=2; plural=(n == 1);", "01", "10"),
        ("ja", "nplurals=1; plural=0;", "0", "00"),
        ("ar", None, "012345", "13"),
        ("pl", None, "012", "01"),
    ],
)
def test_plural_forms_follow_the_header_or_else_the_language(language, rule, forms, expected):
    header = f'msgstr "Language: {language}\\n' + f"Plural-Forms: {rule}\\n" * bool(rule) + '"'
    written = (f'msgstr[{form}] "{form}"' for form in forms)
    name = write("a.po", 'msgid ""', header, 'msgid "a key"', 'msgid_plural "keys"', *written)
    assert read(name, f"en {language}") == list(zip(("a key", "keys"), expected, strict=True))
    name = write("a.po", 'msgid "a"', 'msgid_plural "b"', *(f'msgstr[{n}] "c"' for n in range(3)))
    with pytest.raises(InputError, match="Plural-Forms"):
        read(name)
