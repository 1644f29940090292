"""The arguments with which a program sets up `judge:NAME`."""

import os

from paratune.corpus.glossary.files import GlossaryFile
from paratune.engines.endpoint import Endpoint
from paratune.engines.protocols import Runtime

Server = str | Endpoint | None  # An `Endpoint` can also name the key's variable and request fields.
GlossaryPath = str | os.PathLike[str] | None


def as_runtime(device: str, endpoint: Server) -> Runtime:
    server = endpoint if isinstance(endpoint, Endpoint) else Endpoint.of(endpoint, None, None)
    return Runtime(device=device, endpoint=server)


def as_glossary(path: GlossaryPath) -> GlossaryFile | None:
    return None if path is None else GlossaryFile(os.fspath(path))
