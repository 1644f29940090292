"""transformers itself is the oracle. Only T5 and GPT-2 have real weights here."""

import json
import math
from pathlib import Path

import pytest
import torch
import transformers

from paratune.engines.huggingface.network import CausalScorer
from paratune.engines.loading import open_codec, open_scorer
from paratune.engines.models import Model
from paratune.engines.protocols import Runtime
from paratune.text.languages import Languages
from published_models import (
    m2m100,
    madlad,
    mbart50,
    nllb,
    opus_mt,
    opus_mt_separate,
    oracle_logprob,
)
from support import (
    EN_DE,
    attempt,
    lines,
    manifest,
    missing,
    paratune,
    records,
    refusal,
    write,
    write_corpus,
)

T5, GPT2 = "google-t5/t5-small", "distilbert/distilgpt2"
PAIRS = [("The man sees a car.", "Der Mann sieht ein Auto."), ("A woman buys books.", "Eine Frau.")]
ENGINES = "torch", "ctranslate2"
SPELLINGS = [("English", "Deutsch"), ("eng_Latn", "de-AT")]


@pytest.fixture(scope="module", autouse=True)
def _hub():
    try:
        transformers.AutoConfig.from_pretrained(T5)
    except OSError:
        missing("the Hugging Face hub cannot be reached")


def t5():
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(T5)
    return model, transformers.AutoTokenizer.from_pretrained(T5), "translate English to German: "


@pytest.fixture(
    scope="module",
    params=[
        *(opus_mt, opus_mt_separate, m2m100, nllb, mbart50, madlad),
        pytest.param(t5, marks=pytest.mark.long),
    ],
)
def family(request, tmp_path_factory):
    if request.param is t5:
        return f"hf:{T5}", *t5()
    folder = tmp_path_factory.mktemp("model")
    return f"hf:{folder}", *request.param(folder)


def test_scores_and_translations_equal_transformers_own(family):
    name, model, tokenizer, prefix = family
    expected = [oracle_logprob(model, tokenizer, prefix + s, t) for s, t in PAIRS]
    batch = tokenizer(prefix + PAIRS[0][0], return_tensors="pt")
    language = tokenizer(text_target="a")["input_ids"][0] if not prefix else None
    generated = model.generate(
        **batch, num_beams=1, max_new_tokens=8, min_new_tokens=2, forced_bos_token_id=language,
        forced_eos_token_id=None, max_length=None, early_stopping=False,
    )  # fmt: skip
    ids = generated[0, 1 if prefix else 2 :].tolist()
    table = getattr(tokenizer, "target_encoder", None)  # The tokeniser would mix up the two sides.
    pieces = [list(table)[i] for i in ids] if table else tokenizer.convert_ids_to_tokens(ids)
    beginning = "".join(pieces).removesuffix("</s>").replace("▁", " ").strip()
    for engine in ENGINES:
        scorer = open_scorer(Model(name), Runtime(engine), Languages("en", "de"))
        assert [f.logprob for f in scorer.score(PAIRS)] == pytest.approx(expected, abs=2e-3), engine
        options = "--input", write("in", PAIRS[0][0], ""), "--beam", 1, "--engine", engine
        first, empty = paratune("decode", "--model", name, *EN_DE, *options).splitlines()
        assert beginning and first.startswith(beginning) and not empty, engine


def test_a_tree_of_candidates_scores_like_each_alone(family):
    name, model, tokenizer, prefix = family
    targets = "Der Mann sieht ein Auto.", "Der Mann sieht.", "Der Mann", "Eine Frau sieht ein Auto."
    pairs = [(PAIRS[0][0], target) for target in targets] + PAIRS[1:]
    expected = [oracle_logprob(model, tokenizer, prefix + s, t) for s, t in pairs]
    scorer = open_scorer(Model(name), Runtime("torch"), Languages("en", "de"))
    assert [found.logprob for found in scorer.score(pairs)] == pytest.approx(expected, abs=1e-3)


def test_fine_tuning_and_then_selecting_with_both_models(family):
    name, trusted = family[0], write_corpus("trusted", PAIRS[1:])
    options = "--data", trusted, *EN_DE, "--epochs", 4, "--learning-rate", 0.001, "--warmup", 0
    paratune("finetune", "--model", name, *options, "--dropout", 0, "--out", "tuned")
    assert not [file for file in manifest("tuned")["files"] if file.endswith((".bin", ".pt"))]
    models = "--base-model", name, "--tuned-model", "tuned", "--keep", 0.5
    paratune(
        "clean", "--data", write_corpus("in", PAIRS), *EN_DE, "--no-langid", *models, "--out", "out"
    )
    assert lines("out/corpus.de") == [PAIRS[1][1]]
    ours, theirs = (open_scorer(Model("tuned"), Runtime(e)).score(PAIRS) for e in ENGINES)
    assert [f.logprob for f in ours] == pytest.approx([f.logprob for f in theirs], abs=2e-3)


@pytest.mark.parametrize("engine", ["torch", "ctranslate2"])
@pytest.mark.long
def test_t5s_n_best_lists_carry_its_scores(engine):
    options = "--input", write("in", PAIRS[0][0]), "--nbest", 5, "--engine", engine, "--out", "list"
    paratune("decode", "--model", f"hf:{T5}", *EN_DE, *options)
    paratune("rerank", "features", "--nbest", "list", "--forward", f"t5=hf:{T5}", "--out", "out")
    candidates = records("out/nbest.jsonl")[0]["candidates"]
    assert candidates[0]["text"] == PAIRS[0][1] and len(candidates) == 5
    for features in (candidate["features"] for candidate in candidates):
        assert features["t5"] == pytest.approx(features["logprob"], abs=0.01)


