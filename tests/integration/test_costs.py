"""What each engine of a pool is worth, and keeping the cheapest set within a margin."""

import json
import random
from itertools import combinations
from pathlib import Path
from statistics import fmean

import pytest

import paratune as api
from llm_mock import Answer, choice, llm_server
from paratune.reranking.verdict import deal_folds
from support import EN_DE, lines, paratune, refusal, write

PRICES = {"even": 10, "odd": 12, "org/dear-1.5": 90, "poor": 1}
SIZE = 80


@pytest.fixture
def engines():
    """Two engines are each good on half of the lines, and an estimate tells which."""
    generator = random.Random(1)
    sources = [f"this is sentence {'abcdefgh'[n % 8]} {'ijklmnopqr'[n // 8]}" for n in range(SIZE)]
    means = {"even": (90, 60), "odd": (58, 90), "org/dear-1.5": (85, 85), "poor": (50, 50)}
    outputs = {
        name: [f"{text.replace('this is sentence', 'das ist Satz')} {name[:3]}" for text in sources]
        for name in means
    }
    ratings = {
        name: [round(own[n % 2] + generator.gauss(0, 3), 1) for n in range(SIZE)]
        for name, own in means.items()
    }
    estimates = {name: [x + generator.gauss(0, 3) for x in own] for name, own in ratings.items()}
    return sources, outputs, ratings, estimates


def table(name, numbers):
    rows = (f"{s},{n},{x}" for s, own in numbers.items() for n, x in enumerate(own, 1))
    return write(name, "system,line,score", *rows)


def pooled(engines, names, out):
    sources, outputs, _, estimates = engines
    named = [f"{name}={write(name.replace('/', '-'), *outputs[name])}" for name in names]
    scores = f"qe={table('qe.csv', {name: estimates[name] for name in names})}"
    options = "--consensus", "--by-system", "--scores", scores, "--out", out
    paratune("rerank", "pool", *named, "--src", write("src", *sources), *options)
    return out


def tuning(engines, prices=PRICES):
    given = [f"--price={name}={price}/characters" for name, price in prices.items()]
    pool, ratings = pooled(engines, PRICES, "pool"), table("ratings.csv", engines[2])
    return "rerank", "tune", "--nbest", pool, "--ratings", ratings, *given, "--out", "w"


def report(folder="w"):
    return json.loads(Path(folder, "weights.json").read_text())


@pytest.mark.long
def test_the_frontier_is_that_of_tuning_every_set_apart(engines):
    sources, outputs, ratings, _ = engines

    def tuned(names, **options):
        own, rated, estimated = ({n: each[n] for n in names} for each in engines[1:])
        given = {"ratings": rated, "scores": {"qe": estimated}, "sources": sources}
        return api.tune(own, **given, by_system=True, **options).report

    scores = {(name,): fmean(ratings[name]) for name in outputs}
    for names in (each for size in (2, 3, 4) for each in combinations(PRICES, size)):
        scores[names] = tuned(names)["cross_validation"]["score"]
    costs = {names: sum(map(PRICES.get, names)) for names in scores}
    frontier = {
        names
        for names in scores
        if all(scores[o] < scores[names] - 1e-9 for o in scores if costs[o] < costs[names])
    }
    sets = {tuple(each["engines"]): each for each in tuned(PRICES, prices=PRICES)["costs"]["sets"]}
    assert sets.keys() == frontier | {(name,) for name in PRICES} | {tuple(PRICES)}
    for names, each in sets.items():
        assert (each["score"], each["cost"]) == pytest.approx((scores[names], costs[names]))
        assert each["frontier"] == (names in frontier)
        assert each["kept"] == (len(names) == 4)


def test_a_margin_keeps_the_cheapest_set_as_though_it_were_the_pool(engines):
    paratune(*tuning(engines), "--margin", "2")
    assert sorted(report()["left_out"]) == ["org/dear-1.5", "poor"]
    verdict = lines("w/verdict.txt")
    assert [row.split()[:5] for row in verdict if row[:2] == "->"] == [
        ["->", "even", "+", "odd", "22.00"]
    ]
    assert "the cheapest choice is even + odd, at 22.00" in verdict[-1]
    assert f"each fold, the score is {report()['cross_validation']['score']:.2f}." in verdict[-1]
    two = pooled(engines, ["even", "odd"], "two")
    paratune("rerank", "tune", "--nbest", two, "--ratings", "ratings.csv", "--out", "alone")
    zeros = dict.fromkeys(report()["weights"], 0)
    assert report()["weights"] == pytest.approx(zeros | report("alone")["weights"])
    assert lines("w/translations.txt") == lines("alone/translations.txt")
    picks = [paratune("rerank", "apply", "--weights", "w", "--nbest", n) for n in ("pool", two)]
    assert picks[0] == picks[1] and "org" not in picks[0]


