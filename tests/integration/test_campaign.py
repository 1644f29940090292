"""Campaigns in rounds, driven from the command line as another tool would. Ratings are made up."""

import csv
import json
import random
from collections import Counter
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

from studies import analysis, write_grid
from support import attempt, paratune, refusal, write

DOMAINS = ["law"] * 4 + ["news"] * 76 + ["talk"] * 120


class Trial:
    """Each system is a little worse than the last. On hard lines all differ more, and do worse."""

    def __init__(self, systems=5, size=200, step=2.0):
        generator, self.tables, self.rounds = random.Random(1), [], []
        self.texts = {f"s{number}": [] for number in range(systems)}
        self.scores, self.hardness = {}, [generator.random() for _ in range(size)]
        for line, hardness in enumerate(self.hardness, 1):
            words, given = [self._word(generator) for _ in range(8)], {}
            for number, (name, texts) in enumerate(self.texts.items()):
                own = (
                    self._word(generator) if generator.random() < hardness / 2 else w for w in words
                )
                texts.append(f"{line} {' '.join(own)}")
                score = generator.gauss(-40 * hardness - 2 * step * number * hardness, 4)
                self.scores[name, line] = given.setdefault(texts[-1], round(score - 10, 2))
        write("src", *(f"{line} is the number of this line" for line in range(1, size + 1)))
        write("docs", *(f"{DOMAINS[n % 200]}\tdoc{n // 4}" for n in range(size)))

    @staticmethod
    def _word(generator):
        return "".join(generator.choices("abcdefghijklmnopqrstuvwxyz", k=5))

    def systems(self):
        return [f"{name}={write(f'{name}.txt', *texts)}" for name, texts in self.texts.items()]

    def command(self, budget, *options):
        study = "--src", "src", "--protocol", "esa", "--budget", budget, *self.tables, *options
        return "human", "export", *self.systems(), *study, "--out", f"round{len(self.rounds) + 1}"

    def export(self, budget, *options):
        self.progress = json.loads(paratune(*self.command(budget, "--json", *options)))
        with Path(f"round{len(self.rounds) + 1}/items.csv").open() as file:
            self.rounds.append([(row["system"], int(row["line"])) for row in csv.DictReader(file)])
        return self.rounds[-1]

    def answer(self, items):
        rows = [["system", "line", "score"], *([*item, self.scores[item]] for item in items)]
        self.tables += "--ratings", write_grid(f"table{len(self.tables)}.csv", rows)

    def run(self, budget, *options, returned=lambda items: items):
        while items := self.export(budget, *options):
            self.answer(returned(items))
            assert len(self.rounds) < 12
        return self.progress

    def paid(self, items):
        return {(line, self.texts[name][line - 1]) for name, line in items}

    def truth(self, name):
        return np.mean([score for (own, _), score in self.scores.items() if own == name])

    def score(self, *options):
        return json.loads(paratune("score", *self.systems(), *self.tables, *options, "--json"))


@pytest.mark.long
def test_a_campaign_halves_the_systems_and_score_names_its_winner():
    trial = Trial()
    result = trial.run(300, "--documents", "docs")
    rounds = trial.rounds[:-1]
    systems = [{name for name, _ in items} for items in rounds]
    assert list(map(len, systems)) == [5, 3, 2] and all(b < a for a, b in pairwise(systems))
    paid = Counter(text for items in rounds for text in trial.paid(items))
    assert set(paid.values()) == {1} and 295 < len(paid) == result["spent"] <= 300
    assert sum(map(len, rounds)) > len(paid)  # A shared text has a row for each of its systems.
    assert all({DOMAINS[line - 1] for _, line in items} == {*DOMAINS} for items in rounds)
    hardness = np.mean([trial.hardness[line - 1] for items in rounds for _, line in items])
    assert hardness > np.mean(trial.hardness) + 0.05

    scores = trial.score("--documents", "docs")
    assert result["winner"] == scores["leads"][0]["system"] == "s0"
    assert result["certain"] == all(gap["p_value"] < 0.05 for gap in scores["gaps"])
    assert not list(Path("round4").glob("*.html"))
    best = scores["scores"][0]
    assert best["unadjusted"] < best["interval"][0] < trial.truth("s0") < best["interval"][1]
    analysed = analysis(*trial.tables[1::2], "--key", "round1", "--by-domain")
    assert [m["mean"] for m in analysed["means"]] == pytest.approx(
        [s["score"] for s in scores["scores"]]
    )
    assert {each["subset"] for each in analysed["by_domain"]} == {*DOMAINS, "mean of domains"}


