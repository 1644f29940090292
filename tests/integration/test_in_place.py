"""decode --in-place and --strict."""

import gzip
from pathlib import Path

import pytest

from catalogues import checked_po
from llm_mock import completion, failure, shout
from paratune.engines.ct2.inference import Ctranslate2
from support import EN_DE, attempt, lines, paratune, refusal, watch_for_replacement, write


@pytest.fixture
def llm(server):
    return "decode", "--model", "openai:m", "--endpoint", server.url, "--retries", 0


def po(name, language="de", source="Open", target="", flags=""):
    Path(name).parent.mkdir(exist_ok=True)
    header = f"Language: {language}\\nContent-Type: text/plain; charset=UTF-8\\n"
    entry = f'{flags}\nmsgid "{source}"\nmsgstr "{target}"'
    return write(Path(name), f'msgid ""\nmsgstr "{header}"\n', entry)


def target(path):
    return checked_po(path)[0].msgstr


def test_each_file_gets_its_own_language_and_memory(llm, server):
    server.answer = lambda request: completion("Apri" if "Italian" in request.prompt else "Ouvrir")
    files = [po(f"{code}/app.po", code) for code in ("de", "en", "fr", "it")]
    files.append(po("nl/app.po", "nl", target="Openen"))
    memories = po("m-de.po", target="Öffnen"), po("m-nl.po", "nl", target="Openen")
    outcome = attempt(*llm, "--memory", *memories, "--in-place", *files)
    assert (outcome.code, outcome.out) == (0, "")
    assert list(map(target, files)) == ["Öffnen", "", "Ouvrir", "Apri", "Openen"]
    assert "The memory has nothing for en-fr" in outcome.err


@pytest.mark.parametrize("named", ["", "en"])
def test_a_copy_of_a_template_goes_by_its_path(llm, named):
    files = po("app.de.po", named), po("en.po", named), po("en/app.po", named)
    assert "its path says fr" in refusal(*llm, *EN_DE, "--in-place", *files, po("fr.po", named))
    paratune(*llm, *EN_DE, "--in-place", *files)
    assert list(map(target, files)) == ["OPEN", "", ""]


@pytest.mark.long
def test_the_model_is_loaded_once(toy, monkeypatch):
    loads, load = [], Ctranslate2.__init__
    monkeypatch.setattr(Ctranslate2, "__init__", lambda *given: loads.append(load(*given)))
    files = (
        po("a.po", "de_DE", "The doctor sees a car."),
        po("b.po", "de_AT", "A woman buys a book."),
    )
    paratune("decode", "--model", toy.tuned, "--in-place", "--input", files[0], "--input", files[1])
    assert len(loads) == 1 and "Auto" in target(files[0]) and "Buch" in target(files[1])


def test_modes_links_compression_and_full_files_stay(llm, server):
    po("real.po").chmod(0o640)
    Path("link.po").symlink_to("real.po")
    Path("packed.po.gz").write_bytes(gzip.compress(Path("real.po").read_bytes()))
    is_replaced = watch_for_replacement(po("full.po", target="Auf"))
    paratune(*llm, "--input", "real.po", "link.po", "packed.po.gz", "full.po", "--in-place")
    assert Path("link.po").is_symlink() and target(Path("real.po")) == "OPEN"
    assert Path("real.po").stat().st_mode & 0o777 == 0o640 and not is_replaced()
    assert gzip.decompress(Path("packed.po.gz").read_bytes()) == Path("real.po").read_bytes()
    assert len(server.requests) == 2 and not list(Path().glob(".*"))


def test_no_file_changes_unless_all_can(llm, server):
    files = po("a.po"), po("b.po", "fr", "Close")
    before = files[0].read_bytes()
    assert "broken.po" in refusal(*llm, "--in-place", *files, write("broken.po", "msgid"))
    assert "into fr" in refusal(*llm, *EN_DE, "--in-place", *files)
    assert not server.requests
    server.answer = lambda request: failure(500) if request.line == "Close" else shout(request)
    assert attempt(*llm, "--in-place", *files).code == 1
    assert files[0].read_bytes() == before
    server.answer = shout
    paratune(*llm, "--in-place", *files)
    assert [request.line for request in server.requests].count("Open") == 1  # It has resumed.
    assert list(map(target, files)) == ["OPEN", "CLOSE"]


def test_an_edit_made_meanwhile_is_not_overwritten(llm, server):
    server.answer = lambda request: po("a.po", target="Von Hand") and shout(request)
    assert "was changed" in attempt(*llm, "--in-place", po("a.po")).err
    assert target(Path("a.po")) == "Von Hand"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--in-place", "needs files"),
        ("--in-place --input -", "standard input is neither"),
        ("--in-place a.po a.txt", "a.txt is neither"),
        ("--in-place a.pot", "template"),
        ("--in-place en.po", "source language"),
        ("--in-place en.xlf", "source language"),
        ("--in-place x/a.po y/a.po", "name no target language"),
        ("--in-place a.po --out o", "Leave out --out"),
        ("--in-place a.po absent.po", "absent.po"),
        ("--input a.po --input a.pot", "only --in-place"),
        ("a.po", "belongs to no option"),
    ],
)
def test_what_cannot_be_filled_in_place_is_refused(llm, server, arguments, message):
    po("a.po"), po("a.pot"), po("en.po", "en"), po("x/a.po", ""), po("y/a.po", "")
    unit = '<body><trans-unit id="1"><source>Open</source></trans-unit></body>'
    files = (
        f'<file source-language="en" target-language="{c}">{unit}</file>' for c in ("en", "de")
    )
    write("en.xlf", '<xliff version="1.2">', *files, "</xliff>")
    assert message in refusal(*llm, *EN_DE, *arguments.split())
    assert not server.requests


def test_strict_exits_with_3_after_writing(llm, server):
    server.answer = lambda request: completion("drei Äpfel")
    sound = *llm, *EN_DE, "--strict", "--input", write("sound", "Three apples")
    assert attempt(*sound, "--memory", write("m.tsv", "a\tb"), "--nbest", 2, "--out", "s").code == 0
    flawed = *llm, *EN_DE, "--input", write("flawed", "drei Äpfel")
    assert attempt(*flawed, "--strict")[:2] == (3, "drei Äpfel\n")
    paratune(*flawed, "--out", "o")
    server.requests.clear()
    again = attempt(*flawed, "--strict", "--out", "o")
    assert again.code == 3 and "copied: 1" in again.err and not server.requests
    assert lines("o/translations.txt") == ["drei Äpfel"]
    short = attempt(*llm, "--strict", "--in-place", po("a.po", flags="#, max-length:5"))
    assert short.code == 3 and "too_long" in short.err and "of a.po" in short.err
    assert target(Path("a.po")) == "drei Äpfel"
