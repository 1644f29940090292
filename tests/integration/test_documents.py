"""`decode` on XLIFF and PO. translate-toolkit, msgfmt and polib read what it writes."""

import gzip
import re
import tracemalloc
from copy import deepcopy
from pathlib import Path

import pytest
from lxml import etree
from translate.storage import xliff, xliff2

import paratune as api
from catalogues import checked_po
from llm_mock import completion
from paratune.corpus.documents import document
from paratune.corpus.documents.po import PoDocument
from paratune.corpus.formats.po import Po
from paratune.corpus.texts import Text
from paratune.storage.local import LocalPath
from support import EN_DE, attempt, lines, manifest, paratune, refusal, write

MARKS = 'state="needs-review-translation" state-qualifier="mt-suggestion"'
FIRST = """<?xml version='1.0' encoding="{encoding}" ?>
<!-- A <unit> in a comment -->
<xliff version="1.2" xmlns="urn:oasis:names:tc:xliff:document:1.2">
 <file original='a>b' source-language="en-US" target-language="de-DE" datatype="html"><body>
  <trans-unit id="done"><source>It&apos;s <x id="1" /></source><target>Ça</target></trans-unit>
  <group translate="no"><trans-unit id="no"><source>Brand</source></trans-unit></group>
  <trans-unit id="meant" approved="yes"><source>the</source><target></target></trans-unit>
  <trans-unit id="final"><source>the</source><target state="final" /></trans-unit>
  {units}
 </body></file>
</xliff>
"""
SECOND = """<xliff xmlns="urn:oasis:names:tc:xliff:document:2.0" version="2.0" srcLang="en"{}>
 <file id="f"><unit id="no" translate="no"><segment><source>Brand</source></segment></unit>
  <unit id="u"><notes><note>Be brief</note></notes>
   <originalData><data id="d">%s</data></originalData>
   <segment state="final"><source>Done.</source><target>Fertig.</target></segment>
   <ignorable><source> </source></ignorable>
   <segment id="s"{}><source>{}</source>{}</segment>
  </unit>
 </file>
</xliff>"""
PO = r"""# A comment
msgid ""
msgstr ""
"Language: {}\n"
"Content-Type: text/plain; charset={}\n"
"Plural-Forms: {}\n"

#: a.c:1
msgid "A line that is "
   "wrapped oddly"
msgstr "Fertig"

#, fuzzy
#| msgid "Old"
msgid "Guessed"
msgstr "Geraten"

#~ msgid "Gone"
#~ msgstr ""

"""
TEMPLATE = PO.format("", "CHARSET", "nplurals=INTEGER; plural=EXPRESSION;")
GERMAN = PO.format("de", "UTF-8", "nplurals=2; plural=n != 1;")
PLURAL = 'msgid "{}"\nmsgid_plural "%d files"\nmsgstr[0] "{}"\nmsgstr[1] ""\n'


@pytest.fixture
def shout(server):
    """Returns the command for a model that answers in capitals."""
    return "decode", "--model", "openai:chat", "--endpoint", server.url, "--input"


def saved(name, text, encoding="utf-8"):
    Path(name).write_bytes(text.encode(encoding))
    return name


def first(units, encoding="UTF-8"):
    return FIRST.format(units=units, encoding=encoding)


def unit(source, target=""):
    return f'<trans-unit id="u"><source>{source}</source>{target}<note>Hi</note></trans-unit>'


