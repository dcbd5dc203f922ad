"""Chooses the function that computes an operator on the host.

That is PyTorch's kernel for the CPU, unless a module here has a form for the operator. It has one
where the CPU lacks the operator, or where a GPU gives other types, shapes or strides.
"""

from functools import partial
from typing import Any

import torch

from devsan._torch.host_forms import (  # noqa: F401  (They fill the table.)
    attention,
    convolution,
    dropout,
    embedding,
    layouts,
    normalization,
    pointwise,
    precision,
    products,
    recurrent,
    synchronized_norm,
)
from devsan._torch.host_forms.table import Compute, find_form, refuse

_KEYS = ("CPU", "CompositeExplicitAutogradNonFunctional", "CompositeExplicitAutograd")


def cpu_kernel(overload: Any) -> Compute | None:
    """PyTorch's own. It is called directly, and not through autocast or any other layer."""
    for key in _KEYS:
        if torch._C._dispatch_has_kernel_for_dispatch_key(overload.name(), key):
            return partial(overload._op_dk, getattr(torch._C.DispatchKey, key))
    return None


def find_host_form(overload: Any) -> Compute:
    """It takes the schema's arguments by name, with CPU tensors."""
    kernel = cpu_kernel(overload)
    compute = find_form(overload._schema, kernel)
    if compute is None:
        refuse(overload.name(), "only CUDA has that operator")
    return precision.widened(overload._schema, compute)
