"""Where and in which precision torch computes."""

import ctypes
import platform
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from paratune.engines.hardware import Devices, threads_for
from paratune.engines.learning import Rows
from paratune.engines.protocols import Runtime
from paratune.storage.workspace import EngineUse


@dataclass(frozen=True)
class Placement:
    device: torch.device
    dtype: torch.dtype

    @classmethod
    def choose(cls, runtime: Runtime) -> list[Self]:
        """One for each worker."""
        kind, indices = Devices.choose(runtime.device, torch.cuda.device_count())
        if runtime.threads or (kind == "cpu" and len(indices) > 1):
            torch.set_num_threads(max(1, threads_for(runtime) // len(indices)))
        if kind == "cpu":
            _keep_freed_memory()
        native = kind == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
        halved = runtime.precision == "bfloat16" or (runtime.precision == "auto" and native)
        dtype = torch.bfloat16 if halved else torch.float32
        return [cls(torch.device(kind if kind == "cpu" else f"cuda:{i}"), dtype) for i in indices]

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, self.dtype == torch.bfloat16)

    def padded(self, rows: Rows) -> tuple[Tensor, Tensor]:
        """The rows as one matrix filled up with zeros, and a mask of its real entries."""
        lengths = np.array([len(row) for row in rows])
        mask = np.arange(lengths.max()) < lengths[:, None]
        matrix = np.zeros(mask.shape, np.int64)
        matrix[mask] = np.concatenate(rows)
        return self.tensor(matrix), self.tensor(mask)

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.device, non_blocking=True)


def describe(placements: Sequence[Placement]) -> EngineUse:
    devices = Devices(placements[0].device.type, list(range(len(placements))))
    return EngineUse("torch", str(placements[0].dtype).removeprefix("torch."), str(devices))


def _keep_freed_memory() -> None:
    """glibc hands large blocks back at once, and each batch then faults their pages in again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        for option in (trim_threshold, mmap_threshold):
            ctypes.CDLL(None).mallopt(option, 1 << 28)
