import json
import os
from pathlib import Path
from subprocess import PIPE

import pytest

from paratune import load_model
from paratune.corpus.nbest.files import json_line
from paratune.engines.loading import open_scorer
from paratune.engines.models import Model
from paratune.engines.protocols import Runtime
from paratune.errors import InputError
from support import (
    attempt,
    dropped,
    lines,
    manifest,
    pairs,
    paratune,
    records,
    refusal,
    spawn,
    write,
)


def translate(toy, sources, *options):
    printed = paratune("decode", "--model", toy.tuned, "--input", write("in", *sources), *options)
    return printed.split("\n")[:-1]


@pytest.fixture
def sources(toy):
    return lines(toy.data / "test-ende.en")[:30]


def test_a_line_is_translated_the_same_in_any_company(toy, sources):
    together = translate(toy, sources)
    assert translate(toy, sources[::-1]) == together[::-1]
    assert [translate(toy, [line])[0] for line in sources[:5]] == together[:5]


def test_one_output_for_each_input_whatever_it_holds(toy, sources):
    write("in", "", " ".join(sources * 14), "  ", "a\rb\u2028c\0d", sources[0])
    outcome = attempt("decode", "--model", toy.tuned, "--input", "in", "--max-length", 30)
    found = outcome.out.splitlines()
    assert [bool(line) for line in found] == [False, True, False, True, True]
    assert len(found[1].split()) > 2000 and "Warning: Line 2" in outcome.err
    assert found[4:] == translate(toy, sources[:1])


def test_standard_input(toy, sources):
    process = spawn("decode", "--model", toy.tuned, stdin=PIPE, stdout=PIPE)
    printed, _ = process.communicate(f"{sources[0]}\r\n\r\n{sources[1]}".encode())
    assert printed.decode().splitlines() == translate(toy, [sources[0], "", sources[1]])


def test_standard_output_may_not_be_the_input(toy):
    with Path(write("in", "A man.")).open("ab") as same:
        process = spawn("decode", "--model", toy.tuned, "--input", "in", stdout=same, stderr=PIPE)
        assert b"input" in process.communicate()[1] and process.returncode == 2
    assert lines("in") == ["A man."]


def test_placeholders_are_protected_unless_the_user_declines(toy):
    line = ["A man in a %(colour)s shirt."]
    (usual,), (bare,) = translate(toy, line), translate(toy, line, "--no-protect")
    assert "%(colour)s" in usual and "%(colour)s" not in bare
    assert translate(toy, line, "--protect") == [usual]
    options = "--input", "in", "--no-protect", "--protect-pattern", "man"
    assert "contradicts" in refusal("decode", "--model", toy.tuned, *options)


@pytest.mark.parametrize(
    "options",
    [("--sampling",), ("--nbest", 6), ("--model", "base"), ("--model", "base", "--nbest", 6)],
)
def test_protection_changes_no_line_without_codes(toy, sources, options):
    options = [toy.base if word == "base" else word for word in options]
    plain = [*sources[:4], f"{sources[4]} {sources[5]}"]
    mixed = [*plain[:2], "A <b>woman</b> buys {count} books.", *plain[2:]]
    protect, decline = options, [*options, "--no-protect"]
    assert translate(toy, plain, *protect) == translate(toy, plain, *decline)
    protected, bare = (translate(toy, mixed, *each) for each in (protect, decline))
    assert protected.pop(2).count("{count}") > bare.pop(2).count("{count}")
    if "--nbest" not in options:
        assert protected == bare
        return
    for with_codes, without in zip(*(map(json.loads, e) for e in (protected, bare)), strict=True):
        assert len(with_codes["candidates"]) > 1
        for one, other in zip(with_codes["candidates"], without["candidates"], strict=True):
            # Another batch rounds the scores differently.
            assert one == other | {"features": pytest.approx(other["features"], abs=1e-4)}


@pytest.mark.parametrize("name", ["in", "app.po"])
def test_a_line_that_a_local_model_fails_on_is_empty_and_sets_the_exit_code(toy, monkeypatch, name):
    write("in", "A man has %d cars.")
    write("app.po", 'msgid "A man."', 'msgstr ""', "", 'msgid "A man has %d cars."', 'msgstr ""')
    monkeypatch.setattr("paratune.engines.vocabulary.subwords.MarianCodec.decode", lambda *_: "{x}")
    decode = "decode", "--model", toy.tuned, "--input", name
    printed = attempt(*decode)
    assert printed.code == 1 and "--allow-gaps" in printed.err and "{x}" not in printed.out
    assert printed.out == paratune(*decode, "--allow-gaps")
    assert printed.out == "\n" if name == "in" else printed.out.count('msgstr ""') == 2
    assert [attempt(*decode, "--out", "out").code for _ in range(2)] == [1, 1]
    assert manifest("out")["counts"]["missing"] == (1 if name == "in" else 2)
    paratune(*decode, "--out", "out", "--allow-gaps")


