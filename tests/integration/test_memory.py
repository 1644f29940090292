"""--memory: exact matches are reused, near ones guide an LLM, and a bad memory is refused."""

import gzip
import json
import random
import unicodedata
from pathlib import Path

import pytest
from lxml import etree
from rapidfuzz import fuzz, process

import paratune as api
from catalogues import checked_po
from paratune.corpus.formats.inline_codes import TextReader, exact_pair
from paratune.corpus.formats.xml_stream import segment_text
from paratune.corpus.memory.near import NearIndex
from paratune.corpus.memory.units import STORED_MEMORY, MemoryCorpus
from paratune.engines.guidance import Assets
from paratune.text.languages import Languages
from support import EN_DE, attempt, lines, manifest, pairs, paratune, records, refusal, write

RUSSIAN = "nplurals=3; plural=n%10==1 && n%100!=11 ? 0 : n%10>=2 && n%10<=4 ? 1 : 2;"
FUZZY_MATCH = """<xliff version="1.2"><file source-language="en" target-language="de"><body>
<trans-unit id="1"><source>One</source><target state-qualifier="fuzzy-match">Eine</target>
</trans-unit></body></file></xliff>"""


@pytest.fixture
def llm(server):
    return "decode", "--model", "openai:m", "--endpoint", server.url


def tmx(name, *units):
    return write(name, "<tmx><header/><body>", *units, "</body></tmx>")


def tu(source, target, attributes="", context="", codes=("en", "de")):
    prop = f'<prop type="x-context">{context}</prop>' * bool(context)
    sides = zip(codes, (source, target), strict=True)
    variants = "".join(f'<tuv xml:lang="{code}"><seg>{text}</seg></tuv>' for code, text in sides)
    return f"<tu {attributes}>{prop}{variants}</tu>"


def po(name, *entries, language="de", plurals="nplurals=2; plural=n != 1;"):
    fields = f"Language: {language}", "Content-Type: text/plain; charset=UTF-8"
    header = "".join(f"{field}\\n" for field in (*fields, f"Plural-Forms: {plurals}"))
    return write(name, f'msgid ""\nmsgstr "{header}"\n', *(f"{entry}\n" for entry in entries))


def entry(source, target="", before=""):
    return f'{before}\nmsgid "{source}"\nmsgstr "{target}"'


def xliff(name, *units):
    start = '<xliff version="1.2"><file source-language="en" target-language="de"><body>'
    numbered = (f'<trans-unit id="{n}">{unit}</trans-unit>' for n, unit in enumerate(units))
    return write(name, start, *numbered, "</body></file></xliff>")


def opened(*paths, target="de"):
    return Assets(memory=tuple(map(MemoryCorpus, paths))).open(Languages("en", target)).memory


def test_a_match_is_never_sent_and_a_near_one_is_only_an_example(llm, server):
    write("m.tsv", "Open the café.\tÖffne das Café.", "The same in both\tThe same in both")
    decomposed = unicodedata.normalize("NFD", " Open the café. ")
    write("in", decomposed, "open the café.", "The same in both")
    paratune(*llm, *EN_DE, "--input", "in", "--memory", "m.tsv", "--out", "o")
    assert lines("o/translations.txt") == ["Öffne das Café.", "OPEN THE CAFÉ.", "The same in both"]
    (request,) = server.requests
    assert request.line == "open the café." and "Öffne das Café." in request.prompt
    assert manifest("o")["counts"]["from_memory"] == 2
    assert [row.split("\t")[2] for row in lines("o/flaws.tsv")[1:]] == ["2"]  # It is a copy.


def test_no_model_is_opened_if_every_line_matches(toy, monkeypatch):
    monkeypatch.setattr("paratune.decoding.decode.open_translator", lambda *_, **__: 1 / 0)
    write("m.tsv", "One\tEins")
    options = "--model", toy.tuned, "--input", write("in", "One"), "--memory", "m.tsv"
    assert paratune("decode", *options) == "Eins\n"


def test_every_kind_of_corpus_serves_in_either_direction():
    write("sides.en", "One"), write("sides.de", "Eins")
    Path("turned.csv.gz").write_bytes(gzip.compress(b"de,en\nEins,One\n"))
    tmx("turned.tmx", tu("Eins", "One", codes=("de-DE", "en-GB")))
    paratune("select", "--data", "sides", *EN_DE, "--out", "folder")
    names = "sides", "sides.en::sides.de", "turned.csv.gz", "turned.tmx", "folder"
    assert {opened(name).translation("One") for name in names} == {"Eins"}
    before = MemoryCorpus("sides").fingerprint()
    write("sides.de", "Ein")
    assert MemoryCorpus("sides").fingerprint() != before


