"""Where and in which precision torch computes."""

import ctypes
import platform
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from paratune.engines.protocols import Runtime
from paratune.errors import InputError

Rows = Sequence[Sequence[int] | np.ndarray]


@dataclass(frozen=True)
class Placement:
    device: torch.device
    dtype: torch.dtype

    @classmethod
    def choose(cls, runtime: Runtime) -> Self:
        if runtime.threads:
            torch.set_num_threads(runtime.threads)
        device = _device(runtime.device)
        if device.type == "cpu":
            _keep_freed_memory()
        native = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
        halved = runtime.precision == "bfloat16" or (runtime.precision == "auto" and native)
        return cls(device, torch.bfloat16 if halved else torch.float32)

    @property
    def batch_tokens(self) -> int:
        """For inference: a GPU wants large batches, a CPU ones that stay in its cache."""
        return 4096 if self.device.type == "cpu" else 32768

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


def _device(name: str) -> torch.device:
    available = ["cpu", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
    if len(available) > 1:
        available.append("cuda")
    if name == "auto":
        return torch.device(available[-1])
    if name not in available:
        raise InputError(f"--device {name} is not available. Found: {', '.join(available)}.")
    return torch.device(name)


def _keep_freed_memory() -> None:
    """glibc hands large blocks back at once, and each batch then faults their pages in again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        for option in (trim_threshold, mmap_threshold):
            ctypes.CDLL(None).mallopt(option, 1 << 28)
