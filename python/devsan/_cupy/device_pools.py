"""Makes each array from one of CuPy's pools an object of its own exact size."""

import atexit
import functools
import sys
import threading
from types import ModuleType
from typing import Any

from .. import _pools
from . import methods


class _FreeHook:
    """A cupy.cuda.MemoryHook. Nothing else is called before a piece goes back to its pool."""

    name = "devsan"

    def free_preprocess(self, *, mem_ptr: int, **_: int) -> None:
        _pools.freed(mem_ptr)

    def _ignore(self, **_: int) -> None:
        pass

    alloc_preprocess = alloc_postprocess = _ignore
    malloc_preprocess = malloc_postprocess = free_postprocess = _ignore


_HOOK = _FreeHook()


def _watch_frees() -> None:
    """CuPy keeps hooks for each thread."""
    sys.modules["cupy.cuda.memory_hook"].get_memory_hooks()[_HOOK.name] = _HOOK


def _stop_watching() -> None:
    """CuPy cannot call a hook once Python has begun to take the modules apart."""
    sys.modules["cupy.cuda.memory_hook"].get_memory_hooks().pop(_HOOK.name, None)


def _watch_frees_in_new_threads() -> None:
    """A thread may drop arrays without ever making one."""
    start = threading.Thread._bootstrap_inner  # type: ignore[attr-defined]

    def start_watched(thread: threading.Thread) -> None:
        if "cupy.cuda.memory_hook" in sys.modules:
            _watch_frees()
        start(thread)

    threading.Thread._bootstrap_inner = start_watched  # type: ignore[attr-defined]


def _watch_allocations(pool_class: Any) -> None:
    """A hook would miss the threads that Python did not start, such as those of autograd."""
    allocate = pool_class.malloc

    @functools.wraps(allocate)
    def malloc(pool: object, size: int) -> Any:
        _watch_frees()
        pointer = allocate(pool, size)
        stream = sys.modules["cupy.cuda.stream"].get_current_stream()
        _pools.allocated(pointer.ptr, int(size), b"CuPy", stream.ptr)
        return pointer

    methods.replace(pool_class, "malloc", malloc)


def adapt(memory: ModuleType) -> None:
    for pool_class in memory.MemoryPool, memory.SingleDeviceMemoryPool, memory.MemoryAsyncPool:
        _watch_allocations(pool_class)
    _watch_frees_in_new_threads()
    atexit.register(_stop_watching)
