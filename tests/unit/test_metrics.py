"""sacreBLEU is the oracle."""

import random

import pytest
from sacrebleu.metrics import BLEU, CHRF, TER
from sacrebleu.significance import PairedTest

from paratune import compare
from paratune.metrics.metric import Metric
from paratune.metrics.table import MetricOptions
from support import attempt, refusal, write

WORDS = [
    "a",
    "A",
    "b",
    "der",
    "Maß",
    "3.5",
    "x-y",
    ",",
    "&amp;",
    "„so“",
    "",
]
UNSPACED = ["猫が", "好き", "中文。", "고양이를"]


def texts(generator, count=25, words=WORDS):
    return [" ".join(generator.choices(words, k=generator.randrange(12))) for _ in range(count)]


CASES = [
    *(("bleu", MetricOptions(name), lambda n=name: BLEU(tokenize=n))
      for name in ("13a", "intl", "zh", "ja-mecab", "char", "none")),
    ("bleu", MetricOptions(lowercase=True), lambda: BLEU(lowercase=True)),
    ("bleu", MetricOptions(language="zh"), lambda: BLEU(trg_lang="zh")),
    ("bleu", MetricOptions(language="ja"), lambda: BLEU(trg_lang="ja")),
    ("bleu", MetricOptions(language="ko"), lambda: BLEU(trg_lang="ko")),
    ("chrf", MetricOptions(), CHRF),
    ("chrf", MetricOptions(lowercase=True), lambda: CHRF(lowercase=True)),
    ("ter", MetricOptions(), TER),
    ("ter", MetricOptions(language="de"), TER),
    ("ter", MetricOptions(language="cmn"), lambda: TER(normalized=True, asian_support=True)),
]  # fmt: skip


