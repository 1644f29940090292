import codecs
import random
from decimal import Decimal

import pytest
from babel.numbers import format_compact_decimal, format_decimal

from paratune.corpus.nbest.candidates import Candidate, Entry
from paratune.engines.wrappers.checks import OutputChecks

SOURCE = "The ferry to the island leaves when the wind has dropped."


def flaws(source, text, languages=(), **known):
    return [flaw.name for flaw in OutputChecks(*languages).flaws(source, Candidate(text, **known))]


@pytest.mark.parametrize(
    ("source", "text", "expected"),
    [
        (SOURCE, "Die Fähre zur Insel legt ab, sobald der Wind nachlässt.", []),
        (SOURCE, "风一停，去岛上的渡轮就开。", []),
        ("风一停，去岛上的渡轮就开。", SOURCE, []),
        (SOURCE, " ", ["empty"]),
        (SOURCE, "...", ["empty"]),
        ("", "", []),
        ("***", "***", []),
        (None, "", ["empty"]),
        (None, "Ja.", []),
        (SOURCE, SOURCE, ["copied"]),
        (SOURCE, "the ferry to the island leaves, when the wind has dropped", ["copied"]),
        (f">>deu<< {SOURCE}", SOURCE, ["copied"]),
        (f"It rains. {SOURCE}", f"Es regnet. {SOURCE}", ["copied"]),
        ("风一停，去岛上的渡轮就开。", "风一停,去岛上的渡轮就开.", ["copied"]),
        ("เรือข้ามฟากจะออกเมื่อลมสงบ", "เรือข้ามฟากจะออกเมื่อลมสงบ", ["copied"]),
        ("Good morning!", "Good morning!", ["copied"]),
        ("New York", "New York", []),
        ("OK", "OK", []),
        (
            "https://example.org/a-long/path @some_one #news",
            "https://example.org/a-long/path @some_one #news",
            [],
        ),
        ("<b>{user_name}</b> %(count)d", "<b>{user_name}</b> %(count)d", []),
        (SOURCE, "Die Fähre zur Insel zur Insel zur Insel zur Insel legt ab.", ["looping"]),
        (SOURCE, "Die Fähre legt ab, ab, ab, ab, ab, ab, ab, ab, ab", ["looping"]),
        (SOURCE, "Die Fährenenenenenenenenenenenenenen legt ab.", ["looping"]),
        (SOURCE, "Die Fähre legt ab, sobald der Wind nachlässt. " * 2, ["looping"]),
        (SOURCE, "风一停，渡轮渡轮渡轮渡轮渡轮就开。", ["looping"]),
        ("No, no, no, no, no!", "Нет, нет, нет, нет, нет!", []),
        ("No, no, no!", "Nein, " * 30, ["looping"]),
        ("It is very, very big.", "Он очень, очень большой.", []),
        (SOURCE, "Die Fähre.", ["too_short"]),
        (SOURCE, "渡轮。", ["too_short"]),
        ("风一停，去岛上的渡轮就开。", "The ferry.", ["too_short"]),
        ("Thank you very much.", "Danke.", []),
    ],
)
def test_each_flaw_is_found_in_any_script_and_sound_lines_pass(source, text, expected):
    assert flaws(source, text) == expected


def test_a_copy_is_no_flaw_within_one_language():
    assert flaws(SOURCE, SOURCE, ("en-GB", "en-US")) == []


def test_a_sentence_that_the_decoder_lost_makes_its_paragraph_too_short():
    source, text = (
        f"It rains all day in the harbour. {SOURCE}",
        "Im Hafen regnet es den ganzen Tag. Ja.",
    )
    assert flaws(source, text) == []
    assert flaws(source, text, sentence_ends=(34, len(text))) == ["too_short"]


def is_vetoed(source, text):
    sound = codecs.encode(source, "rot13")
    assert not flaws(source, sound)
    return OutputChecks().avoided(Entry(source, [Candidate(text), Candidate(sound)]))[0]


@pytest.mark.parametrize(
    ("source", "kept", "garbled"),
    [
        ("12 cats", "zwölf Katzen", "21 Katzen"),
        ("1,234.50 euros", "1\u202f234,5 euros", "1 284,5 euros"),
        ("12,550 francs", "12’550 Franken", "15’250 Franken"),
        ("2.5 litres", "2,5 Liter", None),
        ("in 2019", "في ٢٠١٩", "في ٢٠١٨"),
        ("£2.85bn", "2.850 millones", "2.860 millones"),
        ("20.4 million", "2040万", "2050万"),
        ("142 million", "1억 4천 2백만", None),
        ("on 03/25/2021", "am 25.3.2021", "am 25. März 2012"),
        ("at 9 p.m. in 1,000 towns", "um 21:00 Uhr in tausend Städten", None),
    ],
)
def test_a_number_may_change_its_form_but_a_garbled_one_is_vetoed(source, kept, garbled):
    assert "changed_number" not in flaws(source, kept) + flaws(kept, source)
    assert not garbled or (
        "changed_number" in flaws(source, garbled) and is_vetoed(source, garbled)
    )


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("45 cats", "viele Katzen"),
        ("550 pounds", "250 kg"),
        ("95°F", "35 °C"),
        ("in 2019", "ปี ๒๕๖๒"),
        ("at 5.30pm", "um 17.30 Uhr"),
    ],
)
def test_a_number_that_may_have_been_converted_is_reported_but_not_vetoed(source, text):
    assert flaws(source, text) == ["changed_number"] and not is_vetoed(source, text)


@pytest.mark.parametrize("locale", ["de", "es", "fr", "ru", "hi", "bn", "ar_EG", "zh", "ko"])
def test_numbers_as_cldr_formats_them(locale):
    rng = random.Random(locale)
    for _ in range(40):
        digits, scale = rng.sample("123456789", 4), rng.randint(-2, 9)
        value, other = (Decimal("".join(digits[:2]) + last).scaleb(scale) for last in digits[2:])
        english = format_decimal(value, locale="en")
        for each in (value, other):
            forms = [
                format_decimal(each, locale=locale, numbering_system="default"),
                format_compact_decimal(each, format_type="long", locale=locale, fraction_digits=6),
            ]
            for text in forms:
                found = flaws(english, text, ("en", locale))
                assert found == ["changed_number"] * (each != value), (english, text)


def test_of_flawed_candidates_those_with_the_lightest_flaws_stay():
    source = f"At 45 knots: {SOURCE}"
    wrong = "Bei 54 Knoten: Die Fähre legt ab, sobald der Wind nachlässt."
    entry = Entry(source, [Candidate(text) for text in ("", source, wrong, f"{wrong}!")])
    assert OutputChecks().avoided(entry) == [True, True, False, False]


def test_no_text_breaks_the_checks():
    rng = random.Random(1)
    pieces = [
        *"0019 .,:'٣万億千천만-",
        "9" * 40,
        "million",
        "pm",
        "a",
        "\ud800",
        "İ",
        "零",
        "<",
        "²",
    ]
    for _ in range(300):
        source, text = ("".join(rng.choices(pieces, k=rng.randrange(30))) for _ in range(2))
        assert len(set(found := flaws(source, text))) == len(found)
        assert not {"changed_number", "too_short", "looping"} & set(flaws(text, text))
