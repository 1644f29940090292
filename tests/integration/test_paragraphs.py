import itertools
import json
import math
import random

import pytest

import paratune as api
from paratune.engines.flaws import CUT_OFF, Flaw
from paratune.engines.protocols import Hypothesis, Search
from paratune.engines.translating import best_combinations
from paratune.engines.wrappers.paragraphs import SentenceTranslator
from paratune.text.languages import Languages
from support import EN_DE, lines, manifest, missing, paratune, records, write


@pytest.fixture
def sentences(toy):
    return lines(toy.data / "test-ende.en")[:9]


def in_threes(texts):
    return [" ".join(texts[start : start + 3]) for start in range(0, len(texts), 3)]


def translate(toy, sources, *options):
    printed = paratune("decode", "--model", toy.tuned, "--input", write("in", *sources), *options)
    return printed.split("\n")[:-1]


def values(folder, name):
    entries = records(f"{folder}/nbest.jsonl")
    return [candidate["features"][name] for entry in entries for candidate in entry["candidates"]]


def test_a_paragraph_is_translated_as_its_sentences_are(toy, sentences):
    expected = in_threes(translate(toy, sentences))
    paragraphs = in_threes(sentences)
    assert translate(toy, [paragraphs[0], "", *paragraphs[1:]]) == [expected[0], "", *expected[1:]]
    whole = translate(toy, paragraphs, "--no-split")
    assert len(" ".join(whole)) < 0.7 * len(" ".join(expected))
    model = api.load_model(toy.tuned)
    assert model.translate(paragraphs) == expected
    assert model.translate(paragraphs, split=False) == whole


def test_backtranslation_splits_unless_told_not_to(toy, sentences):
    mono = write("mono", *in_threes(sentences))
    command = "backtranslate", "--model", toy.tuned, "--mono", mono, "--forward", "--no-langid"
    for out, options in {"split": (), "whole": ("--no-split",)}.items():
        paratune(*command, "--max-ratio", 99, *options, "--out", out)
        assert lines(f"{out}/corpus.de") == translate(toy, lines(mono), *options)


def test_each_sentence_draws_its_own_sample_however_the_work_is_split(toy, sentences):
    paragraphs = [" ".join([sentence] * 4) for sentence in sentences[:3]]
    sampling = "--sampling", "--temperature", 1.5, "--nbest", 1
    translate(toy, paragraphs, *sampling, "--out", "whole")
    translate(toy, paragraphs, *sampling, "--shards", 2, "--out", "sharded")
    whole, sharded = records("whole/nbest.jsonl"), records("sharded/nbest.jsonl")
    for entry, other in zip(whole, sharded, strict=True):
        (candidate,) = entry["candidates"]
        assert candidate["text"] == other["candidates"][0]["text"]
        spans = itertools.pairwise([0, *candidate["sentence_ends"]])
        assert len({candidate["text"][start:end].strip() for start, end in spans}) > 1


def test_a_paragraphs_list_is_the_best_of_all_combinations(toy, sentences):
    lists = [json.loads(e)["candidates"] for e in translate(toy, sentences[:3], "--nbest", 8)]
    every = {
        " ".join(c["text"] for c in chosen): sum(c["features"]["decoder"] for c in chosen)
        for chosen in itertools.product(*lists)
    }
    (entry,) = map(json.loads, translate(toy, in_threes(sentences[:3]), "--nbest", 8))
    assert [c["text"] for c in entry["candidates"]] == sorted(every, key=every.get)[::-1][:8]


@pytest.mark.parametrize("seed", range(30))
def test_combinations_agree_with_brute_force_even_where_texts_coincide(seed):
    rng = random.Random(seed)
    texts = ["", "a", "b", "a a", "a b", "b a"]
    parts = [
        sorted(
            (Hypothesis(t, -1.0, -rng.random()) for t in rng.sample(texts, rng.randint(1, 4))),
            key=lambda hypothesis: -hypothesis.score,
        )
        for _ in range(rng.randint(2, 5))
    ]
    every = {}
    for chosen in itertools.product(*parts):
        text = " ".join(h.text for h in chosen if h.text)
        every[text] = max(every.get(text, -math.inf), sum(h.score for h in chosen))
    found = best_combinations(parts, " ", 7)
    assert [h.text for h in found] == sorted(every, key=every.get)[::-1][:7]
    assert [h.score for h in found] == pytest.approx([every[h.text] for h in found])
    assert all(len(h.sentence_ends) == len(parts) and h.logprob == -len(parts) for h in found)


class Listing:
    """Offers two candidates without scores for each sentence. The second is cut off."""

    use = None

    def translate(self, numbered, search):
        self.asked = list(numbered)
        return [[Hypothesis("好。"), Hypothesis("不", flaws=(Flaw(CUT_OFF),))] for _ in numbered]


