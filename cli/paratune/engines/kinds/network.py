"""The base of the kinds that are a neural network with a subword vocabulary.

It chooses an engine for each piece of work, and imports only the engine that it has chosen.
"""

from abc import abstractmethod
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from paratune.engines.devices.hardware import Devices, require_ctranslate2, visible_gpus
from paratune.engines.kinds.kind import FolderKind, ModelKind
from paratune.engines.learning import Learner, Learning
from paratune.engines.protocols import (
    Engine,
    Runtime,
    Scorer,
    Translator,
    TranslatorSetup,
    Unavailable,
)
from paratune.engines.translating import LineScorer, LineTranslator, Searcher
from paratune.engines.vocabulary.codec import Codec
from paratune.errors import InputError
from paratune.storage.location import File
from paratune.text.languages import Languages

if TYPE_CHECKING:
    from paratune.engines.ct2.inference import Ctranslate2
    from paratune.engines.marian.process import MarianModels
    from paratune.engines.torch.network import Network

T = TypeVar("T")
_KEPT = ContextVar[dict[Hashable, Any] | None]("kept", default=None)
# `rescore` scores many candidates of each source, and `score` one.
Purpose = Literal["train", "beam", "sample", "score", "rescore"]
EngineCheck = Callable[[Engine], None]  # Raises `Unavailable` if the engine cannot run a model.
_PRECISIONS = {
    ("torch", "cpu"): ("float32", "bfloat16"),
    ("torch", "cuda"): ("float32", "bfloat16"),
    ("marian", "cpu"): ("float32",),
    ("marian", "cuda"): ("float32", "float16"),
    ("ctranslate2", "cpu"): ("float32", "int8"),
    ("ctranslate2", "cuda"): ("float32", "bfloat16", "float16", "int8"),
}


class NetworkKind(FolderKind):
    @abstractmethod
    def torch_network(self, codec: Codec, dropout: float = 0.0) -> "Network[Any]": ...

    @abstractmethod
    def ctranslate2_folder(self, codec: Codec) -> Path:
        """Returns the model in CTranslate2's format, which is kept in the cache."""

    def fits_float16(self) -> bool:
        """Tells whether the network's activations stay within the range of float16."""
        return True

    def marian_weights(self) -> File:
        raise Unavailable(f"marian cannot run {self.model}.")

    def require_engine(self, engine: Engine) -> None:
        """Raises `Unavailable` if that engine cannot run this model."""
        if engine == "marian":
            self.marian_weights()

    def translator(self, setup: TranslatorSetup) -> Translator:
        return self.ensemble([], setup)

    def ensemble(self, others: Sequence[ModelKind], setup: TranslatorSetup) -> Translator:
        codec, members = self.codec(setup.languages), [self]
        for other in others:
            if not isinstance(other, NetworkKind):
                return other.ensemble([self], setup)
            if other.codec(setup.languages).identity() != codec.identity():
                raise InputError(
                    f"{self.model} and {other.model} have different vocabularies, so they cannot "
                    "form an ensemble. Train them with one --vocab, or combine them with "
                    "`rerank features`."
                )
            members.append(other)
        return LineTranslator(codec, self._searcher(members, codec, setup))

    def scorer(self, runtime: Runtime, languages: Languages | None, rescoring: bool) -> Scorer:
        codec = self.codec(languages)
        engine = choose_engine([self.require_engine], runtime, "rescore" if rescoring else "score")
        if engine != "torch":
            return LineScorer(codec, self._external(engine, [self], codec, runtime))
        from paratune.engines.torch.scorer import TorchScorer

        return LineScorer(codec, TorchScorer.place(self._torch(codec, runtime), codec, runtime))

    def learner(self, codec: Codec, learning: Learning, runtime: Runtime, scratch: Path) -> Learner:
        if choose_engine([self.require_engine], runtime, "train") == "marian":
            from paratune.engines.marian.learner import MarianLearner

            return MarianLearner(self.marian_weights(), codec, learning, runtime, scratch)
        from paratune.engines.torch.learner import TorchLearner

        return TorchLearner(partial(self.torch_network, codec), codec, learning, runtime)

    def _searcher(
        self, members: Sequence["NetworkKind"], codec: Codec, setup: TranslatorSetup
    ) -> Searcher:
        runtime, checks = setup.runtime, [member.require_engine for member in members]
        engine = choose_engine(checks, runtime, "sample" if setup.sampling else "beam")
        if engine != "torch":
            return self._external(engine, members, codec, runtime)
        from paratune.engines.torch.search import TorchSearcher

        return TorchSearcher.place([m._torch(codec, runtime) for m in members], codec, runtime)

    def _torch(self, codec: Codec, runtime: Runtime) -> "Network[Any]":
        return self._shared("torch", codec.start, runtime, lambda: self.torch_network(codec))

    def _external(
        self, engine: Engine, members: Sequence["NetworkKind"], codec: Codec, runtime: Runtime
    ) -> "MarianModels | Ctranslate2":
        """Opens Marian or CTranslate2. Either can both search and score."""
        if engine == "marian":
            from paratune.engines.marian.process import MarianModels

            return MarianModels.load([m.marian_weights() for m in members], codec, runtime)
        from paratune.engines.ct2.inference import Ctranslate2

        def load() -> Ctranslate2:
            return Ctranslate2(self.ctranslate2_folder(codec), codec, runtime, self.fits_float16())

        return self._shared(engine, codec.start[:1], runtime, load).with_codec(codec)

    def _shared(
        self, engine: Engine, start: Sequence[int], runtime: Runtime, load: Callable[[], T]
    ) -> T:
        """Within `sharing_networks`, a network with the same first tokens is loaded only once."""
        if (kept := _KEPT.get()) is None:
            return load()
        key = self.model.folder, tuple(start), replace(runtime, engine=engine)
        if key not in kept:
            kept[key] = load()
        found: T = kept[key]
        return found


