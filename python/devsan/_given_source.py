"""Has reports quote the source of CuPy's kernels, also of those from its disk cache."""

import functools
from ctypes import c_char_p
from types import ModuleType
from typing import Any

from devsan import _runtime

_with_kept_file = _runtime.function("with_kept_file", c_char_p, c_char_p)


def adapt(cupy: ModuleType) -> None:
    compiler = cupy.cuda.compiler
    compile_with_cache = compiler._compile_with_cache_cuda

    @functools.wraps(compile_with_cache)
    def compile_named(source: str, *positional: Any, **named: Any) -> Any:
        if "\0" not in source:
            source = _with_kept_file(source.encode()).decode()
        return compile_with_cache(source, *positional, **named)

    compiler._compile_with_cache_cuda = compile_named
