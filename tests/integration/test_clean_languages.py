"""`clean` keeps good text in any language and in capitals, and still drops the wrong language."""

import pytest

from paratune.cleaning.langid import LangidModel, LanguageCheck
from paratune.cleaning.task import judge_pairs
from paratune.text.languages import Languages
from support import dropped, lines, manifest, paratune, write

NTREX = ["arb", "bos", "deu", "fas", "hrv", "jpn", "kor", "msa", "nob", "tha", "zho-CN"]
ENGLISH = [
    "The shop opens at nine in the morning.",
    "My brother has lived by the sea for ten years.",
    "We postponed the meeting until Friday.",
    "The police closed the bridge after the storm.",
]
TRANSLATIONS = {
    "bos_Latn": [
        "Prodavnica se otvara u devet sati ujutro.",
        "Moj brat već deset godina živi na moru.",
        "Odgodili smo sastanak do petka.",
        "Policija je zatvorila most nakon oluje.",
    ],
    "Malay": [
        "Kedai itu dibuka pada pukul sembilan pagi.",
        "Abang saya sudah sepuluh tahun tinggal di tepi laut.",
        "Kami menangguhkan mesyuarat hingga hari Jumaat.",
        "Polis menutup jambatan selepas ribut itu.",
    ],
    "nb-NO": [
        "Butikken åpner klokken ni om morgenen.",
        "Broren min har bodd ved havet i ti år.",
        "Vi utsatte møtet til fredag.",
        "Politiet stengte broen etter stormen.",
    ],
    "cmn": [
        "商店早上九点开门。",
        "我哥哥在海边住了十年。",
        "我们把会议推迟到周五。",
        "警方在风暴后封锁了大桥。",
    ],
}


@pytest.fixture
def identifier(data):
    return data / "models/lid.176.ftz"


@pytest.fixture
def reasons(identifier):
    def judge(pairs, target, threshold=0.0):
        check = LanguageCheck(LangidModel(str(identifier)), threshold=threshold)
        verdicts = judge_pairs(pairs, Languages("en", target), language_check=check)
        return [verdict.reason for verdict in verdicts]

    return judge


def ntrex(data, language):
    names = "src.eng", "src.eng" if language == "eng" else f"ref.{language}"
    return list(zip(*(lines(data / f"ntrex/newstest2019-{n}.txt") for n in names), strict=True))


def in_capitals(pairs):
    return [(source.upper(), target.upper()) for source, target in pairs]


@pytest.mark.parametrize("case", [list, in_capitals])
@pytest.mark.parametrize("language", NTREX)
def test_news_is_kept_and_unrelated_languages_are_dropped(data, reasons, language, case):
    good = ntrex(data, language)
    unrelated = [
        other for other in NTREX if other != language and {other, language} != {"bos", "hrv"}
    ]
    planted = [pair for other in unrelated for pair in ntrex(data, other)[100::500]]
    found = reasons(case(good + planted), language)
    assert found[: len(good)].count(None) >= 0.96 * len(good)
    assert found[len(good) :].count("language") >= 0.9 * len(planted)


@pytest.mark.parametrize(
    ("language", "other"),
    [("jpn", "zho-CN"), ("zho-CN", "jpn"), ("arb", "fas"), ("bos", "msa"), ("nob", "deu")],
)
def test_one_language_in_the_same_script_is_dropped_at_two_percent(data, reasons, language, other):
    planted = ntrex(data, other)[::48]
    found = reasons(planted + ntrex(data, language), language)
    assert found[: len(planted)].count("language") >= 0.9 * len(planted)


@pytest.mark.parametrize("language", TRANSLATIONS)
def test_a_tiny_corpus_is_kept_in_any_spelling_and_case(identifier, language):
    good = list(zip(ENGLISH, TRANSLATIONS[language], strict=True))
    french = "The weather is very nice today.", "Il fait très beau aujourd'hui."
    write("a.tsv", *map("\t".join, [*good, *in_capitals(good), french]))
    languages = "--src-lang", "eng_Latn", "--tgt-lang", language
    paratune("clean", "--data", "a.tsv", *languages, "--langid-model", identifier, "--out", "out")
    assert [(row["reason"], row["line"]) for row in dropped("out")] == [("language", "9")]


def test_a_text_that_is_all_in_a_related_language_is_dropped(data, reasons):
    found = reasons(ntrex(data, "nob")[:400], "da")
    assert found.count("language") > 200


def test_a_threshold_asks_for_the_language_itself(data, reasons):
    bosnian = ntrex(data, "bos")[:200]
    assert reasons(bosnian, "bs").count(None) > 190
    assert reasons(bosnian, "bs", threshold=0.5).count(None) < 20


def test_the_macrolanguage_stands_in_for_one_that_the_identifier_lacks(data, reasons):
    assert reasons(ntrex(data, "arb")[:5] + ntrex(data, "tha")[:1], "ary") == [None] * 5 + [
        "language"
    ]


def test_shards_agree_on_which_relatives_count(data, identifier):
    write(
        "a.tsv",
        *(
            f"{s.strip()}\t{t.strip()}"
            for s, t in ntrex(data, "bos")[:300] + ntrex(data, "msa")[:6]
        ),
    )
    command = "clean", "--data", "a.tsv", "--src-lang", "en", "--tgt-lang", "bs"
    paratune(*command, "--langid-model", identifier, "--out", "whole")
    paratune(*command, "--langid-model", identifier, "--shards", 12, "--out", "sharded")
    assert 6 <= manifest("whole")["counts"]["dropped"]["language"] < 15
    assert manifest("sharded")["files"] == manifest("whole")["files"]


@pytest.mark.parametrize("language", NTREX)
def test_backtranslations_ratio_suits_the_language(data, language):
    """Korean has three words for four English ones, so a fixed ratio would drop many pairs."""
    verdicts = judge_pairs(
        ntrex(data, language)[:500],
        Languages("en", language),
        language_check=None,
        filters=("ratio=0.5,1.5",),
    )
    assert sum(verdict.reason == "ratio" for verdict in verdicts) < 30
