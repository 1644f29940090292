"""Starts Marian in a folder of its own, and searches and scores with it.

Marian reads ids written as words, and never users' text.
"""

import importlib.util
import os
import re
import shutil
import signal
import subprocess
import sys
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from paratune.corpus.lines import write_lines
from paratune.engines.containers import CONTAINER_ENGINES, run_in_folder
from paratune.engines.devices.hardware import Devices, threads_for, visible_gpus
from paratune.engines.learning import Rows
from paratune.engines.marian_format.checkpoint import read_options, require_sizes
from paratune.engines.protocols import Likelihood, Runtime, Search, Unavailable
from paratune.engines.translating import Finished
from paratune.engines.vocabulary.codec import Codec
from paratune.errors import ParatuneError
from paratune.storage.location import File, temporary_path
from paratune.storage.task import digest
from paratune.storage.workspace import EngineUse

_VOCABULARIES = ["source.ids", "target.ids"]
_ERROR = re.compile(r"(?:^|\] )Error: (?!Aborted from)(.*)")
_SOURCE, _TARGET, _OUTPUT = "input.source", "input.target", "output"
_SORTED = {"mini-batch": 64, "maxi-batch": 100, "maxi-batch-sort": "src", "output": _OUTPUT}
Options = Mapping[str, object]


@dataclass(frozen=True)
class Launcher:
    """Starts pymarian, a native build, or an image under docker or podman."""

    program: tuple[str, ...]
    image: str | None = None

    def command(self, mode: str, options: Options, folder: Path, gpus: list[str]) -> list[str]:
        """The command must be run in `folder`, and the options may name only files within it."""
        words = [*self.program]
        if self.image:
            words = run_in_folder(self.program[0], folder, "/marian", gpus)
            words += ["--network=none", self.image]
        words.append(mode)
        for name, value in options.items():
            values = value if isinstance(value, list) else [value]
            if value is not False and values:
                words += [f"--{name}", *([] if value is True else map(str, values))]
        return words


def find_launcher(runtime: Runtime) -> Launcher:
    wanted = runtime.marian or os.environ.get("PARATUNE_MARIAN")
    if wanted in (None, "", "pymarian") and importlib.util.find_spec("pymarian"):
        return Launcher((sys.executable, "-P", "-m", "pymarian"))
    program, _, image = (wanted or "marian").partition(":")
    if program not in CONTAINER_ENGINES:
        program, image = wanted or "marian", ""
    elif not image:
        raise Unavailable(f"--marian {program}: name the image too, as in {program}:IMAGE.")
    if not (path := shutil.which(program)):
        raise Unavailable(
            f"Marian is not installed: {program} is not on PATH. Install the extra `marian`, or "
            "give --marian the path of a build, docker:IMAGE or podman:IMAGE."
        )
    return Launcher((program,), image) if image else Launcher((str(Path(path).absolute()),))


def as_words(rows: Rows) -> Iterable[str]:
    """Writes each row of ids as a line of words. Its EOS is left out, since Marian adds one.

    The unknown token's number is no word of Marian's vocabulary, so Marian reads it as unknown.
    """
    return (" ".join(map(str, row[:-1])) for row in rows)


class Marian:
    def __init__(self, folder: Path, codec: Codec, runtime: Runtime) -> None:
        self.folder, self._launcher = folder.absolute(), find_launcher(runtime)
        self.sizes = codec.sizes
        gpus = visible_gpus()
        devices = Devices.choose(runtime.device, len(gpus))
        self._gpus = gpus if devices.kind == "cuda" else []
        self.workers = len(devices.indices) if self._gpus else threads_for(runtime)
        half = runtime.precision == "float16"
        self.use = EngineUse("marian", "float16" if half else "float32", str(devices))
        # Marian's workspace grows on demand, so it need not start at the default of 2 GB a thread.
        on_cpu = {"cpu-threads": self.workers, "workspace": 64}
        hardware = {"devices": devices.indices, "fp16": half} if self._gpus else on_cpu
        self._options = {"vocabs": _VOCABULARIES, "max-length": codec.positions, **hardware}
        specials = (codec.source_eos, codec.source_unknown), (codec.eos, codec.unknown)
        for name, size, (eos, unknown) in zip(_VOCABULARIES, self.sizes, specials, strict=True):
            words = {eos: "</s>", unknown: "<unk>"}
            write_lines(self.folder / name, (words.get(i, str(i)) for i in range(size)))

    def check(self, weights: File) -> None:
        require_sizes(weights, read_options(weights), *self.sizes)

    def run(
        self, mode: str, options: Options, wants_stop: Callable[[str], bool] = lambda _: False
    ) -> None:
        """`wants_stop` gets each line of the log, and may end the run. Training saves first."""
        command = self._launcher.command(
            mode, {**self._options, **options}, self.folder, self._gpus
        )
        log, stopping = deque[str](maxlen=200), False
        with subprocess.Popen(
            command,
            cwd=self.folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
            process_group=0,  # Otherwise Ctrl-C would kill Marian before it could save.
        ) as process:
            try:
                for line in process.stdout or ():
                    log.append(line.rstrip())
                    if wants_stop(line) and not stopping:
                        process.terminate()
                        stopping = True
            except BaseException:
                process.terminate()  # Docker passes SIGTERM on to its container, but not SIGKILL.
                raise
        if process.returncode and not (stopping and process.returncode == 128 + signal.SIGTERM):
            raise ParatuneError(f"Marian failed to {mode}: {_cause(log, process.returncode)}")


def _cause(log: Sequence[str], code: int) -> str:
    if errors := [found[1] for found in map(_ERROR.search, log) if found]:
        return "; ".join(dict.fromkeys(errors))
    if code in (-signal.SIGKILL, 128 + signal.SIGKILL):
        return "it was killed, perhaps for lack of memory."
    return f"exit code {code}. " + " ".join(list(log)[-3:])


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
            ids = [self.codec.unknown if word == "<unk>" else int(word) for word in words.split()]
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
