import json
import re
import shutil
from pathlib import Path

import pytest

from paratune.metrics.metric import MeanMetric
from paratune.metrics.table import METRICS
from support import attempt, lines, refusal, write


class LengthFit(MeanMetric):
    """A metric such as another package might add. It gives 1 for as many words as the source."""

    title, decimals, needs_source, needs_reference = "Length fit", 4, True, False

    def segment_scores(self, hypotheses, references, sources):
        pairs = zip(hypotheses, sources, strict=True)
        counts = (sorted(len(set(text.split())) for text in pair) for pair in pairs)
        return [fewer / more for fewer, more in counts]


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


def edit_test_set(kept):
    """Keeps so many lines, and replaces the others."""
    for code in ("en", "de"):
        own = lines(f"test.{code}")
        write(f"test.{code}", *own[:kept], *(f"{line} {line}" for line in own[kept:]))


def baselines():
    return {
        json.loads(file.read_text())["fingerprint"] for file in Path("history/baselines").iterdir()
    }


@pytest.mark.long
@pytest.mark.parametrize(("kept", "lenient"), [(38, 0), (0, 3)])
def test_only_accept_makes_a_failed_model_the_baseline(toy, reevaluate, kept, lenient):
    reevaluate(toy.tuned)
    good = baselines()
    assert reevaluate(toy.stranger)[0] == 3
    assert reevaluate(toy.stranger, "--tolerance", 100)[0] == 0
    edit_test_set(kept)
    for options, code in (("--tolerance", 100), lenient), ((), 3):
        assert reevaluate(toy.stranger, *options)[0] == code and baselines() == good
    assert reevaluate(toy.stranger, "--accept")[0] == 0 and baselines() > good
    edit_test_set(37)
    assert reevaluate(toy.stranger)[0] == 0


@pytest.mark.parametrize("kept", [38, 0])
def test_a_model_that_cannot_be_judged_waits_for_the_accepted_one(toy, reevaluate, kept):
    reevaluate(toy.tuned)
    good = baselines()
    shutil.rmtree("history/sources")  # An older history has none.
    edit_test_set(kept)
    assert reevaluate(toy.stranger)[0] == 3 and baselines() == good
    assert "It cannot be judged" in Path("history/report.html").read_text()
    assert reevaluate(toy.tuned)[0] == 0 and baselines() == good


@pytest.mark.parametrize("is_deleted", [False, True])
def test_the_accepted_model_translates_a_new_text_if_it_is_at_hand(toy, is_deleted):
    def run(model, first):
        src, ref = (
            write(c, *lines(toy.data / f"test-ende.{c}")[first:][:20]) for c in ("en", "de")
        )
        return attempt(
            "reevaluate", "--model", model, "--src", src, "--ref", ref, "--out", "history"
        )

    assert run(shutil.copytree(toy.tuned, "first"), 0).code == 0
    if is_deleted:
        shutil.rmtree("first")
    outcome = run(toy.stranger, 20)
    assert outcome.code == 3 and len(baselines()) == 1
    assert ("cannot be judged" if is_deleted else "significantly worse") in outcome.err


def test_an_old_history_keeps_its_model_as_the_baseline():
    stored = Path(__file__).parents[1] / "fixtures/format-1"
    for name in ("history", "run/model"):
        shutil.copytree(stored / name, name)
    for count in (4, 3):
        src, ref = (write(c, *lines(stored / f"text.{c}")[:count]) for c in ("en", "de"))
        sets = "--src", f"t={src}", "--ref", f"r={ref}", "--beam", 1
        for _ in range(2):
            assert (
                attempt("reevaluate", "--model", "run/model", *sets, "--out", "history").code == 0
            )
    dates = [json.loads(f.read_text())["accepted"] for f in Path("history/baselines").iterdir()]
    assert dates == ["2026-12-25T23:14:54.611172Z"] * 2
    assert len(list(Path("history/evaluations").iterdir())) == 3


def test_a_new_model_on_an_edited_source_is_judged_on_the_lines_that_stayed(toy, reevaluate):
    reevaluate(toy.tuned)
    edit_test_set(38)
    assert reevaluate(toy.stranger)[0] == 3
    assert "2 new line(s)" in Path("history/report.html").read_text()
    assert reevaluate(toy.tuned)[0] == 0 and len(baselines()) == 1
    assert reevaluate(toy.tuned) == (0, False, 3)


