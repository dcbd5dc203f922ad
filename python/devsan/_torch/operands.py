"""The tensors of one call of an operator, and their counterparts on the host."""

from array import array
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor

from devsan._torch import native
from devsan._torch.signatures import Arguments, Parameter, Signature

CPU = torch.device("cpu")
# Places in OperandWords, of runtime/calls/frameworks/operand_words.h.
_HOST, _WRITTEN = 0, 1
# Its words from `pointer` on, with the sizes and strides.
Layout = tuple[int, ...]
_RANK = 4


def view(
    address: int,
    sizes: Sequence[int],
    strides: Sequence[int],
    dtype: torch.dtype,
    device: torch.device = CPU,
) -> Tensor:
    """A tensor on memory that it does not own."""
    if 0 in sizes:
        return torch.empty_strided(sizes, strides, dtype=dtype, device=device)
    span = 1
    for size, stride in zip(sizes, strides, strict=True):
        span += (size - 1) * stride
    storage = torch._C._construct_storage_from_data_pointer(address, device, span * dtype.itemsize)
    return torch.empty(0, dtype=dtype, device=device).set_(storage, 0, sizes, strides)


def words_of(tensor: Tensor) -> Layout:
    return (tensor.data_ptr(), tensor.itemsize, 0, 0, tensor.ndim, *tensor.shape, *tensor.stride())


@lru_cache(4096)
def _host_view(address: int, layout: Layout, dtype: torch.dtype) -> Tensor:
    """The allocator hands the same addresses out again and again."""
    rank, *dimensions = layout[_RANK:]
    return view(address, dimensions[:rank], dimensions[rank:], dtype)


def with_flags_of(tensor: Tensor, plain: Tensor) -> Tensor:
    plain = plain.conj() if tensor.is_conj() else plain
    return plain._neg_view() if tensor.is_neg() else plain


class Operand:
    """A tensor on the device. `holder[key]` is its place among the host's arguments."""

    __slots__ = ("at", "holder", "host", "key", "layout", "parameter", "tensor", "use", "written")

    def __init__(self, tensor: Tensor, parameter: Parameter, holder: Any = None, key: Any = None):
        self.tensor = tensor
        self.parameter = parameter
        self.holder = holder
        self.key = key
        self.use = parameter.use
        self.at = 0  # Where its words begin.
        self.host = 0  # The address of its bytes on the host.
        self.written = 0  # Likewise for the bits that say what is written, unless all is.
        self.layout = words_of(tensor)

    def touch_only(self, offsets: Tensor, sizes: Sequence[int], strides: Sequence[int]) -> None:
        """The sizes and strides are of what lies at each offset. The caller keeps `offsets`."""
        place = (offsets.data_ptr(), offsets.numel())
        self.layout = (*self.layout[:2], *place, len(sizes), *sizes, *strides)


class _Buffers:
    def __init__(self, handle: int) -> None:
        self._handle = handle

    def __del__(self) -> None:
        native.free_buffers(self._handle)


class Operands:
    def __init__(self, signature: Signature, given: Arguments) -> None:
        self.signature = signature
        self.given = given
        self.on_host = on_host = given.copy()
        self.all: list[Operand] = []
        self.kept: list[object] = []  # The operands have addresses in these.
        self.device: int = -1
        self._has_numbers = False
        self._stray: Tensor | None = None
        for parameter in signature.parameters(given):
            value = given.get(parameter.name)
            if isinstance(value, Tensor):
                self._add(value, parameter, on_host, parameter.name)
            elif isinstance(value, (list, tuple)):
                holder = on_host[parameter.name] = list(value)
                for index, item in enumerate(value):
                    if item is not None:
                        self._add(item, parameter, holder, index)
            elif value is not None:
                self._has_numbers = True
        if "device" in given:
            on_host["device"] = CPU
        if self.device < 0:
            chosen = given["device"].index if given.get("device") else None
            self.device = int(torch._C._cuda_getDevice() if chosen is None else chosen)
        if self._stray is not None:
            raise RuntimeError(
                "Expected all tensors to be on the same device, but found at least two devices, "
                f"cuda:{self.device} and {self._stray.device}!"
            )
        self.stream: int = torch._C._cuda_getCurrentRawStream(self.device)

    def _add(self, tensor: Tensor, parameter: Parameter, holder: Any, key: Any) -> None:
        device = tensor.get_device()
        if device < 0:
            is_number = tensor.dim() == 0 and parameter.use in (native.READ, native.MOVE)
            if not (is_number or parameter.may_be_on_host):
                self._stray = tensor
            return
        if self.device < 0:
            self.device = device
        elif device != self.device:
            self._stray = tensor
        self.all.append(Operand(tensor, parameter, holder, key))

    def _pack(self) -> "array[int]":
        words: list[int] = []
        for each in self.all:
            each.at = len(words)
            words += (each.host, each.written, each.parameter.kept_name, each.use, *each.layout)
        return array("q", words)

    def send(self, function: Any, *more: Any) -> None:
        """Calls one of the runtime's functions that take the operands and give a status."""
        words = self._pack()
        name = self.signature.kept_name
        if status := function(name, self.device, self.stream, *words.buffer_info(), *more):
            torch.cuda.check_error(status)

    def begin(self) -> int:
        """Waits for the stream, and fills `on_host`. Gives the bits of `native`."""
        words = self._pack()
        words.append(0)
        name = self.signature.kept_name
        start: int = native.begin_operator(name, self.device, self.stream, *words.buffer_info())
        if words[-1]:
            self.kept.append(_Buffers(words[-1]))
        if start < 0:
            torch.cuda.check_error(-start)
        if start & native.IS_CAPTURED:
            return start
        for each in self.all:
            tensor = each.tensor
            each.host, each.written = words[each.at + _HOST], words[each.at + _WRITTEN]
            each.use = each.parameter.last_use
            # Empty tensors share an address, but must not seem to be one tensor.
            make = _host_view if each.layout[0] else _host_view.__wrapped__
            alias = make(each.host, each.layout, tensor.dtype)
            each.holder[each.key] = with_flags_of(tensor, alias)
        return start

    def wrap_numbers(self) -> None:
        """PyTorch unwraps the 2 of `x % 2` for Python, but only some operators take it back so."""
        if not self._has_numbers or self.signature.takes_numbers:
            return
        first = self.all[0].tensor
        for parameter in self.signature.parameters(self.given):
            number = self.on_host.get(parameter.name)
            if isinstance(number, (int, float, complex)):
                widest = {float: torch.float64, complex: torch.complex128}.get(type(number))
                tensor = torch.tensor(number, dtype=widest, device=CPU)
                dtype = torch.result_type(first, number)
                promotes = first.dim() == 0 or dtype != first.dtype
                self.on_host[parameter.name] = tensor.to(dtype) if promotes else tensor

    def add_result(self, target: Tensor, source: Tensor, parameter: Parameter) -> None:
        """`source` has the same layout."""
        operand = Operand(target, parameter, [source], 0)
        operand.host = source.data_ptr()
        self.all.append(operand)
