"""The Python API gives what the commands and sacreBLEU give, and refuses what would mislead."""

import math
import pickle
import random
import subprocess
import sys
from pathlib import Path

import pytest
import sacrebleu

import paratune
import support
from support import EN_DE, lines, write

WORDS = [f"w{number}" for number in range(60)]


def damaged(line, share, random_):
    return " ".join(random_.choice(WORDS) if random_.random() < share else w for w in line.split())


@pytest.fixture
def texts():
    """Returns sources, references, and three systems of which any may be best on a segment."""
    random_ = random.Random(3)
    reference = [" ".join(random_.choices(WORDS, k=12)) for _ in range(80)]
    shares = {name: [random_.random() / 2 for _ in reference] for name in "abc"}
    outputs = {
        name: [damaged(line, share, random_) for line, share in zip(reference, each, strict=True)]
        for name, each in shares.items()
    }
    ratings = {name: [-10 * share for share in each] for name, each in shares.items()}
    return [f"source {n}" for n in range(80)], reference, outputs, ratings


def test_importing_the_package_loads_nothing_else():
    program = "import sys, paratune; print([m for m in sys.modules if m.startswith('paratune')])"
    assert subprocess.check_output([sys.executable, "-c", program]).strip() == b"['paratune']"
    assert all(callable(getattr(paratune, name)) for name in paratune.__all__)
    assert set(paratune.__all__) <= set(dir(paratune)) and not hasattr(paratune, "nothing")


def test_scores_equal_sacrebleus(texts):
    _, reference, outputs, _ = texts
    one = paratune.score(outputs["a"], reference)
    assert one.score == pytest.approx(sacrebleu.corpus_bleu(outputs["a"], [reference]).score)
    assert one.interval[0] < one.score < one.interval[1] and "nrefs:1" in one.signature
    streams = [reference, outputs["b"]]
    two = paratune.score(iter(outputs["a"]), streams, metric="chrf")
    assert two.score == pytest.approx(sacrebleu.corpus_chrf(outputs["a"], streams).score)
    with Path(write("a.de", *outputs["a"])).open() as file:
        assert paratune.score(file, tuple(reference)) == one
    assert [path.name for path in Path().iterdir()] == ["a.de"]


def test_the_tokeniser_follows_the_language():
    output, reference = ["今天的天气非常好，我们去公园散步。"], ["今天天气很好，我们去公园散步吧。"]
    expected = sacrebleu.corpus_bleu(output, [reference], tokenize="zh").score
    assert paratune.score(output, reference, tgt_lang="Chinese").score == pytest.approx(expected)
    with pytest.raises(paratune.InputError, match="lang"):
        paratune.score(output, reference)


def test_a_comparison_prints_the_commands_table(texts):
    _, reference, outputs, ratings = texts
    files = [f"{name}={write(name, *each)}" for name, each in outputs.items()]
    printed = support.paratune(
        "score", *files, "--ref", f"ref={write('r', *reference)}", "--baseline=a"
    )
    assert str(paratune.compare(outputs, reference)) == printed.rstrip("\n")
    ratings["b"][0] = math.nan
    rated = paratune.compare(outputs, ratings=ratings).scores
    # The unrated segment counts as the others' rating of it, plus b's usual lead over them.
    others = [(a + c) / 2 for a, c in zip(ratings["a"], ratings["c"], strict=True)]
    lead = (sum(ratings["b"][1:]) - sum(others[1:])) / 79
    assert rated[1].score == pytest.approx(sum(others) / 80 + lead)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: paratune.score("a b c", "a b c"), "not as a str"),
        (lambda: paratune.score({"a": ["x"]}, ["x"]), "not as a dict"),
        (lambda: paratune.score(["a", "b"], ["a"]), "2 segments, but a reference has 1"),
        (lambda: paratune.score(["a", "b"], [["a"], ["b"]]), "a list for each reference"),
        (lambda: paratune.score(["a", None], ["a", "b"]), "Item 2 .* NoneType"),
        (lambda: paratune.score(["a"], [math.nan]), "Item 1 .* float"),
        (lambda: paratune.score([], []), "no output"),
        (lambda: paratune.score(["a"]), "needs a reference"),
        (lambda: paratune.score(["a"], [" "]), "blank"),
        (lambda: paratune.compare([["a"], ["b"]], ["a"]), "by system"),
        (lambda: paratune.compare({"a": ["a"]}, ["a"], baseline="b"), "unknown system 'b'"),
        (lambda: paratune.combine({"a": ["x", "y"], "b": ["x"]}), "b has 1 lines"),
        (lambda: paratune.combine([["x"], ["y"]]), "by system"),
        (lambda: paratune.tune({"a": ["x"], "b": ["y"]}), "either on ratings"),
        (lambda: paratune.tune({"old": ["x"]}, ratings={"olde": [1]}), "Did you mean 'old'"),
        (lambda: paratune.tune({"a": ["x"]}, ratings={"a": ["1"]}), "numbers by system"),
        (lambda: paratune.clean(["ab"], "en", "de"), "pair 1 as a list"),
        (lambda: paratune.clean([("a", "b", "c")], "en", "de"), "has 3 items"),
        (lambda: paratune.load_model("m", src_lang="en"), "both src_lang and tgt_lang"),
    ],
)
def test_a_mistake_is_named(call, message):
    with pytest.raises(paratune.InputError, match=message):
        call()


