"""Twelve shards, computed out of order, give what one process gives."""

from pathlib import Path

import pytest

from support import EN_DE, dropped, lines, pairs, paratune, records, write, write_corpus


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
