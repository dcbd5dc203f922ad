"""Follows unwritten elements through an operator that only moves, selects or masks them.

The operator runs a second time, on tensors that hold one for such an element and zero for others.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from devsan._torch import native
from devsan._torch.operands import CPU, Operands, view
from devsan._torch.signatures import Arguments

_ALL_BITS = 255
# Arguments that choose among the elements, and so keep their values.
_CHOOSING = ("condition", "index", "indices", "mask")


def _byte_layout(tensor: Tensor) -> tuple[tuple[int, ...], tuple[int, ...]]:
    size = tensor.itemsize
    return (*tensor.shape, size), (*(stride * size for stride in tensor.stride()), 1)


def _zeros(tensor: Tensor) -> Tensor:
    return torch.zeros(tensor.shape, dtype=torch.float32, device=CPU)


def find_gaps(operands: Operands) -> Arguments:
    """The arguments for the second run. Call it before the first."""
    gaps = {
        name: list(value) if isinstance(value, list) else value
        for name, value in operands.on_host.items()
    }
    for name in operands.signature.moved:
        if isinstance(gaps.get(name), Tensor):
            gaps[name] = _zeros(gaps[name])
    for each in operands.all:
        name = each.parameter.name
        if each.written:
            bits = view(each.written, *_byte_layout(each.tensor), torch.uint8)
            gap = (bits != _ALL_BITS).any(-1).float()
        elif name not in _CHOOSING:
            gap = _zeros(each.tensor)
        else:
            continue
        if isinstance(gaps[name], list):
            gaps[name][each.key] = gap
        else:
            gaps[name] = gap
    if "value" in gaps and not isinstance(gaps["value"], Tensor):
        gaps["value"] = 0
    if "reduce" in gaps:
        gaps["reduce"] = "add" if operands.signature.family == "scatter" else "amax"
    return gaps


def carry_gaps(compute: Callable[..., Any], operands: Operands, gaps: Arguments) -> None:
    """Sets `written` of each result."""
    results = compute(**gaps)
    for each in operands.all:
        if each.use != native.WRITE:
            continue
        gap = gaps.get(each.parameter.name, results)
        if isinstance(gap, list):
            gap = gap.pop(0)
        bits = torch.empty_strided(*_byte_layout(each.tensor), dtype=torch.uint8, device=CPU)
        bits.copy_((gap == 0).unsqueeze(-1) * _ALL_BITS)
        operands.kept.append(bits)
        each.written = bits.data_ptr() if gap.any() else 0
