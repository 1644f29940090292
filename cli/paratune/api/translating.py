"""Loads a model once, and translates lists of strings with it."""

import os
from dataclasses import replace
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
) -> TranslationModel:
    """Opens anything that `decode --model` takes. Further models make an ensemble with it.

    Only a model that does not record its languages needs them. `endpoint` and `prompt` are for an
    `openai:` model.
    """
    if bool(src_lang) != bool(tgt_lang):
        raise InputError("Give both src_lang and tgt_lang, or neither.")
    server = Endpoint(endpoint) if endpoint else None
    if prompt is not None:
        if server is None:
            raise InputError("A prompt applies only to a model with an endpoint.")
        server = replace(server, prompt=prompt)
    runtime = Runtime(engine, precision, device, threads, endpoint=server)
    models = [Model(os.fspath(each)) for each in (model, *ensemble)]
    return TranslationModel(LoadedModel(models, runtime, as_languages(src_lang, tgt_lang)))
