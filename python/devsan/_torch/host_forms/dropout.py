"""Dropout. Its mask depends on the generator and the shape, and not on the input's type."""

import torch
from torch import Tensor

from devsan._torch.host_forms.precision import wide
from devsan._torch.host_forms.table import form


@form("_masked_scale")
def _masked_scale(self: Tensor, mask: Tensor, scale: float) -> Tensor:
    return (wide(self) * mask * scale).to(self.dtype)


@form("native_dropout_backward")
def _dropout_backward(grad_output: Tensor, mask: Tensor, scale: float) -> Tensor:
    return _masked_scale(grad_output, mask, scale)


@form("_fused_dropout")
def _keep(self: Tensor, p: float, generator: torch.Generator | None) -> tuple[Tensor, Tensor]:
    mask = torch.empty_like(self, dtype=torch.uint8).bernoulli_(p, generator=generator)
    return _masked_scale(self, mask, 1 / p if p else 0), mask


@form("native_dropout")
def _dropout(
    input: Tensor, p: float, train: bool | None, generator: torch.Generator | None = None
) -> tuple[Tensor, Tensor]:
    if train is False:
        return input.clone(), torch.ones_like(input, dtype=torch.bool)
    out, mask = _keep(input, 1 - p, generator)
    return out, mask.view(torch.bool)
