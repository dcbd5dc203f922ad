"""Python's view of devsan/capture.h."""

import ctypes
import enum
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from devsan import _runtime

NOT_CHECKING = (
    "devsan is not checking this program. Run it under sanitizer-run, or pass --devsan to pytest.\n"
)


class Location(NamedTuple):
    """A line of source code."""

    file: str
    line: int


@dataclass(frozen=True)
class Finding:
    """One bug, with all its repeats."""

    kind: str  # As in the JSON report.
    is_error: bool
    count: int  # Of faulty accesses.
    report: str  # As the text report shows it.
    kernel_names: tuple[str, ...]  # Simple, full and mangled, for each kernel that takes part.
    locations: tuple[Location, ...]  # Every frame of every site that takes part.
    host_stack: tuple[Location, ...]  # The launch or the call, innermost first.
    allocated_at: tuple[Location, ...]
    freed_at: tuple[Location, ...]

    def __str__(self) -> str:
        return self.report


class Verdict(enum.IntEnum):
    """What becomes of a finding when its capture ends."""

    UNCLAIMED = 0  # It goes on to the enclosing capture, or to the run.
    EXPECTED = 1  # It is dropped.


Judge = Callable[[Finding], Verdict]


class _Location(ctypes.Structure):
    _fields_ = (("file", ctypes.c_char_p), ("line", ctypes.c_uint32))


class _Stack(ctypes.Structure):
    _fields_ = (("frames", ctypes.POINTER(_Location)), ("size", ctypes.c_size_t))


class _Finding(ctypes.Structure):
    _fields_ = (
        ("kind", ctypes.c_char_p),
        ("is_error", ctypes.c_bool),
        ("count", ctypes.c_uint64),
        ("report", ctypes.c_char_p),
        ("kernel_names", ctypes.POINTER(ctypes.c_char_p)),
        ("kernel_name_count", ctypes.c_size_t),
        ("locations", _Stack),
        ("host_stack", _Stack),
        ("allocated_at", _Stack),
        ("freed_at", _Stack),
    )


_OnFinding = ctypes.CFUNCTYPE(ctypes.c_uint8, ctypes.c_void_p, ctypes.POINTER(_Finding))
_OnGap = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_char_p)


class _Visitor(ctypes.Structure):
    _fields_ = (("context", ctypes.c_void_p), ("on_finding", _OnFinding), ("on_gap", _OnGap))


def _text(raw: bytes) -> str:
    return raw.decode(errors="backslashreplace")


def _locations(stack: _Stack) -> tuple[Location, ...]:
    return tuple(Location(_text(at.file), at.line) for at in stack.frames[: stack.size])


def _copy(raw: _Finding) -> Finding:
    return Finding(
        _text(raw.kind),
        raw.is_error,
        raw.count,
        _text(raw.report),
        tuple(dict.fromkeys(map(_text, raw.kernel_names[: raw.kernel_name_count]))),
        *map(_locations, (raw.locations, raw.host_stack, raw.allocated_at, raw.freed_at)),
    )


def _visit(name: str, judge: Judge, *arguments: ctypes.c_uint64) -> str:
    if not _runtime.is_checked():
        return NOT_CHECKING
    gaps: list[bytes] = []
    raised: list[BaseException] = []

    def on_finding(_context: object, raw: Any) -> int:
        try:
            return judge(_copy(raw.contents))
        except BaseException as error:  # ctypes would drop it, and give any verdict.
            raised.append(error)
            return Verdict.UNCLAIMED

    visitor = _Visitor(None, _OnFinding(on_finding), _OnGap(lambda _, gap: gaps.append(gap)))
    types = (*map(type, arguments), ctypes.POINTER(_Visitor))
    _runtime.function(name, None, *types)(*arguments, visitor)
    if raised:
        raise raised[0]
    return _text(b"".join(gaps))


class Capture:
    """Collects the findings of the whole process, from when earlier device work has ended."""

    def __init__(self, earlier: Sequence[Finding] = ()) -> None:
        """`peek` lists `earlier` as if this capture had taken them."""
        self.earlier = tuple(earlier)
        _open.append(self)
        self._id = ctypes.c_uint64()
        if _runtime.is_checked():
            self._id.value = _runtime.function("begin_capture", ctypes.c_uint64)()

    def end(self, judge: Judge) -> str:
        """Waits for the device, and shows `judge` each finding. Gives what could not be checked."""
        _open.remove(self)
        return _visit("end_capture", judge, self._id)


_open: list[Capture] = []


def peek() -> tuple[list[Finding], str]:
    """Waits for the device. Gives the findings so far, and what could not be checked."""
    found = list(_open[-1].earlier if _open else ())

    def keep(finding: Finding) -> Verdict:
        found.append(finding)
        return Verdict.UNCLAIMED

    return found, _visit("peek_at_findings", keep)


def kinds() -> list[str]:
    """The kinds of finding that the runtime knows."""
    name_of = _runtime.function("kind_name", ctypes.c_char_p, ctypes.c_uint8)
    return [_text(name) for name in itertools.takewhile(bool, map(name_of, itertools.count()))]
