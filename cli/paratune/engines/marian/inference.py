"""Decoding and scoring with Marian."""

import shutil
import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from paratune.corpus.lines import write_lines
from paratune.engines.marian.process import Marian, as_ids, as_words
from paratune.engines.protocols import Likelihood, Runtime, Search
from paratune.engines.translating import Finished
from paratune.engines.vocabulary.codec import Codec
from paratune.errors import ParatuneError
from paratune.storage.location import File, temporary_path
from paratune.storage.task import digest
from paratune.storage.workspace import EngineUse

_SOURCE, _TARGET, _OUTPUT = "input.source", "input.target", "output"
_SORTED = {"mini-batch": 64, "maxi-batch": 100, "maxi-batch-sort": "src", "output": _OUTPUT}


@dataclass(frozen=True)
class MarianModels:
    marian: Marian
    names: list[str]  # The names of the models' files in Marian's folder.
    codec: Codec

    @classmethod
    def load(cls, models: Sequence[File], codec: Codec, runtime: Runtime) -> Self:
        (folder := temporary_path("marian")).mkdir()
        marian = Marian(folder, codec, runtime)
        names = [f"model-{number}.npz" for number in range(len(models))]
        for name, weights in zip(names, models, strict=True):
            marian.check(weights)
            shutil.copyfile(weights.local(), folder / name)
        loaded = cls(marian, names, codec)
        weakref.finalize(loaded, shutil.rmtree, folder, ignore_errors=True)
        return loaded

    @property
    def use(self) -> EngineUse:
        return self.marian.use

    def search(
        self, sources: list[list[int]], seeds: list[list[int]], search: Search
    ) -> list[list[Finished]]:
        write_lines(self.marian.folder / _SOURCE, as_words(sources))
        sampling = ["topk", search.top_k] if search.top_k else ["full"]
        options = {
            "models": self.names,
            "input": _SOURCE,
            "beam-size": search.width,
            "n-best": True,
            "word-scores": True,  # Only these show whether a translation has its end of sentence.
            "normalize": search.length_penalty,
            # Marian adds no constant to its limit, so short sentences need a larger factor.
            "max-length-factor": search.max_length_factor + 1,
            "output-sampling": [*sampling, search.temperature] if search.sampling else False,
            "seed": int(digest(seeds[0])[:7], 16) + 1,  # Marian takes 0 for a random seed.
            "quiet-translation": True,
        }
        self.marian.run("decode", _SORTED | options | {"mini-batch": max(1, 256 // search.width)})
        found: list[list[Finished]] = [[] for _ in sources]
        for line in self._output():
            number, words, word_scores, features, _ = line.split("|||")
            logprobs = [float(value) for value in features.replace("=", "= ").split()[1::2]]
            ids = as_ids(words, self.codec.unknown)
            cut_off = len(word_scores.partition("=")[2].split()) == len(ids)
            found[int(number)].append(Finished(ids, sum(logprobs) / len(logprobs), cut_off))
        _require_all(sum(map(bool, found)), len(sources))
        return found

    def score(self, pairs: Sequence[tuple[str, str]]) -> list[Likelihood]:
        if not pairs:
            return []
        sources, targets = zip(*pairs, strict=True)
        encoded = self.codec.targets(targets)
        write_lines(self.marian.folder / _SOURCE, as_words(self.codec.sources(sources)))
        write_lines(self.marian.folder / _TARGET, as_words(encoded))
        files = {"model": self.names[0], "train-sets": [_SOURCE, _TARGET]}
        self.marian.run("score", _SORTED | files | {"mini-batch-words": 2000})
        logprobs = self._output()
        _require_all(len(logprobs), len(pairs))
        return list(map(Likelihood, map(float, logprobs), map(len, encoded)))

    def _output(self) -> list[str]:
        return (self.marian.folder / _OUTPUT).read_text().splitlines()


def _require_all(found: int, wanted: int) -> None:
    if found != wanted:
        raise ParatuneError(f"Marian ended after {found:,} of {wanted:,} lines. Is the disk full?")
