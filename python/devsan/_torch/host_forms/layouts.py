"""Operators whose results a GPU lays out in its own way. torch.compile asserts those strides."""

from typing import Any

import torch
from torch import Tensor

from devsan._torch.host_forms.precision import all_wide
from devsan._torch.host_forms.table import aten, form
from devsan._torch.signatures import map_tensors


def memory_format(tensor: Tensor) -> torch.memory_format:
    return torch._prims_common.suggest_memory_format(tensor)


def _as_on_meta(name: str, is_widened: bool) -> None:
    """Given tensors with no device behind them, PyTorch's rules for shapes answer for CUDA."""

    @form(name)
    def compute(**given: Any) -> Any:
        operator = getattr(aten, name).default
        if "driver" in given:
            given["driver"] = None  # It names one of cuSOLVER's methods.
        results = operator(**(all_wide(given) if is_widened else given))
        models = operator(**{key: map_tensors(_on_meta, value) for key, value in given.items()})
        if isinstance(results, Tensor):
            return _copied(models, results)
        return tuple(map(_copied, models, results))


def _on_meta(tensor: Tensor) -> Tensor:
    return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device="meta")


def _copied(model: Tensor, result: Tensor) -> Tensor:
    return result.new_empty_strided(model.shape, model.stride(), dtype=model.dtype).copy_(result)


for _name in ("_fft_c2c", "_fft_c2r", "_fft_r2c"):
    _as_on_meta(_name, is_widened=True)
for _name in ("_linalg_svd", "linalg_eig"):
    _as_on_meta(_name, is_widened=False)


def _contiguous(name: str) -> None:
    @form(name)
    def compute(**given: Any) -> Tensor:
        return getattr(aten, name).default(**given).contiguous()


for _name in ("reflection_pad2d", "reflection_pad3d", "replication_pad2d", "replication_pad3d"):
    _contiguous(_name)
    _contiguous(f"{_name}_backward")


@form("nonzero_static")
def _nonzero_static(self: Tensor, **given: Any) -> Tensor:
    return aten.nonzero_static(self, **given).T.contiguous().T


@form("linalg_lstsq")
def _least_squares(**given: Any) -> Any:
    """It is the one method that a GPU has. The CPU's default gives a rank and no residuals."""
    return tuple(aten.linalg_lstsq.default(**given | {"driver": given["driver"] or "gels"}))
