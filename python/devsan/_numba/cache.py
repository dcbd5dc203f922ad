"""Keeps the kernels that Numba compiles under devsan apart from the others in its disk cache.

A cubin from an unchecked run holds no PTX, and what our driver links is of no use to a GPU.
"""

import functools
from types import ModuleType
from typing import Any


def adapt(dispatcher: ModuleType) -> None:
    index_key = dispatcher.CUDACache._index_key

    @functools.wraps(index_key)
    def own_index_key(*arguments: Any) -> tuple[Any, ...]:
        return (*index_key(*arguments), "devsan")

    dispatcher.CUDACache._index_key = own_index_key
