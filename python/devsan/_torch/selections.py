"""Finds the elements that an indexing operator touches.

Two streams may then use different rows of one tensor, and a write in place leaves the other
elements as they were, written or not.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from devsan._torch import native
from devsan._torch.operands import CPU, Operands
from devsan._torch.signatures import Arguments, is_mask

# Offsets in `self`, and the dimensions that are taken whole at each.
Selection = tuple[Tensor, list[int]]


def _along(tensor: Tensor, dimension: int, index: Tensor) -> Tensor:
    return index.long() % tensor.shape[dimension] * tensor.stride(dimension)


def _slices(tensor: Tensor, given: Arguments) -> Selection:
    chosen = given["dim"] % tensor.ndim
    others = [dimension for dimension in range(tensor.ndim) if dimension != chosen]
    return _along(tensor, chosen, given["index"]), others


def _elements(tensor: Tensor, given: Arguments) -> Selection:
    chosen = given["dim"] % tensor.ndim
    index = torch.atleast_1d(given["index"])
    offsets = _along(tensor, chosen, index)
    for dimension, size in enumerate(index.shape):
        if dimension != chosen:
            steps = torch.arange(size, device=CPU) * tensor.stride(dimension)
            offsets = offsets + steps.view(-1, *[1] * (index.ndim - dimension - 1))
    return offsets, []


def _subscripts(tensor: Tensor, given: Arguments) -> Selection:
    indices: list[Tensor | None] = []
    for index in given["indices"]:
        indices += index.nonzero(as_tuple=True) if is_mask(index) else [index]
    indices += [None] * (tensor.ndim - len(indices))
    offsets = torch.zeros((), dtype=torch.int64, device=CPU)
    for dimension, index in enumerate(indices):
        if index is not None:
            offsets = offsets + _along(tensor, dimension, index)
    return offsets, [dimension for dimension, index in enumerate(indices) if index is None]


_SELECTORS: dict[str, Callable[[Tensor, Arguments], Selection]] = {
    **dict.fromkeys(
        ("index_select", "index_add_", "index_copy_", "index_fill_", "index_reduce_"), _slices
    ),
    **dict.fromkeys(("gather", "scatter_", "scatter_add_", "scatter_reduce_"), _elements),
    **dict.fromkeys(("index", "_index_put_impl_"), _subscripts),
}


def _accumulates(name: str, given: Arguments) -> bool:
    if "add" in name or "reduce" in given:
        return bool(given.get("include_self", True))
    return bool(given.get("accumulate"))


def narrow(operands: Operands) -> bool:
    """Call it once the operator has accepted its indices. True if no gaps are left to carry."""
    name = operands.signature.name
    if name not in _SELECTORS or operands.all[0].parameter.name != "self":
        return False
    first, *others = operands.all
    tensor = first.tensor
    is_changed = first.use == native.WRITE
    if tensor.numel() == 0 or tensor.ndim == 0:
        return False
    if is_changed and any(each.written for each in others):
        return False
    offsets, whole = _SELECTORS[name](tensor, operands.on_host)
    sizes = [tensor.shape[dimension] for dimension in whole] + [min(offsets.numel(), 1)]
    strides = [tensor.stride(dimension) for dimension in whole] + [1]
    offsets = offsets.contiguous()
    operands.kept.append(offsets)
    first.touch_only(offsets, sizes, strides)
    if is_changed:
        first.written = 0
        if _accumulates(name, operands.given):
            first.use = native.UPDATE
    return is_changed
