"""Makes each buffer from one of CuPy's pinned pools an object of its own exact size."""

import functools
from types import ModuleType
from typing import Any

from .. import _pools
from . import methods


def adapt(pinned_memory: ModuleType) -> None:
    piece_class = pinned_memory.PooledPinnedMemory
    allocate = pinned_memory.PinnedMemoryPool.malloc
    give_back = piece_class.free
    freed = _pools.freed  # A piece may outlive this module's globals.

    @functools.wraps(allocate)
    def malloc(pool: object, size: int) -> Any:
        pointer = allocate(pool, size)
        piece = pointer.mem
        if isinstance(piece, piece_class):
            # The program sees `size` as the length of its buffer, and may use all of that.
            piece.rounded_size, piece.size = piece.size, int(size)
            _pools.allocated(piece.ptr, piece.size, b"CuPy", None)
        return pointer

    def free(piece: Any) -> None:
        if piece.ptr != 0:
            freed(piece.ptr)
            piece.size = vars(piece).get("rounded_size", piece.size)
        give_back(piece)

    methods.replace(pinned_memory.PinnedMemoryPool, "malloc", malloc)
    piece_class.free = piece_class.__del__ = free
