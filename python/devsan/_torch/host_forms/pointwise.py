"""Operators on single elements, where a GPU differs from the CPU."""

from typing import Any

import torch
from torch import Tensor

from devsan._torch.host_forms.precision import wide
from devsan._torch.host_forms.table import aten, form


@form("log_sigmoid_forward")
def _log_sigmoid(self: Tensor) -> tuple[Tensor, Tensor]:
    return torch.empty_like(self).copy_(aten.log_sigmoid(self)), self.new_empty(0)


@form("log_sigmoid_backward")
def _log_sigmoid_backward(grad_output: Tensor, self: Tensor, buffer: Tensor) -> Tensor:
    return ((-wide(self)).sigmoid() * grad_output).to(self.dtype)


@form("histc", when=lambda given: not given["self"].is_floating_point())
def _count_integers(self: Tensor, **given: Any) -> Tensor:
    return aten.histc(self.double(), **given).to(self.dtype)
