"""Made-up engines that each garble other words, so that their consensus beats any one of them."""

import random
import zlib
from contextlib import ExitStack, contextmanager
from string import ascii_lowercase

from llm_mock import completion, llm_server
from support import EN_DE, paratune, write

WORDS = (
    "river", "stone", "garden", "window", "market", "letter",
    "winter", "bridge", "silver", "forest", "candle", "mirror",
)  # fmt: skip
ERROR_RATES = {"org/first-1.5": 0.15, "second": 0.2, "third": 0.25}


def sentences(count, seed):
    generator = random.Random(seed)
    return [" ".join(generator.sample(WORDS, 7)) for _ in range(count)]


def translated(line, engine="", rate=0):
    """Spells each word backwards. An engine gets that share of them wrong."""
    generator = random.Random(zlib.crc32(f"{engine} {line}".encode()))

    def spelt(word):
        is_wrong = generator.random() < rate
        return "".join(generator.sample(ascii_lowercase, 6)) if is_wrong else word[::-1]

    return " ".join(spelt(word) if word in WORDS else word for word in line.split())


def engine(name, rate):
    return lambda request: completion(translated(request.line, name, rate))


@contextmanager
def engine_servers(rates=ERROR_RATES):
    with ExitStack() as stack:
        yield {n: stack.enter_context(llm_server(engine(n, rate))) for n, rate in rates.items()}


def endpoints(servers):
    return [f"--endpoint={name}={server.url}" for name, server in servers.items()]


def pooled(servers, text, *options):
    """Decodes with each engine, all with one model name but their own prompts, and pools them."""
    systems = []
    for number, (name, server) in enumerate(servers.items()):
        llm = "--model", "openai:m", "--endpoint", server.url, "--prompt", f"As {name}:\n{{text}}"
        paratune("decode", *llm, *EN_DE, "--input", text, *options, "--out", f"{text}-{number}")
        systems.append(f"{name}={text}-{number}")
    options = "--src", text, "--consensus", "--by-system", "--out", f"{text}-pool"
    paratune("rerank", "pool", *systems, *options)
    return f"{text}-pool"


def tuned(nbest, *options, out="weights"):
    reference = write("dev.de", *map(translated, sentences(40, "dev")))
    options += "--ref", reference, "--metric", "chrf", "--method", "smooth", "--out", out
    paratune("rerank", "tune", "--nbest", nbest, *options)
    return out