@pytest.mark.parametrize(("name", "options", "make_oracle"), CASES)
def test_scores_and_signatures_equal_sacrebleus(name, options, make_oracle):
    for seed in range(18):
        generator, size = random.Random(seed), (1, 3, 25)[seed // 6]
        words = WORDS + UNSPACED * bool(options.tokenise or options.language or name == "chrf")
        hypotheses = texts(generator, size, words)
        references = [texts(generator, size, words) for _ in range(1 + seed % 3)]
        metric, oracle = options.build(name), make_oracle()
        found = metric.score(metric.statistics(hypotheses, references).sum(0))
        assert found == pytest.approx(oracle.corpus_score(hypotheses, references).score, abs=1e-9)
        assert metric.signature(len(references)) == str(oracle.get_signature())


def disturbed(generator, words, vocabulary):
    words = list(words)
    for _ in range(generator.randrange(5)):
        start, target = (generator.randrange(len(words) + 1) for _ in range(2))
        phrase = words[start : start + generator.randrange(12)]
        del words[start : start + len(phrase)]
        words[target:target] = generator.choice([phrase, phrase, generator.choices(vocabulary)])
    return words


def test_ter_equals_sacrebleus_where_its_search_reaches_its_bounds():
    """Long and unequal texts leave the band, and repetitive ones use up the moves to try."""
    generator, ter = random.Random(1), MetricOptions().build("ter")
    for length, size in [(8, 3)] * 60 + [(20, 9)] * 20 + [(70, 90)] * 6 + [(40, 4), (130, 300)]:
        vocabulary = list(map(str, range(size)))
        reference = generator.choices(vocabulary, k=length)
        changed = disturbed(generator, reference, vocabulary)
        for pair in ((changed, reference), (changed[-2:], reference), (reference, changed[:9])):
            hypothesis, known = map(" ".join, pair)
            expected = TER().sentence_score(hypothesis, [known]).num_edits
            assert ter.statistics([hypothesis], [[known]])[0, 0] == expected


@pytest.mark.parametrize(
    ("language", "tokeniser"),
    {
        **dict.fromkeys(["zh", "zho_Hans", "zh-TW", "cmn", "yue", "Chinese"], "zh"),
        **dict.fromkeys(["jpn", "ja_JP", "Japanese"], "ja-mecab"),
        **dict.fromkeys(["ko", "kor_Hang"], "ko-mecab"),
        **dict.fromkeys(["th", "khm_Khmr", "lo", "my", "bo"], "char"),
        **dict.fromkeys(["de", "ar", "hi", "trg"], "13a"),
    }.items(),
)
def test_the_tokeniser_follows_the_language_in_any_spelling(language, tokeniser):
    assert f"tok:{tokeniser}" in MetricOptions(language=language).build("bleu").signature(1)


@pytest.mark.parametrize("name", ["bleu", "ter"])
@pytest.mark.parametrize("line", ["请在 Settings 里打开自动更新。", "วันนี้อากาศดีมาก"])
def test_text_without_spaces_is_never_cut_at_spaces_in_silence(name, line):
    write("text", line)
    scoring = "score", "text", "--ref", "text", "--metric", name
    assert "--tgt-lang" in refusal(*scoring)
    for options in (("--tokenize", "13a"), ("--tgt-lang", "de")):
        assert attempt(*scoring, *options).err.count("without spaces") == 1


def test_ter_counts_characters_in_thai():
    ter = MetricOptions(language="th").build("ter")
    assert ter.statistics(["แมวดำ"], [["แมว ขาว"]]).tolist() == [[3, 6]]
    assert "tok:char" in ter.signature(1)


def test_consensus_by_any_metric_equals_the_quick_one_of_chrf():
    generator, chrf = random.Random(1), MetricOptions().build("chrf")
    lists = [texts(generator, size) for size in (2, 3, 7)]
    assert Metric.agreement(chrf, lists) == pytest.approx(chrf.agreement(lists))


def test_tokenising_word_by_word_equals_13a_on_any_text():
    generator, signs = random.Random(1), [*"aZ7ß²„“  .,-&;:'\"()\t\xa0\n", "&amp;", "<skipped>"]
    lines = ["".join(generator.choices(signs, k=generator.randrange(14))) for _ in range(5000)]
    tokenise = BLEU().tokenizer
    expected = [tokenise(line.rstrip()).split() for line in lines]
    assert MetricOptions().build("bleu").tokens(lines) == expected


def test_one_comparison_has_sacrebleus_p_value_and_intervals():
    generator = random.Random(1)
    reference = texts(generator, 200)
    systems = {
        name: [line if generator.random() < share else "a b der" for line in reference]
        for name, share in (("a", 0.5), ("b", 0.56))
    }
    found = compare(systems, {"r": [reference]}, baseline="a")

    def oracle(test):
        return PairedTest([*systems.items()], {"BLEU": BLEU()}, [reference], test)()[1]["BLEU"]

    assert 0.001 < found.comparisons[0].p_value == pytest.approx(oracle("ar")[1].p_value)
    low, high = found.scores[0].interval
    assert (high - low) / 2 == pytest.approx(oracle("bs")[0].ci, abs=1e-3)


def test_the_bleu_of_one_segment_equals_sentence_bleu():
    generator, bleu = random.Random(1), MetricOptions().build("bleu")
    hypotheses, references = ([*texts(generator, 200), "a b"] for _ in range(2))
    oracle = BLEU(effective_order=True)
    pairs = zip(hypotheses, references, strict=True)
    expected = [oracle.sentence_score(own, [other]).score for own, other in pairs]
    assert bleu.score_each(bleu.statistics(hypotheses, [references])) == pytest.approx(expected)


def test_consensus_in_blocks_equals_sacrebleu_against_the_other_candidates(monkeypatch):
    monkeypatch.setattr("paratune.metrics.metric._PAIRS_AT_ONCE", 15)
    candidates = texts(random.Random(1), 7, WORDS[:3])
    expected = [
        BLEU().corpus_score([own] * 6, [candidates[:n] + candidates[n + 1 :]]).score
        for n, own in enumerate(candidates)
    ]
    assert MetricOptions().build("bleu").agreement([candidates]) == pytest.approx(expected)
