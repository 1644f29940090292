"""Domains in `score` and in --subset. The texts and ratings are made up."""

import json
import random
from pathlib import Path
from statistics import fmean

import pytest
import sacrebleu

from paratune import compare
from support import attempt, lines, paratune, records, refusal, write

DOMAINS = ["canary", *["news"] * 36, *["legal"] * 12, *["chat"] * 12]
MEAN, COMMAND = "mean of domains", ("a", "b", "--ref", "ref", "--documents", "docs")


@pytest.fixture(autouse=True)
def ratings(_own_folder):
    """The system a is better in news, and b is far better elsewhere."""
    generator, found = random.Random(1), {"a": [], "b": []}
    reference = [[f"w{n}x{generator.randrange(50)}" for _ in range(12)] for n in range(61)]
    write("ref", *map(" ".join, reference))
    write("docs", *(f"{domain}\tdoc{(n + 1) // 2}" for n, domain in enumerate(DOMAINS)))
    for name, news, other in (("a", 0, 5), ("b", 3, 0)):
        errors = [(news if d == "news" else other) + generator.randint(1, 2) for d in DOMAINS]
        write(name, *(" ".join(w[n:] + [name] * n) for w, n in zip(reference, errors, strict=True)))
        found[name] = [100 - 10 * n for n in errors]
    return found


def table(ratings, keep=lambda name, domain: True):
    rows = (
        f"{name},{line},{value},{domain}"
        for name, own in ratings.items()
        for line, (value, domain) in enumerate(zip(own, DOMAINS, strict=True), 1)
        if keep(name, domain)
    )
    return write("ratings.csv", "system,line,score,domain", *rows)


def scored(*arguments):
    return json.loads(paratune("score", *arguments, "--trials", 999, "--json"))


def cells(found, metric, key="scores"):
    return {(s["system"], s["subset"]): s for s in found[key] if s["metric"] == metric}


def within(domain, values):
    return [value for value, own in zip(values, DOMAINS, strict=True) if own == domain]


def test_each_domain_has_a_column_and_the_canary_none(ratings):
    found = scored(*COMMAND, "--ratings", table(ratings), "--by-domain")
    assert found["domains"] == {"chat": 12, "legal": 12, "news": 36}
    oracles = {
        "ratings": lambda name, d: fmean(within(d, ratings[name])),
        "bleu": lambda name, d: (
            sacrebleu.corpus_bleu(within(d, lines(name)), [within(d, lines("ref"))]).score
        ),
    }
    for metric, oracle in oracles.items():
        own = cells(found, metric)
        counts = {subset: cell["segments"] for (_, subset), cell in own.items()}
        assert counts == {"all": 61, **found["domains"], MEAN: 60}
        for name in "ab":
            expected = [oracle(name, domain) for domain in found["domains"]]
            columns = [own[name, subset]["score"] for subset in (*found["domains"], MEAN)]
            assert columns == pytest.approx([*expected, fmean(expected)])
            assert own[name, MEAN]["interval"][0] < columns[-1] < own[name, MEAN]["interval"][1]
        best = {
            lead["subset"]: lead["system"] for lead in found["leads"] if lead["metric"] == metric
        }
        assert [best[subset] for subset in ("news", "legal", MEAN)] == ["a", "b", "b"]
        assert own["a", "news"]["rank"] == own["b", MEAN]["rank"] == [1, 1]


def test_asking_for_domains_changes_no_overall_figure(ratings):
    command = *COMMAND, "--ratings", table(ratings), "--baseline", "a"
    plain, divided = scored(*command), scored(*command, "--by-domain")
    for key in ("scores", "comparisons", "leads", "gaps", "segment_correlations"):
        assert plain[key] == [each for each in divided[key] if each["subset"] == "all"] != []


def test_a_subset_scores_one_domain(ratings):
    command = *COMMAND, "--ratings", table(ratings)
    alone, divided = scored(*command, "--subset", "legal"), scored(*command, "--by-domain")
    assert alone["whole"] == "legal"
    assert [(s["subset"], s["score"], s["segments"]) for s in alone["scores"]] == [
        ("legal", s["score"], 12) for s in divided["scores"] if s["subset"] == "legal"
    ]
    paratune("score", *command, "--subset", "legal", "--shards", 2, "--out", "out")
    stored = json.loads(Path("out/scores.json").read_text())
    assert [s["score"] for s in stored["scores"]] == [s["score"] for s in alone["scores"]]
    assert "Found: all, chat, legal, news." in refusal("score", *COMMAND, "--subset", "law")