@pytest.mark.long
def test_models_with_different_vocabularies_mix_as_features(toy):
    texts = ["The man sees a car.", "car a sees man The."]
    entry = {"source": PAIRS[0][1], "candidates": [{"text": text} for text in texts]}
    paratune(
        *("rerank", "features", "--nbest", write("list.jsonl", json.dumps(entry))),
        *("--src-lang", "de", "--tgt-lang", "en", "--forward", toy.reverse),
        *("--backward", f"t5=hf:{T5}", "--lm", f"gpt=hf:{GPT2}", "--out", "out"),
    )
    good, bad = (c["features"] for c in records("out/nbest.jsonl")[0]["candidates"])
    assert all(good[name] > bad[name] for name in ("reverse", "t5", "gpt"))
    ids = transformers.AutoTokenizer.from_pretrained(GPT2)(f"<|endoftext|>{texts[0]}<|endoftext|>")
    ids = torch.tensor([ids["input_ids"]])
    loss = transformers.AutoModelForCausalLM.from_pretrained(GPT2)(ids, labels=ids).loss.item()
    assert good["gpt"] == pytest.approx(-loss * (ids.shape[1] - 1), abs=1e-3)


def test_a_causal_model_scores_all_of_a_text_that_exceeds_its_context():
    tokenizer = transformers.AutoTokenizer.from_pretrained(GPT2)
    config = transformers.GPT2Config(n_positions=8, n_embd=8, n_layer=1, n_head=1)
    network = transformers.GPT2LMHeadModel(config)
    torch.nn.init.zeros_(network.lm_head.weight)  # Every token is now equally likely.
    for part in (network, tokenizer):
        part.save_pretrained("tiny")
    counts = 3, 6, 7, 30
    found = CausalScorer(Model("hf:tiny"), Runtime()).logprobs([" a" * n for n in counts])
    assert found == pytest.approx([-(n + 1) * math.log(config.vocab_size) for n in counts])


@pytest.mark.long
def test_backtranslation():
    options = "--mono", write("mono", PAIRS[0][0]), "--no-langid", "--out", "out"
    assert "--src-lang" in refusal("backtranslate", "--model", f"hf:{T5}", *options)
    paratune("backtranslate", "--model", f"hf:{T5}", *EN_DE, *options)
    assert (lines("out/corpus.en"), lines("out/corpus.de")) == ([PAIRS[0][0]], [PAIRS[0][1]])


@pytest.mark.long
def test_lines_whose_characters_t5_lacks_are_named():
    sources = "A book.", "Mr Šimić lives in Łódź.", "Fine … thanks.", "It is 10⁶."
    options = "--model", f"hf:{T5}", *EN_DE, "--beam", 1, "--engine", "torch", "--no-protect"
    write("in", *sources)
    assert "lines 2, 4: ć Ł Š ź ⁶" in attempt("decode", *options, "--input", "in").err
    outcome = attempt("backtranslate", *options, "--mono", "in", "--no-langid", "--out", "out")
    assert "lines 2, 4 of in" in outcome.err
    assert lines("out/flaws.tsv")[2] == "unknown_characters\tin\t4\t⁶"


@pytest.mark.parametrize(
    ("build", "expected"),
    [
        (opus_mt, [">>deu<<"]),
        (madlad, ["▁", "<2de>"]),
        (m2m100, ["__en__", "__de__"]),
        (nllb, ["eng_Latn", "deu_Latn"]),
        (mbart50, ["en_XX", "de_DE"]),
    ],
)
def test_any_spelling_finds_the_models_own_language_codes(build, expected):
    tokenizer = build().tokenizer
    for spelling in SPELLINGS:
        codec = open_codec(Model("hf:model"), Languages(*spelling))
        assert codec.source_prefix() + codec.start[1:] == tokenizer.convert_tokens_to_ids(expected)


def test_nllb_serves_a_language_with_its_only_variety():
    tokenizer = nllb().tokenizer
    for code, own in {"ps": "pbt_Arab", "Quechua": "quy_Latn", "ff": "fuv_Latn"}.items():
        codec = open_codec(Model("hf:model"), Languages("en", code))
        assert codec.start[1] == tokenizer.convert_tokens_to_ids(own)


def test_any_spelling_gives_t5_its_prefix():
    for spelling in SPELLINGS:
        codec = open_codec(Model(f"hf:{T5}"), Languages(*spelling))
        assert codec.decode(codec.source_prefix()) == "translate English to German:"


def test_remote_code_and_unknown_languages_are_refused():
    nllb()
    command = "decode", "--model", "hf:model", "--input", write("in", "A man."), "--out", "out"
    assert "Give --src-lang" in refusal(*command)
    assert "unknown language 'tlh'" in refusal(*command, "--src-lang", "en", "--tgt-lang", "tlh")

    write("model/own.py", "open('ran', 'w')")
    write("model/config.json", json.dumps({"model_type": "x", "auto_map": {"AutoConfig": "own.C"}}))
    assert "code of its own" in refusal(*command, *EN_DE)
    assert not Path("ran").exists()
