"""Host stacks have the script's frames. It needs no framework, and so runs in any CPython."""

import ctypes
import os
import sys
import threading

import driver_kernels
from marks import marks

import devsan

cuda = ctypes.CDLL("libcuda.so.1")


def overrun():
    """A host call that draws a finding at this line, through a function that has no GIL."""
    memory = ctypes.c_void_p()
    cuda.cuMemAlloc_v2(ctypes.byref(memory), ctypes.c_size_t(8))  # at: made
    cuda.cuMemsetD8_v2(memory, 0, ctypes.c_size_t(9))  # at: overrun
    cuda.cuMemFree_v2(memory)


def draw(function, *arguments):
    with devsan.expect("out-of-bounds") as found:
        function(*arguments)  # at: draw
    (finding,) = found
    return finding


def test_call_and_allocation():
    finding = draw(overrun)  # at: test
    assert marks(finding.locations) == ["overrun", "draw", "test"]
    assert marks(finding.allocated_at) == ["made", "draw", "test"]
    column = ":5" if sys.version_info >= (3, 11) else ""
    assert f"test_stacks.py:{finding.locations[0].line}{column}: error: " in finding.report
    assert "called from test_call_and_allocation at " in finding.report


def test_launch():
    finding = draw(driver_kernels.fill, 9)  # at: test
    assert finding.host_stack[0].file.endswith("driver_kernels.py")
    assert marks(finding.host_stack[1:]) == ["draw", "test"]


def test_lines_merge_apart():
    memory = ctypes.c_void_p()
    cuda.cuMemAlloc_v2(ctypes.byref(memory), ctypes.c_size_t(8))
    with devsan.expect("out-of-bounds") as found:
        for _ in range(3):
            cuda.cuMemsetD8_v2(memory, 0, ctypes.c_size_t(9))  # at: loop
        cuda.cuMemsetD8_v2(memory, 0, ctypes.c_size_t(9))  # at: after
    assert [(marks(one.locations), one.count) for one in found] == [(["loop"], 3), (["after"], 1)]


def test_generator_and_constructor():
    def produce():
        yield overrun()  # at: generator

    class Größe:
        def __init__(self, is_faulty):
            if is_faulty:
                list(produce())  # at: constructor

    def construct():
        for turn in range(500):  # CPython then calls __init__ through a frame of its own.
            Größe(turn == 499)  # at: loop

    finding = draw(construct)  # at: test
    wanted = ["overrun", "generator", "constructor", "loop", "draw", "test"]
    assert marks(finding.locations) == wanted
    assert "Größe.__init__ at" in finding.report or sys.version_info < (3, 11)


def test_thread():
    context = ctypes.c_void_p()
    cuda.cuCtxGetCurrent(ctypes.byref(context))

    def work():
        cuda.cuCtxSetCurrent(context)
        overrun()  # at: thread

    thread = threading.Thread(target=work)
    finding = draw(lambda: (thread.start(), thread.join()))
    assert marks(finding.locations) == ["overrun", "thread"]


def test_script_below_many_hidden_frames():
    scope = {}
    source = "def descend(depth, last): return descend(depth - 1, last) if depth else last()"
    exec(compile(source, os.__file__, "exec"), scope)
    finding = draw(scope["descend"], 300, overrun)  # at: test
    assert marks(finding.locations) == ["overrun", "draw", "test"]


def test_code_whose_address_is_used_again():
    for line in range(1, 20):
        finding = draw(exec, "\n" * (line - 1) + "overrun()", {"overrun": overrun})
        assert finding.locations[1] == ("<string>", line)
