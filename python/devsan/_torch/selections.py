"""Finds the elements that an operator touches, where it indexes or takes a triangle.

Two streams may then use different rows of one tensor, and a write in place leaves the other
elements as they were, written or not.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from devsan._torch import native
from devsan._torch.operands import CPU, Operand, Operands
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


def _triangle(tensor: Tensor, given: Arguments) -> Selection:
    is_upper = given.get("upper") or given.get("UPLO", "L").upper() == "U"
    gap, size = int(given.get("unitriangular", False)), tensor.shape[-1]
    rows, columns = torch.tril_indices(size, size, -gap, device=CPU)
    if is_upper:
        rows, columns = columns, rows
    return rows * tensor.stride(-2) + columns * tensor.stride(-1), list(range(tensor.ndim - 2))


def _bagged_rows(tensor: Tensor, given: Arguments) -> Selection:
    rows = given["indices"]
    return _along(tensor, 0, rows[rows != given.get("padding_idx", -1)]), [1]


def _targets(tensor: Tensor, given: Arguments) -> Selection:
    target = given["target"]
    offsets, _ = _elements(tensor, {"dim": -1, "index": target.unsqueeze(-1)})
    return offsets.view(target.shape)[target != given["ignore_index"]], []


# These compute with a part of the one argument that signatures.py lists as perhaps unread.
_READERS: dict[str, Callable[[Tensor, Arguments], Selection]] = {
    **dict.fromkeys(("_cholesky_solve_helper", "cholesky_inverse", "_linalg_eigh"), _triangle),
    **dict.fromkeys(("linalg_cholesky_ex", "linalg_solve_triangular"), _triangle),
    "triangular_solve": lambda tensor, given: _triangle(tensor, {"upper": True} | given),
    **dict.fromkeys(("_embedding_bag", "_embedding_bag_forward_only"), _bagged_rows),
    "nll_loss_forward": _targets,
}


def _select(operands: Operands, operand: Operand, selection: Selection) -> None:
    offsets, whole = selection
    sizes = [operand.tensor.shape[dimension] for dimension in whole] + [min(offsets.numel(), 1)]
    strides = [operand.tensor.stride(dimension) for dimension in whole] + [1]
    offsets = offsets.contiguous()
    operands.kept.append(offsets)
    operand.touch_only(offsets, sizes, strides)


def narrow_reads(operands: Operands) -> None:
    """For an operator that has run on a tensor with unwritten elements."""
    reader = _READERS.get(operands.signature.name)
    for each in operands.all:
        if reader is not None and each.written:
            _select(operands, each, reader(each.tensor, operands.on_host))
            each.use = native.READ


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
    _select(operands, first, _SELECTORS[name](tensor, operands.on_host))
    if is_changed:
        first.written = 0
        if _accumulates(name, operands.given):
            first.use = native.UPDATE
    return is_changed