@pytest.mark.parametrize(
    ("source", "target"),
    [
        (
            'Open <g id="1">the <x id="2"/> file</g> now',
            'OPEN <g id="1">THE <x id="2"/> FILE</g> NOW',
        ),
        (
            'a <bpt id="1">&lt;b&gt;</bpt>b<ept id="1">&lt;/b&gt;</ept> <ph id="2">%s</ph> c {d}',
            'A <bpt id="1">&lt;b&gt;</bpt>B<ept id="1">&lt;/b&gt;</ept> <ph id="2">%s</ph> C {d}',
        ),
        ('use <mrk mtype="protected">git</mrk> here', 'USE <mrk mtype="protected">git</mrk> HERE'),
        ("one\n      line &amp; more\nand two", "ONE LINE &amp; MORE\nAND TWO"),
        (
            '{N, plural, =0 {none} other {<x id="N"/> items}}',
            '{N, plural, =0 {NONE} other {<x id="N"/> ITEMS}}',
        ),
        ("private \U00100001 use", "PRIVATE \U00100001 USE"),
    ],
)
def test_xliff_1_changes_only_in_its_empty_targets(shout, source, target):
    written = paratune(*shout, saved("a.xlf", first(unit(source))))
    assert written == first(unit(source, f"<target {MARKS}>{target}</target>"))
    assert xliff.xlifffile.parsestring(written.encode()).units[-1].isfuzzy()


@pytest.mark.parametrize("encoding", ["UTF-8", "UTF-16", "ISO-8859-1"])
def test_the_encoding_and_the_line_ends_stay(shout, encoding):
    def file(target):
        text = first(unit("&#1078; é", target), encoding).replace("\n", "\r\n")
        return ("\ufeff" * (encoding == "UTF-8") + text).replace("&#1078;", "ж")

    Path("a.XLF.gz").write_bytes(
        gzip.compress(file("<target/>").encode(encoding, "xmlcharrefreplace"))
    )
    paratune(*shout, "a.XLF.gz", "--out", "out")
    expected = file(f"<target {MARKS}>Ж É</target>").encode(encoding, "xmlcharrefreplace")
    assert Path("out/a.XLF").read_bytes() == expected


def test_a_copy_of_the_source_is_filled_only_if_its_state_calls_it_new(shout):
    new, kept = (
        unit("ok", f'<target state="{state}">ok</target>') for state in ("new", "translated")
    )
    written = paratune(*shout, saved("a.xlf", first(new + kept)))
    assert written == first(unit("ok", f"<target {MARKS}>OK</target>") + kept)


@pytest.mark.parametrize(
    "source",
    [
        'a <x id="START_BOLD_TEXT"/>b<x id="CLOSE_BOLD_TEXT"/> c',
        'a <ph id="1">&lt;b&gt;</ph>b<ph id="2">&lt;/b&gt;</ph> c',
        'a <ph id="1">%s</ph> b <x id="2" equiv-text="%d"/> c',
        'a <bpt id="1">&lt;u x="%s"&gt;</bpt>b<ept id="1">&lt;/u&gt;</ept> a <ph id="2">%d</ph> c',
        'a <bx id="1"/>b <bx id="2"/>c<ex id="1"/> b<ex id="2"/> a',
    ],
)
def test_codes_whose_order_matters_keep_it(shout, server, source):
    server.answer = lambda request: completion(" ".join(reversed(request.line.upper().split())))
    written = paratune(*shout, saved("a.xlf", first(unit(source, "<target><!-- ? --></target>"))))
    (target,) = re.findall(f"<target {MARKS}>(.*)</target>", written)
    assert re.findall("<[^>]+>", target) == re.findall("<[^>]+>", source)


def test_the_codes_that_phrase_writes_into_the_text_stay(shout):
    own = '<trans-unit xmlns:m="http://www.memsource.com/mxlf/2.0" m:confirmed="0" m:locked="{}" '
    units = (
        unit("a {1>b&lt;1} c{2}").replace("<trans-unit ", own.format(v)) for v in ("false", "true")
    )
    written = paratune(*shout, saved("a.mxliff", first("".join(units))))
    assert re.findall(f"<target {MARKS}>(.*?)</target>", written) == ["A {1&gt;B&lt;1} C{2}"]


