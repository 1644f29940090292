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


@pytest.mark.parametrize(
    ("source", "language", "kept", "changed"),
    [
        ("12 cats", "de", "zwölf Katzen", "21 Katzen"),
        ("45 cats", "de", "45 Katzen", "viele Katzen"),
        ("five cats", "de", "5 Katzen", "5.274 Katzen"),
        ("1,234.50 euros", "fr", "1\u202f234,5 euros", "12 345 euros"),
        ("12,500 francs", "de-CH", "12’500 Franken", "12’050 Franken"),
        ("2.5 litres", "de", "2,5 Liter", "25 Liter"),
        ("2.5 litres", "de", "2.5 Liter", "5,2 Liter"),
        ("1,500 men", "de", "1,500 Mann", "1,5 Mann"),
        ("a 550-pound pig", "de", "ein Schwein von 250 kg", "ein Schwein von 350 kg"),
        ("at 95°F", "fr", "à 35 °C", "à 59 °C"),
        ("1,000 men", "de", "tausend Mann", "100 Mann"),
        ("in 2019", "ar", "في ٢٠١٩", "في ٢٠١٨"),
        ("in 2019", "zh", "二〇一九年", "二〇一八年"),
        ("in 2019", "th", "ปี ๒๕๖๒", "ปี 1919"),
        ("350 men", "zh", "三百五十人", "３０５人"),
        ("$3 billion", "de", "3 Mrd. Dollar", "3 Billionen Dollar"),
        ("£2.8bn", "es", "2.800 millones", "2,8 millones"),
        ("20.4 million", "zh", "2040万", "204万"),
        ("142 million", "ko", "1억 4천 2백만", "1억 4천 3백만"),
        ("1.5 million", "hi", "15 लाख", "1.5 लाख"),
        ("25 or 35 million", "ja", "2500万か3500万", "2600万か3500万"),
        ("at 3:30 pm", "fr", "à 15h30", "à 16h30"),
        ("at 9 p.m.", "de", "um 21:00 Uhr", "um 22:00 Uhr"),
        ("on 25 March 2021", "zh", "2021年3月25日", "2021年3月26日"),
        ("on 03/25/2021", "de", "am 25.3.2021", "am 25.3.2012"),
        ("the 1990s", "de", "die 90er", "die 80er"),
        ("an mp3 of 25 songs", "de", "eine Datei mit 25 Liedern", "ein mp3 mit 26 Liedern"),
        ("COVID-19", "zh", "新冠", "新冠91"),
    ],
)
def test_a_number_may_change_its_form_but_not_its_value(source, language, kept, changed):
    assert "changed_number" not in flaws(source, kept, ("en", language))
    assert "changed_number" not in flaws(kept, source, (language, "en"))
    assert "changed_number" not in flaws(source, kept)
    assert "changed_number" in flaws(source, changed, ("en", language))


@pytest.mark.parametrize("locale", ["de", "es", "fr", "ru", "hi", "bn", "ar_EG", "zh", "ko"])
def test_numbers_as_cldr_formats_them(locale):
    rng = random.Random(locale)
    for _ in range(40):
        value = Decimal(rng.randrange(101, 990)).scaleb(rng.randint(-2, 9))
        other = value + Decimal(rng.randint(1, 9)).scaleb(value.as_tuple().exponent)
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
