"""Computes in float what is stored in fewer bits, as a GPU does.

The CPU lacks some kernels for such types. Others are slow, or round after each addition.
"""

import re
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from devsan._torch.host_forms.table import Compute
from devsan._torch.signatures import Arguments, is_changed, map_tensors

_WIDER = {
    **dict.fromkeys((torch.float16, torch.bfloat16), torch.float32),
    **dict.fromkeys((torch.float8_e4m3fn, torch.float8_e5m2), torch.float32),
    torch.complex32: torch.complex64,
}

# These add up many terms.
_ALWAYS = re.compile(
    r"(add|badd)?b?mm_?|addmv_?|mv|v?dot|addr_?|_addmm_activation"
    r"|.*conv(olution|_).*|_slow_conv2d_.*|col2im|unfold_backward|grid_sampler_.d(_backward)?"
    r"|.*avg_pool.*|.*upsample_(bi|tri)?(linear|cubic).*|.*upsample_nearest.*_backward"
    r"|.*_loss(2d)?(_forward|_backward)?|binary_cross_entropy(_backward)?"
    r"|embedding_dense_backward|_embedding_bag.*|native_group_norm(_backward)?|trace"
    r"|_native_multi_head_attention|_transformer_encoder_layer_fwd"
    r"|linalg_matrix_exp|sparse_sampled_addmm"
)
# Their parameters, gradients and states may differ in type.
_OPTIMIZERS = re.compile(r"_fused_(adamw?|adagrad|sgd)_")
# A GPU has no narrow types for the first kinds, and the last cannot start again once begun.
_NEVER = re.compile(
    r"_?linalg_(?!cross|matrix_exp|vector_norm).*|_?cholesky.*|geqrf|ormqr|lu_unpack|triangular_solve"
    r"|_ctc_loss.*|_[cp]dist_.*|_foreach_.*"
)
_LACKS_TYPE = re.compile(
    r"not implemented for '(Half|BFloat16|ComplexHalf|Float8)"
    r"|(?i:unsupported|support).* (Half|BFloat16|ComplexHalf)"
)


def is_narrow(tensor: Any) -> bool:
    return isinstance(tensor, Tensor) and tensor.dtype in _WIDER


def wide(tensor: Any) -> Any:
    """Anything but a narrow tensor stays as it is."""
    return tensor.to(_WIDER[tensor.dtype]) if is_narrow(tensor) else tensor


def all_wide(arguments: Arguments) -> Arguments:
    return {name: map_tensors(wide, value) for name, value in arguments.items()}


def as_type_of(model: Tensor | None, result: Tensor | None) -> Tensor | None:
    return result if result is None or model is None else result.to(model.dtype)


def _tensors(value: Any) -> Iterator[Tensor]:
    for item in value if isinstance(value, list) else (value,):
        if isinstance(item, Tensor):
            yield item


def _inexact_types(given: Arguments) -> set[torch.dtype]:
    types = {tensor.dtype for value in given.values() for tensor in _tensors(value)}
    return {dtype for dtype in types if dtype.is_floating_point or dtype.is_complex}


def _adds_a_number(given: Arguments) -> bool:
    """A GPU keeps the number in float, where the CPU first rounds it to the tensor's type."""
    other = given["other"]
    return given.get("alpha", 1) != 1 or not isinstance(other, Tensor) or other.ndim == 0


def _in_float(compute: Compute, changed: list[str], given: Arguments) -> Any:
    types = _inexact_types(given)
    narrower = {_WIDER[dtype]: dtype for dtype in types if dtype in _WIDER}
    if narrower.get(torch.float32) == torch.float16 or torch.complex64 in narrower:
        narrower = {torch.float32: torch.float16, torch.complex64: torch.complex32}
    arguments = all_wide(given)
    if given.get("dtype") in _WIDER:
        arguments["dtype"] = _WIDER[given["dtype"]]
        narrower[arguments["dtype"]] = given["dtype"]
    results = compute(**arguments)
    for name in changed:
        for target, result in zip(
            _tensors(given.get(name)), _tensors(arguments.get(name)), strict=True
        ):
            if target is not result:
                (target if target.shape == result.shape else target.resize_as_(result)).copy_(
                    result
                )

    def narrow(result: Tensor) -> Tensor:
        return result if result.dtype in types else result.to(narrower.get(result.dtype))

    if isinstance(results, tuple):
        return tuple(map_tensors(narrow, result) for result in results)
    return map_tensors(narrow, results)


def widened(schema: Any, compute: Compute) -> Compute:
    name = schema.name.removeprefix("aten::")
    changed = [argument.name for argument in schema.arguments if is_changed(argument)]
    takes_mixed_types = bool(_OPTIMIZERS.fullmatch(name))

    def always(**given: Any) -> Any:
        types = _inexact_types(given)
        # The kernel is left to complain of types that differ.
        if types & _WIDER.keys() and (len(types) == 1 or takes_mixed_types):
            return _in_float(compute, changed, given)
        return compute(**given)

    def if_rounding(**given: Any) -> Any:
        if is_narrow(given["self"]) and _adds_a_number(given) and len(_inexact_types(given)) == 1:
            return _in_float(compute, changed, given)
        return compute(**given)

    def if_lacking(**given: Any) -> Any:
        try:
            return compute(**given)
        except RuntimeError as error:
            if not _LACKS_TYPE.search(str(error)):
                raise
        return _in_float(compute, changed, given)

    if _NEVER.fullmatch(name) or any(each.name == "out_dtype" for each in schema.arguments):
        return compute
    if name.rstrip("_") in ("add", "sub"):
        return if_rounding
    return always if takes_mixed_types or _ALWAYS.fullmatch(name) else if_lacking
