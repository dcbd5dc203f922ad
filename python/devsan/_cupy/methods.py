"""Changes methods of CuPy's compiled classes."""

import ctypes
import gc
from collections.abc import Callable
from typing import Any


def replace(kind: type, name: str, method: Callable[..., Any]) -> None:
    """Does what setattr refuses. A subclass would not do: CuPy's modules hold the class itself."""
    (attributes,) = gc.get_referents(vars(kind))
    attributes[name] = method
    ctypes.PYFUNCTYPE(None, ctypes.py_object)(("PyType_Modified", ctypes.pythonapi))(kind)