@pytest.mark.long
def test_other_settings_are_recorded_and_marked(toy, reevaluate):
    reevaluate(toy.tuned)
    assert reevaluate(toy.tuned, "--max-length", 2, "--tolerance", 0.5)[0] == 3
    report = Path("history/report.html").read_text()
    assert "Since the baseline was decoded, --max-length changed from 256 to 2." in report
    assert "--tolerance changed from 0 to 0.5." in report
    edit_test_set(38)
    assert reevaluate(toy.tuned, "--max-length", 2, "--tolerance", 100)[0] == 0
    assert reevaluate(toy.tuned, "--max-length", 2)[0] == 3
    assert reevaluate(toy.tuned)[0] == 0


def test_the_gate_can_fail_with_five_documents_and_corrects_for_its_tests(toy):
    texts = lines(toy.data / "test-ende.en")[:40]
    segments = [f'<seg id="{n}">{text}</seg>' for n, text in enumerate(texts)]
    documents = (
        f'<doc docid="d{n}">{"".join(segments[8 * n : 8 * n + 8])}</doc>' for n in range(5)
    )
    source = write("src.sgm", '<srcset srclang="en">', *documents, "</srcset>")
    reference = write("ref", *lines(toy.data / "test-ende.de")[:40])
    command = "reevaluate", "--src", source, "--ref", reference, "--out", "history"
    attempt(*command, "--model", toy.tuned)
    outcome = attempt(*command, "--model", toy.stranger, "--metric", "bleu", "--metric", "chrf")
    assert outcome.code == 3 and outcome.out.count("p=0.0002") == 2


def test_several_sets_each_need_their_references(toy):
    sources = [f"--src={name}={toy.data}/{name}-ende.en" for name in ("dev", "test")]
    command = "reevaluate", "--model", toy.tuned, *sources, "--out", "history"
    references = [f"--ref={name}:wmt={toy.data}/{name}-ende.de" for name in ("dev", "test")]
    assert "dev:standard=PATH" in refusal(*command, "--ref", "a")
    assert "'test' has no reference" in refusal(*command, references[0])
    assert "has 1 lines" in refusal(*command, references[0], f"--ref=test:a={write('a', 'b')}")
    printed = attempt(*command, *references).out
    assert [line.split(" (")[0] for line in printed.splitlines()] == ["dev, wmt", "test, wmt"]


@pytest.mark.parametrize("higher_is_better", [True, False])
def test_the_gate_follows_a_metric_that_needs_no_reference(toy, monkeypatch, higher_is_better):
    monkeypatch.setitem(METRICS._built_in, "fit", f"{__name__}:LengthFit")
    monkeypatch.setattr(LengthFit, "higher_is_better", higher_is_better)
    source = write("test.en", *lines(toy.data / "test-ende.en")[:20])
    command = "reevaluate", "--src", source, "--metric", "fit", "--out", "history"
    assert attempt(*command, "--model", toy.tuned).code == 0
    outcome = attempt(*command, "--model", toy.stranger)
    assert outcome.code == (3 if higher_is_better else 0)
    assert re.match(r"test.en \(all\): fit 0\.\d{4}, baseline 0\.\d{4}", outcome.out)
    assert ("lower is better" in Path("history/report.html").read_text()) != higher_is_better
    assert attempt(*command, "--model", toy.stranger, "--tolerance", "fit=1").code == 0


def test_one_tolerance_is_refused_for_two_scales():
    command = "reevaluate", "--model", "m", "--src", "s", "--ref", "r", "--out", "history"
    metrics = "--metric", "bleu", "--metric", "comet:some/model"
    assert "--tolerance bleu=0.5" in refusal(*command, *metrics, "--tolerance", 0.5)
    assert "unknown metric 'ter'" in refusal(*command, "--tolerance", "ter=1")


def test_recomputing_keeps_the_baselines_translations(toy, reevaluate):
    reevaluate(toy.tuned)
    assert reevaluate(toy.tuned, "--recompute") == (0, True, 1)
    assert reevaluate(toy.tuned) == (0, False, 1)
    assert len(list(Path("history/translations").iterdir())) == 2


def test_a_refused_run_changes_no_baseline_and_no_users_file(toy, reevaluate):
    reevaluate(toy.tuned)
    (baseline,) = Path("history/baselines").iterdir()
    accepted, reference = baseline.read_text(), lines("test.de")
    write("test.de", *["这是一个没有空格的句子。"] * 40)
    options = "--tgt-lang", "src"
    assert reevaluate(toy.stranger, "--accept", *options)[0] == 2
    assert baseline.read_text() == accepted
    write("test.de", *reference[1:], "Ende")
    assert reevaluate(toy.tuned)[0] == 2
    write("test.de", *[""] * 40)
    assert reevaluate(toy.base)[:2] == (2, False)

    write("test.de", *reference)
    write("history/report.html", "my own notes")
    assert reevaluate(toy.tuned)[0] == 2 and lines("history/report.html") == ["my own notes"]
