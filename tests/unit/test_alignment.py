"""Misaligned texts are refused, and weak or merely different ones are not."""

import random
from unicodedata import normalize

import pytest

from paratune.corpus.references import AlignedReference
from paratune.errors import InputError
from paratune.evaluation.alignment import Run, misaligned_runs, require_aligned
from paratune.evaluation.mistakes import check_references
from paratune.warning import collect_warnings
from support import lines, refusal, write

NUMBERED = [f"{n} {n + 100} {n + 200}" for n in range(20)]


def reference(text, name="r"):
    return [AlignedReference(name, "all", [*range(len(text))], [text])]


def warnings(outputs, references=(), sources=None):
    with collect_warnings(kept := []):
        check_references(sources, outputs, references)
    return [each.message for each in kept]


def losing_line(text, line):
    return [*text[:line], *text[line + 1 :], ""]


@pytest.fixture(scope="module")
def news(data):
    """The source, two systems, and the standard and the paraphrased reference of 600 segments."""
    systems = sorted((data / "systems/wmt19").iterdir())[:2]
    source, standard = (data / f"wmt/txt/newstest2019-ende.{code}" for code in ("en", "de"))
    paths = source, *systems, standard, data / "paraphrased/wmt19-ende-wmtp.ref"
    return [lines(path)[:600] for path in paths]


@pytest.mark.parametrize("first", range(16))
def test_four_shifted_lines_are_found_wherever_they_stand_and_three_are_not(first):
    def with_early_lines(count):
        end = first + count
        return [*NUMBERED[:first], *NUMBERED[first + 1 : end + 1], *NUMBERED[end:]]

    assert misaligned_runs(with_early_lines(4), NUMBERED) == [Run(first, first + 3, 1)]
    assert not misaligned_runs(with_early_lines(3), NUMBERED)


def test_the_text_that_fits_no_other_is_named_with_its_lines(news):
    source, good, other, standard, paraphrased = news
    for outputs, references, sources, culprit in [
        ({"a": losing_line(other, 400), "b": good}, [], source, "a"),
        ({"a": losing_line(other, 400), "b": good, "c": standard}, [], None, "a"),
        ({"a": good, "b": losing_line(other, 400)}, reference(paraphrased), None, "b"),
        ({"a": good}, reference(losing_line(paraphrased, 400)), source, "the reference r"),
        ({}, reference(losing_line(standard, 400)), source, "the reference r"),
        ({"a": good}, reference(standard), losing_line(source, 400), "the source"),
    ]:
        expected = rf"Lines (39|40)\d to (59\d|600) of {culprit} seem to come one line too early"
        with pytest.raises(InputError, match=expected):
            require_aligned(outputs, references, sources)


def test_any_other_order_and_another_test_set_are_refused(data, news):
    _, good, _, standard, _ = news
    for text, problem in [
        (good[-37:] + good[:-37], "37 lines too late"),
        (sorted(good), "another order"),
        (good[::2] + good[1::2], "another order"),
        (lines(data / "wmt/txt/newstest2019-ende.de")[1000:1600], "another test set"),
    ]:
        with pytest.raises(InputError, match=problem):
            require_aligned({"a": standard}, reference(text))
    with pytest.raises(InputError, match="another order"):
        require_aligned({"a": good[:10][::-1]}, reference(standard[:10]))


def test_score_and_human_export_refuse_a_shifted_system(news):
    source, good, other, standard, _ = news
    systems = write("good", *good), write("bad", *losing_line(other, 400))
    study = "human", "export", *systems, "--src", write("src", *source), "--out", "study"
    for command in (study, ("score", *systems, "--ref", write("ref", *standard))):
        assert "of bad seem to come one line too early" in refusal(*command)


def test_a_few_shifted_lines_draw_one_warning(news):
    _, good, _, standard, _ = news
    (message,) = warnings({"a": losing_line(good, 580)}, reference(standard))
    assert "Lines 581 to 599" in message
    (message,) = warnings(
        {"a": good, "b": news[2]}, reference([*standard[:580], *standard[581:], "x"])
    )
    assert "of the reference r" in message


def test_a_weak_model_is_not_a_misaligned_one(news):
    source, good, _, standard, _ = (text[:150] for text in news)
    draw, words = random.Random(1), " ".join(good).split()
    weak = {
        "empty": [""] * 150,
        "stops halfway": good[:75] + [""] * 75,
        "few sentences": draw.choices(good[:20], k=150),
        "first words": [line[:12] for line in good],
        "loops": [f"{word} " * draw.randint(5, 40) for word in draw.choices(words, k=150)],
        "salad": [" ".join(draw.choices(words, k=draw.randint(3, 25))) for _ in good],
        "copies": source,
    }
    assert not warnings({"good": good} | weak, reference(standard), source)
    assert not warnings(weak)


def test_independent_references_and_other_scripts_pass(data, news):
    captions = data / "train/multi30k"
    source, output = (lines(captions / f"task1/val.{code}")[:200] for code in ("en", "de"))
    assert not warnings({"a": output}, reference(lines(captions / "task2/val.1.de")[:200]), source)
    for code in ("arb", "jpn", "kor", "tha", "zho-CN"):
        text = lines(data / f"ntrex/newstest2019-ref.{code}.txt")[:600]
        assert not warnings({}, reference(text), news[0])
        with pytest.raises(InputError, match="one line too early"):
            require_aligned({code: losing_line(text, 400)}, sources=news[0])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda line: normalize("NFD", line), "decomposed accents"),
        (lambda line: line.replace("en", "@@ en"), "split into subwords"),
        (lambda line: line * (len(line) % 2), "is blank in"),
    ],
)
def test_a_reference_that_would_give_a_wrong_score_is_refused(news, change, cause):
    with pytest.raises(InputError, match=cause):
        warnings({"a": news[1]}, reference([*map(change, news[3])]))


def test_what_may_be_meant_draws_a_warning(news):
    source, good, _, standard, _ = news
    (tokenised,) = warnings({"a": good}, reference([line[:-1] + " ." for line in standard]))
    (swapped,) = warnings({"a": good}, reference(source), standard)
    assert "r looks tokenised" in tokenised and "swapped?" in swapped


@pytest.mark.parametrize("size", [40, 100])
def test_a_short_text_is_refused_only_on_positive_evidence(data, news, size):
    source, good, _, standard, _ = (text[:size] for text in news)
    repeated = random.Random(1).choices(good[: size // 2], k=size)
    assert not warnings({"repeats": repeated}, reference(standard), source)
    english, captions = (
        lines(data / "train/multi30k" / f) for f in ("task1/val.en", "task2/val.1.de")
    )
    for start in range(0, 1000, 200):
        own = slice(start, start + size)
        assert len(warnings({}, reference(captions[own]), english[own])) <= 1


@pytest.mark.parametrize("offset", [1, 3])
def test_a_shifted_third_of_thirty_lines_is_refused(news, offset):
    _, good, _, standard, _ = (text[:30] for text in news)
    with pytest.raises(InputError, match=r"Lines 2. to (29|30) of . seem to come"):
        require_aligned({"a": good[:20] + [""] * offset + good[20:-offset], "b": standard})
