"""Has Numba compile the program's functions as if with lineinfo=True."""

import functools
import inspect
from types import ModuleType
from typing import Any


def _is_numbas(function: object) -> bool:
    """What such a function does is blamed on the line that calls it."""
    module = getattr(function, "__module__", None) or ""
    return module.partition(".")[0] in ("numba", "numba_cuda")


def adapt(compiler: ModuleType) -> None:
    compile_cuda = compiler.compile_cuda
    signature = inspect.signature(compile_cuda)

    @functools.wraps(compile_cuda)
    def compile_with_lines(*positional: Any, **named: Any) -> Any:
        call = signature.bind(*positional, **named)
        if not call.arguments.get("debug") and not _is_numbas(call.args[0]):
            call.arguments["lineinfo"] = True
        return compile_cuda(*call.args, **call.kwargs)

    compiler.compile_cuda = compile_with_lines  # type: ignore[attr-defined]