def test_the_same_context_wins_and_then_the_latest():
    tmx(
        "a.tmx",
        tu("Order", "Auftrag", 'creationdate="20200101T000000Z" changedate="20240101T000000Z"'),
        tu("Order", "Befehl", 'changedate="20230101T000000Z"'),
        tu("Order", "Bestellen", 'changedate="20100101T000000Z"', "verb"),
        tu("Order", "Ordnung", 'changedate="20250101T000000Z" changeid="MT!"'),
    )
    write("b.tsv", "Order\tOrden", "Order\tBestellung")
    assert opened("a.tmx").translation("Order") == "Auftrag"
    assert opened("b.tsv", "a.tmx").translation("Order") == "Auftrag"
    memory = opened("a.tmx", "b.tsv")
    memory.save(Path())
    for each in (memory, opened(STORED_MEMORY)):
        assert each.translation("Order") == "Bestellung"
        assert each.matches("Order", "verb")[0].target == "Bestellen"
        assert each.matches("Order", "noun")[0].target == "Bestellung"


@pytest.mark.parametrize(
    ("column", "good", "bad"),
    [("fuzzy", "False", "True"), ("Approved", "yes", ""), ("status", "final", "needs review")],
)
def test_a_table_may_give_contexts_dates_and_reviews(column, good, bad):
    rows = f"Order,Neu,,2026-02-01,{good}", f"Order,Alt,,2020-01-01,{good}", f"Order,Roh,,,{bad}"
    write("m.csv", f"source,target,context,date,{column}", *rows, f"Order,Kaufen,verb,,{good}")
    memory = Assets(memory=(MemoryCorpus("m.csv"),)).open(Languages("en", "de")).memory
    assert [match.target for match in memory.matches("Order")] == ["Neu", "Alt", "Kaufen"]
    assert memory.matches("Order", "verb")[0].target == "Kaufen"


def test_a_region_gets_its_own_variety_and_never_another(llm):
    swiss = tu("Street", "Strasse", codes=("en", "de-CH"))
    tmx("m.tmx", swiss, tu("Street", "Straße", codes=("en", "de-DE")))
    options = *llm, *EN_DE, "--memory", "m.tmx", "--input"
    filled = checked_po(paratune(*options, po("ch.po", entry("Street"), language="de_CH")))
    assert filled[0].msgstr == "Strasse"
    assert "de-CH, de-DE" in refusal(*options, po("at.po", entry("Street"), language="de_AT"))


def test_a_table_for_another_region_is_refused():
    corpus = MemoryCorpus(write("m.csv", "en,pt-BR", "file,arquivo"))
    assert corpus.read(Languages("en", "pt")) and corpus.read(Languages("pt-PT", "en"))
    with pytest.raises(api.InputError, match="pt-BR"):
        corpus.read(Languages("en", "pt-PT"))


@pytest.mark.parametrize("option", ["--memory", "--glossary"])
def test_a_table_without_languages_does_not_serve_files_of_several(llm, server, option):
    files = [po(f"{code}.po", entry("order"), language=code) for code in ("de", "fr")]
    message = refusal(*llm, option, write("ours.tsv", "order\tAuftrag"), "--in-place", *files)
    assert "whether it is for en-de or en-fr" in message and not server.requests


def test_a_po_file_gets_approved_matches_with_their_plurals_and_breaks(llm, server):
    plural = 'msgid "%d file"\nmsgid_plural "%d files"\n' + "\n".join(
        f'msgstr[{n}] "{{{n}}}"' for n in range(3)
    )
    forms, russian = ["%d файл", "%d файла", "%d файлов"], {"language": "ru", "plurals": RUSSIAN}
    approved = entry("Go", "Ход", 'msgctxt "noun"'), entry("Go", "Идти", 'msgctxt "verb"')
    approved += entry("A\\nB", "Я\\nЮ"), plural.format(*forms), entry("Draft", "Нет", "#, fuzzy")
    gaps = entry("Go", "", 'msgctxt "noun"'), entry("A\\nB\\n"), plural.format("", "", "")
    options = "--memory", po("m.po", *approved, **russian), "--input"
    new = po("new.po", *gaps, entry("Draft"), **russian)
    noun, breaks, files, draft = checked_po(paratune(*llm, *options, new))
    assert (noun.msgstr, breaks.msgstr, draft.msgstr) == ("Ход", "Я\nЮ\n", "DRAFT")
    assert list(files.msgstr_plural.values()) == forms
    assert "memory" in noun.tcomment and not noun.fuzzy and draft.fuzzy
    assert {request.line for request in server.requests} == {"Draft"}


