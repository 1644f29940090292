"""The options of the commands that translate: how to search, and where an LLM is served."""

from collections.abc import Callable
from dataclasses import replace
from typing import Annotated

from paratune.commands.groups import Group
from paratune.commands.options import Compute, Seed, count, flag, option
from paratune.commands.reading_options import TableReading
from paratune.corpus.glossary.files import GlossaryFile
from paratune.corpus.lines import Reading
from paratune.corpus.memory.units import MemoryCorpus
from paratune.engines.endpoint import Endpoint
from paratune.engines.guidance import Assets
from paratune.engines.protocols import Runtime, Search
from paratune.errors import InputError

_LLMS = "LLMs"
_WithPrompt = Callable[[str | None], Endpoint | None]  # Only a translator takes --prompt.
NoSplit = Annotated[
    bool, flag("--no-split", "Give the model each line whole, and not sentence by sentence.")
]
AllowGaps = Annotated[
    bool, flag("--allow-gaps", "Exit with 0 although some lines got no translation or verdict.")
]


def _search(
    beam: Annotated[int, count("The beam size.", max=1000)] = Search.beam,
    length_penalty: Annotated[
        float, option("X", "Rank by log-probability / length^X.", min=0, max=10)
    ] = Search.length_penalty,
    sampling: Annotated[bool, flag("--sampling", "Draw each translation at random.")] = False,
    temperature: Annotated[
        float, option("X", "The temperature for sampling.")
    ] = Search.temperature,
    top_k: Annotated[int | None, count("Sample among the N likeliest subwords.")] = None,
    seed: Seed = Search.seed,
    max_length: Annotated[
        int, count("A sentence with more subwords is translated in parts.")
    ] = Search.max_length,
    max_length_factor: Annotated[
        float, option("X", "A translation ends at about X times the source's subwords.", min=0)
    ] = Search.max_length_factor,
    no_split: NoSplit = False,
    protect: Annotated[
        bool, flag("--protect/--no-protect", "Keep each placeholder, tag and URL exactly once.")
    ] = Search.protect,
    protect_pattern: Annotated[
        list[str] | None, option("REGEX", "Also keep what this matches.")
    ] = None,
) -> Search:
    settings = dict(locals())
    patterns = tuple(settings.pop("protect_pattern") or ())
    if patterns and not protect:
        raise InputError("--protect-pattern contradicts --no-protect. Leave out one of them.")
    return Search(split=not settings.pop("no_split"), protect_patterns=patterns, **settings)


def _servers(
    endpoint: Annotated[
        list[str] | None,
        option("[NAME=]URL", "An LLM's server. NAME is an engine or a judge. There is no default."),
    ] = None,
    key_variable: Annotated[
        list[str] | None,
        option(
            "[NAME=]VARIABLE",
            "The environment variable with its key. A URL without NAME= gets OPENAI_API_KEY.",
        ),
    ] = None,
    request_fields: Annotated[
        list[str] | None,
        option("[NAME=]JSON", 'More fields for each request. "$VARIABLE" reads a variable.'),
    ] = None,
    concurrency: Annotated[
        int, count("Send each LLM at most N requests at once.", max=1000)
    ] = Endpoint.concurrency,
    retries: Annotated[int, count("Repeat a failed request N times.", 0)] = Endpoint.retries,
    request_timeout: Annotated[
        float, option("SECONDS", "How long to wait for an answer.", min=0.01)
    ] = Endpoint.timeout,
) -> _WithPrompt:
    limits = {"concurrency": concurrency, "retries": retries, "timeout": request_timeout}
    return lambda prompt: Endpoint.of(endpoint, prompt, request_fields, key_variable, **limits)


Servers = Annotated[_WithPrompt, Group(_servers, _LLMS)]


def _translating(
    runtime: Compute,
    servers: Servers,
    prompt: Annotated[
        str | None,
        option(
            "TEMPLATE",
            "The prompt, with {text}, {source_language} and {target_language}.",
            rich_help_panel=_LLMS,
        ),
    ] = None,
    allow_gaps: AllowGaps = False,
) -> Runtime:
    return replace(runtime, endpoint=servers(prompt), allow_gaps=allow_gaps)


def _judging(runtime: Compute, servers: Servers, allow_gaps: AllowGaps = False) -> Runtime:
    return replace(runtime, endpoint=servers(None), allow_gaps=allow_gaps)


def _assets(
    reading: TableReading,
    glossary: Annotated[
        str | None, option("FILE", "Your terms: a table with a column for each language, or TBX.")
    ] = None,
    memory: Annotated[
        list[str] | None,
        option("CORPUS...", "Approved translations to reuse. Give the newest last."),
    ] = None,
) -> Assets:
    corpora = tuple(MemoryCorpus(path, reading) for path in memory or ())
    terms = None if glossary is None else GlossaryFile(glossary, Reading(reading.encoding))
    return Assets(terms, corpora)


GlossaryAndMemory = Annotated[Assets, Group(_assets)]
Searching = Annotated[Search, Group(_search, "Search")]
TranslatorCompute = Annotated[Runtime, Group(_translating)]
MetricCompute = Annotated[Runtime, Group(_judging)]  # For commands whose metric may be a judge.