@pytest.mark.long
def test_a_larger_budget_goes_to_the_systems_that_are_not_yet_beaten():
    trial = Trial(3, 600, step=1.6)
    result = trial.run(150)
    budget = result["spent"] + result["needed"]
    assert not result["certain"] and f"--budget {budget}" in result["summary"][-1]
    assert {name for name, _ in trial.export(budget)} == set(result["still_in"])


@pytest.mark.long
def test_what_a_rater_never_answers_costs_nothing():
    trial, given = Trial(4), []

    def returned(items):
        lost = sorted({line for _, line in items})[2::3]
        assert trial.paid(items).isdisjoint(trial.paid(given))
        given.extend(kept := [item for item in items if item[1] not in lost])
        return kept

    result = trial.run(200, returned=returned)
    assert 190 < result["spent"] == len(trial.paid(given)) <= 200 and result["winner"] == "s0"


def test_ratings_that_were_collected_otherwise_count_and_the_other_systems_catch_up():
    trial = Trial(4)
    trial.answer(known := [(name, line) for name in ("s2", "s3") for line in range(1, 31)])
    assert "a first round with s0 and s1" in refusal(*trial.command(40))
    items = trial.export(300)
    assert trial.progress["spent"] == len(trial.paid(known))
    assert trial.paid(items).isdisjoint(trial.paid(known))
    assert {line for name, line in items if name == "s0"} > {
        line for line in range(1, 31) if trial.paid([("s0", line)]).isdisjoint(trial.paid(known))
    }


def test_a_system_does_not_catch_up_on_just_the_texts_that_a_dropped_one_lacks():
    trial = Trial(3, step=8)
    trial.texts["s0"][::2] = trial.texts["s2"][::2]
    trial.answer([(name, line) for name in ("s1", "s2") for line in range(1, 41)])
    items = trial.export(160)
    assert {name for name, _ in items} == {"s0", "s1"} and min(line for _, line in items) > 40


def test_a_strict_rater_drops_no_system():
    trial = Trial(4, step=4)
    items = [(name, line) for name in trial.texts for line in range(1, 41)]
    raters = ["strict" if line % 5 < (4 if name == "s0" else 1) else "kind" for name, line in items]
    rows = [
        [*item, trial.scores[item] - 50 * (rater == "strict"), rater]
        for item, rater in zip(items, raters, strict=True)
    ]
    trial.tables += "--ratings", write_grid("t.csv", [["system", "line", "score", "rater"], *rows])
    assert {name for name, _ in trial.export(300)} == {"s0", "s1"}


@pytest.mark.parametrize(
    ("systems", "size", "budget", "sizes"),
    [
        (2, 200, 60, [2]),
        (5, 200, 12, [5]),
        (3, 20, 5000, [3]),
        pytest.param(20, 200, 600, [20, 10, 5, 3, 2], marks=pytest.mark.long),
    ],
)
def test_any_number_of_systems_and_any_budget_end_in_a_winner(systems, size, budget, sizes):
    trial = Trial(systems, size)
    result = trial.run(budget)
    assert [len({name for name, _ in items}) for items in trial.rounds] == [*sizes, 0]
    assert result["spent"] <= budget and result["winner"] == trial.score()["leads"][0]["system"]


def test_identical_systems_count_as_one():
    trial = Trial(3)
    trial.texts["s1"] = trial.texts["s0"]
    trial.scores |= {("s1", line): trial.scores["s0", line] for line in range(1, 201)}
    result = trial.run(60)
    assert len(trial.rounds) == 2 and result["still_in"] == ["s0", "s1"] and not result["needed"]
    assert "s0 and s1 wrote the same on every line" in " ".join(result["summary"])
    trial.texts["s2"], trial.tables = trial.texts["s0"], []
    assert not trial.export(60) and trial.progress["winner"] == "s0"


