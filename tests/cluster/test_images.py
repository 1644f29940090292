"""Runs each image by itself, on a read-only root."""

import json
import os
import shlex
import subprocess
from pathlib import Path

import pytest

from learned_models import tiny_comet, tiny_metricx, tiny_similarity
from support import EN_DE, lines, manifest, paratune, write

CALLER = "--user", "12345"  # No account in the image has this number.


def run(command, *arguments, flags=CALLER, stdin=None, merge_errors=False, code=0):
    image = os.environ["TEST_IMAGE"].replace("-controller", f"-{command}")
    engine = shlex.split(os.environ["TEST_RUN"])
    flags = *flags, "--interactive", "--read-only", "--volume", f"{Path.cwd()}:/data"
    line = [*engine, *flags, image, *map(str, arguments)]
    done = subprocess.run(line, input=stdin or "", capture_output=True, text=True)
    assert done.returncode == code, done.stderr
    return done.stdout + done.stderr * merge_errors


def test_the_recipe_image_by_image():
    Path().chmod(0o777)
    paratune("demo-data", "--pairs", 600, "--test-size", 10, "--out", "toy")
    run("clean", "--data", "toy/crawl", *EN_DE, "--out", "clean", flags=())
    assert Path("clean").stat().st_uid != 0
    assert manifest("clean")["counts"]["dropped"]["language"] > 0
    run(
        "train", "--data", "clean", *EN_DE, "--preset", "tiny", "--max-steps", 100, "--out", "model"
    )
    run("finetune", "--model", "model", "--data", "toy/trusted", "--out", "tuned")
    run("backtranslate", "--model", "tuned", "--mono", "toy/trusted.en", "--out", "synthetic")
    assert len(run("decode", "--model", "tuned", stdin="A man sees a car.\n\n").split("\n")) == 3
    run("decode", "--model", "tuned", "--input", "toy/dev-ende.en", "--nbest", 5, "--out", "list")
    run("controller", "lm", "--text", "toy/mono.de", "--memory", "100M", "--out", "lm")
    assert manifest("lm")["counts"]["estimator"] == "lmplz"
    run(
        "rerank", "features", "--nbest", "list", "--forward", "model", "--lm", "lm", "--out", "more"
    )
    tuning = "--nbest", "more", "--ref", "toy/dev-ende.de", "--keep-weights"
    run("rerank", "tune", *tuning, "--out", "weights")
    run("rerank", "apply", "--nbest", "more", "--weights", "weights", "--out", "best")
    assert len(lines("best/translations.txt")) == 10
    scoring = "best", "--ref", "toy/dev-ende.de", "--tokenize", "ja-mecab"
    assert run("score", *scoring, "--out", "scores") == paratune("score", *scoring)
    assert "ko-mecab" in run("score", *scoring[:-1], "ko-mecab", "--json")


def test_learned_metrics_run_in_the_model_images_and_the_score_image_says_what_it_lacks():
    Path().chmod(0o777)
    tiny_comet("comet"), tiny_metricx("."), tiny_similarity("similar")
    Path("similar/model.safetensors").chmod(0o644)
    write("a.en", "A dog runs.", "It rains."), write("a.de", "Ein Hund rennt.", "Es regnet.")
    scoring = "score", write("out.de", "Ein Hund.", "Regen."), "--src", "a.en", "--ref", "a.de"
    scoring += "--metric=comet:comet", "--metric=metricx:metricx-24", "--json"
    there = run("rerank", *scoring, flags=(*CALLER, "--entrypoint", "paratune"))
    there, here = (
        [s["score"] for s in json.loads(t)["scores"]] for t in (there, paratune(*scoring))
    )
    assert len(there) == 2 and there == pytest.approx(here, abs=1e-4)
    assert "needs torch" in run(*scoring, merge_errors=True, code=2)

    quality = "--filter", "quality=similarity:similar,50%"
    run("clean", "--data", "a", *EN_DE, "--no-langid", *quality, "--out", "clean")
    assert manifest("clean")["counts"]["dropped"]["similarity"] == 1


def test_the_small_images_hold_no_torch():
    probe = "-c", "import importlib.util as u; print(bool(u.find_spec('torch')))"
    found = [
        run(c, *probe, flags=("--entrypoint", "python"))
        for c in ("score", "controller", "marian", "train")
    ]
    assert found == ["False\n"] * 3 + ["True\n"]


def test_the_reranker_comes_compiled():
    write("a", "a b c d"), write("b", "a b c e f"), write("s", "w x y z")
    Path().chmod(0o777)
    logged = *CALLER, "--env", "NUMBA_DEBUG_CACHE=1"
    printed = run(
        "rerank", "pool", "a", "b", "--src", "s", "--consensus", "--out", "list", flags=logged
    )
    tuning = "--nbest", "list", "--ref", "b", "--method", "mert", "--no-verdict"
    printed += run("rerank", "tune", *tuning, "--out", "w", flags=logged)
    assert printed.count("data loaded") == 4 and "data saved" not in printed


def test_the_marian_image_runs_marian():
    assert "v1.12" in run("marian", "train", "--version", merge_errors=True)


@pytest.fixture
def engine(monkeypatch):
    """paratune calls the container engine by its usual name, so a script with it runs TEST_RUN."""
    name = "docker" if os.environ["TEST_RUN"].startswith("docker") else "podman"
    # TEST_RUN may choose a network, and podman refuses a second choice.
    others = 'shift; for word; do shift; [ "$word" = --network=none ] || set -- "$@" "$word"; done'
    script = f'PATH={shlex.quote(os.environ["PATH"])} exec {os.environ["TEST_RUN"]} "$@"'
    Path(write(name, "#!/bin/sh", others, script)).chmod(0o755)
    monkeypatch.setenv("PATH", f"{Path.cwd()}:{os.environ['PATH']}")
    monkeypatch.setattr("paratune.pipeline.program.CONTAINER_ENGINES", [name])
    return name


def test_a_program_runs_in_its_image_whatever_the_entry_point(engine):
    image = os.environ["TEST_IMAGE"].replace("-controller", "-score")
    program = "sh", "-c", "cp text out; command -v paratune > out/found"
    paratune(
        "program", "--input", write("text", "a"), "--image", image, "--out", "o", "--", *program
    )
    assert lines("o/text") == ["a"] and lines("o/found") == ["/opt/paratune/bin/paratune"]


def test_marian_through_its_image(engine):
    image = os.environ["TEST_IMAGE"].replace("-controller", "-marian")
    marian = "--engine", "marian", "--marian", f"{engine}:{image}"
    paratune("demo-data", "--test-size", 10, "--out", "toy")
    options = "--data", "toy/trusted", *EN_DE, "--preset", "tiny", "--max-steps", 100
    paratune("train", *options, *marian, "--out", "model")
    decode = "decode", "--model", "model", "--input", "toy/dev-ende.en", "--beam", 1
    assert paratune(*decode, *marian) == paratune(*decode, "--engine", "torch")
