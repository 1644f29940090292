"""Loads a model once, and translates lists of strings with it."""

import os
from typing import Any

from paratune.api.arguments import Lines, as_languages, as_lines
from paratune.corpus.nbest.candidates import Entry
from paratune.corpus.texts import Text
from paratune.decoding.loaded_model import LoadedModel
from paratune.engines.endpoint import Endpoint
from paratune.engines.models import Model
from paratune.engines.protocols import Engine, Precision, Runtime, Search
from paratune.errors import InputError


class TranslationModel:
    """`search` takes the options of `decode` by their Python names, such as `beam` or `seed`."""

    def __init__(self, loaded: LoadedModel) -> None:
        self._loaded = loaded

    def translate(self, lines: Lines, **search: Any) -> list[str]:
        """Returns a translation of each line."""
        return self._loaded.translate(as_lines(lines, "the lines"), Search(**search))

    def translate_file(self, path: str | os.PathLike[str], **search: Any) -> bytes:
        """Returns an XLIFF or PO file with its empty targets filled. The file is not changed."""
        return self._loaded.document(Text(os.fspath(path)), Search(**search))

    def candidates(self, lines: Lines, nbest: int = 10, **search: Any) -> list[Entry]:
        """Returns an n-best list for each line, which `combine` and `tune` accept."""
        return self._loaded.entries(as_lines(lines, "the lines"), Search(nbest=nbest, **search))


def load_model(
    model: str | os.PathLike[str],
    *ensemble: str | os.PathLike[str],
    src_lang: str | None = None,
    tgt_lang: str | None = None,
    engine: Engine = "auto",
    precision: Precision = "auto",
    device: str = "auto",
    threads: int | None = None,
    endpoint: str | None = None,
    prompt: str | None = None,
    request_fields: str | None = None,
    allow_gaps: bool = False,
) -> TranslationModel:
    """Opens a model once, for translating many times.

    Args:
        model: Anything that `decode --model` takes.
        ensemble: Further models, whose log-probabilities are averaged with the first one's.
        src_lang: The source language, if the model does not record it.
        tgt_lang: The target language, likewise.
        engine: torch, marian or ctranslate2. The default is the fastest that can do the work.
        precision: The type of the numbers that the engine computes with.
        device: cpu, or a list such as cuda:0,cuda:1. The default is every GPU, or else the CPU.
        threads: How many CPU threads to use. The default is one for each core.
        endpoint: The URL of the server of an `openai:` model.
        prompt: That model's prompt, with {text}, {source_language} and {target_language}.
        request_fields: A JSON object with more fields for each request to that model.
        allow_gaps: Returns "" for a line without a usable reply, rather than raising an error.
    """
    if bool(src_lang) != bool(tgt_lang):
        raise InputError("Give both src_lang and tgt_lang, or neither.")
    server = Endpoint.of(endpoint, prompt, request_fields, allow_gaps=allow_gaps)
    runtime = Runtime(engine, precision, device, threads, endpoint=server)
    models = [Model(os.fspath(each)) for each in (model, *ensemble)]
    return TranslationModel(LoadedModel(models, runtime, as_languages(src_lang, tgt_lang)))