def test_a_match_takes_the_units_own_codes_and_needs_the_same_ones(llm):
    codes = '<ph x="1">%1$s</ph>', '<bpt i="2" x="2">&lt;b&gt;</bpt>{}<ept i="2">&lt;/b&gt;</ept>'
    source, target = f"{codes[0]} is {codes[1]}", f"{codes[1]} ist {codes[0]}"
    tmx("m.tmx", tu(source.format("new"), target.format("Neu")), tu("It is old", "Es ist alt"))
    own = '<source><x id="who"/> is <g id="em">new</g></source>'
    xliff("a.xlf", own, '<source>It is <g id="1">old</g></source>')
    filled = etree.fromstring(paratune(*llm, "--memory", "m.tmx", "--input", "a.xlf"))
    match, other = filled.iter("target")
    assert b'><g id="em">Neu</g> ist <x id="who"/><' in etree.tostring(match)
    assert match.get("state-qualifier") == "leveraged-tm"
    assert other.get("state-qualifier") == "mt-suggestion"


def test_paratunes_own_output_is_no_memory(llm):
    options = *llm, *EN_DE, "--input", write("in", "One")
    for name in (po("a.po", entry("One")), xliff("a.xlf", "<source>One</source>")):
        write(f"filled-{name}", paratune(*llm, "--input", name))
        assert "no approved translation" in refusal(*options, "--memory", f"filled-{name}")
    paratune(*options, "--out", "raw")
    assert "output of `decode`" in refusal(*options, "--memory", "in::raw")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("m.tsv", [], "no approved translation"),
        ("m.tsv", ["en\tde"], "no approved translation"),
        ("m.tsv", ["en\tfr", "One\tUn"], "the columns en, fr"),
        ("m.tsv", ["One\tEins", "Two\tZwei", "Three", "Four\tVier"], "m.tsv, line 3"),
        ("m.xlf", [FUZZY_MATCH], "no approved translation"),
        ("m.jsonl", ['{"en": "One", "de": "Eins"}', "{"], "m.jsonl, line 2"),
        ("m.tmx", ["<tmx><body>", tu("One", "Un", codes=("en", "fr")), "</body></tmx>"], "en, fr"),
        ("m.tmx", ["<tmx><body>", tu("R & D", "F"), "</body></tmx>"], "m.tmx, line 2"),
    ],
)
def test_a_bad_memory_is_refused_before_anything_is_sent(llm, server, name, content, message):
    options = *llm, *EN_DE, "--input", write("in", "New"), "--out", "o"
    assert message in refusal(*options, "--memory", write(name, *content))
    assert not server.requests


def test_shards_agree_on_matches_and_neighbours_and_the_memory_is_in_the_key(llm, server):
    rows = [("a", "First here"), ("a", "Known"), ("a", "Third here"), ("b", "Apart")]
    write("in.jsonl", *(json.dumps({"doc_id": d, "source": text}) for d, text in rows))
    options = *llm, *EN_DE, "--input", "in.jsonl", "--memory", write("m.tsv", "Known\tBekannt")
    paratune(*options, "--out", "whole")
    prompts = {request.line: request.prompt for request in server.requests}
    assert "Known" in prompts["First here"] and "First here" in prompts["Third here"]
    assert "Apart" not in prompts["Third here"] and "Third" not in prompts["Apart"]
    server.requests.clear()
    paratune(*options, "--out", "parts", "--shards", 3)
    assert {request.line: request.prompt for request in server.requests} == prompts
    assert lines("parts/translations.txt") == lines("whole/translations.txt")
    assert manifest("parts")["counts"] == manifest("whole")["counts"]
    write("m.tsv", "Known\tVertraut")
    assert "other options or inputs" in attempt(*options, "--out", "whole").err


def test_the_lines_of_a_plain_file_have_no_neighbours(llm, server):
    paratune(*llm, *EN_DE, "--input", write("in", "Apples", "Pears"))
    assert sorted("Apples" in request.prompt for request in server.requests) == [False, True]


def test_a_match_is_the_only_candidate_and_needs_no_features(toy):
    sources = lines(toy.data / "dev-ende.en")[:3]
    write("m.tsv", f"{sources[0]}\t{sources[0]}")
    write("w.json", json.dumps({"weights": {"decoder": 1}}))
    for name, text in (("some", sources), ("all", sources[:1])):
        options = "--input", write(name, *text), "--memory", "m.tsv", "--nbest", 3
        paratune("decode", "--model", toy.tuned, *options, "--out", f"{name}-list")
        picked = attempt("rerank", "apply", "--nbest", f"{name}-list", "--weights", "w.json")
        assert picked.out.splitlines()[0] == sources[0] and "copied" not in picked.err
    assert [len(each["candidates"]) for each in records("some-list/nbest.jsonl")] == [1, 3, 3]


