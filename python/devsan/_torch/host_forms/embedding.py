"""Bags of embeddings. A GPU always fills what their gradients need."""

from typing import Any

import torch
from torch import Tensor

from devsan._torch.host_forms.table import aten, form

_MAXIMUM = 2  # A mode.


@form("_embedding_bag", "_embedding_bag_forward_only")
def _embedding_bag(indices: Tensor, offsets: Tensor, **given: Any) -> tuple[Tensor, ...]:
    out, _, _, largest = aten._embedding_bag(indices=indices, offsets=offsets, **given)
    dtype = torch.promote_types(indices.dtype, offsets.dtype)
    places = torch.arange(len(indices), dtype=dtype, device="cpu")
    bags = torch.searchsorted(offsets[: len(out)].to(dtype).contiguous(), places, right=True) - 1
    counts = bags[(indices != given["padding_idx"]) & (bags >= 0)].bincount(minlength=len(offsets))
    largest = largest if given["mode"] == _MAXIMUM else largest.new_empty(0)
    return out, bags.to(dtype), counts.to(dtype), largest