@pytest.mark.parametrize(
    ("languages", "best"),
    [
        (Languages("en", "zho_Hant"), "好。好。"),
        (Languages("en", "ko"), "好。 好。"),
        (None, "好。好。"),
    ],
)
def test_sentences_keep_their_lines_number_and_tag_and_join_as_the_target_does(languages, best):
    model = Listing()
    lines = [(7, ">>zho<< It rains. We stay."), (9, " One  sentence. ")]
    paragraph, _ = SentenceTranslator(model, languages).translate(lines, Search(nbest=9))
    assert model.asked == [(7, ">>zho<< It rains."), (7, ">>zho<< We stay."), lines[1]]
    assert paragraph[0].text == best
    assert [bool(h.flaws) for h in paragraph] == [False, True, True, True]


class Copying:
    """Prefers a copy of the first sentence by far, and has three close choices for the second."""

    use = None

    def translate(self, numbered, search):
        first = [(numbered[0][1], -1), ("Das Boot ist heute spät dran.", -9)]
        second = [("Wir warten.", -1), ("Wir harren.", -2), ("Warten wir.", -3), ("Warten.", -4)]
        return [[Hypothesis(text, s, s) for text, s in each] for each in (first, second)]


def test_a_paragraphs_list_keeps_room_for_candidates_without_a_flawed_sentence():
    line = "The boat is running late today. We wait."
    (found,) = SentenceTranslator(Copying(), None).translate([(0, line)], Search(nbest=4))
    assert [h.score for h in found] == [-2, -3, -10, -11]


@pytest.mark.long
def test_models_and_lms_score_a_paragraph_as_the_sum_of_its_sentences(toy, sentences):
    paratune("lm", "--text", toy.data / "trusted.de", "--order", 3, "--out", "lm")
    models = f"--forward=f={toy.tuned}", f"--backward=b={toy.reverse}", "--lm=lm=lm"
    translate(toy, sentences, "--nbest", 1, "--out", "sentences")
    translate(toy, in_threes(sentences), "--nbest", 1, "--out", "paragraphs")
    write("out.de", *translate(toy, in_threes(sentences)))
    paratune("rerank", "pool", "a=out.de", "b=out.de", "--src", "in", "--out", "pool")
    for name in ("sentences", "paragraphs", "pool"):
        paratune("rerank", "features", "--nbest", name, *models, *EN_DE, "--out", f"{name}+")
    for feature in ("f", "b", "lm"):
        each = values("sentences+", feature)
        sums = [sum(each[start : start + 3]) for start in (0, 3, 6)]
        assert values("paragraphs+", feature) == pytest.approx(sums, abs=1e-2)
        assert values("pool+", feature)[::2] == pytest.approx(sums, abs=1e-2)
    assert values("paragraphs+", "f") == pytest.approx(values("paragraphs", "logprob"), abs=1e-2)


def test_lm_splits_paragraphs_by_the_rules_of_their_language():
    text = write("text", "Dr. Berg kam am 3. Mai. Er blieb bis zum 20. Jahrestag. Dann ging er.")
    paratune("lm", "--text", text, "--lang", "de", "--paragraphs", "--order", 2, "--out", "lm")
    assert manifest("lm")["counts"]["sentences"] == 3


@pytest.mark.parametrize(
    "engine", ["torch", "ctranslate2", pytest.param("marian", marks=pytest.mark.long)]
)
def test_each_engine_tells_which_lines_it_cut_off(toy, engine, request):
    if engine == "marian":
        request.getfixturevalue("marian")
    # Marian's limit has no constant part, so there a short source leaves too little room.
    source = "A man." if engine == "marian" else max(lines(toy.data / "test-ende.en"), key=len)
    for out, factor in {"short": 0, "enough": 9}.items():
        translate(
            toy, ["", source], "--engine", engine, "--max-length-factor", factor, "--out", out
        )
    assert "cut_off" not in manifest("enough")["counts"]
    assert len(lines("short/translations.txt")[1]) < len(lines("enough/translations.txt")[1])
    assert [row for row in lines("short/flaws.tsv") if "cut_off" in row] == ["cut_off\t\t2\t"]


@pytest.mark.long
def test_t5_loses_no_sentence_of_a_paragraph():
    import transformers

    try:
        transformers.AutoConfig.from_pretrained("google-t5/t5-small")
    except OSError:
        missing("the Hugging Face hub cannot be reached")
    keywords = {
        "Well, here we are.": "wir",
        "The dog barks.": "Hund",
        "It is cold, right?": "kalt",
        "My mother is at home.": "Mutter",
        "So I drink some water.": "Wasser",
        "What a night!": "Nacht",
        "The children read books.": "Kinder",
        "Then the sun comes out.": "Sonne",
        "I like this city.": "Stadt",
    }
    options = "--model", "hf:google-t5/t5-small", *EN_DE, "--engine", "torch", "--beam", 1
    (line,) = paratune("decode", *options, "--input", write("in", " ".join(keywords))).splitlines()
    assert [word for word in keywords.values() if word.lower() not in line.lower()] == []
