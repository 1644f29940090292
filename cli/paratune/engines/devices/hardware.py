"""Finds the machine's cores and GPUs, without loading any engine."""

import ctypes
import logging
import os
import platform
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

from paratune.engines.devices.driver import visible_gpus as visible_gpus
from paratune.engines.devices.driver import why_no_gpu
from paratune.engines.protocols import Runtime
from paratune.errors import InputError, ParatuneError

logger = logging.getLogger(__name__)
T = TypeVar("T")
U = TypeVar("U")
GPUS_VARIABLE = "PARATUNE_GPUS"  # A pipeline's runner sets it to the number of a step's GPUs.


class Devices(NamedTuple):
    kind: str  # Either cpu or cuda.
    indices: list[int]  # Each of these devices gets one worker.

    @classmethod
    def choose(cls, names: str, gpus: int, obstacle: str = "") -> "Devices":
        """`gpus` counts the cards that an engine can use. `obstacle` says why it uses no others."""
        if names in ("auto", "cuda") and gpus:
            return cls("cuda", list(range(gpus)))
        if names == "auto":
            _allow_cpu(obstacle)
            return cls("cpu", [0])
        listed, cards = names.split(","), [f"cuda:{index}" for index in range(gpus)]
        if set(listed) == {"cpu"}:
            return cls("cpu", [0] * len(listed))
        if not set(listed) <= set(cards):
            reason = f" {obstacle or why_no_gpu()}" if "cuda" in names and not gpus else ""
            found = ", ".join(["cpu", *cards])
            raise InputError(f"--device {names} is not available. Found: {found}.{reason}")
        return cls("cuda", [cards.index(name) for name in dict.fromkeys(listed)])

    def __str__(self) -> str:
        return self.kind if len(self.indices) == 1 else f"{len(self.indices)} x {self.kind}"


def _allow_cpu(obstacle: str) -> None:
    """On the CPU, a step that was planned for a GPU would hold its card idle for weeks."""
    if os.environ.get(GPUS_VARIABLE, "0") not in ("", "0"):
        raise InputError(
            f"This step was given a GPU, but cannot use it. {obstacle or why_no_gpu()} "
            "To run the step on the CPU, give it no GPUs."
        )
    if obstacle:
        logger.warning(
            "%s The work runs on the CPU, and --device cpu hides this warning.", obstacle
        )


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def is_intel() -> bool:
    about = Path("/proc/cpuinfo").read_text() if sys.platform == "linux" else platform.processor()
    return "GenuineIntel" in about


def threads_for(runtime: Runtime) -> int:
    variable = os.environ.get("OMP_NUM_THREADS", "")
    return runtime.threads or (int(variable) if variable.isdecimal() else 0) or usable_cores()


def keep_freed_memory() -> None:
    """Tells glibc to keep large freed blocks, so that each batch need not fault them in again.

    It also makes all threads share one arena, since a thread's own holds only 64 MiB.
    """
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold, arenas = -1, -3, -8  # glibc's numbers for these settings.
        for option, value in ((trim_threshold, 1 << 29), (mmap_threshold, 1 << 29), (arenas, 1)):
            ctypes.CDLL(None).mallopt(option, value)


def halving(compute: Callable[[Sequence[T]], list[U]], batch: Sequence[T]) -> list[U]:
    """Computes the batch, or its halves in turn if the device runs out of memory."""
    try:
        return compute(batch)
    except RuntimeError as error:
        if "out of memory" not in str(error):
            raise
        if len(batch) == 1:
            raise ParatuneError(
                "A single sentence does not fit in the GPU. Lower --beam, --nbest or --max-length."
            ) from error
    # The retry is outside the handler, because the exception holds the failed attempt's memory.
    middle = len(batch) // 2
    return halving(compute, batch[:middle]) + halving(compute, batch[middle:])
