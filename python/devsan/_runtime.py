"""Reaches the functions of libdevsan.so."""

import ctypes
from collections.abc import Callable
from typing import Any

_process = ctypes.CDLL(None)


def is_checked() -> bool:
    """Whether this process runs under devsan."""
    return hasattr(_process, "devsan_begin_capture_v1")


def function(name: str, result: Any, *parameters: Any) -> Callable[..., Any]:
    """Gives devsan_NAME_v1, with these ctypes. It runs without the interpreter's lock."""
    return ctypes.CFUNCTYPE(result, *parameters)((f"devsan_{name}_v1", _process))
