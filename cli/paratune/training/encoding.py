"""`encode` turns a corpus into ids once, for every model that has the same vocabulary."""

from collections.abc import Iterator
from dataclasses import asdict
from functools import cached_property
from itertools import islice, starmap, zip_longest
from pathlib import Path

from paratune import progress
from paratune.corpus.folders import languages_of, record_languages
from paratune.corpus.parallel import Corpus
from paratune.corpus.shards import WHOLE, Sharding
from paratune.engines.flaws import FlawTally
from paratune.engines.marian_format.folder import VocabularyFiles
from paratune.engines.vocabulary.codec import Codec
from paratune.engines.vocabulary.subwords import MarianCodec
from paratune.errors import InputError
from paratune.storage.local import LocalPath
from paratune.storage.location import Location
from paratune.storage.output import Out, contribute, produce
from paratune.storage.result import Result
from paratune.storage.task import digest
from paratune.storage.workspace import Workspace
from paratune.training.encoded import (
    IDS,
    INDEX,
    Chunk,
    EncodedFiles,
    Encoder,
    Layout,
    numbered_chunks,
)
from paratune.training.settings import Optimisation
from paratune.training.tasks import EncodeTask, stored_result


def encode(task: EncodeTask, out: Out, sharding: Sharding = WHOLE) -> Result | None:
    """Returns None after computing a single shard."""
    encoding = _Encoding(task, sharding.count)
    if (index := sharding.index) is None:
        return produce(task, out, encoding.write)
    contribute(task, out, str(index), lambda workspace: encoding.stored_shard(index, workspace))
    return None


class _Encoding:
    """Chunk i belongs to shard i mod N. Shards are raw bytes, so that merging them is a copy."""

    def __init__(self, task: EncodeTask, shards: int) -> None:
        self._task, self._shards = task, shards

    @cached_property
    def _codec(self) -> Codec:
        return MarianCodec.open(VocabularyFiles(self._task.vocabulary.file()))

    @cached_property
    def _encoder(self) -> Encoder:
        return Encoder(self._codec, reversible=True)

    def stored_shard(self, index: int, workspace: Workspace) -> Location:
        stored = workspace.state / f"shard-{index}-of-{self._shards}.bin"
        if not stored.is_file():
            with (draft := workspace.scratch / stored.name).open("wb") as file:
                for chunk in progress.track(self._share(index), "encoding chunk"):
                    chunk.store(file)
            stored.take(draft)
        return stored

    def _share(self, index: int) -> Iterator[Chunk]:
        own = islice(numbered_chunks(self._task.data.pairs()), index, None, self._shards)
        return starmap(self._encoder.encode, own)

    def _merged(self, workspace: Workspace) -> Iterator[Chunk]:
        shards = [Chunk.read_all(self.stored_shard(i, workspace)) for i in range(self._shards)]
        return (chunk for turn in zip_longest(*shards) for chunk in turn if chunk)

    def write(self, workspace: Workspace) -> None:
        corpus, tally = self._task.data, FlawTally("The vocabulary")
        chunks = self._share(0) if self._shards == 1 else self._merged(workspace)
        limit = Optimisation.max_length
        layout = self._encoder.write(chunks, workspace.files, limit, corpus.path, tally)
        record_languages(workspace, corpus.direction.languages())
        workspace.details |= {
            "layout": asdict(layout),
            "vocabulary": _vocabulary_digest(self._codec),
            "synthetic": corpus.is_synthetic(),
        }
        if stored_result(corpus.path, "corpus"):  # Only a folder means the same in both directions.
            workspace.details["text"] = [corpus.fingerprint()]
        workspace.counts.update(tally.report(), pairs=layout.pairs, dropped=layout.dropped)


def open_encoded(result: Result, corpus: Corpus, codec: Codec) -> EncodedFiles:
    """Checks that the folder suits the model, and brings its files onto this machine."""
    details, stored = result.manifest.details, languages_of(result)
    wanted = corpus.direction.languages()
    if not (stored.matches(wanted) or stored.reversed().matches(wanted)):
        raise InputError(f"{result} holds {stored} pairs, but this model translates {wanted}.")
    if details["vocabulary"] != _vocabulary_digest(codec):
        raise InputError(
            f"{result} was encoded with another vocabulary than this model's. Give --data the "
            "text instead, or run `encode` with the model's vocabulary."
        )
    layout, reverse = Layout(**details["layout"]), not stored.matches(wanted)
    ids, index = local_file(result, IDS), local_file(result, INDEX)
    return EncodedFiles(corpus.path, ids, index, layout, details["synthetic"], reverse)


def local_file(result: Result, name: str) -> Path:
    """A download gets its checksum verified. A local file does only if it seems to have changed."""
    file = result.file(name)
    is_untouched = isinstance(result.location, LocalPath) and result.is_whole()
    return file.location.local() if is_untouched else file.local()


def _vocabulary_digest(codec: Codec) -> str | None:
    if not isinstance(codec, MarianCodec):
        return None
    sides = codec.source, codec.target
    return digest([codec.source_prefix(), *([s.serialised.hex(), s.entries] for s in sides)])
