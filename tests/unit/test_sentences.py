import random

import pytest

from paratune.corpus.nbest.candidates import Candidate, align, sentence_pairs
from paratune.text.sentences import sentence_separator, split_sentences


@pytest.mark.parametrize(
    ("language", "marked"),
    [
        ("en", "Dr. Moss paid $3.50 at 5 p.m. on Main St. today.| Why?| Nobody knows!"),
        ("en", 'She said: "Stop. Now."| We did.| (It was late.)| See example.org for more.'),
        ("en", "1. Open the lid.| J. R. Smith helps."),
        ("en", "it was late.| we went home."),
        ("de", "Am 3. Mai kam z. B. Prof. Berg.| „Wirklich?“, fragte sie.| Ja."),
        ("fr", "Il dit : « Viens. »| Pourquoi\u00a0?| Parce que."),
        ("zh", "下雨了。|他说：“走吧。”|3个人走了！"),
        ("ja", "雨だ。|「行こう。」と彼は言った。"),
        ("hi", "बारिश हो रही है।| हम घर पर हैं।"),
        ("ar", "هل أنت بخير؟| نعم، أنا بخير."),
        ("km", "ភ្លៀងធ្លាក់។| យើងនៅផ្ទះ។"),
        (None, "下雨了。|我们在家。"),
        ("own-label", "It rains.| We stay."),
    ],
)
def test_sentences_end_where_a_reader_ends_them(language, marked):
    expected = [sentence.strip() for sentence in marked.split("|")]
    assert split_sentences(marked.replace("|", ""), language) == expected


def test_splitting_loses_nothing_but_spaces():
    rng = random.Random(1)
    pieces = [*'.?!。"“”()«» \t\u00a0…1\0', "Word", "word", "Mr.", "好", "😀", "İ", ". A", "\r"]
    for _ in range(2000):
        text = "".join(rng.choices(pieces, k=rng.randrange(25)))
        sentences = split_sentences(text, rng.choice(["en", "de", "zh", None]))
        assert "".join("".join(sentences).split()) == "".join(text.split())
        assert sentences == [text] or all(any(map(str.isalpha, each)) for each in sentences)


@pytest.mark.parametrize(
    ("language", "gap"), [("ja", ""), ("yue", ""), ("zho_Hant", ""), ("th", " "), ("ko", " ")]
)
def test_the_target_language_decides_what_joins_sentences(language, gap):
    assert sentence_separator(["OK"], language) == gap


def test_a_translation_that_merges_sentences_is_aligned_with_them():
    sources = [
        "It rains.",
        "We stay in.",
        "Tomorrow we walk to the lighthouse at the end of the bay.",
    ]
    merged, last = "Es regnet, wir bleiben.", "Morgen wandern wir zum Leuchtturm am Ende der Bucht."
    assert sentence_pairs(sources, Candidate(f"{merged} {last}"), "de") == [
        ("It rains. We stay in.", merged),
        (sources[2], last),
    ]


def test_an_alignment_holds_each_sentence_once_and_in_order():
    rng = random.Random(1)
    for _ in range(40):
        sides = [[rng.randrange(99) for _ in range(rng.choice([1, 2, 5, 70]))] for _ in range(2)]
        for side, spans in zip(sides, zip(*align(*sides), strict=True), strict=True):
            assert [length for span in spans for length in side[span]] == side
