"""Twelve shards, computed out of order, give what one process gives."""

import json
import re
from pathlib import Path

import pytest

from paratune.cleaning.chain import Chain
from support import EN_DE, dropped, lines, manifest, pairs, paratune, records, write, write_corpus


def whole_and_sharded(*command):
    paratune(*command, "--out", "whole")
    for shard in (11, 2, 10, 2, 0):  # the merge computes those that are missing
        paratune(*command, "--shards", 12, "--shard", shard, "--out", "sharded")
    assert len(list(Path("sharded").glob(".partial/*/shard-*"))) == 4
    assert not Path("sharded/manifest.json").exists()
    paratune(*command, "--shards", 12, "--out", "sharded")


def test_duplicates_and_the_cds_cut_are_decided_over_the_whole_corpus(toy):
    crawl = list(zip(*(lines(toy.data / f"crawl.{c}")[:300] for c in ("en", "de")), strict=True))
    models = "--base-model", toy.base, "--tuned-model", toy.tuned
    corpus = write_corpus("in", crawl + crawl[5:25])
    whole_and_sharded("clean", "--data", corpus, *EN_DE, "--no-langid", *models)
    assert pairs("sharded") == pairs("whole")
    reasons = [row["reason"] for row in dropped("sharded")]
    assert reasons == [row["reason"] for row in dropped("whole")]
    assert reasons.count("duplicate") > 15 and reasons.count("cds") > 70


def test_sampling_does_not_depend_on_the_split(toy):
    options = "--mono", toy.data / "mono.de", "--sample", 80, "--sampling", "--no-langid"
    whole_and_sharded("backtranslate", "--model", toy.reverse, *options)
    assert pairs("sharded") == pairs("whole")


@pytest.mark.parametrize("prepared", [False, True])
def test_monolingual_text_is_screened_once_for_all_shards(toy, monkeypatch, prepared):
    text = lines(toy.data / "mono.de")[:30]
    mono = write("mono", "\ufeff\ufeff" + text[0], *text, "", *text[:5], "lang " * 300, "a\u2028b")
    command = "backtranslate", "--model", toy.reverse, "--mono", mono, "--no-langid"
    paratune(*command, "--out", "whole")
    screenings, run = [], Chain.run
    monkeypatch.setattr(Chain, "run", lambda *given: screenings.append(1) or run(*given))
    sharded = *command, "--shards", 3, "--out", "sharded"
    if prepared:
        paratune(*sharded, "--prepare-shards")
        assert screenings and not list(Path("sharded").glob(".partial/*/shard-*"))
    for shard in (2, 0):
        paratune(*sharded, "--shard", shard)
    paratune(*sharded)
    assert len(screenings) == 1
    assert manifest("sharded")["files"] == manifest("whole")["files"]
    assert {"duplicate", "too_long"} <= {row["reason"] for row in dropped("sharded")}


@pytest.mark.parametrize("count", [5, 40])
def test_decode(toy, count):
    source = write("in", "", *lines(toy.data / "test-ende.en")[:count])
    whole_and_sharded("decode", "--model", toy.tuned, "--input", source)
    assert lines("sharded/translations.txt") == lines("whole/translations.txt")


def test_features(toy):
    whole_and_sharded("rerank", "features", "--nbest", toy.nbest, "--forward", toy.base)
    whole, sharded = (
        [c["features"]["base"] for e in records(f"{name}/nbest.jsonl") for c in e["candidates"]]
        for name in ("whole", "sharded")
    )
    assert sharded == pytest.approx(whole, abs=1e-3)


@pytest.mark.long
def test_a_local_run_screens_the_text_before_it_starts_the_shards(toy):
    options = {"model": str(toy.reverse), "mono": write("mono", *lines(toy.data / "mono.de")[:6])}
    options |= {"no-langid": True}
    step = {"command": "backtranslate", "options": options, "shards": 2}
    paratune("run", write("p.yaml", json.dumps({"steps": {"bt": step}})), "--out", "run")
    started = [line for line in lines("run/logs/bt.log") if line.startswith("$ paratune")]
    parts = [re.search("--shards 2 (.*)--out", line)[1] for line in started]
    assert parts == ["--prepare-shards ", "--shard 0 ", "--shard 1 ", ""]
