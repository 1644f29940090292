import pytest

from paratune.errors import InputError
from paratune.text.languages import (
    Languages,
    best_match,
    is_language,
    language_name,
    primary_language,
)
from paratune.text.words import unspaced_share

SPELLINGS = {
    "de": ["de", "DE", "deu", "ger", "deu_Latn", "de-AT", "de_AT", "German", "Deutsch", "de-1996"],
    "no": ["nb", "no", "nob_Latn", "nb-NO", "Norwegian", "Norwegian Bokmål"],
    "zh": ["cmn", "zho_Hans", "cmn_Hant", "zh-TW", "Chinese (Traditional)", "中文", "Mandarin"],
    "he": ["iw", "heb_Hebr"],
    "ar": ["arb_Arab", "ar_AR"],
    "pt": ["pt-BR", "Brazilian Portuguese", "Portuguese (Brazil)"],
    "sr": ["sr-Latn", "srp_Cyrl", "sr@latin", "sr_RS.UTF-8"],
    "ca": ["ca_ES@valencia"],
    "en": ["en_XX", "English (US)"],
    "th": ["Thai"],
}


@pytest.mark.parametrize("code", SPELLINGS)
def test_every_spelling_resolves(code):
    assert {primary_language(spelling) for spelling in SPELLINGS[code]} == {code}
    assert all(map(is_language, SPELLINGS[code]))


@pytest.mark.parametrize(
    "word",
    ["src", "trg", "xx", "text", "source", "key", "label", "und", "", "no-one", "German cars sell"],
)
def test_other_words_are_no_languages(word):
    assert not is_language(word)
    assert best_match("de", [word]) is None
    assert best_match(word, ["sc", "de", word.upper()]) == word.upper()


@pytest.mark.parametrize(
    ("wanted", "offered", "best"),
    [
        ("de-AT", ["de-DE", "de", "de_at"], "de_at"),
        ("de-AT", ["de-DE", "deu"], "deu"),
        ("de-AT", ["en", "de-CH"], "de-CH"),
        ("de", ["de-AT", "de-DE"], "de-DE"),
        ("de", ["de-DE", "German"], "German"),
        ("de", ["id", "text", "de_comment", "de-DE"], "de-DE"),
        ("zh-TW", ["zh", "zho_Hans", "zho_Hant"], "zho_Hant"),
        ("zh", ["zho_Hant", "zho_Hans"], "zho_Hans"),
        ("zh-Hant", ["zh-CN"], None),
        ("zh-Hant", ["zh"], "zh"),
        ("sr-Latn", ["sr_RS", "sr_RS@latin"], "sr_RS@latin"),
        ("ko-KR", ["kor_Hang"], "kor_Hang"),
        ("nb", ["nn", "no"], "no"),
        ("nb", ["no", "nb"], "nb"),
        ("nn", ["nb"], None),
    ],
)
def test_the_best_match(wanted, offered, best):
    assert best_match(wanted, offered) == best


@pytest.mark.parametrize(
    "pair",
    ["en-US en-GB", "zh-Hans zh-Hant", "nb nn", "src trg", "xx yy", "de de_para", "en Français"],
)
def test_a_pair_keeps_its_spelling_and_direction(pair):
    languages = Languages(*pair.split())
    assert str(languages) == pair.replace(" ", "-")
    assert languages.matches(languages)
    assert not languages.matches(languages.reversed())


def test_pairs_match_in_any_spelling():
    assert Languages("en", "de").matches(Languages("eng_Latn", "de-AT"))
    assert not Languages("en", "de").matches(Languages("en", "nl"))


@pytest.mark.parametrize("pair", ["de deu", "German deu_Latn", "nb no", "zh cmn", "en ../de"])
def test_one_language_twice_or_a_path_is_refused(pair):
    with pytest.raises(InputError, match="language"):
        Languages(*pair.split())


def test_english_names():
    names = [language_name(code) for code in ("deu_Latn", "de-AT", "Français", "src", "xx")]
    assert names == ["German", "German (Austria)", "French", "src", "xx"]


def test_the_share_of_unspaced_letters():
    assert [unspaced_share(text) for text in ("", "Grüße 1", "你好, ok!", "สวัสดี")] == [0, 0, 0.5, 1]
