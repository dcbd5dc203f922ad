"""Puts our kernels in the place of those that PyTorch has for CUDA."""

import warnings
from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch import Tensor

from devsan._torch import graphs
from devsan._torch.compound import FAMILIES, CompoundOperator
from devsan._torch.operators import Operator
from devsan._torch.uncompiled import uncompiled

# These launch nothing.
_LEFT_ALONE = {
    *("empty", "empty_strided", "_efficientzerotensor", "record_stream", "resize_", "set_"),
    *("as_strided", "_reshape_alias", "unfold", "view", "view_as_complex", "view_as_real"),
    *("is_set_to", "_nested_view_from_buffer", "_fused_sdp_choice"),
    *("_use_cudnn_ctc_loss", "_use_miopen_ctc_loss"),
    # These only call other operators.
    *("_embedding_bag_backward", "_nested_tensor_from_mask"),
    *(
        f"_scaled_dot_product_{backend}_attention{way}"
        for backend in ("efficient", "flash")
        for way in ("", "_backward")
    ),
}
# These have no kernel for CUDA, but choose one of their own or cuDNN's.
_CHOOSERS = ("convolution", "_convolution", "ldexp.Tensor", "ldexp.out", "ldexp_", "mode.values")
# Their general forms call `copy_` or `zero_` for each tensor.
_ONE_BY_ONE = ("aten::_foreach_copy_", "aten::_foreach_zero_")

_library: Any = None  # Its kernels last as long as it does.


def _overload(name: str) -> Any:
    packet, _, overload = name.removeprefix("aten::").partition(".")
    return getattr(getattr(torch.ops.aten, packet), overload or "default")


@cache
def _operator(name: str) -> Operator:
    return Operator(_overload(name))


@cache
def _compound_operator(name: str) -> CompoundOperator:
    return CompoundOperator(_overload(name))


def _kernel(name: str, find: Callable[[str], Any] = _operator) -> Callable[..., Any]:
    def kernel(*arguments: Any, **keywords: Any) -> Any:
        operator = find(name)
        keywords.update(zip(operator.signature.names, arguments, strict=False))
        with torch._C.DisableTorchFunction():
            return operator.run(keywords)

    return kernel


def _is_plain_copy(target: Tensor, source: Tensor) -> bool:
    return (
        (target.dtype, target.shape) == (source.dtype, source.shape)
        and (target.is_conj(), target.is_neg()) == (source.is_conj(), source.is_neg())
        and target.is_contiguous()
        and source.is_contiguous()
    )


@uncompiled
def _copy(target: Tensor, source: Any, non_blocking: bool = False) -> Tensor:
    """PyTorch's own `copy_` serves where it needs only cudaMemcpyAsync."""
    with torch._C.DisableTorchFunction():
        graphs.restore_if_freed(target)
        if not isinstance(source, Tensor):
            source = torch.tensor(source, dtype=target.dtype, device="cpu")
        if target.is_cuda and source.is_cuda and not _is_plain_copy(target, source):
            if target.device == source.device:
                given = {"self": target, "src": source}
                return _operator("aten::copy_").run(given)
            source = source.resolve_conj().resolve_neg().contiguous()
            near = torch.empty_like(source, device=target.device)
            return _copy(target, _copy(near, source, non_blocking))
        # One function serves every device, and comes back here for what is not a plain copy.
        _operator("aten::copy_").kernel(target, source, non_blocking)
        return target


def _foreach_kernel(name: str) -> Callable[..., Any]:
    """Lists that span devices also take the general form."""
    at_once = _kernel(name)

    @uncompiled
    def kernel(*arguments: Any, **keywords: Any) -> Any:
        with torch._C.DisableTorchFunction():
            items = (item for each in arguments if isinstance(each, list) for item in each)
            devices = {item.get_device() for item in items if isinstance(item, Tensor)}
        is_general = name in _ONE_BY_ONE or len(devices) > 1
        return (_operator(name).kernel if is_general else at_once)(*arguments, **keywords)

    return kernel


def _has_general_kernel(name: str) -> bool:
    """Older versions build some of `_CHOOSERS` from other operators, and so their gradients."""
    return bool(torch._C._dispatch_has_kernel_for_dispatch_key(name, "CompositeExplicitAutograd"))


def trust_operators() -> None:
    """Call it before the script can register kernels of its own, which then take precedence."""
    global _library
    _library = torch._C._dispatch_library("IMPL", "aten", "", __file__, 0)
    uncompiled(_kernel(""))
    names = torch._C._dispatch_get_registrations_for_dispatch_key("CUDA")
    names += filter(_has_general_kernel, (f"aten::{name}" for name in _CHOOSERS))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # That a kernel is overridden.
        for name in names:
            space, _, overload = name.partition("::")
            if space == "aten" and overload.partition(".")[0] not in _LEFT_ALONE:
                make = _foreach_kernel if overload.startswith("_foreach_") else _kernel
                _library.impl(overload, "CUDA", make(name), False)
        for key, families in FAMILIES.items():
            for name in torch._C._dispatch_get_registrations_for_dispatch_key(key):
                overload = name.removeprefix("aten::")
                if overload.partition(".")[0].rstrip("_") in families:
                    _library.impl(overload, key, _kernel(name, _compound_operator), False)
        _library.impl("copy_", "CUDA", _copy, False)
