"""Times a tuned pool of five endpoints that each take a second to answer."""

import json
import random
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from benchmarks.inputs import EN_DE, Bench, read, write
from benchmarks.measuring import PARATUNE, medians, paratune_into, require, run
from benchmarks.memory import Figure

_ENGINES, _DEV_LINES = 5, 40


class _Server(ThreadingHTTPServer):
    request_queue_size = 64
    name: str
    delay = 0.0
    translations: dict[str, str]


class _Handler(BaseHTTPRequestHandler):
    """Answers with a line's reference, of which each engine leaves out other words."""

    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True
    server: _Server

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        line = request["messages"][-1]["content"].rpartition("\n")[2]
        first, *words = self.server.translations.get(line, "Unbekannt").split()
        chance = random.Random(self.server.name + line)
        reply = " ".join([first, *(word for word in words if chance.random() > 0.15)])
        body = json.dumps({"choices": [{"message": {"content": reply}}]}).encode()
        time.sleep(self.server.delay)
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_arguments: object) -> None:
        pass


@contextmanager
def _serving(name: str, translations: dict[str, str]) -> Iterator[_Server]:
    with _Server(("127.0.0.1", 0), _Handler) as server:
        server.name, server.translations = name, translations
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def pool(bench: Bench, size: int = 1000) -> Iterator[Figure]:
    """The times include the start of the process, and every option is at its default."""
    prefix = bench.corpus(10_000)
    pairs = zip(read(f"{prefix}.en"), read(f"{prefix}.de"), strict=True)
    # A placeholder or number that is left out would be asked for again.
    known = {s: t for s, t in pairs if all(c.isalpha() or c in " ,." for c in s + t) and s and t}
    sources = list(known)[: size + _DEV_LINES]
    require(len(sources) == size + _DEV_LINES, "The corpus has too few plain lines.")
    with ExitStack() as stack:
        servers = [stack.enter_context(_serving(f"e{n}", known)) for n in range(_ENGINES)]
        urls = {each.name: f"http://127.0.0.1:{each.server_port}/v1" for each in servers}
        _export(urls, {source: known[source] for source in sources[size:]})
        for server in servers:
            server.delay = 1.0
        decode = *PARATUNE, "decode", *EN_DE, "--model"
        together = *decode, "pool-system", *(f"--endpoint={n}={url}" for n, url in urls.items())
        one, many = write("one.en", sources[:1]), write("many.en", sources[:size])
        (single,) = medians(lambda: run(*together, "--input", one), rounds=5)
        yield Figure(
            f"one sentence through {_ENGINES} endpoints that each take a second",
            f"{single.seconds:.2f} s ({single.cpu_seconds:.2f} CPU-s)",
            "3 s",
            single.seconds < 3,
        )
        alone = run(*decode, "openai:e0", "--endpoint", urls["e0"], "--input", many)
        pooled = run(*together, "--input", many)
        require(pooled.output != alone.output, "The pool has picked only its first engine.")
        ratio = pooled.seconds / alone.seconds
        yield Figure(
            f"{size:,} lines through them, against one of them alone",
            f"{pooled.seconds:.1f} s against {alone.seconds:.1f} s: {ratio:.2f} times as long",
            "1.2 times",
            ratio <= 1.2,
        )


def _export(urls: dict[str, str], dev: dict[str, str]) -> None:
    source, reference = write("pool-dev.en", list(dev)), write("pool-dev.de", list(dev.values()))
    for name, url in urls.items():
        model = "--model", f"openai:{name}", "--endpoint", url
        paratune_into(f"pool-{name}", "decode", *model, *EN_DE, "--input", source)
    pooling = *(f"{name}=pool-{name}" for name in urls), "--consensus", "--by-system"
    paratune_into("pool-list", "rerank", "pool", *pooling, "--src", source)
    tuning = "--nbest", "pool-list", "--ref", reference, "--method", "smooth", "--keep-weights"
    paratune_into("pool-weights", "rerank", "tune", *tuning)
    paratune_into("pool-system", "rerank", "export", "--weights", "pool-weights")
