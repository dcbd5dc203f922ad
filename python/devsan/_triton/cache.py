"""Keeps what a checked run compiles and tunes apart from what other runs do.

Triton's key for its own installation is part of every cache key of Triton and of torch.compile.
"""

import functools
import hashlib
import os
from types import ModuleType

# Raise it when compiler.py makes Triton build something else.
_REVISION = 1
# Those of Triton's folders that its own key covers.
_FOLDERS = ("_C", "backends", "compiler", "language")


@functools.cache
def _key(triton: str) -> str:
    # Triton hashes the contents, which are half a gigabyte.
    digest = hashlib.sha256(os.fsencode(triton))
    for root in _FOLDERS:
        for folder, inner, names in os.walk(os.path.join(triton, root)):
            inner[:] = sorted(set(inner) - {"__pycache__", "include"})
            for name in sorted(names):
                if name.endswith((".py", ".so")):
                    status = os.stat(os.path.join(folder, name))
                    digest.update(repr((name, status.st_size, status.st_mtime_ns)).encode())
    return f"devsan-{_REVISION}-{digest.hexdigest()}"


def adapt(cache: ModuleType) -> None:
    triton = os.path.dirname(os.path.dirname(str(cache.__file__)))
    vars(cache)["triton_key"] = functools.partial(_key, triton)