def test_a_wide_margin_keeps_one_engine_and_says_how_much_worse_it_could_be(engines):
    paratune(*tuning(engines), "--margin", "20")
    assert (report()["stored"], report()["best_system"]) == ("best_system", "even")
    assert "could be as much as" in report()["verdict"]
    picks = paratune("rerank", "apply", "--weights", "w", "--nbest", "pool").splitlines()
    assert picks == engines[1]["even"] == lines("w/translations.txt")


def test_an_engine_gains_nothing_by_leaving_its_worst_lines_empty(engines):
    sources, outputs, ratings, _ = engines
    outputs["even"][1::2] = [""] * (SIZE // 2)
    found = api.tune(outputs, ratings=ratings, sources=sources, prices=PRICES).report["costs"]
    (alone,) = [each for each in found["sets"] if each["engines"] == ["even"]]
    assert alone["score"] < fmean(ratings["even"])


def test_tokens_are_priced_as_the_server_counted_them(engines):
    sources, outputs, *_ = engines
    translations = dict(zip(sources, outputs["odd"], strict=True))

    def answer(request):
        used = {"prompt_tokens": 30, "completion_tokens": 7}
        return Answer(200, {"choices": [choice(translations[request.line])], "usage": used})

    source = write("src", *sources)
    with llm_server(answer) as server:
        model = "--model", "openai:m", "--endpoint", server.url, *EN_DE
        paratune("decode", *model, "--input", source, "--out", "llm")
    file = write("file", *outputs["even"])
    paratune("rerank", "pool", "llm", file, "--src", source, "--consensus", "--out", "pool")
    reference = write("ref", *outputs["odd"][::2][:1], *outputs["poor"][1:])
    tune = "rerank", "tune", "--nbest", "pool", "--ref", reference, "--out", "w"
    assert "not all recorded" in refusal(*tune, "--price=llm=0", "--price=file=1/tokens")
    paratune(*tune, "--price", "llm=2/input+10/output", "--price", "file=0")
    costs = {" ".join(each["engines"]): each["cost"] for each in report()["costs"]["sets"]}
    bill = SIZE * (30 * 2 + 7 * 10) / sum(map(len, sources))
    assert costs == pytest.approx({"file": 0, "llm": bill, "file llm": bill})


@pytest.mark.long
def test_a_judge_is_priced_too_even_for_the_verdicts_that_were_cached(engines):
    used = {"prompt_tokens": 300, "completion_tokens": 20}
    with llm_server(lambda _: Answer(200, {"choices": [choice("80")], "usage": used})) as server:
        for pool in ("first", "cached"):
            pooled(engines, ["even", "odd"], pool)
            judge = "--quality", "j=judge:m", "--endpoint", server.url
            paratune("rerank", "features", "--nbest", pool, *judge, "--out", f"{pool}-judged")
        assert len(server.requests) == 2 * SIZE
    tune = "rerank", "tune", "--nbest", f"{pool}-judged", "--ratings", table("r.csv", engines[2])
    tune += "--price=even=0", "--price=odd=0", "--out", "w"
    assert "no price for j," in refusal(*tune)
    paratune(*tune, "--price=j=1/input+10/output")
    costs = {" ".join(each["engines"]): each["cost"] for each in report()["costs"]["sets"]}
    bill = 2 * SIZE * 500 / sum(map(len, engines[0]))
    assert costs == pytest.approx({"even": 0, "odd": 0, "even odd": bill})


def test_a_lucky_set_is_also_scored_as_it_would_be_chosen(engines):
    """The first engine has a mean of 6, but leads only without the folds in which it has 0."""
    sources, outputs, *_ = engines
    folds = deal_folds([None] * SIZE, 5, 1).numbers
    ratings = {"even": [(10, 10, 10, 0, 0)[fold] for fold in folds], "odd": [5.5] * SIZE}
    given = {"ratings": ratings, "sources": sources, "prices": dict.fromkeys(ratings, 1), "seed": 1}
    tuned = api.tune({name: outputs[name] for name in ratings}, **given, margin=0.01).report
    assert tuned["best_system"] == "even" and "the score is 3.30." in tuned["verdict"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--margin", "1"], "needs each one's --price"),
        (["--price", "even=20"], "NAME=20/characters"),
        (["--price", "even=-1/characters"], "NAME=20/characters"),
        (["--price", "evne=0"], "Did you mean 'even'?"),
        (["--price", "even=0", "--price", "even=0"], "two prices"),
        (["--price", "even=0", "--price", "odd=0"], "no price for org/dear-1.5, poor"),
    ],
)
def test_a_price_is_never_guessed(engines, options, message):
    assert message in refusal(*tuning(engines, {}), *options)
