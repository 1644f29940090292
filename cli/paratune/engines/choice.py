"""Chooses the engine that runs a neural network."""

from collections.abc import Callable, Sequence
from typing import Literal

from paratune.engines.devices.driver import require_ctranslate2
from paratune.engines.devices.hardware import Devices, visible_gpus
from paratune.engines.protocols import Engine, Runtime, Unavailable
from paratune.errors import InputError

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
