"""Products of matrices."""

from typing import Any

import torch
from torch import Tensor

from devsan._torch.host_forms.precision import all_wide, wide
from devsan._torch.host_forms.table import aten, form, refuse
from devsan._torch.signatures import Arguments

_BLOCK = 128  # Elements that share a scale, in each direction.


def _define_product(name: str, factor: str, kernel_name: str) -> None:
    def differs_from_cpu(given: Arguments) -> bool:
        dtype = given[factor].dtype
        return not (dtype.is_floating_point or dtype.is_complex or given[factor].numel() == 0)

    @form(name, when=differs_from_cpu)
    def product(out_dtype: torch.dtype | None = None, **given: Any) -> Tensor:
        dtype = given[factor].dtype
        if out_dtype is None or differs_from_cpu(given):
            type_name = given[factor].type().removeprefix("torch.").removesuffix("Tensor")
            raise NotImplementedError(f"\"{kernel_name}\" not implemented for '{type_name}'")
        if out_dtype not in (dtype, wide(given[factor][:0]).dtype):
            raise RuntimeError(
                "out_dtype must be the same as input dtype or fp32 for fp16/bf16 inputs"
            )
        return getattr(aten, name)(**all_wide(given)).to(out_dtype)


_define_product("mm", "mat2", "addmm_cuda")
_define_product("addmm", "mat2", "addmm_cuda")
_define_product("bmm", "mat2", "baddbmm_cuda")
_define_product("baddbmm", "batch2", "baddbmm_cuda")


@form("_addmm_activation", when=lambda given: given.get("use_gelu", False))
def _addmm_gelu(use_gelu: bool, **given: Any) -> Tensor:
    return aten.gelu(aten.addmm(**given), approximate="tanh")


def _scaled(matrix: Tensor, scale: Tensor) -> Tensor:
    """A scale serves the whole matrix, a row, a column, or a block of either or both."""
    if matrix.dtype not in (torch.float8_e4m3fn, torch.float8_e5m2) or scale.dtype != torch.float32:
        refuse(
            f"aten::_scaled_mm of {matrix.dtype} with scales of {scale.dtype}",
            "devsan has only float8 with float32 scales",
        )
    if scale.numel() == 1:
        return matrix.float() * scale.reshape(())
    for dimension, size in enumerate(matrix.shape):
        if scale.ndim != 2 or scale.shape[dimension] not in (1, size, -(-size // _BLOCK)):
            raise RuntimeError(
                f"Invalid scaling configuration: {list(scale.shape)} for {list(matrix.shape)}"
            )
        if scale.shape[dimension] not in (1, size):
            scale = scale.repeat_interleave(_BLOCK, dimension).narrow(dimension, 0, size)
    return matrix.float() * scale


@form("_scaled_mm")
def _scaled_mm(
    self: Tensor,
    mat2: Tensor,
    scale_a: Tensor,
    scale_b: Tensor,
    bias: Tensor | None,
    out_dtype: torch.dtype | None,
    scale_result: Tensor | None = None,
    **_: Any,
) -> Tensor:
    out = _scaled(self, scale_a) @ _scaled(mat2, scale_b)
    if bias is not None:
        out += bias
    dtype = out_dtype or self.dtype
    if dtype.itemsize == 1:
        limit = torch.finfo(dtype).max
        out = (out if scale_result is None else out * scale_result).clamp(-limit, limit)
    return out.to(dtype)


@form("_scaled_mm_v2")
def _scaled_mm_by_recipe(scale_a: list[Tensor], scale_b: list[Tensor], **given: Any) -> Tensor:
    recipes = {*given["recipe_a"], *given["recipe_b"]}
    kinds = torch._C._ScalingType
    if not recipes <= {kinds.TensorWise.value, kinds.RowWise.value}:
        refuse("aten::_scaled_mm_v2 with scales for blocks", "devsan lacks their layouts")
    return _scaled_mm(scale_a=scale_a[0], scale_b=scale_b[0], **given)
