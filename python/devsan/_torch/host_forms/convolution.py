"""Convolutions, with results laid out as cuDNN lays them out."""

from typing import Any

import torch
from torch import Tensor

from devsan._torch import cudnn
from devsan._torch.host_forms.table import aten, form


def _laid_out(result: Tensor | None, input: Tensor, weight: Tensor) -> Tensor | None:
    if result is None:
        return None
    if weight.ndim == 3:
        planes = (each.unsqueeze(2) for each in (result, input.contiguous(), weight))
        return _laid_out(*planes).squeeze(2)  # type: ignore[union-attr]
    return result.contiguous(memory_format=cudnn.convolution_format(input, weight))


@form("convolution", "_convolution")
def _convolution(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    groups: int,
    transposed: bool = False,
    output_padding: list[int] | None = None,
    **_: Any,
) -> Tensor:
    extra = output_padding or [0]
    out = aten.convolution(
        input, weight, bias, stride, padding, dilation, transposed, extra, groups
    )
    return _laid_out(out, input, weight)


@form("convolution_backward")
def _convolution_backward(**given: Any) -> tuple[Tensor | None, ...]:
    *grads, to_bias = (
        grad if is_wanted else None
        for grad, is_wanted in zip(
            aten.convolution_backward(**given), given["output_mask"], strict=True
        )
    )
    return *(_laid_out(grad, given["input"], given["weight"]) for grad in grads), to_bias


@form("_conv_depthwise2d", "conv_depthwise3d")
def _depthwise(self: Tensor, **given: Any) -> Tensor:
    return _convolution(self, groups=self.shape[1], **given).contiguous()


@form("cudnn_convolution", "cudnn_convolution_transpose")
def _cudnn(self: Tensor, **given: Any) -> Tensor:
    return _convolution(self, bias=None, transposed="output_padding" in given, **given)


@form("cudnn_convolution_relu", "cudnn_convolution_add_relu")
def _cudnn_relu(self: Tensor, z: Tensor | None = None, alpha: Any = None, **given: Any) -> Tensor:
    out = _convolution(self, **given)
    return torch.relu_(out if z is None else out.add_(z, alpha=1 if alpha is None else alpha))
