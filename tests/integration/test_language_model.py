import random
import shutil

import kenlm
import pytest

from paratune.reranking.lm.language_model import LanguageModel
from support import attempt, lines, manifest, missing, paratune, refusal, write


def ngrams(folder):
    rows = [line.split("\t") for line in lines(f"{folder}/lm.arpa") if "\t" in line]
    values = {(row[1], "backoff"): float(row[2]) for row in rows if len(row) == 3}
    return values | {(row[1], "logprob"): float(row[0]) for row in rows}


def assert_estimators_agree(*options):
    if not shutil.which("lmplz"):
        missing("lmplz is not on PATH (make lmplz)")
    paratune("lm", *options, "--memory", "100M", "--out", "auto")
    paratune("lm", *options, "--estimator", "embedded", "--out", "embedded")
    assert manifest("auto")["counts"]["estimator"] == "lmplz"
    expected, found = ngrams("auto"), ngrams("embedded")
    assert found.keys() == expected.keys()
    assert max(abs(found[key] - expected[key]) for key in expected) < 1e-4


@pytest.mark.parametrize("order", [2, pytest.param(5, marks=pytest.mark.long)])
def test_embedded_estimator_agrees_with_lmplz_on_real_text(data, order):
    assert_estimators_agree("--text", data / "wmt/txt/newstest2017-ende.de", "--order", order)


def test_they_agree_on_subwords_where_the_discounts_fall_back(toy):
    assert_estimators_agree("--text", toy.data / "mono.de", "--vocab", toy.vocab, "--order", 3)


def test_they_agree_on_text_that_looks_like_markers():
    assert_estimators_agree(
        "--text", write("a", "<s> a </s>", "", "<unk>\tb\0c", "a"), "--order", 3
    )


@pytest.mark.parametrize("order", [2, 4])
def test_they_agree_where_the_last_new_word_recurs_after_the_same_words(order):
    generator, words = random.Random(1), [f"w{rank}" for rank in range(60)]
    chances = [1 / (rank + 1) for rank in range(60)]
    sentences = [" ".join(generator.choices(words, chances, k=4)) for _ in range(50)]
    text = write("text", *sentences, *["w1 w0 last"] * 3)
    assert_estimators_agree("--text", text, "--order", order)


def test_probabilities_sum_to_one(toy):
    paratune("lm", "--text", toy.data / "mono.de", "--estimator", "embedded", "--out", "lm")
    model, context = kenlm.Model("lm/lm.arpa"), "Heute hat der"
    words = {gram for gram, _ in ngrams("lm") if " " not in gram} - {"<s>"}
    last = [list(model.full_scores(f"{context} {word}", eos=False))[-1][0] for word in words]
    assert sum(10**logprob for logprob in last) == pytest.approx(1, abs=1e-4)


def test_empty_text_is_refused():
    assert "a is empty" in refusal("lm", "--text", write("a", " "), "--out", "lm")


def test_a_binary_model_scores_as_its_text_does_and_pruning_shrinks_it(toy):
    if not shutil.which("build_binary"):
        missing("build_binary is not on PATH (make lmplz)")
    command = "lm", "--text", toy.data / "mono.de", "--memory", "100M"
    paratune(*command, "--out", "whole")
    paratune(*command, "--prune", 1, "--out", "pruned")
    paratune(*command, "--prune", 1, "--binary", "--out", "binary")
    assert len(ngrams("pruned")) < len(ngrams("whole")) / 2
    texts = lines(toy.data / "dev-ende.de")
    assert LanguageModel("binary").load().logprobs(texts) == pytest.approx(
        LanguageModel("pruned").load().logprobs(texts)
    )


def test_a_line_that_grows_past_the_limit_when_it_is_tokenised():
    line = ("(" + "a" * 97 + ")") * 99_999
    paratune("lm", "--text", write("text", line), "--estimator", "embedded", "--out", "lm")
    assert ("( " + "a" * 97 + " )", "logprob") in ngrams("lm")


def test_a_foreign_model_on_a_script_without_spaces_is_warned_of():
    paratune("lm", "--text", write("text", "今天天气很好。"), "--order", 2, "--out", "lm")
    features = "rerank", "features", "--nbest", write("list", "0 ||| 天气很好。 ||| x= 1 ||| 1")
    assert "split at spaces" not in attempt(*features, "--lm", "lm", "--out", "own").err
    assert "split at spaces" in attempt(*features, "--lm", "lm/lm.arpa", "--out", "foreign").err


def test_dev_and_test_sentences_are_left_out_and_counted():
    write("dev.en", "The mole digs.", "It rains. It pours.")
    write("dev.de", "Der Maulwurf gräbt.", "Es regnet. Es gießt.")
    text = "Der Hund bellt. Der Maulwurf gräbt !", "Es regnet. Es gießt.", "Die Eule ruft."
    command = "lm", "--text", write("mono", *text), "--paragraphs", "--lang", "de", "--order", 2
    command += "--exclude", "dev", "--exclude-text", write("second", "Die Eule ruft")
    assert "--src-lang" in refusal(*command, "--out", "lm")
    paratune(*command, "--src-lang", "en", "--tgt-lang", "de", "--out", "lm")
    assert (manifest("lm")["counts"]["sentences"], manifest("lm")["counts"]["held_out"]) == (1, 3)
    words = {gram for gram, _ in ngrams("lm")}
    assert "Hund" in words and not words & {"Maulwurf", "regnet", "Eule"}
    only = "lm", "--text", "second", "--exclude-text", "second", "--out", "none"
    assert "only excluded sentences" in refusal(*only)
