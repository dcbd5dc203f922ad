"""Ends an array's memory when the program drops it. Numba frees it only some arrays later.

Freeing it at once would not do: that waits for the device, and so would hide races.
"""

from collections.abc import Callable
from types import ModuleType
from typing import Any

from .. import _pools

_Finalizer = Callable[[], None]


def _watched(make_finalizer: Callable[..., _Finalizer]) -> Callable[..., _Finalizer]:
    """Numba makes a finalizer right after each allocation."""
    freed = _pools.freed  # An array may outlive this module's globals.

    def make(manager: object, pointer: Any, key: object, size: int, *rest: object) -> _Finalizer:
        finalize = make_finalizer(manager, pointer, key, size, *rest)
        # It is a ctypes value, an object of NVIDIA's bindings, or a number.
        address = int(getattr(pointer, "value", pointer) or 0)
        _pools.allocated(address, size, b"Numba", None)

        def end_and_finalize() -> None:
            freed(address)
            finalize()

        return end_and_finalize

    return make


def adapt(driver: ModuleType) -> None:
    for name in "_alloc_finalizer", "_hostalloc_finalizer":
        setattr(driver, name, _watched(getattr(driver, name)))
