"""Runs an operator for CUDA tensors with PyTorch's own kernel for the CPU, on the same bytes."""

from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor

from devsan._torch import graphs, native, overlaps, randomness, selections, unwritten
from devsan._torch.host_forms import cpu_kernel, find_host_form
from devsan._torch.host_forms.table import refuse
from devsan._torch.operands import CPU, Operand, Operands, with_flags_of, words_of
from devsan._torch.signatures import Arguments, Parameter, Signature

_RESULT = Parameter("result", native.keep_name(b"result"), native.WRITE, native.WRITE, False, False)
# Inductor's, which passes by the dispatcher.
_empty_on_current_device: Callable[..., Tensor] = torch._C._dynamo.guards._empty_strided_cuda


class Operator:
    def __init__(self, overload: Any, compute: Callable[..., Any] | None = None) -> None:
        self.overload = overload
        self.signature = Signature(overload)
        self.kernel: Any = cpu_kernel(overload)
        self.compute: Callable[..., Any] = compute or find_host_form(overload)

    def run(self, given: Arguments, targets: Iterator[Tensor] | None = None) -> Any:
        """A graph gives the `targets` that it made for the results."""
        signature = self.signature
        operands = Operands(signature, given)
        start = operands.begin()
        if start & native.IS_CAPTURED:
            return graphs.capture(self, operands)
        if signature.writes_pointwise:
            overlaps.refuse_partial_overlap(operands)
        operands.wrap_numbers()
        gaps = None
        if start & native.HAS_UNWRITTEN and signature.moved:
            gaps = unwritten.find_gaps(operands)
        results = self._compute(operands)
        if start and signature.moved and selections.narrow(operands):
            gaps = None
        if start & native.HAS_UNWRITTEN:
            selections.narrow_reads(operands)
        returned = self._collect(operands, results, targets)
        if gaps is not None:
            unwritten.carry_gaps(self.compute, operands, gaps)
        operands.send(native.end_operator, targets is None and signature.waits(given))
        return returned

    def _compute(self, operands: Operands) -> Any:
        signature = self.signature
        outs = (
            [each for each in operands.all if each.parameter.is_out] if signature.has_outs else ()
        )
        # The kernel must be free to resize an `out`, so it gets one that owns its memory.
        for each in outs:
            each.holder[each.key] = torch.empty_like(each.holder[each.key])
        if signature.is_random:
            results = randomness.draw(self.compute, operands)
        else:
            results = self.compute(**operands.on_host)
        for each in outs:
            _settle_out(each)
        return results

    def _collect(self, operands: Operands, results: Any, targets: Iterator[Tensor] | None) -> Any:
        def to_device(result: Tensor) -> Tensor:
            if result.layout != torch.strided or result.is_nested or result.is_quantized:
                refuse(self.overload.name(), "its result is quantized, sparse or nested")
            if targets is None:
                result = result.resolve_conj().resolve_neg()
                target = _empty_like(result, operands.device)
            else:
                target = next(targets)
                result = _laid_out_as(target, result)
            operands.add_result(target, result, _RESULT)
            return target

        return self.signature.gather(operands.given, results, to_device)


def _empty_like(tensor: Tensor, device: int) -> Tensor:
    sizes, strides = tuple(tensor.shape), tensor.stride()
    if device == torch._C._cuda_getDevice():
        return _empty_on_current_device(sizes, strides, tensor.dtype)
    return torch.empty_strided(sizes, strides, dtype=tensor.dtype, device=device)


def _laid_out_as(target: Tensor, source: Tensor) -> Tensor:
    """The bytes that make `target` equal to `source`."""
    is_plain = not (target.is_conj() or target.is_neg() or source.is_conj() or source.is_neg())
    if is_plain and (target.stride(), target.dtype) == (source.stride(), source.dtype):
        return source
    plain = torch.empty_strided(target.shape, target.stride(), dtype=target.dtype, device=CPU)
    with_flags_of(target, plain).copy_(source)
    return plain


def _settle_out(out: Operand) -> None:
    result = out.holder[out.key]
    if out.tensor.shape != result.shape:
        out.tensor.resize_(result.shape)
        if not result.is_contiguous():
            out.tensor.as_strided_(result.shape, torch.empty_like(result).stride())
    out.layout = words_of(out.tensor)
    out.holder, out.key = [_laid_out_as(out.tensor, result)], 0
    out.host = out.holder[0].data_ptr()
