"""Ends the stacks of autograd's threads with the frames of the script that called backward()."""

import functools
from ctypes import c_char_p
from typing import Any

from devsan import _runtime

_begin_lending = _runtime.function("begin_lending_stack", None, c_char_p)
_end_lending = _runtime.function("end_lending_stack", None)


def lend_stacks(autograd: Any) -> None:
    run_backward = autograd._engine_run_backward

    @functools.wraps(run_backward)
    def run_lending(*positional: Any, **named: Any) -> Any:
        _begin_lending(b"pt_autograd")
        try:
            return run_backward(*positional, **named)
        finally:
            _end_lending()

    autograd._engine_run_backward = autograd.graph._engine_run_backward = run_lending