def test_50_best_lists_are_distinct_ordered_and_carry_the_ensembles_scores(toy, sources):
    translate(toy, sources[:4], "--model", toy.base, "--nbest", 50, "--out", "out")
    scorers = [open_scorer(Model(str(model)), Runtime()) for model in (toy.tuned, toy.base)]
    for source, entry in zip(sources[:4], records("out/nbest.jsonl"), strict=True):
        candidates = entry["candidates"]
        assert 45 <= len({c["text"] for c in candidates}) == len(candidates) <= 50
        ranks = [c["features"]["decoder"] for c in candidates]
        assert ranks == sorted(ranks, reverse=True)
        forced = [s.score([(source, candidates[0]["text"])])[0].logprob for s in scorers]
        assert candidates[0]["features"]["logprob"] == pytest.approx(sum(forced) / 2, abs=1e-3)


def test_sampling_is_seeded(toy, sources):
    first = translate(toy, sources, "--sampling")
    assert first == translate(toy, sources, "--sampling")
    assert first != translate(toy, sources, "--sampling", "--seed", 2)


def test_a_loaded_model_gives_what_the_command_does(toy, sources):
    model = load_model(toy.tuned)
    assert model.translate(sources) == translate(toy, sources)
    sampled = model.translate(sources[:5], sampling=True)
    assert sampled == translate(toy, sources[:5], "--sampling")
    printed = translate(toy, sources[:2], "--nbest", 3)
    assert list(map(json_line, model.candidates(sources[:2], nbest=3))) == printed
    with pytest.raises(InputError, match="not as a str"):
        model.translate(sources[0])


def test_models_that_do_not_fit_together(toy):
    command = "decode", "--input", write("in", "A man."), "--out", "out", "--model", toy.base
    assert "different vocabularies" in refusal(*command, "--model", toy.stranger)
    assert "translates de-en" in refusal(*command, "--model", toy.reverse)
    assert "nowhere/model.npz: no such file" in refusal(*command, "--model", "nowhere")
    assert "Leave out --nbest" in refusal(*command, "--sampling", "--nbest", 2)
    assert "are numbers" in refusal(*command, "--length-penalty", "nan")
    assert "Found: cpu" in refusal(*command, "--device", "cuda:99")


def test_backtranslation_filters_and_tags(toy):
    mono = list(dict.fromkeys(lines(toy.data / "mono.de")))[:60]
    write("mono", *mono, mono[0], "", "Ein Mann fÃ¤hrt Ã¼ber die BrÃ¼cke.")
    paratune(
        *("backtranslate", "--model", toy.reverse, "--mono", "mono", "--no-langid"),
        *(
            "--tag",
            "<BT>",
            "--max-ratio",
            1,
            "--exclude-text",
            write("dev", mono[1]),
            "--out",
            "out",
        ),
    )
    counts, kept = manifest("out")["counts"], pairs("out")
    unfit = 59 - len(kept) - counts["dropped"].pop("cut_off", 0)  # The toy model sometimes loops.
    screened = {"duplicate": 1, "empty": 1, "encoding": 1, "held_out": 1}
    assert counts["dropped"] == {**screened, "ratio": unfit}
    for source, target in kept:
        assert source.startswith("<BT> ") and target in mono
        assert 0.5 <= (len(source.split()) - 1) / len(target.split()) <= 1
    assert all(not 0.5 <= float(r["score"]) <= 1 for r in dropped("out") if r["reason"] == "ratio")


def test_backtranslation_drops_the_wrong_language(toy):
    # The identifier is taught that English is called de, so every translation is wrong.
    swapped = f"--langid-text=de={toy.data}/trusted.en", f"--langid-text=en={toy.data}/trusted.de"
    options = "--mono", toy.data / "mono.de", "--sample", 20, "--max-ratio", 99, "--min-ratio", 0
    message = refusal("backtranslate", "--model", toy.reverse, *options, *swapped, "--out", "out")
    assert "20 for a side in the wrong language" in message


def test_forward_translation_puts_the_models_text_on_the_target_side(toy, sources):
    options = "--mono", write("mono", *sources), "--forward", "--no-langid", "--out", "out"
    paratune("backtranslate", "--model", toy.tuned, *options)
    assert len(pairs("out")) > 20
    assert set(pairs("out")) <= set(zip(sources, translate(toy, sources), strict=True))


@pytest.mark.long
def test_a_converted_model_decodes_without_importing_torch(toy):
    command = "decode", "--model", toy.reverse, "--input", write("in", "Ein Mann.")
    paratune(*command, "--engine", "ctranslate2")
    timed = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    process = spawn(*command, "--device", "cpu", env=timed, stdout=PIPE, stderr=PIPE, text=True)
    imported = {line.rpartition("|")[2].strip() for line in process.communicate()[1].splitlines()}
    assert process.returncode == 0 and "ctranslate2" in imported and "torch" not in imported
