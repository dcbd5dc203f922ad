"""Has PyTorch choose its general operators, while the script sees cuDNN as it would on a GPU."""

from typing import Any

import torch
from torch import Tensor

_CHANNELS_LAST = {4: torch.channels_last, 5: torch.channels_last_3d}


def hide() -> None:
    enabled = torch._C._get_cudnn_enabled()

    def get() -> bool:
        return bool(enabled)

    def set_(value: bool) -> None:
        nonlocal enabled
        enabled = value

    torch._C._set_cudnn_enabled(False)
    torch._C._get_cudnn_enabled, torch._C._set_cudnn_enabled = get, set_
    setting = vars(type(torch.backends.cudnn))["enabled"]
    setting.getter, setting.setter = get, set_
    torch._use_cudnn_rnn_flatten_weight = lambda: False
    _predict_layouts()


def convolution_format(input: Tensor, weight: Tensor) -> torch.memory_format:
    last = _CHANNELS_LAST.get(weight.ndim)
    if torch._C._get_cudnn_enabled() and input.dtype != torch.float64:
        if last in map(torch._prims_common.suggest_memory_format, (input, weight)):
            return last
    return torch.contiguous_format


def _predict_layouts() -> None:
    """torch.compile asks for the layout of a convolution's result, and later asserts it."""
    original = torch._C._conv_determine_backend_memory_format

    def predict(input: Tensor, weight: Tensor, backend: Any) -> torch.memory_format:
        if input.device.type == "cuda":
            return convolution_format(input, weight)
        return original(input, weight, backend)

    torch._C._conv_determine_backend_memory_format = predict
