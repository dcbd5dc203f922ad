"""Chooses the function that computes an operator on the host."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from devsan._torch import native

_KEYS = ("CPU", "CompositeExplicitAutogradNonFunctional", "CompositeExplicitAutograd")


def cpu_kernel(overload: Any) -> Callable[..., Any] | None:
    """PyTorch's own. It is called directly, and not through autocast or any other layer."""
    for key in _KEYS:
        if torch._C._dispatch_has_kernel_for_dispatch_key(overload.name(), key):
            return partial(overload._op_dk, getattr(torch._C.DispatchKey, key))
    return None


def find_host_form(overload: Any) -> Callable[..., Any]:
    """It takes the schema's arguments by name, with CPU tensors."""
    kernel: Any = cpu_kernel(overload)
    if kernel is None:
        native.refuse(
            f"{overload.name()} is not supported: only CUDA has that operator; leave that part of "
            "the program out of this run".encode()
        )
    return kernel  # type: ignore[no-any-return]
