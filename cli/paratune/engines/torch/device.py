"""Where and in which precision torch computes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from paratune.engines.devices.hardware import (
    Devices,
    driver_fault,
    keep_freed_memory,
    threads_for,
    visible_gpus,
    why_too_old,
)
from paratune.engines.learning import Rows
from paratune.engines.protocols import Runtime
from paratune.storage.workspace import EngineUse


@dataclass(frozen=True)
class TorchDevice:
    device: torch.device
    dtype: torch.dtype

    @classmethod
    def choose(cls, runtime: Runtime) -> list[Self]:
        """Returns a device for each worker, and sets the number of threads."""
        kind, indices = _usable_devices(runtime.device)
        if runtime.threads or (kind == "cpu" and len(indices) > 1):
            torch.set_num_threads(max(1, threads_for(runtime) // len(indices)))
        if kind == "cpu":
            keep_freed_memory()
        # With a mask, cuDNN's attention can give NaN gradients on an H100.
        torch.backends.cuda.enable_cudnn_sdp(False)
        native = kind == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
        halved = runtime.precision == "bfloat16" or (runtime.precision == "auto" and native)
        dtype = torch.bfloat16 if halved else torch.float32
        return [cls(torch.device(kind if kind == "cpu" else f"cuda:{i}"), dtype) for i in indices]

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, self.dtype == torch.bfloat16)

    def padded(self, rows: Rows) -> tuple[Tensor, Tensor]:
        """Returns the rows as one matrix padded with zeros, and a mask of its real entries."""
        lengths = np.array([len(row) for row in rows])
        mask = np.arange(lengths.max()) < lengths[:, None]
        matrix = np.zeros(mask.shape, np.int64)
        matrix[mask] = np.concatenate(rows)
        return self.tensor(matrix), self.tensor(mask)

    def unpadded(self, values: Tensor, rows: Rows) -> Tensor:
        """Turns (B, T, ...) into (tokens, ...). Indexing with a mask would wait for a GPU."""
        real = np.arange(values.shape[1]) < np.c_[[len(row) for row in rows]]
        return values.flatten(0, 1).index_select(0, self.tensor(np.flatnonzero(real)))

    def tensor(self, array: np.ndarray) -> Tensor:
        if self.device.type == "cpu":
            return torch.from_numpy(array)
        # The CPU can go on during the copy only if the source is in pinned memory.
        return torch.from_numpy(array).pin_memory().to(self.device, non_blocking=True)

    @property
    def steps_unwatched(self) -> int:
        """Says how often a search looks for finished sentences. Each look waits for the GPU."""
        return 1 if self.device.type == "cpu" else 8


def _usable_devices(names: str) -> Devices:
    """torch counts the GPUs without starting CUDA, so it also counts those that it cannot use."""
    obstacle = "" if names.startswith("cpu") else _gpu_obstacle()
    return Devices.choose(names, 0 if obstacle else torch.cuda.device_count(), obstacle)


def _gpu_obstacle() -> str:
    if not visible_gpus():
        return driver_fault()
    if not torch.version.cuda:
        return "This torch is built for CPUs only. Install one for CUDA, or use an image with one."
    needed = int(torch.version.cuda.partition(".")[0])
    advice = " Or install a torch for CUDA 12.6, as docs/engines.md describes." * (needed > 12)
    if too_old := why_too_old("torch", needed):
        return too_old + advice
    # Names such as sm_75 and sm_90a hold the compute capabilities that torch has kernels for.
    least = min((int(re.sub(r"\D", "", name)) for name in torch.cuda.get_arch_list()), default=0)
    for index in range(torch.cuda.device_count()):
        card = torch.cuda.get_device_properties(index)
        if 10 * card.major + card.minor < least:
            return (
                f"This torch needs compute capability {least / 10}, and the {card.name} has only "
                f"{card.major}.{card.minor}. Choose newer cards with CUDA_VISIBLE_DEVICES.{advice}"
            )
    return ""


def describe(placements: Sequence[TorchDevice]) -> EngineUse:
    devices = Devices(placements[0].device.type, list(range(len(placements))))
    return EngineUse("torch", str(placements[0].dtype).removeprefix("torch."), str(devices))
