"""Softmax and the norms. A GPU keeps their statistics in float."""

from typing import Any

import torch
from torch import Tensor

from devsan._torch.host_forms.layouts import memory_format
from devsan._torch.host_forms.precision import all_wide, as_type_of, is_narrow, wide
from devsan._torch.host_forms.table import aten, form
from devsan._torch.signatures import Arguments


def _changes_type(given: Arguments) -> bool:
    return bool(given["grad_output"].dtype != given["input_dtype"])


def _define_softmax(name: str) -> None:
    @form(name, when=lambda given: given["half_to_float"])
    def forward(self: Tensor, dim: int, half_to_float: bool) -> Tensor:
        return getattr(aten, name)(wide(self), dim, False)

    @form(f"{name}_backward_data", when=_changes_type)
    def backward(grad_output: Tensor, output: Tensor, dim: int, input_dtype: torch.dtype) -> Tensor:
        grad = getattr(aten, f"{name}_backward_data")(grad_output, output, dim, output.dtype)
        return grad.to(input_dtype)


_define_softmax("_softmax")
_define_softmax("_log_softmax")


def _has_narrow_input(given: Arguments) -> bool:
    return is_narrow(given["input"])


@form("native_layer_norm", when=_has_narrow_input)
def _layer_norm(**given: Any) -> tuple[Tensor, ...]:
    dtype = given["input"].dtype
    for parameter in (given["weight"], given["bias"]):
        if parameter is not None and parameter.dtype != dtype:
            raise RuntimeError(f"expected scalar type {dtype} but found {parameter.dtype}")
    out, mean, rstd = aten.native_layer_norm(**all_wide(given))
    return out.to(dtype), mean, rstd


@form("native_layer_norm_backward", when=_has_narrow_input)
def _layer_norm_backward(**given: Any) -> tuple[Tensor | None, ...]:
    grads = aten.native_layer_norm_backward(**all_wide(given))
    return tuple(as_type_of(given["input"], grad) for grad in grads)


@form("native_group_norm_backward")
def _group_norm_backward(grad_out: Tensor, input: Tensor, **given: Any) -> Any:
    # The CPU's kernel takes it on trust that both are laid out alike.
    grad_out, input = (
        each.contiguous(memory_format=memory_format(input)) for each in (grad_out, input)
    )
    return aten.native_group_norm_backward(grad_out, input, **given)


@form("_fused_rms_norm")
def _rms_norm(
    input: Tensor, normalized_shape: list[int], weight: Tensor | None, eps: float | None
) -> tuple[Tensor, Tensor]:
    values = wide(input).contiguous()
    squares = values.square().mean(list(range(-len(normalized_shape), 0)), keepdim=True)
    rstd = (squares + (torch.finfo(values.dtype).eps if eps is None else eps)).rsqrt()
    out = values * rstd
    return (out if weight is None else out * weight).to(input.dtype), rstd


@form("_fused_rms_norm_backward")
def _rms_norm_backward(
    grad_out: Tensor,
    input: Tensor,
    normalized_shape: list[int],
    rstd: Tensor,
    weight: Tensor | None,
    output_mask: list[bool],
) -> tuple[Tensor | None, Tensor | None]:
    rank = len(normalized_shape)
    rstd = rstd.reshape((*input.shape[:-rank], *[1] * rank))
    grad, normal = wide(grad_out).contiguous(), wide(input).contiguous() * rstd
    to_input = to_weight = None
    if output_mask[0]:
        scaled = grad if weight is None else grad * weight
        mean = (scaled * normal).mean(list(range(-rank, 0)), keepdim=True)
        to_input = (scaled - normal * mean) * rstd
    if output_mask[1] and weight is not None:
        to_weight = (grad * normal).sum_to_size(weight.shape)
    return as_type_of(input, to_input), as_type_of(weight, to_weight)


@form("_weight_norm_interface", when=lambda given: is_narrow(given["v"]))
def _weight_norm(v: Tensor, g: Tensor, dim: int) -> tuple[Tensor, Tensor]:
    weight, norms = aten._weight_norm_interface(wide(v), wide(g), dim)
    return weight.to(v.dtype), norms


@form("_weight_norm_interface_backward", when=lambda given: is_narrow(given["saved_v"]))
def _weight_norm_backward(**given: Any) -> tuple[Tensor | None, ...]:
    to_v, to_g = aten._weight_norm_interface_backward(**all_wide(given))
    return as_type_of(given["saved_v"], to_v), as_type_of(given["saved_g"], to_g)


@form("native_batch_norm", "_native_batch_norm_legit")
def _batch_norm(
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    training: bool,
    momentum: float,
    eps: float,
    running_mean: Tensor | None = None,
    running_var: Tensor | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    means, variances = wide(running_mean), wide(running_var)
    out, mean, invstd = aten.native_batch_norm(
        wide(input), wide(weight), wide(bias), means, variances, training, momentum, eps
    )
    if not training:
        return out.to(input.dtype), means.contiguous(), (variances + eps).rsqrt()
    for running, updated in ((running_mean, means), (running_var, variances)):
        if running is not None and running is not updated:
            running.copy_(updated)
    return out.to(input.dtype), mean, invstd


@form("native_batch_norm_backward", when=_has_narrow_input)
def _batch_norm_backward(**given: Any) -> tuple[Tensor | None, ...]:
    to_input, *others = aten.native_batch_norm_backward(**all_wide(given))
    weight = given["weight"]
    return as_type_of(given["input"], to_input), *(as_type_of(weight, grad) for grad in others)


@form("_batch_norm_with_update")
def _batch_norm_with_update(**given: Any) -> tuple[Tensor, ...]:
    return *_batch_norm(training=True, **given), given["input"].new_empty(0, dtype=torch.uint8)


@form("batch_norm_backward")
def _updated_batch_norm_backward(save_var: Tensor, update: bool, reserve: Any, **given: Any) -> Any:
    return _batch_norm_backward(save_invstd=save_var, train=update, **given)


@form("cudnn_batch_norm")
def _cudnn_batch_norm(exponential_average_factor: float, epsilon: float, **given: Any) -> Any:
    out, *saved = _batch_norm(momentum=exponential_average_factor, eps=epsilon, **given)
    if not given["training"]:
        saved = [each.new_empty(0) for each in saved]
    return out, *saved, out.new_empty(0, dtype=torch.uint8)


@form("cudnn_batch_norm_backward")
def _cudnn_batch_norm_backward(
    grad_output: Tensor, epsilon: float, reserveSpace: Tensor, **given: Any
) -> Any:
    given |= {"grad_out": grad_output, "eps": epsilon, "output_mask": [True] * 3}
    return _updated_batch_norm_backward(update=True, reserve=reserveSpace, **given)