def test_xliff_2_gets_its_target_language_and_keeps_its_codes(shout):
    source = (
        'a <pc id="1">b <ph id="2" dataRef="d"/></pc> <sc id="3"/>c<ec startRef="3"/> '
        '<sm id="4" translate="no"/>git<em startRef="4"/> <mrk id="5" translate="no">hg</mrk> d'
    )
    target = re.sub(r"(?<![^ >])[a-d](?![^ <])", lambda letter: letter[0].upper(), source)
    written = paratune(*shout, saved("a.xlf", SECOND.format("", "", source, "")), *EN_DE)
    marks = ' state="translated" subState="paratune:machine-translation"'
    assert written == SECOND.format(' trgLang="de"', marks, source, f"<target>{target}</target>")
    units = xliff2.Xliff2File.parsestring(written.encode()).units
    assert [each.target[:3] for each in units if each.target] == ["Fer", "A B"]


def test_only_the_open_sentences_of_a_paragraph_are_filled(shout):
    def file(second, marks, definition):
        marked = '<g id="1"><mrk mtype="seg" mid="1">{}</mrk> <mrk mtype="seg" mid="2">{}</mrk></g>'
        marked += '<mrk mtype="seg" mid="3">{}</mrk>'
        return first(
            '<trans-unit xmlns:sdl="urn:sdl" id="u"><source>a</source>'
            f"<seg-source>{marked.format('One.', 'Two.', 'Three.')}</seg-source>"
            f"<target{marks}>{marked.format('Eins.', second, ' ')}</target><sdl:seg-defs>"
            f'<sdl:seg id="2"{definition}/><sdl:seg id="3" locked="true"/>'
            "</sdl:seg-defs></trans-unit>"
        )

    written = paratune(*shout, saved("a.sdlxliff", file("Two.", "", ' origin="source"')))
    assert written == file(
        "TWO.", f" {MARKS}", ' origin="mt" conf="Draft" origin-system="paratune"'
    )


@pytest.mark.long
def test_every_real_xliff_file_round_trips_and_can_be_filled_anew(shout, data):
    suffixes = ".xlf", ".xliff", ".sdlxliff", ".txlf"
    files = [path for path in (data / "formats").rglob("*") if path.suffix in suffixes]
    assert len(files) >= 6
    for number, file in enumerate(files):
        before = file.read_bytes().decode()
        written = paratune(*shout, file).replace(f"<target {MARKS}>REMOVE ENTRY<", "<target><")
        assert written == before

        tree = etree.parse(file)
        for target in tree.findall(".//{*}trans-unit/{*}target"):
            target.getparent().attrib.pop("approved", None)
            target.getparent().remove(target)
        tree.write(emptied := f"{number}{file.suffix}", encoding="utf-8")
        units = xliff.xlifffile.parsestring(paratune(*shout, emptied).encode()).units
        originals = xliff.xlifffile.parsefile(str(file)).units
        assert [(u.getid(), u.source, u.getnotes()) for u in units] == [
            (u.getid(), u.source, u.getnotes()) for u in originals
        ]
        for each in units:
            source, target = (each.xmlelement.findall(f"{{*}}{n}") for n in ("source", "target"))
            assert bool(target) == each.istranslatable()
            if target:
                source = each.xmlelement.findall("{*}seg-source") or source
                assert canonical(target[0]) == canonical(source[0])
                assert each.target != each.source


def canonical(element):
    """Returns the content of a source or target, whatever its case."""
    copy = deepcopy(element)
    copy.attrib.clear()
    copy.tag, copy.tail = "content", None
    return etree.tostring(copy, method="c14n").decode().upper().split()


def test_po_changes_only_in_its_empty_entries(shout):
    entry = "# Mine\n{}#. Note\n#: a.c:2\n#,{} c-format\n"
    entry += 'msgctxt "menu"\nmsgid "Say \\"%s\\"\\tnow\\nok\\n"\n'
    before = GERMAN + entry.format("", "") + 'msgstr ""\n'
    after = GERMAN + entry.format("# Machine translation by paratune\n", " fuzzy,")
    after += 'msgstr ""\n"SAY \\"%s\\"\\tNOW\\n"\n"OK\\n"\n'
    for line_end in "\n", "\r\n":
        written = paratune(*shout, saved("de.po", before.replace("\n", line_end)))
        assert written == after.replace("\n", line_end)
    filled = checked_po(after).find('Say "%s"\tnow\nok\n')
    assert (filled.msgstr, filled.flags) == ('SAY "%s"\tNOW\nOK\n', ["fuzzy", "c-format"])
    assert paratune(*shout, saved("de.po", after)) == after


