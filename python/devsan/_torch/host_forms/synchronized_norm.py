"""The steps of SyncBatchNorm, which only CUDA has."""

from typing import Any

import torch
from torch import Tensor

from devsan._torch.host_forms.precision import as_type_of, wide
from devsan._torch.host_forms.table import form


def _along_channels(values: Tensor, input: Tensor) -> Tensor:
    return wide(values).reshape(-1, *[1] * (input.ndim - 2))


def _all_but_channels(input: Tensor) -> list[int]:
    return [0, *range(2, input.ndim)]


@form("batch_norm_stats")
def _stats(input: Tensor, eps: float) -> tuple[Tensor, Tensor]:
    variance, mean = torch.var_mean(wide(input), _all_but_channels(input), correction=0)
    return mean, (variance + eps).rsqrt()


@form("batch_norm_gather_stats_with_counts")
def _gather_with_counts(
    input: Tensor,
    mean: Tensor,
    invstd: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    momentum: float,
    eps: float,
    counts: Tensor,
) -> tuple[Tensor, Tensor]:
    counts = counts.to(mean.dtype).reshape(-1, 1)
    total = counts.sum()
    whole_mean = (mean * counts).sum(0) / total
    spreads = (invstd.pow(-2) - eps + (mean - whole_mean).square()) * counts
    squares = spreads.where(counts > 0, 0).sum(0)
    for running, value in ((running_mean, whole_mean), (running_var, squares / (total - 1))):
        if running is not None:
            running.copy_(wide(running) * (1 - momentum) + value * momentum)
    return whole_mean, (squares / total + eps).rsqrt()


@form("batch_norm_gather_stats")
def _gather(mean: Tensor, count: int, **given: Any) -> tuple[Tensor, Tensor]:
    return _gather_with_counts(mean=mean, counts=mean.new_full((len(mean),), count), **given)


@form("batch_norm_elemt")
def _normalize(
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    mean: Tensor,
    invstd: Tensor,
    eps: float,
) -> Tensor:
    scale = invstd if weight is None else invstd * weight
    out = (wide(input) - _along_channels(mean, input)) * _along_channels(scale, input)
    return (out if bias is None else out + _along_channels(bias, input)).to(input.dtype)


@form("batch_norm_backward_reduce")
def _reduce_grads(
    grad_out: Tensor,
    input: Tensor,
    mean: Tensor,
    invstd: Tensor,
    weight: Tensor | None,
    input_g: bool,
    weight_g: bool,
    bias_g: bool,
) -> tuple[Tensor | None, ...]:
    grad, dimensions = wide(grad_out), _all_but_channels(input)
    total = grad.sum(dimensions)
    centred = (grad * (wide(input) - _along_channels(mean, input))).sum(dimensions)
    results = total, centred, as_type_of(weight, centred * invstd), as_type_of(weight, total)
    wanted = input_g, input_g, weight_g, bias_g
    return tuple(each if is_on else None for each, is_on in zip(results, wanted, strict=True))


@form("batch_norm_backward_elemt")
def _input_grad(
    grad_out: Tensor,
    input: Tensor,
    mean: Tensor,
    invstd: Tensor,
    weight: Tensor | None,
    sum_dy: Tensor,
    sum_dy_xmu: Tensor,
    count: Tensor,
) -> Tensor:
    total = count.sum()
    slope = _along_channels(invstd.square() * sum_dy_xmu / total, input)
    trend = (wide(input) - _along_channels(mean, input)) * slope
    grad = -trend + wide(grad_out) - _along_channels(sum_dy / total, input)
    scale = invstd if weight is None else invstd * weight
    return (grad * _along_channels(scale, input)).to(input.dtype)
