"""Refuses a result that partly overlaps an input, as PyTorch does. Its CPU kernels cannot tell."""

from torch import Tensor

from devsan._torch import native
from devsan._torch.operands import Operands


def _is_dense(tensor: Tensor) -> bool:
    return bool(tensor.is_contiguous() or tensor.permute(tensor.dim_order()).is_contiguous())


def refuse_partial_overlap(operands: Operands) -> None:
    for result in operands.all:
        if result.use not in (native.WRITE, native.UPDATE):
            continue
        for other in operands.all:
            shift = other.layout[0] - result.layout[0]
            first, second = result.tensor, other.tensor
            if shift and -second.nbytes < shift < first.nbytes and first.nbytes and second.nbytes:
                if _is_dense(first) and _is_dense(second):
                    raise RuntimeError(
                        "unsupported operation: some elements of the input tensor and the "
                        "written-to tensor refer to a single memory location. Please clone() the "
                        "tensor before performing the operation."
                    )