@pytest.mark.parametrize(
    ("language", "singular", "forms"),
    [
        ("de", "One file", ["ONE FILE", "%d FILES"]),
        ("ja", "%d file", ["%d FILES"]),
        ("ru", "%d file", ["%d FILE", "%d FILES", "%d FILES"]),
        ("ru", "One file", ["%d FILES"] * 3),  # Russian's first form also serves 21.
        ("ar", "One file", ["%d FILES", "ONE FILE", *["%d FILES"] * 4]),
    ],
)
def test_a_template_gets_the_plural_forms_of_its_language(shout, language, singular, forms):
    template = saved("app.pot", TEMPLATE + PLURAL.format(singular, ""))
    paratune(*shout, template, "--src-lang", "en", "--tgt-lang", language, "--out", "out")
    written = checked_po(Path("out/app.po"))
    assert list(written.find(singular).msgstr_plural.values()) == forms
    assert (written.metadata["Language"], written.encoding) == (language, "UTF-8")
    assert written.metadata["Plural-Forms"].startswith(f"nplurals={len(forms)};")


def test_a_plural_form_that_is_there_stays(shout):
    written = paratune(*shout, saved("de.po", GERMAN + PLURAL.format("One file", "Eine Datei")))
    assert checked_po(written).find("One file").msgstr_plural == {0: "Eine Datei", 1: "%d FILES"}


def test_a_target_that_the_model_gives_nothing_for_stays_empty_and_is_listed(shout, server):
    server.answer = lambda request: completion("" if "bad" in request.line else "gut")
    file = saved("a.xlf", first(f"{unit('bad')}\n{unit('good')}"))
    assert attempt(*shout, file, "--out", "out").code == 1
    expected = f"{unit('bad')}\n{unit('good', f'<target {MARKS}>gut</target>')}"
    assert Path("out/a.xlf").read_text() == first(expected)
    assert "missing\t\t9\t" in lines("out/flaws.tsv")
    assert manifest("out")["counts"]["filled"] == 1


def test_the_output_checks_name_the_line_of_the_file(shout, server):
    server.answer = lambda _: completion("Es kostet 25 Euro")
    outcome = attempt(*shout, saved("a.xlf", first(unit("It costs 52 euros"))))
    assert "changed in line 9" in outcome.err and "25 Euro" in outcome.out


def test_a_file_for_other_languages_is_refused_and_a_mixed_one_is_filled_in_part(shout):
    french = first(unit("a")).replace("de-DE", "fr")
    assert "into fr, but the model" in refusal(*shout, saved("a.xlf", french), *EN_DE, "--out", "o")
    both = french.replace("</xliff>", first(unit("b")).partition('1.2">\n')[2])
    assert "Choose one pair" in refusal(*shout, saved("a.xlf", both))
    outcome = attempt(*shout, "a.xlf", *EN_DE)
    assert outcome.out == both.replace(unit("b"), unit("b", f"<target {MARKS}>B</target>"))
    assert "1 target(s) from en-US into fr stay empty" in outcome.err


def test_a_unit_without_codes_keeps_its_spaces_and_gains_no_code(shout, server):
    server.answer = lambda request: completion("Preis %s" if "Price" in request.line else "Name:")
    entries = "".join(f'msgid "{text}"\nmsgstr ""\n\n' for text in (" name: ", "Price", "100"))
    outcome = attempt(*shout, saved("de.po", GERMAN + entries), "--allow-gaps")
    written = checked_po(outcome.out)
    assert [written.find(text).msgstr for text in (" name: ", "Price", "100")] == [
        " Name: ",
        "",
        "100",
    ]


