"""Reading n-best lists: optional fields, missing features, and very long lines."""

import json

import pytest

from paratune.corpus.nbest.candidates import Candidate, Entry
from paratune.corpus.nbest.files import moses_lines, read_moses
from support import lines, paratune, records, refusal, write


@pytest.mark.parametrize(
    "line",
    [
        "0 ||| ein Haus ||| 0-0 1-1 2-2 ||| f= -1 ||| -2",
        "0 ||| ein Haus ||| 0.9,0.1 1e-05,0.99999 0.5,0.5 ||| f= -1 ||| -2",
        "0 ||| ein Haus ||| 1 1 1 ||| WordScores= -0.1 -0.5 -0.4 ||| f= -1 ||| -2",
        "0 ||| ein Haus |||  ||| f= -1 ||| -2",
        "0 ||| ein Haus  ||| f= -1 ||| -2 ||| 0=0 1-2=1 ||| 0-0 2-1",
        "0 ||| ein Haus  ||| f= -1 ||| -2 ||| [S [NP ein Haus]]",
        "0 ||| ein |0-0| Haus |1-2|  ||| f= -1 ||| -2",
        "0 ||| ein Haus |0-2,wa=0-0 2-1 ,total=-2, f= -1|  ||| f= -1 ||| -2",
        "0 ||| ein|ART|eine Haus|NN|haus |0-2|  ||| f= -1 ||| -2",
    ],
)
def test_optional_fields_stay_out_of_the_text(line):
    (entry,) = read_moses([line], "list")
    assert entry.candidates == [Candidate("ein Haus", {"f": -1, "decoder": -2})]


def test_a_bar_is_no_factor_in_a_list_of_plain_words():
    texts = ["ein Haus", "Start|Hilfe"]
    (entry,) = read_moses([f"0 ||| {text} ||| f= -1 ||| -2" for text in texts], "list")
    assert [candidate.text for candidate in entry.candidates] == texts


@pytest.mark.parametrize("text", ["3-1", "0.5,0.5", "Start | Hilfe", "a|b c|d", "Tor |1-0|"])
def test_a_text_that_looks_like_a_field_is_kept(text):
    entries = [Entry(None, [Candidate(text, {"decoder": 1.0})])]
    assert list(read_moses(moses_lines(entries), "list")) == entries


@pytest.mark.parametrize("name", ["lm", "lm_score"])
def test_a_feature_that_one_candidate_lacks_is_refused(name):
    write("list", f"0 ||| a ||| x= 1 {name}= -3 ||| 0", "0 ||| b ||| x= 2 ||| 0")
    weights = write("w.json", json.dumps({"weights": {name: 1, "x": 0.1}}))
    expected = f"Candidate 2 of segment 1 (counted from 1) lacks the feature '{name}'"
    assert expected in refusal("rerank", "apply", "--nbest", "list", "--weights", weights)
    reference = "--ref", write("ref", "a")
    assert expected in refusal("rerank", "tune", "--nbest", "list", *reference, "--out", "w")


def test_moses_leaves_out_sparse_features_that_are_zero():
    write("list", "0 ||| w x y z ||| lm= -1 ||| 0", "0 ||| a b c d ||| lm= -1 twi_a= 1 ||| 0")
    paratune("rerank", "features", "--nbest", "list", "--out", "stored")
    tuning = "--ref", write("ref", "a b c d"), "--method", "smooth", "--keep-weights"
    paratune("rerank", "tune", "--nbest", "stored", *tuning, "--out", "w")
    assert paratune("rerank", "apply", "--nbest", "stored", "--weights", "w") == "a b c d\n"


@pytest.mark.parametrize("name", ["list", "list.jsonl"])
def test_an_empty_list_is_refused(name):
    nbest, weights = write(name, ""), write("w.json", '{"weights": {"x": 1}}')
    assert "is empty" in refusal("rerank", "features", "--nbest", nbest, "--out", "out")
    assert "is empty" in refusal("rerank", "apply", "--nbest", nbest, "--weights", weights)


@pytest.mark.long
def test_thousands_of_paragraphs_for_one_line():
    paragraph = "Donaudampfschifffahrtsgesellschaftskapitän " * 30
    write("list", *(f"0 ||| {paragraph}{n} ||| x= {-abs(n - 77)} ||| 0" for n in range(9000)))
    paratune("rerank", "features", "--nbest", "list", "--moses", "--out", "stored")
    assert len(lines("stored/nbest.jsonl")[0]) > 10_000_000
    assert len(records("stored/nbest.jsonl")[0]["candidates"]) == 9000
    tuning = "--ref", write("ref", f"{paragraph}77"), "--method", "smooth", "--keep-weights"
    paratune("rerank", "tune", "--nbest", "stored", *tuning, "--out", "w")
    by_path = "--nbest", "stored/nbest.jsonl"
    assert paratune("rerank", "apply", *by_path, "--weights", "w") == f"{paragraph}77\n"


def test_a_consensus_over_too_much_text_is_refused():
    write("list", *[f"0 ||| {'a' * 2001} ||| x= 1 ||| 0"] * 10_000)
    features = "rerank", "features", "--nbest", "list", "--consensus", "--out", "out"
    assert "limit for a consensus is 20,000,000" in refusal(*features)
