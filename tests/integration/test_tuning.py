"""Tuning on references: the search methods, length, and texts that do not belong together."""

import json
import random
from pathlib import Path

import pytest
import sacrebleu

import paratune as api
from paratune.corpus.nbest.candidates import Candidate, Entry
from support import attempt, lines, paratune, refusal, write


def weights(folder):
    return json.loads(Path(folder, "weights.json").read_text())


@pytest.fixture
def honeypot():
    """`quality` counts right words, `words` can be padded, and the rest is noise."""
    generator, entries, standard, longer = random.Random(1), [], [], []
    for segment in range(150):
        truth = [f"w{generator.randrange(500)}" for _ in range(12)]
        standard.append(" ".join(truth))
        longer.append(" ".join([*truth, "x", "y", "z", "u"]))
        candidates = []
        for _ in range(8):
            words = [word if generator.random() < 0.8 else "no" for word in truth]
            features = {f"noise{n}": generator.gauss(0, 1) for n in range(6)}
            features["quality"] = generator.gauss(-words.count("no"), 1)
            words += generator.choices(["x", "y", "z", "u", "v"], k=generator.randrange(5))
            candidates.append(
                {"text": " ".join(words), "features": features | {"words": len(words)}}
            )
        entries.append({"source": "s", "document": f"d{segment // 5}", "candidates": candidates})
    write("standard", *standard), write("longer", *longer)
    return "rerank", "tune", "--nbest", write("list.jsonl", *map(json.dumps, entries))


def chosen_words(folder):
    return len(paratune("rerank", "apply", "--nbest", "list.jsonl", "--weights", folder).split())


@pytest.mark.parametrize("method", ["mert", "averaged", "smooth"])
def test_length_from_keeps_the_reranker_from_padding(honeypot, method):
    tuning = *honeypot, "--ref", "longer", "--method", method, "--restarts", 3, "--no-verdict"
    paratune(*tuning, "--out", "plain")
    paratune(*tuning, "--length-from", "standard", "--out", "held")
    assert chosen_words("held") < 14 * 150 < chosen_words("plain")

    write("chosen", paratune("rerank", "apply", "--nbest", "list.jsonl", "--weights", "held")[:-1])
    found = sacrebleu.corpus_bleu(lines("chosen"), [lines("longer")])
    held = sacrebleu.BLEU.compute_bleu(found.counts, found.totals, found.sys_len, 12 * 150, "exp")
    assert weights("held")["dev_score"]["after"] == pytest.approx(held.score)


def word_rows():
    """Returns 30 words for each of 40 segments."""
    generator = random.Random(1)
    return [
        ["".join(generator.choices("abcdefghijklmnop", k=3)) for _ in range(30)] for _ in range(40)
    ]


@pytest.mark.parametrize(("metric", "held"), [("chrf", 12), ("ter", 18)])
def test_length_from_holds_chrf_too_and_changes_nothing_for_ter(metric, held):
    """The second candidate adds four words of the longer reference, and two wrong ones."""
    rows = word_rows()
    lists = [
        [
            {"text": " ".join(own), "features": {"words": len(own)}}
            for own in (r[:12], r[:16] + r[28:])
        ]
        for r in rows
    ]
    nbest = write("list.jsonl", *(json.dumps({"candidates": each}) for each in lists))
    standard, longer = (write(f"r{n}", *(" ".join(row[:n]) for row in rows)) for n in (12, 24))
    tuning = "rerank", "tune", "--nbest", nbest, "--ref", longer, "--no-verdict", "--metric", metric
    paratune(*tuning, "--out", "plain")
    paratune(*tuning, "--length-from", standard, "--out", "held")
    assert (chosen_words("plain"), chosen_words("held")) == (40 * 18, 40 * held)


@pytest.mark.parametrize("metric", ["bleu", "chrf"])
@pytest.mark.parametrize(
    ("added", "standard", "counts"),
    [(slice(12, 16), 24, True), (slice(24, 26), 24, False), (slice(12, 16), 12, False)],
    ids=["cures short output", "pads short output", "exploits a longer paraphrase"],
)
def test_length_counts_only_as_right_words_up_to_the_standard(metric, added, standard, counts):
    rows = word_rows()
    lists = [
        Entry(None, [Candidate(" ".join(row[:12] + more)) for more in ([], row[added])])
        for row in rows
    ]
    reference, length_from = ([" ".join(row[:size]) for row in rows] for size in (24, standard))
    reranker = api.tune(lists, reference, metric=metric, length_from=length_from)
    assert ("it beats the first-best" in reranker.verdict) == counts
    assert reranker.pick(lists) == [entry.candidates[counts].text for entry in lists]


