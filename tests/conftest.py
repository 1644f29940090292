import importlib.util
import os
import shutil
from functools import cached_property
from pathlib import Path

import pytest

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
# No test may reach the user's own bucket or cluster.
for name in [name for name in os.environ if name.startswith(("AWS_", "AZURE_", "GOOGLE_", "KUBE"))]:
    del os.environ[name]
os.environ["KUBECONFIG"] = os.devnull
pytest.register_assert_rewrite("support")

from llm_mock import llm_server  # noqa: E402
from support import EN_DE, missing, paratune  # noqa: E402


def pytest_itemcollected(item):
    if item.path.parent.name == "long":
        item.add_marker("long")


@pytest.fixture
def server(monkeypatch):
    """A mock LLM that answers in capitals."""
    monkeypatch.setenv("OPENAI_API_KEY", "dummy")
    with llm_server() as running:
        yield running


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PARATUNE_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("PARATUNE_MARIAN", raising=False)


@pytest.fixture(scope="session")
def marian():
    if not importlib.util.find_spec("pymarian"):
        missing("pymarian is not installed")


@pytest.fixture(scope="session")
def data():
    if not os.environ.get("PARATUNE_DATA"):
        missing("PARATUNE_DATA is not set")
    return Path(os.environ["PARATUNE_DATA"])


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        missing("chromium is not on PATH")
    offline = ["--host-resolver-rules=MAP * ~NOTFOUND", "--disable-quic", "--disable-gpu"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=offline)


@pytest.fixture
def page(browser):
    """A test fails if its page raises an error or asks for anything but itself."""
    problems = []
    with browser.new_context() as context:
        opened = context.new_page()
        opened.on("pageerror", problems.append)
        opened.on("console", lambda message: message.type == "error" and problems.append(message))
        opened.on("request", lambda r: r.url.startswith(("file:", "blob:")) or problems.append(r))
        yield opened
    assert not problems


@pytest.fixture
def demo(tmp_path):
    """Returns a folder to run the demo in. It starts as a copy of the run in TEST_DEMO, if any.

    paratune redoes every step whose options or inputs differ, so the copy only saves time.
    """
    if earlier := os.environ.get("TEST_DEMO"):
        shutil.copytree(earlier, tmp_path / "demo")
    return tmp_path / "demo"


class Toy:
    """Holds generated data and models trained on it. The first worker to need one makes it."""

    def __init__(self, root):
        self._root = root

    def _made(self, name, *arguments):
        paratune(*arguments, "--out", self._root / name, "--force")
        return self._root / name

    @cached_property
    def data(self):
        return self._made("data", "demo-data")

    @cached_property
    def vocab(self):
        return self._made("vocab", "vocab", "--data", self.data / "crawl", *EN_DE, "--size", 800)

    def training(self, corpus="trusted"):
        return "--data", self.data / corpus, "--vocab", self.vocab, "--preset", "tiny"

    @cached_property
    def base(self):
        steps = "--max-steps", 700, "--batch-tokens", 600
        return self._made("base", "train", *self.training("crawl"), *EN_DE, *steps)

    @cached_property
    def tuned(self):
        trusted = "--data", self.data / "trusted", "--epochs", 2
        return self._made("tuned", "finetune", "--model", self.base, *trusted)

    @cached_property
    def reverse(self):
        languages = "--src-lang", "de", "--tgt-lang", "en"
        return self._made("reverse", "train", *self.training(), *languages, "--max-steps", 150)

    @cached_property
    def stranger(self):
        """Returns a model whose vocabulary differs from that of the others."""
        options = "--data", self.data / "dev-ende", "--preset", "tiny", "--max-steps", 1
        return self._made("stranger", "train", *options, *EN_DE)

    @cached_property
    def nbest(self):
        options = "--input", self.data / "dev-ende.en", "--nbest", 10
        return self._made("nbest", "decode", "--model", self.tuned, *options)


@pytest.fixture(scope="session")
def toy(tmp_path_factory):
    """TEST_TOY may name a folder that keeps the models from one run of the tests to the next."""
    if kept := os.environ.get("TEST_TOY"):
        return Toy(Path(kept))
    root = tmp_path_factory.getbasetemp()
    return Toy((root.parent if "PYTEST_XDIST_WORKER" in os.environ else root) / "toy")