@pytest.mark.parametrize("filler", ["\n", "#\n"])
def test_a_po_file_takes_no_memory_for_each_line(filler):
    file = saved("de.po", GERMAN + filler * 50_000 + 'msgid "a"\nmsgstr ""')
    filled = PoDocument(Po(LocalPath(file), Text(file).reading))
    next(filled.gaps(None)).fill("b")
    tracemalloc.start()
    written, (_, peak) = filled.written(), tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert written.endswith(b'#, fuzzy\nmsgid "a"\nmsgstr "b"')
    assert peak < 15 * len(written)


@pytest.mark.parametrize("name", ["notes.md", "a.YAML", "messages.properties", "a.rst.gz"])
def test_a_structured_file_is_translated_only_as_lines_on_request(shout, name):
    text = b"title: one\n"
    Path(name).write_bytes(gzip.compress(text) if name.endswith(".gz") else text)
    assert "Convert it to XLIFF or PO" in refusal(*shout, name, *EN_DE)
    assert paratune(*shout, name, *EN_DE, "--lines") == "TITLE: ONE\n"


def test_broken_and_huge_files_are_refused(shout, monkeypatch):
    assert "not well-formed" in refusal(*shout, saved("a.xlf", first(unit("<g>"))))
    assert "msgfmt" in refusal(*shout, saved("a.po", GERMAN + 'msgid "a"\n'))
    assert "lone CRs" in refusal(*shout, saved("a.po", GERMAN.replace("\n", "\r")))
    latin = GERMAN.replace("UTF-8", "ISO-8859-1") + 'msgid "\\303\\277"\nmsgstr ""\n'
    assert "msgconv" in refusal(*shout, saved("a.po", latin))
    monkeypatch.setattr("paratune.decoding.documents.DOCUMENT_GAPS", 1)
    assert "over 1 empty targets" in refusal(*shout, saved("b.xlf", first(unit("a") * 2)))
    monkeypatch.setattr("paratune.corpus.documents.xliff.DOCUMENT_NODES", 100)
    assert "over 100 elements" in refusal(*shout, saved("c.xlf", first(unit("<x/>" * 100))))
    monkeypatch.setattr(document, "DOCUMENT_BYTES", len(latin) - 1)
    assert "which is the limit" in refusal(*shout, "a.po")


def test_lines_and_nbest_lists_still_read_every_source(shout):
    file = saved("de.po", GERMAN)
    assert paratune(*shout, file, *EN_DE, "--lines") == "A LINE THAT IS WRAPPED ODDLY\nGUESSED\n"
    assert paratune(*shout, file, *EN_DE, "--nbest", 1).count("candidates") == 2
    assert "has no empty target" in attempt(*shout, file).err


@pytest.mark.long
def test_a_real_model_gives_the_same_file_in_shards_and_in_python(toy):
    sentences = lines(toy.data / "dev-ende.en")[:4]
    sources = [text.replace(" ", ' <x id="1"/> ', 1) for text in sentences]
    command = "decode", "--model", toy.tuned, "--input"
    file = saved("a.xlf", first("".join(map(unit, sources))))
    written = paratune(*command, file)
    targets = re.findall(f"<target {MARKS}>(.*?)</target>", written)
    assert [target.count('<x id="1"/>') for target in targets] == [1] * 4
    paratune(*command, file, "--shards", 3, "--out", "out")
    model = api.load_model(toy.tuned)
    assert Path("out/a.xlf").read_bytes() == written.encode() == model.translate_file(file)

    marked = [f"<b>{text}</b> {{n}}" for text in sentences]
    printed = paratune(*command, write("in", *marked)).splitlines()
    assert printed == model.translate(marked)
    assert all(re.fullmatch(r"<b>[^<{]+</b> \{n\}", line) for line in printed)
