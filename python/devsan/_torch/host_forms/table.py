"""The table of forms. One form serves all overloads of an operator, with `out` or in place too."""

from collections.abc import Callable
from typing import Any, NoReturn, TypeVar

import torch
from torch import Tensor

from devsan._torch import native
from devsan._torch.signatures import Arguments, is_out

Compute = Callable[..., Any]
Condition = Callable[[Arguments], bool]
Form = TypeVar("Form", bound=Compute)

aten = torch.ops.aten
_forms: dict[str, tuple[Compute, Condition | None]] = {}


def form(*names: str, when: Condition | None = None) -> Callable[[Form], Form]:
    """It gets every argument but the `out`s. Unless `when` holds, the CPU's kernel serves."""

    def enter(function: Form) -> Form:
        _forms.update(dict.fromkeys(names, (function, when)))
        return function

    return enter


def refuse(what: str, why: str) -> NoReturn:
    advice = "leave that part of the program out of this run"
    native.refuse(f"{what} is not supported: {why}; {advice}".encode())
    raise AssertionError("a refusal ends the process")


def _fill_out(out: Tensor, result: Tensor) -> None:
    if out.dtype != result.dtype:
        raise RuntimeError(
            f"Expected out tensor to have dtype {result.dtype}, but got {out.dtype} instead"
        )
    if out.shape == result.shape:
        out.copy_(result)
    else:
        out.set_(result)


def has_form(family: str) -> bool:
    return family in _forms


def find_form(schema: Any, kernel: Compute | None) -> Compute | None:
    name = schema.name.removeprefix("aten::")
    if not has_form(name.rstrip("_")):
        return kernel
    function, when = _forms[name.rstrip("_")]
    outs = [each.name for each in schema.arguments if is_out(each)]
    defaults = {
        each.name: each.default_value for each in schema.arguments if each.has_default_value()
    }

    def compute(**given: Any) -> Any:
        if when is not None and kernel is not None and not when(given):
            return kernel(**given)
        targets = [given.pop(out) for out in outs]
        with torch._C._DisableAutocast():  # The script may have it on for the CPU too.
            results = function(**(defaults | given))
        if name.endswith("_"):
            return given["self"].copy_(results)
        several = results if isinstance(results, tuple) else (results,)
        for target, result in zip(targets, several, strict=False):
            _fill_out(target, result)
        return results

    return compute