@pytest.mark.parametrize("metrics", [["bleu"], ["chrf"], ["bleu", "ter"]])
def test_a_gain_that_is_all_length_does_not_count(metrics):
    """The second candidate only adds words, and the reference has none of them."""
    entries, reference = [], []
    for words in word_rows():
        reference.append(" ".join(words[:24]))
        texts = [" ".join(words[:12]), " ".join(words[:12] + words[24:26])]
        candidates = [{"text": text, "features": {"words": len(text.split())}} for text in texts]
        entries.append(json.dumps({"candidates": candidates}))
    nbest = "--nbest", write("list.jsonl", *entries)
    tuning = "rerank", "tune", *nbest, "--ref", write("r", *reference)
    tuning += tuple(f"--metric={name}" for name in metrics)
    paratune(*tuning, "--out", "w")
    found = weights("w")
    assert found["cross_validation"]["first_best"]["interval"][0] > 0
    assert "does not beat the first-best" in found["verdict"] and "all length" in found["verdict"]
    assert found["stored"] == "first_best" and chosen_words("w") == 40 * 12
    outcome = attempt(*tuning, "--keep-weights", "--out", "kept")
    assert chosen_words("kept") == 40 * 14
    assert ("--length-from" in outcome.err) == (metrics == ["bleu"])


def test_cross_validation_shows_what_is_luck_and_what_each_feature_is_worth(honeypot):
    search = "--method", "mert", "--restarts", 2
    paratune(*honeypot, "--ref", "standard", *search, "--folds", 3, "--ablate", "--out", "w")
    found = weights("w")
    before, after = found["dev_score"].values()
    assert before < found["cross_validation"]["score"] < after
    worth = found["feature_worth"]
    assert worth.pop("quality") > 5 and all(abs(worth[f"noise{n}"]) < 2 for n in range(6))
    assert max(found["influence"], key=found["influence"].get) == "quality"


def test_the_default_search_needs_no_seed_and_gives_noise_little_weight(honeypot):
    for seed in (1, 2):
        paratune(*honeypot, "--ref", "standard", "--seed", seed, "--out", f"w{seed}")
    influence = weights("w1")["influence"]
    assert influence == weights("w2")["influence"]
    assert all(abs(influence[f"noise{n}"]) < influence["quality"] / 4 for n in range(6))


@pytest.mark.long
def test_averaging_varies_less_by_seed_than_mert(honeypot):
    def spread(method):
        found = []
        for seed in range(5):
            options = "--method", method, "--seed", seed, "--no-verdict", "--out", f"{method}{seed}"
            paratune(*honeypot, "--ref", "standard", *options)
            influence = weights(f"{method}{seed}")["influence"]
            found.append([influence[f"noise{n}"] / influence["quality"] for n in range(6)])
        return sum(max(each) - min(each) for each in zip(*found, strict=True))

    assert spread("averaged") < spread("mert")


def test_scoring_the_dev_set_draws_a_warning(honeypot):
    paratune(*honeypot, "--ref", "standard", "--out", "w")
    apply = "rerank", "apply", "--weights", "w", "--nbest"
    assert "tuned on 150 of" in attempt(*apply, "list.jsonl", "--out", "dev").err
    assert "flatter" in attempt("score", "dev", "--ref", "standard").err
    other = write("other.jsonl", *(line.replace('"s"', '"t"') for line in lines("list.jsonl")))
    assert "tuned on" not in attempt(*apply, other).err


def test_a_reference_that_does_not_belong_is_refused(honeypot):
    standard = lines("standard")
    for wrong in ([*standard[1:], "w1 w2"], standard[::-1]):
        assert "wrong" in refusal(*honeypot, "--ref", write("wrong", *wrong), "--out", "w")


def test_a_reference_among_the_candidates_is_not_judged_against_itself(honeypot):
    entries = [json.loads(line)["candidates"] for line in lines("list.jsonl")]
    systems = [write(f"s{n}", *(each[n]["text"] for each in entries)) for n in range(2)]
    pooling = "rerank", "pool", "standard", *systems, "--src", write("src", *["s"] * 150)
    tuning = "rerank", "tune", "--ref", "standard", "--keep-weights", "--out", "w", "--nbest"
    paratune(*pooling, "--consensus", "--by-system", "--out", "pool")
    paratune(*tuning, "pool")
    paratune("rerank", "apply", "--nbest", "pool", "--weights", "w", "--out", "picks")
    assert "standard" not in lines("picks/systems.txt") + lines("w/systems.txt")
    assert weights("w")["dev_score"]["after"] < 70
    # Its votes would make the consensus look better than it is on new text.
    with_it = lines("picks/translations.txt"), weights("w")["dev_score"]
    paratune(*pooling, "--skip", "standard", "--consensus", "--by-system", "--out", "others")
    paratune(*tuning, "others", "--force")
    picks = paratune("rerank", "apply", "--nbest", "others", "--weights", "w").splitlines()
    assert with_it == (picks, weights("w")["dev_score"])
