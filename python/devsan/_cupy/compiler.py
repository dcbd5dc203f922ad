"""Keeps the kernels that CuPy compiles under devsan apart from the others in its disk cache.

A cubin from an unchecked run has no line information, and so no PTX.
"""

import functools
import inspect
from ctypes import c_char_p
from types import ModuleType
from typing import Any

from .. import _runtime

_LINE_OPTIONS = {"lineinfo", "generate-line-info", "G", "device-debug"}


def adapt(compiler: ModuleType) -> None:
    for prefix in b"cupy_", b"cupyx_":  # Of the kernels whose source is CuPy's.
        _runtime.function("framework_kernels", None, c_char_p)(prefix)
    compile_with_cache = compiler._compile_with_cache_cuda
    signature = inspect.signature(compile_with_cache)

    @functools.wraps(compile_with_cache)
    def compile_for_checks(*positional: Any, **named: Any) -> Any:
        call = signature.bind(*positional, **named)
        # Options are part of the cache's key.
        options = (*call.arguments["options"], "-D__DEVSAN_CACHE_KEY")
        # libdevsan.so asks NVRTC for lines itself.
        has_lines = any(option.lstrip("-") in _LINE_OPTIONS for option in options)
        if call.arguments.get("backend") == "nvcc" and not has_lines:
            options += ("-lineinfo",)
        call.arguments["options"] = options
        return compile_with_cache(*call.args, **call.kwargs)

    compiler._compile_with_cache_cuda = compile_for_checks  # type: ignore[attr-defined]
