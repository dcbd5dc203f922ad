"""Runs operators on sparse and nested tensors, by way of the dense tensors that they consist of.

Only operators with kernels of their own come here. The others call dense operators anyway.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from torch import Tensor

from devsan._torch.host_forms.precision import widened
from devsan._torch.host_forms.table import aten, refuse
from devsan._torch.operands import CPU
from devsan._torch.operators import Operator
from devsan._torch.signatures import Arguments, Signature, is_changed, is_out, map_tensors

_CONVERSIONS = {"_to_sparse", *(f"_to_sparse_{kind}" for kind in ("bsc", "bsr", "csc", "csr"))}
_SPARSE = {
    *_CONVERSIONS,
    *("add", "addmm", "addmv", "baddbmm", "bmm", "hspmm", "mm", "mul", "mv", "sspaddmm", "sub"),
    *("_coalesce", "index_select", "sparse_mask", "_sparse_mask_projection", "triangular_solve"),
    *("_sparse_csr_prod", "_sparse_csr_sum", "_sparse_sum_backward", "_sparse_sparse_matmul"),
    *(f"_sparse_{kind}softmax{way}" for kind in ("", "log_") for way in ("", "_backward_data")),
    *("sparse_sampled_addmm", "_spsolve"),
}
# For each key of the dispatcher, families of operators.
FAMILIES = {
    "CUDA": {*_CONVERSIONS, "_nested_from_padded", "sspaddmm"},
    "SparseCUDA": _SPARSE,
    "SparseCsrCUDA": _SPARSE,
    "NestedTensorCUDA": {
        *("add", "bmm", "mul", "native_layer_norm", "native_layer_norm_backward"),
        *("_native_multi_head_attention", "_nested_tensor_softmax_with_shape", "to_padded_tensor"),
        *("_transform_bias_rescale_qkv", "_transformer_encoder_layer_fwd"),
    },
}

Builder = Callable[[Iterator[Tensor]], Tensor]  # It takes as many parts as it needs.


def _take_apart(tensor: Tensor, parts: list[Tensor]) -> Builder:
    if tensor.is_nested:
        parts.append(tensor.values())
        sizes, strides = tensor._nested_tensor_size(), tensor._nested_tensor_strides()
        offsets = tensor._nested_tensor_storage_offsets()
        return lambda parts: aten._nested_view_from_buffer(next(parts), sizes, strides, offsets)
    layout, shape = tensor.layout, tensor.shape
    if layout == torch.strided:
        parts.append(tensor)
        return next
    if layout == torch.sparse_coo:
        own = [tensor._indices(), tensor._values()]
        make = partial(aten._sparse_coo_tensor_unsafe, is_coalesced=tensor.is_coalesced())
    elif layout in (torch.sparse_csr, torch.sparse_bsr):
        own = [tensor.crow_indices(), tensor.col_indices(), tensor.values()]
        make = aten._sparse_compressed_tensor_unsafe
    else:
        own = [tensor.ccol_indices(), tensor.row_indices(), tensor.values()]
        make = aten._sparse_compressed_tensor_unsafe
    parts += own
    count = len(own)

    def build(parts: Iterator[Tensor]) -> Tensor:
        *indices, values = (next(parts) for _ in range(count))
        return make(
            *indices, values, shape, dtype=values.dtype, layout=layout, device=values.device
        )

    return build


def _built(builders: Any, parts: Iterator[Tensor]) -> Any:
    if isinstance(builders, list):
        return [_built(each, parts) for each in builders]
    return builders(parts) if callable(builders) else builders


def _is_dense(tensor: Tensor) -> bool:
    return tensor.layout == torch.strided and not tensor.is_nested


def _assign(target: Tensor, result: Tensor) -> Tensor:
    if target.layout not in (torch.strided, torch.sparse_coo):
        target.resize_as_sparse_(result)
    elif _is_dense(target):
        target.resize_(result.shape)
    return target.copy_(result)


class _OnParts:
    """Stands for an overload that takes and gives only dense tensors."""

    def __init__(self, overload: Any) -> None:
        name = overload._schema.name
        self.name, self._op_dk = overload.name, overload._op_dk
        self._schema = torch._C.parse_schema(f"{name}(Tensor[] input) -> Tensor[]")
        # A GPU must wait to learn how many elements these keep.
        waits = name.removeprefix("aten::") in (*_CONVERSIONS, "_coalesce")
        self.tags = [torch.Tag.dynamic_output_shape] if waits else []


class CompoundOperator:
    def __init__(self, overload: Any) -> None:
        schema = overload._schema
        self.signature = Signature(overload)
        self._changed = [argument.name for argument in schema.arguments if is_changed(argument)]
        self._outs = [argument.name for argument in schema.arguments if is_out(argument)]
        self._compute = widened(schema, overload)
        self._dense = Operator(_OnParts(overload), lambda input, work: work(iter(input)))
        self._dense.signature.moved = ()

    def run(self, given: Arguments) -> Any:
        if torch._C._cuda_isCurrentStreamCapturing():
            refuse(f"aten::{self.signature.name} in a graph", "it has sparse or nested tensors")
        unread = [name for name in self.signature.unread(given) if _is_dense(given[name])]
        blanks = [*self._outs, *unread]
        parts: list[Tensor] = []
        builders = {
            name: map_tensors(partial(_take_apart, parts=parts), value)
            for name, value in given.items()
            if name not in blanks and not name.startswith("cpu_")
        }
        result_builders: list[Any] = []

        def work(on_host: Iterator[Tensor]) -> list[Tensor]:
            arguments = given | {name: _built(each, on_host) for name, each in builders.items()}
            arguments |= {name: _blank(given[name]) for name in blanks}
            arguments |= {name: arguments[name].clone() for name in self._changed}
            results = self._compute(**arguments)
            if self._changed:
                results = tuple(arguments[name] for name in self._changed)
            result_parts: list[Tensor] = []
            for result in results if isinstance(results, tuple) else (results,):
                result_builders.append(
                    map_tensors(partial(_take_apart, parts=result_parts), result)
                )
            return result_parts

        results = _built(result_builders, iter(self._dense.run({"input": parts, "work": work})))
        if self._changed:
            results = list(map(_assign, (given[name] for name in self._changed), results))
        return results[0] if len(results) == 1 else tuple(results)


def _blank(out: Tensor) -> Tensor:
    if _is_dense(out) or out.layout == torch.sparse_coo:
        return torch.zeros(out.shape, dtype=out.dtype, layout=out.layout, device=CPU)
    return out.to(CPU)