def test_overlapping_raters_share_the_budget():
    trial = Trial(2)
    items = trial.export(60, "--raters", 3, "--overlap", 2)
    assert set(Counter(items).values()) == {2} and len(list(Path("round1").glob("*.html"))) == 3
    assert 56 < 2 * len(trial.paid(items)) == trial.progress["judgements"] <= 60
    trial.answer(items)
    assert not trial.export(60, "--raters", 3, "--overlap", 2)


def test_errors_count_against_a_system_once_their_direction_is_given():
    trial = Trial(2, step=8)
    trial.scores = {item: (score / 20) ** 4 for item, score in trial.scores.items()}
    trial.answer(trial.export(100))
    assert "--lower-is-better" in refusal(*trial.command(100))
    assert "The winner is s0." in paratune(*trial.command(100, "--lower-is-better"))


def test_what_does_not_fit_is_refused():
    trial = Trial(3, 40)
    assert "does not pay for a first round with s0, s1 and s2" in refusal(*trial.command(1))
    assert "either --budget" in refusal(*trial.command(60, "--items", 5))
    assert "need --protocol esa" in refusal(
        *(a for a in trial.command(60) if a not in ("--protocol", "esa", "s2=s2.txt"))
    )
    trial.export(60)
    for row, message in {"stranger,1,-5": "rates stranger", "s0,41,-5": "another test set"}.items():
        table = write("other.csv", "system,line,score", "s1,1,-5", row)
        assert message in refusal(*trial.command(60, "--ratings", table))

    trial.answer(items := trial.rounds[0])
    paratune("human", "analyse", trial.tables.pop(), "--key", "round1", "--out", "analysis")
    trial.tables.append("analysis")
    assert attempt(*trial.command(60)).code == 0
    trial.rounds.append([])
    trial.texts["s1"][items[0][1] - 1] += " now"
    assert "rates other texts than those of s1" in refusal(*trial.command(60))
    trial.tables = []
    trial.export(60)
    keys = "--key", "round1", "--key", "round3"
    assert "same systems and texts" in refusal("human", "analyse", "table0.csv", *keys)


def test_attention_checks_are_hidden_flag_a_careless_rater_and_enter_no_figure():
    trial = Trial(3, 40)
    items = trial.export(60, "--raters", 2, "--attention-checks", 3)
    key, files = json.loads(Path("round1/key.json").read_text()), []
    assert len(key["items"]) == len(trial.paid(items)) + 6
    for name, for_check in ("careful", 10), ("careless", 80):
        page = sorted(Path("round1").glob("*.html"))[len(files)].read_text()
        shown = json.loads(page.partition('id="task">')[2].partition("</script>")[0])["items"]
        assert len({tuple(item) for item in shown}) == 1 and "attention" not in page.lower()
        numbers = [int(item["label"].rpartition("-")[2]) for item in shown]
        assert numbers == list(range(numbers[0], numbers[0] + len(shown)))
        rows = [
            [label, 80 if key["items"][label]["sides"] else for_check, "", name]
            for label in (item["label"] for item in shown)
        ]
        files.append(write_grid(f"{name}.csv", [["item", "score", "errors", "rater"], *rows]))
    found = analysis(*files, "--key", "round1")
    raters = [(r["checks"], r["checks_passed"], r["careless"], r["mean"]) for r in found["raters"]]
    assert raters == [(3, 3, False, 80), (3, 0, True, 80)] and found["unrated"] == {"esa": 0}
    assert [each["mean"] for each in found["means"]] == pytest.approx([80] * 3)
    assert "careless may be careless" in found["warnings"][0]


def test_a_dropped_systems_figures_stay_within_the_ratings_in_every_domain():
    trial = Trial(systems=8, step=0.5)
    trial.scores = {item: min(score + 25, 0) for item, score in trial.scores.items()}
    trial.run(200, "--documents", "docs")
    options = *trial.tables, "--documents", "docs", "--by-domain", "--json"
    found = json.loads(paratune("score", *trial.systems(), *options))
    assert {each["subset"] for each in found["leads"]} >= {"all", "law", "news", "talk"}
    for each in found["scores"]:
        assert max(each["score"], *each["interval"] or [0]) <= 0
        assert each["segments"] >= 5 or each["interval"] is None