def test_a_domain_without_ratings_is_named_and_left_out(ratings):
    command = *COMMAND, "--ratings", table(ratings, lambda _, domain: domain != "chat")
    found = scored(*command, "--by-domain")
    own = cells(found, "ratings")
    assert ("a", "chat") not in own and ("a", "chat") in cells(found, "bleu")
    assert own["a", MEAN]["score"] == pytest.approx(
        fmean(own["a", domain]["score"] for domain in ("news", "legal"))
    )
    assert any("no mean rating for 'chat'" in warning for warning in found["warnings"])
    assert "no score in 'chat'" in refusal("score", *command, "--subset", "chat")

    table(ratings, lambda name, domain: (name, domain) != ("b", "chat"))
    own = cells(scored(*command, "--by-domain"), "ratings")
    assert ("a", MEAN) in own and ("b", MEAN) not in own


def test_a_tiny_domain_gets_a_warning_and_no_star():
    write("docs", "tiny\tx", *lines("docs")[1:])
    found = scored(*COMMAND, "--by-domain", "--baseline", "a")
    assert cells(found, "bleu")["a", "tiny"]["interval"] is None
    assert cells(found, "bleu", "comparisons")["b", "tiny"]["p_value"] == 1
    assert any("'tiny' has only 1 scored segment" in warning for warning in found["warnings"])


def test_raters_who_change_with_every_document_leave_a_domain_comparable(ratings):
    def rated_by(rater):
        rows = (
            f"{name},{line},{value},{rater(name, line // 2)}"
            for name, own in ratings.items()
            for line, value in enumerate(own, 1)
        )
        write("ratings.csv", "system,line,score,rater", *rows)
        return cells(scored(*COMMAND, "--ratings=ratings.csv", "--by-domain"), "ratings")[
            "a", "news"
        ]

    cell = rated_by(lambda name, document: f"{name}{document}")
    assert (cell["rank"], cell["score"]) == (
        [1, 1],
        pytest.approx(fmean(within("news", ratings["a"]))),
    )
    assert not rated_by(lambda name, document: f"{name}{document % 2}")["ranked"]


def test_domains_must_be_known_and_have_names_of_their_own():
    write("docs", *(f"doc{n // 2}" for n in range(61)))
    assert "DOMAIN<TAB>DOCUMENT" in refusal("score", *COMMAND, "--by-domain")
    assert scored(*COMMAND)["resampled_by"] == "document"
    write("docs", *(f"{n}\tdoc{n // 2}" for n in range(61)))
    assert scored(*COMMAND)["domains"] == {}
    write("docs", *(f"all\tdoc{n // 2}" for n in range(61)))
    assert "cannot be called 'all'" in refusal("score", *COMMAND, "--by-domain")
    assert not attempt("score", *COMMAND).err


def test_every_format_with_a_domain_field_gives_the_same_columns(ratings):
    expected = [(s["subset"], s["score"]) for s in scored(*COMMAND, "--by-domain")["scores"]]
    rows = list(zip(DOMAINS, lines("ref"), strict=True))
    write("set.jsonl", *(json.dumps({"domain": d, "reference": text}) for d, text in rows))
    write("set.csv", "Domain,reference", *map(",".join, rows))
    documents = (
        f'<doc id="{n}" domain="{d}"><src lang="en"><p><seg id="1">x</seg></p></src>'
        f'<ref lang="de" translator="A"><p><seg id="1">{text}</seg></p></ref></doc>'
        for n, (d, text) in enumerate(rows)
    )
    write("set.xml", "<dataset>", *documents, "</dataset>")
    for reference in ("set.jsonl", "set.csv", "set.xml"):
        found = scored("a", "b", "--ref", reference, "--by-domain")
        assert [(s["subset"], s["score"]) for s in found["scores"]] == expected
    assert scored("a", "b", "--ratings", table(ratings))["domains"]["news"] == 36
    found = compare({name: lines(name) for name in "ab"}, lines("ref"), domains=DOMAINS)
    assert [(s.subset, s.score) for s in found.scores] == expected


def test_domains_pass_through_output_folders():
    rows = zip(DOMAINS, lines("ref"), strict=True)
    write("set.jsonl", *(json.dumps({"domain": d, "en": f"{t} en", "de": t}) for d, t in rows))
    languages = "--src-lang", "en", "--tgt-lang", "de"
    paratune("select", "--data", "set.jsonl", *languages, "--subset", "chat", "--out", "chat")
    assert lines("chat/corpus.de") == within("chat", lines("ref"))
    paratune("rerank", "pool", "a", "b", "--src", "set.jsonl#en", "--out", "pool")
    assert [entry["domain"] for entry in records("pool/nbest.jsonl")] == DOMAINS
    paratune("rerank", "apply", "--nbest", "pool", "--out", "picks")
    assert scored("picks", "--ref", "ref")["domains"] == {"chat": 12, "legal": 12, "news": 36}
