"""Chooses among the machine's cores and GPUs, and explains why a GPU cannot be used.

It asks NVIDIA's driver through ctypes, so that an engine is chosen before any is imported.
"""

import ctypes
import logging
import os
import platform
import sys
import sysconfig
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, TypeVar

from paratune.engines.protocols import Runtime, Unavailable
from paratune.errors import InputError, ParatuneError

logger = logging.getLogger(__name__)
T = TypeVar("T")
U = TypeVar("U")
GPUS_VARIABLE = "PARATUNE_GPUS"  # A pipeline's runner sets it to the number of a step's GPUs.
_LEAST_DRIVERS = {11: 450, 12: 525, 13: 580}  # Each major version of CUDA needs this driver.
_NO_DEVICE = 100  # cuInit returns this if it works, but is shown no card.
_MAJOR, _MINOR = 75, 76  # The driver's numbers for the two parts of a card's compute capability.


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
            reason = f" {obstacle or _why_no_gpu()}" if "cuda" in names and not gpus else ""
            found = ", ".join(["cpu", *cards])
            raise InputError(f"--device {names} is not available. Found: {found}.{reason}")
        return cls("cuda", [cards.index(name) for name in dict.fromkeys(listed)])

    def __str__(self) -> str:
        return self.kind if len(self.indices) == 1 else f"{len(self.indices)} x {self.kind}"


def _allow_cpu(obstacle: str) -> None:
    """On the CPU, a step that was planned for a GPU would hold its card idle for weeks."""
    if os.environ.get(GPUS_VARIABLE, "0") not in ("", "0"):
        raise InputError(
            f"This step was given a GPU, but cannot use it. {obstacle or _why_no_gpu()} "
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


class _Driver(NamedTuple):
    status: int  # It is 0 if the driver has started.
    gpus: int
    cuda: int  # The newest CUDA that it runs, as 12040 for 12.4.


def _driver() -> _Driver | None:
    try:
        library = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return None
    gpus, cuda, status = ctypes.c_int(0), ctypes.c_int(0), library.cuInit(0)
    library.cuDriverGetVersion(ctypes.pointer(cuda))
    if status == 0:
        library.cuDeviceGetCount(ctypes.pointer(gpus))
    return _Driver(status, gpus.value, cuda.value)


def visible_gpus() -> list[str]:
    """Returns the GPUs that the driver offers, by their names in CUDA_VISIBLE_DEVICES."""
    driver, listed = _driver(), os.environ.get("CUDA_VISIBLE_DEVICES")
    count = driver.gpus if driver else 0
    return listed.split(",")[:count] if listed else list(map(str, range(count)))


def _why_no_gpu() -> str:
    if _driver() is None:
        return (
            "NVIDIA's driver (libcuda.so.1) is not here. A container gets it from `docker run "
            "--gpus all`, and in some clusters only with `kubernetes.runtime_class: nvidia`."
        )
    offers_none = "NVIDIA's driver offers no GPU. Check nvidia-smi and CUDA_VISIBLE_DEVICES."
    return driver_fault() or offers_none


def driver_fault() -> str:
    """Returns nothing unless a driver is there and cannot start."""
    driver = _driver()
    if driver is None or driver.status in (0, _NO_DEVICE):
        return ""
    return f"NVIDIA's driver fails to start, with CUDA error {driver.status}. Check nvidia-smi."


def why_too_old(engine: str, needed: int) -> str:
    """Returns nothing if the driver runs the major version of CUDA that the engine needs."""
    driver = _driver()
    if driver is None or driver.cuda // 1000 >= needed:
        return ""
    wanted = _LEAST_DRIVERS.get(needed)
    return (
        f"This {engine} is built for CUDA {needed}, but NVIDIA's driver runs only CUDA "
        f"{driver.cuda // 1000}.{driver.cuda % 1000 // 10}. Update the driver"
        + (f" to version {wanted} or later." if wanted else ".")
    )


def require_ctranslate2(cards: list[int]) -> None:
    """Raises `Unavailable` unless CTranslate2 can run on these GPUs."""
    if obstacle := why_too_old("CTranslate2", 12):
        raise Unavailable(obstacle)
    driver, capabilities = _driver(), list(map(_capability, cards))
    # Its wheel has no binary for the H100. The driver must compile PTX of CUDA 12.8 for that
    # card, and every later card needs such a driver anyway.
    if driver and driver.cuda < 12080 and max(capabilities) >= (9, 0):
        raise Unavailable("On this GPU CTranslate2 needs NVIDIA's driver 570 or later. Update it.")
    if min(capabilities) < (5, 3):
        raise Unavailable("CTranslate2 needs a GPU of compute capability 5.3 or more.")
    _load_cublas()
    import ctranslate2

    if not ctranslate2.get_cuda_device_count():
        raise Unavailable("This CTranslate2 is built for CPUs only.")


def _capability(card: int) -> tuple[int, int]:
    library = ctypes.CDLL("libcuda.so.1")
    device, major, minor = ctypes.c_int(0), ctypes.c_int(0), ctypes.c_int(0)
    library.cuDeviceGet(ctypes.pointer(device), card)
    library.cuDeviceGetAttribute(ctypes.pointer(major), _MAJOR, device)
    library.cuDeviceGetAttribute(ctypes.pointer(minor), _MINOR, device)
    return major.value, minor.value


def _load_cublas() -> None:
    """CTranslate2 would not find a copy that pip has installed."""
    for folder in (Path(sysconfig.get_path("platlib"), "nvidia/cublas/lib"), Path()):
        with suppress(OSError):
            ctypes.CDLL(str(folder / "libcublas.so.12"), ctypes.RTLD_GLOBAL)
            return
    raise Unavailable("On a GPU ctranslate2 needs cuBLAS 12: pip install nvidia-cublas-cu12.")
