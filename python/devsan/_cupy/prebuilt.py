"""Keeps the kernels that CuPy's wheel holds from choosing the virtual device's architecture.

They have PTX only for the newest GPUs, and the program cannot build them otherwise.
"""

import os
from ctypes import c_char_p
from types import ModuleType

from .. import _runtime


def adapt(extension: ModuleType) -> None:
    assert extension.__file__ is not None
    _runtime.function("trust_kernels", None, c_char_p)(os.fsencode(extension.__file__))