def test_backtranslate_reads_the_memory_in_its_models_direction(server):
    model = "--model", "openai:m", "--endpoint", server.url, "--src-lang", "de", "--tgt-lang", "en"
    write("m.tsv", "en\tde", "Good day\tGuten Tag")
    options = "--mono", write("mono", "Guten Tag", "Gute Nacht"), "--no-langid", "--memory", "m.tsv"
    paratune("backtranslate", *model, *options, "--shards", 2, "--out", "o")
    assert pairs("o") == [("Good day", "Guten Tag"), ("GUTE NACHT", "Gute Nacht")]
    assert manifest("o")["counts"]["from_memory"] == 1


def test_reevaluate_uses_the_memory_but_not_the_references_in_it(server):
    write("src", "The red house", "The red mouse"), write("ref", "Das rote Haus", "Die rote Maus")
    write("m.tsv", "The red house\tDas rote Haus", "The red mouse\tEine Maus in Rot")
    model = "--model", "openai:m", "--endpoint", server.url, *EN_DE, "--memory", "m.tsv"
    outcome = attempt("reevaluate", *model, "--src", "src", "--ref", "ref", "--out", "history")
    (translations,) = Path("history").rglob("translations.txt")
    assert lines(translations) == ["THE RED HOUSE", "Eine Maus in Rot"]
    assert "flatter" in outcome.err and not any("Haus" in r.prompt for r in server.requests)


def test_a_reference_can_be_held_out(llm):
    write("m.tsv", "One\tEins", "Two\tZwei")
    options = "--input", write("in", "One", "Two"), "--hold-out", f"r={write('ref', 'Eins', 'Zwo')}"
    assert paratune(*llm, *EN_DE, *options, "--memory", "m.tsv") == "ONE\nZwei\n"


def test_a_loaded_model_takes_a_glossary_and_a_memory(server):
    write("m.tsv", "One\tEins"), write("g.tsv", "en\tde", "house\tGebäude")
    options = {"src_lang": "en", "tgt_lang": "de", "glossary": "g.tsv", "memory": Path("m.tsv")}
    model = api.load_model("openai:m", endpoint=server.url, **options)
    assert model.translate(["A house", "One"]) == ["A HOUSE", "Eins"]
    assert "Gebäude" in server.requests[0].prompt
    filled = model.translate_file(po("a.po", entry("One"), entry("Two"), language="de_DE"))
    assert [each.msgstr for each in checked_po(filled)] == ["Eins", "TWO"]


@pytest.mark.parametrize("name", ["src.eng", "ref.jpn", "ref.arb"])
def test_the_index_finds_what_comparing_with_every_text_finds(data, name, monkeypatch):
    monkeypatch.setattr("paratune.corpus.memory.near._COMPARED", 20)
    texts = [line.strip() for line in lines(data / f"ntrex/newstest2019-{name}.txt")]
    index = NearIndex(texts)
    for text in random.Random(1).sample(texts, 30):
        shorter = text[len(text) // 4 :]
        _, best, _ = process.extractOne(shorter, texts, scorer=fuzz.ratio, processor=str.lower)
        assert index.closest(shorter, 3)[0][1] == best / 100


def test_a_tmx_unit_reads_the_same_from_a_template_as_alone():
    generator, reader = random.Random(1), TextReader()
    codes = [
        '<bpt i="1">&lt;b&gt;</bpt>',
        '<ept i="1">&lt;/b&gt;</ept>',
        '<ph x="2">{0}</ph>',
        '<ph x="3">&lt;br/&gt;</ph>',
        '<bpt i="4" type="x-deleted"/>',
        '<bpt i="5">&lt;span translate="no"&gt;</bpt>',
        '<hi>high <ph x="6"/></hi>',
    ]

    def segment():
        parts = [*generator.choices(codes, k=generator.randrange(3)), ""]
        texts = generator.choices(["", " ", "a {b} ", "  c", "d\n  e"], k=len(parts))
        return etree.fromstring(f"<seg>{''.join(map(str.__add__, texts, parts))}</seg>")

    for _ in range(3000):
        pair = segment(), segment()
        assert reader.read(*pair) == (*map(segment_text, pair), exact_pair(*pair))
