import shutil
from pathlib import Path

import pytest

from support import attempt, lines, refusal, write


@pytest.fixture
def reevaluate(toy):
    for code in ("en", "de"):
        write(f"test.{code}", *lines(toy.data / f"test-ende.{code}")[:40])

    def run(model, *options):
        shutil.rmtree("model", ignore_errors=True)
        shutil.copytree(model, "model")
        sets = "--src", "<toy>=test.en", "--ref", "standard=test.de"
        outcome = attempt("reevaluate", "--model", "model", *sets, *options, "--out", "history")
        entries = len(list(Path("history/evaluations").iterdir()))
        return outcome.code, ": decoding" in outcome.err, entries

    return run


def test_a_drop_fails_until_it_is_accepted(toy, reevaluate):
    assert reevaluate(toy.tuned) == (0, True, 1)
    assert reevaluate(toy.tuned) == (0, False, 1)
    assert reevaluate(toy.stranger) == (3, True, 2)
    assert reevaluate(toy.stranger) == (3, False, 2)
    report = Path("history/report.html").read_text()
    assert (
        report.count("<circle") == 2 and "significantly worse" in report and "<toy>" not in report
    )
    assert reevaluate(toy.stranger, "--accept") == (0, False, 3)
    assert reevaluate(toy.tuned) == (0, False, 4)


@pytest.mark.parametrize(
    ("options", "code"), [(["--metric", "ter"], 3), (["--tolerance", 100], 0), (["--alpha", 0], 0)]
)
def test_the_gates_settings(toy, reevaluate, options, code):
    reevaluate(toy.tuned)
    assert reevaluate(toy.stranger, *options)[0] == code


def test_a_new_reference_is_scored_against_the_old_baseline_without_decoding(toy, reevaluate):
    reevaluate(toy.tuned)
    reevaluate(toy.stranger)
    write("test.de", *lines(toy.data / "test-paraphrased.de")[:40])
    assert reevaluate(toy.stranger) == (3, False, 3)


def test_several_sets_each_need_their_references(toy):
    sources = [f"--src={name}={toy.data}/{name}-ende.en" for name in ("dev", "test")]
    command = "reevaluate", "--model", toy.tuned, *sources, "--out", "history"
    references = [f"--ref={name}:wmt={toy.data}/{name}-ende.de" for name in ("dev", "test")]
    assert "dev:standard=PATH" in refusal(*command, "--ref", "a")
    assert "'test' has no reference" in refusal(*command, references[0])
    assert "has 1 lines" in refusal(*command, references[0], f"--ref=test:a={write('a', 'b')}")
    printed = attempt(*command, *references).out
    assert [line.split(" (")[0] for line in printed.splitlines()] == ["dev, wmt", "test, wmt"]
