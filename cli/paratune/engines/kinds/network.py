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
from paratune.engines.translating import LineTranslator, Searcher
from paratune.engines.vocabulary.characters import CheckedScorer
from paratune.engines.vocabulary.codec import Codec
from paratune.errors import InputError
from paratune.storage.location import File
from paratune.text.languages import Languages

T = TypeVar("T")
_KEPT = ContextVar[dict[Hashable, Any] | None]("kept", default=None)


@contextmanager
def sharing_networks(kept: dict[Hashable, Any]) -> Iterator[None]:
    """Inside this block, a network that is opened for inference is looked up in `kept` first."""
    token = _KEPT.set(kept)
    try:
        yield
    finally:
        _KEPT.reset(token)


def load_shared(key: Hashable, load: Callable[[], T]) -> T:
    if (kept := _KEPT.get()) is None:
        return load()
    if key not in kept:
        kept[key] = load()
    found: T = kept[key]
    return found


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


def choose_engine(checks: Sequence[EngineCheck], runtime: Runtime, purpose: Purpose) -> Engine:
    """Returns the engine that the user named, or else the fastest one that can do the work.

    There is one check for each model.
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


if TYPE_CHECKING:
    from paratune.engines.ct2.inference import Ctranslate2
    from paratune.engines.torch.network import Network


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
        return CheckedScorer(
            self._scorer(codec, runtime, "rescore" if rescoring else "score"), codec
        )

    def _scorer(self, codec: Codec, runtime: Runtime, purpose: Purpose) -> Scorer:
        engine = _engine_for([self], runtime, purpose)
        if engine == "ctranslate2":
            return self._ctranslate2(codec, runtime)
        if engine == "marian":
            from paratune.engines.marian.process import MarianModels

            return MarianModels.load([self.marian_weights()], codec, runtime)
        from paratune.engines.torch.scorer import TorchScorer

        return TorchScorer.place(self._for_inference(codec, runtime), codec, runtime)

    def learner(self, codec: Codec, learning: Learning, runtime: Runtime, scratch: Path) -> Learner:
        if _engine_for([self], runtime, "train") == "marian":
            from paratune.engines.marian.learner import MarianLearner

            return MarianLearner(self.marian_weights(), codec, learning, runtime, scratch)
        from paratune.engines.torch.learner import TorchLearner

        return TorchLearner(partial(self.torch_network, codec), codec, learning, runtime)

    def _searcher(
        self, members: Sequence["NetworkKind"], codec: Codec, setup: TranslatorSetup
    ) -> Searcher:
        runtime = setup.runtime
        engine = _engine_for(members, runtime, "sample" if setup.sampling else "beam")
        if engine == "ctranslate2":
            return self._ctranslate2(codec, runtime)
        if engine == "marian":
            from paratune.engines.marian.process import MarianModels

            return MarianModels.load([m.marian_weights() for m in members], codec, runtime)
        from paratune.engines.torch.search import TorchSearcher

        networks = [member._for_inference(codec, runtime) for member in members]
        return TorchSearcher.place(networks, codec, runtime)

    def _for_inference(self, codec: Codec, runtime: Runtime) -> "Network[Any]":
        return self._shared("torch", codec, runtime, lambda: self.torch_network(codec))

    def _ctranslate2(self, codec: Codec, runtime: Runtime) -> "Ctranslate2":
        from paratune.engines.ct2.inference import Ctranslate2

        def load() -> Ctranslate2:
            return Ctranslate2(self.ctranslate2_folder(codec), codec, runtime, self.fits_float16())

        return self._shared("ctranslate2", codec, runtime, load)

    def _shared(self, engine: Engine, codec: Codec, runtime: Runtime, load: Callable[[], T]) -> T:
        direction = tuple(codec.source_prefix()), tuple(codec.start)
        return load_shared((self.model.folder, direction, replace(runtime, engine=engine)), load)


def _engine_for(members: Sequence[NetworkKind], runtime: Runtime, purpose: Purpose) -> Engine:
    return choose_engine([member.require_engine for member in members], runtime, purpose)
