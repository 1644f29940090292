"""Multiplies matrices with oneDNN where that is faster than torch's own choice.

For float32 on a CPU torch uses MKL, which leaves AVX-512 unused unless the CPU is Intel's.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from paratune.engines.devices.hardware import is_intel

_USES_ONEDNN = (
    torch.backends.mkldnn.is_available()  # type: ignore[no-untyped-call]
    and torch.backends.cpu.get_cpu_capability() == "AVX512"
    and not is_intel()
)
# oneDNN compiles a kernel for each shape, which does not pay for fewer multiplications than this.
_LEAST_WORK = 2**24


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Computes the same as `F.linear`."""
    plain = x.is_cpu and x.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    if not (_USES_ONEDNN and plain and x.numel() * len(weight) >= _LEAST_WORK):
        return F.linear(x, weight, bias)
    result: Tensor = _OneDnnLinear.apply(x, weight, bias)  # type: ignore[no-untyped-call]
    return result


def linear_gradients(outer: Tensor, x: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    """Returns the gradients of the matrix `x` and of the weight, given that of their product."""
    # A transposed first factor gets copied, so the smaller matrix goes first.
    wide = len(weight) > x.shape[1]
    to_weight = linear(x.T, outer.T).T.contiguous() if wide else linear(outer.T, x.T)
    return linear(outer, weight.T), to_weight


class _OneDnnLinear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Any:
        ctx.save_for_backward(x, weight)
        return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")

    @staticmethod
    def backward(ctx: Any, *outer: Tensor) -> tuple[Tensor | None, ...]:
        (x, weight), rows = ctx.saved_tensors, outer[0].flatten(0, -2).contiguous()
        to_x, to_weight = linear_gradients(rows, x.flatten(0, -2).contiguous(), weight)
        return to_x.view(x.shape), to_weight, rows.sum(0) if ctx.needs_input_grad[2] else None


class Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)


def adopt_linears(network: nn.Module) -> None:
    """Makes a network that another library built use the faster `linear`."""
    for module in network.modules():
        if type(module) is nn.Linear:
            module.__class__ = Linear
