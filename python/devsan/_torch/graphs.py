"""Puts operators into CUDA graphs."""

import itertools
import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from devsan._torch import native
from devsan._torch.host_forms.table import has_form
from devsan._torch.operands import CPU, Operands, view, with_flags_of
from devsan._torch.signatures import map_tensors
from devsan._torch.uncompiled import uncompiled

if TYPE_CHECKING:
    from devsan._torch.operators import Operator

_META = torch.device("meta")
_ids = itertools.count(1)
_captured: dict[int, tuple["Operator", dict[str, Any], list[Tensor]]] = {}
_restored: weakref.WeakSet[torch.UntypedStorage] = weakref.WeakSet()


def _borrowed(tensor: Tensor) -> Tensor:
    """A graph keeps a tensor's address, or the value of one on the host, and not the tensor."""
    if not tensor.is_cuda:
        return tensor.clone()
    plain = view(tensor.data_ptr(), tensor.shape, tensor.stride(), tensor.dtype, tensor.device)
    return with_flags_of(tensor, plain)


def _like(tensor: Tensor, device: torch.device | int) -> Tensor:
    return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device=device)


def _shapes_of_results(operator: "Operator", operands: Operands) -> Any:
    """Also gives each `out` its shape."""
    # A form may lay its results out as only a GPU does, so it is tried on zeros.
    is_tried = has_form(operator.signature.family)
    for each in operands.all:
        blank = _like(each.tensor, CPU if is_tried else _META)
        each.holder[each.key] = blank.zero_() if is_tried else blank
    if "device" in operands.given:
        operands.on_host["device"] = _META
    if is_tried and operator.signature.is_random:
        operands.on_host["generator"] = torch.Generator(CPU)
    elif "generator" in operands.given:
        operands.on_host["generator"] = None
    operands.wrap_numbers()
    results = (operator.compute if is_tried else operator.overload)(**operands.on_host)
    for each in operands.all:
        if each.parameter.is_out:
            each.tensor.resize_(each.holder[each.key].shape)
    return results


def capture(operator: "Operator", operands: Operands) -> Any:
    signature, given = operator.signature, operands.given
    if signature.waits(given):
        torch.cuda.current_stream(operands.device).synchronize()  # It fails, as on a GPU.
    makes_nothing = all(signature.returned) and not signature.has_outs
    results = None if makes_nothing else _shapes_of_results(operator, operands)
    targets: list[Tensor] = []

    def allocate(result: Tensor) -> Tensor:
        target = _like(result, operands.device)
        targets.append(_borrowed(target))
        return target

    returned = signature.gather(given, results, allocate)
    while dropped := native.take_dropped_operator():
        del _captured[dropped]
    number = next(_ids)
    borrowed = {name: map_tensors(_borrowed, value) for name, value in given.items()}
    _captured[number] = (operator, borrowed, targets)
    operands.send(native.capture_operator, _replayer, number)
    return returned


@uncompiled
def _replay(number: int) -> None:
    operator, given, targets = _captured[number]
    try:
        # The graph's launch may come from anywhere, and an operator's kernel from below all these.
        with (
            torch._C.DisableTorchFunction(),
            torch._C._DisableTorchDispatch(),
            torch._C._AutoDispatchBelowADInplaceOrView(),
        ):
            operator.run(given, iter(targets))
    except Exception as error:
        native.operator_failed(operator.signature.kept_name, f"fails in a graph: {error}".encode())


_replayer = native.Replayer(_replay)


class _TorchWithoutEmpty:
    empty_like = staticmethod(torch.zeros_like)

    def __getattr__(self, name: str) -> Any:
        return getattr(torch, name)


def clear_warm_up_gradients() -> None:
    """make_graphed_callables computes with unwritten gradients, and discards the results."""
    torch.cuda.graphs.torch = _TorchWithoutEmpty()


def restore_if_freed(tensor: Tensor) -> None:
    """Such a graph reuses its inputs' memory, and the next inputs are then copied there."""
    if _restored and (storage := tensor.untyped_storage()) in _restored:
        native.restored(storage.data_ptr(), storage.nbytes(), b"PyTorch")


def follow_restored_tensors() -> None:
    """torch.compile's graphs free their tensors, and later make them again from addresses."""
    construct: Callable[..., Tensor] = torch._C._construct_CUDA_Tensor_From_Storage_And_Metadata

    def restore(metadata: dict[str, Any], storage: torch.UntypedStorage) -> Tensor:
        tensor = construct(metadata, storage)
        _restored.add(storage)
        restore_if_freed(tensor)
        return tensor

    torch._C._construct_CUDA_Tensor_From_Storage_And_Metadata = restore