def choose_engine(checks: Sequence[EngineCheck], runtime: Runtime, purpose: Purpose) -> Engine:
    """Returns the engine that the user named, or else the fastest one that can do the work.

    Args:
        checks: One for each model, which says whether an engine can run it.
        runtime: The engine, precision and device that the user asked for.
        purpose: The work that is to be done.
    """
    order: list[Engine] = ["ctranslate2", "torch", "marian"]
    # Only torch scores the candidates' shared prefixes once, and gives each line its own seed.
    if purpose in ("train", "rescore", "sample"):
        order = ["torch", "ctranslate2", "marian"]
    obstacles = []
    for engine in order if runtime.engine == "auto" else [runtime.engine]:
        try:
            _require_suitable(engine, checks, runtime, purpose)
        except Unavailable as obstacle:
            obstacles.append(str(obstacle))
        else:
            return engine
    raise InputError(" ".join(dict.fromkeys(obstacles)))


def _require_suitable(
    engine: Engine, checks: Sequence[EngineCheck], runtime: Runtime, purpose: Purpose
) -> None:
    device, cards = Devices.choose(runtime.device, len(visible_gpus()))
    if runtime.precision not in ("auto", *(precisions := _PRECISIONS[engine, device])):
        raise Unavailable(f"On {device}, {engine} computes in {' or '.join(precisions)}.")
    if engine == "ctranslate2" and (purpose == "train" or len(checks) > 1):
        raise Unavailable("ctranslate2 does not train, and runs no ensembles.")
    if engine == "ctranslate2" and device == "cuda":
        require_ctranslate2(cards)
    for check in checks:
        check(engine)
    if engine == "marian":
        from paratune.engines.marian.process import find_launcher

        find_launcher(runtime)


@contextmanager
def sharing_networks(kept: dict[Hashable, Any]) -> Iterator[None]:
    """Lets several directions, or a decoder and its features, share one network in `kept`."""
    token = _KEPT.set(kept)
    try:
        yield
    finally:
        _KEPT.reset(token)