@pytest.mark.parametrize("metric", ["chrf", "ter"])
def test_combining_takes_the_candidate_closest_to_the_others(texts, metric):
    outputs = {name: each[:20] for name, each in texts[2].items()}
    oracle, sign = (sacrebleu.corpus_chrf, 1) if metric == "chrf" else (sacrebleu.corpus_ter, -1)
    for picked, *offered in zip(
        paratune.combine(outputs, by=metric), *outputs.values(), strict=True
    ):
        agreement = {
            text: sign * oracle([text] * 2, [offered[:n] + offered[n + 1 :]]).score
            for n, text in enumerate(offered)
        }
        assert agreement[picked] == pytest.approx(max(agreement.values()))


def test_a_reranker_learns_from_ratings_and_carries_over(texts):
    _, _, outputs, ratings = texts

    def part(table, start, end):
        return {name: values[start:end] for name, values in table.items()}

    reranker = paratune.tune(
        part(outputs, 0, 60),
        ratings=part(ratings, 0, 60),
        scores={"estimate": part(ratings, 0, 60)},
        documents=[f"document {n // 3}" for n in range(60)],
    )
    assert "beats" in reranker.verdict and len(reranker.held_out) == 60
    reranker = pickle.loads(pickle.dumps(reranker))
    picks = reranker.pick(part(outputs, 60, 80), scores={"estimate": part(ratings, 60, 80)})
    best = [outputs[max("abc", key=lambda name: ratings[name][n])][n] for n in range(60, 80)]
    assert sum(map(str.__eq__, picks, best)) >= 18
    with pytest.raises(paratune.InputError, match="estimate"):
        reranker.pick(outputs)


@pytest.mark.long
def test_a_reranker_that_version_0_1_0_pickled_still_picks():
    """It loads in a new process, which has imported nothing else."""
    outputs = {"a": ["ein Hund bellt"], "b": ["der Hund bellt sehr laut"], "c": ["ein Hund bellt"]}
    program = (
        "import pickle, sys; reranker = pickle.load(sys.stdin.buffer); "
        f"print(reranker.pick({outputs}), round(reranker.weights['system:b'], 3))"
    )
    stored = (Path(__file__).parents[1] / "fixtures/reranker.pickle").read_bytes()
    printed = subprocess.check_output([sys.executable, "-c", program], input=stored)
    assert printed.strip() == b"['der Hund bellt sehr laut'] 0.419"


def test_tuning_on_references_equals_the_commands(texts):
    sources, reference, outputs, _ = texts
    files = [write(name, *each) for name, each in outputs.items()]
    support.paratune(
        "rerank", "pool", *files, "--src", write("s", *sources), "--consensus", "--out", "p"
    )
    support.paratune("rerank", "features", "--nbest", "p", "--out", "f")
    tuning = "--ref", write("r", *reference), "--method", "smooth", "--out", "w"
    support.paratune("rerank", "tune", "--nbest", "f", *tuning)
    printed = support.paratune("rerank", "apply", "--nbest", "f", "--weights", "w")
    reranker = paratune.tune(outputs, reference, sources=sources)
    assert reranker.pick(outputs, sources=sources) == printed.splitlines()
    assert [reranker.verdict] == lines("w/verdict.txt")


def test_a_loaded_model_translates_as_decode_does(toy):
    sources, reference = (lines(toy.data / f"dev-ende.{side}")[:40] for side in ("en", "de"))
    printed = support.paratune("decode", "--model", toy.tuned, "--input", write("in", *sources))
    model = paratune.load_model(toy.tuned)
    assert model.translate(sources) == printed.splitlines()
    lists = model.candidates(sources, 4)
    picks = paratune.tune(lists, reference, features=f"base=forward:{toy.base}").pick(lists)
    for chosen in (picks, paratune.combine(lists)):
        assert all(p in [c.text for c in e.candidates] for p, e in zip(chosen, lists, strict=True))
    first = [entry.candidates[0].text for entry in lists]
    assert paratune.score(picks, reference).score >= paratune.score(first, reference).score
    assert "base" not in lists[0].candidates[0].features


def test_cleaning_equals_the_commands(data):
    good = ("The museum opens at nine every morning.", "Das Museum öffnet jeden Morgen um neun.")
    held_out = ("Where is the station?", "Wo ist der Bahnhof?")
    french = ("We are all going to the beach today.", "Nous allons tous à la plage aujourd'hui.")
    pairs = [good, ("Hello there", "Hello there"), good, held_out, french]
    identifier = data / "models/lid.176.ftz"
    kept, dropped = paratune.clean(pairs, "en", "German", langid=identifier, exclude=[held_out[0]])
    options = "--langid-model", identifier, "--exclude-text", write("test.en", held_out[0])
    support.paratune(
        "clean", "--data", support.write_corpus("c", pairs), *EN_DE, *options, "--out", "o"
    )
    assert kept == support.pairs("o") == [good]
    assert [(d.position + 1, d.reason) for d in dropped] == [
        (int(row["line"]), row["reason"]) for row in support.dropped("o")
    ]
    broken = ("The museum opens\nat nine every morning.", good[1])
    assert paratune.clean([broken], "en", "de", langid=identifier).kept == [broken]
    assert (
        paratune.clean(pairs, "en", "de", langid=False, drop_copies=False).dropped[0].position == 2
    )
