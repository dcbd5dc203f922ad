"""Bugs in Numba's kernels are reported at their Python line."""

import importlib
import inspect
import sys

import numpy
import pytest
from numba import cuda, float32
from numba.cuda.dispatcher import CUDACache
from twins import twins, unless

import devsan

pytestmark = pytest.mark.filterwarnings("ignore:.*Grid size")

SQUARES = numpy.arange(1000, dtype=numpy.float32) ** 2


def bug_in(function):
    lines, first = inspect.getsourcelines(getattr(function, "py_func", function))
    [marked] = [first + n for n, line in enumerate(lines) if line.endswith("BUG\n")]
    return marked


def difference(x, out, count):
    i = cuda.grid(1)
    if i < count:
        out[i] = x[i + 1] - x[i]  # BUG


OPTIONS = {"plain": {}, "lineinfo": {"lineinfo": True}, "no_lto": {"lto": False}}
DIFFERENCES = {name: cuda.jit(**options)(difference) for name, options in OPTIONS.items()}


@twins
@pytest.mark.parametrize("options", OPTIONS)
def test_stencil_reads_past_the_end(options, fixed):
    x, out = cuda.to_device(SQUARES), cuda.to_device(numpy.zeros_like(SQUARES))
    with unless(fixed, "out-of-bounds", line=bug_in(difference), count=1):
        DIFFERENCES[options][4, 256](x, out, 999 if fixed else 1000)
    assert (out.copy_to_host()[:-1] == numpy.diff(SQUARES)).all()


@twins
def test_device_array_is_unwritten(fixed):
    x = cuda.to_device(SQUARES) if fixed else cuda.device_array_like(SQUARES)
    with unless(fixed, "uninitialized-read", line=bug_in(difference)):
        DIFFERENCES["plain"][4, 256](x, cuda.device_array_like(SQUARES), 999)


@twins
@pytest.mark.parametrize("make", [cuda.device_array, cuda.managed_array, cuda.mapped_array])
def test_dropped_array_is_freed_although_numba_defers_that(make, fixed):
    out = make(999, numpy.float32)
    alias = cuda.from_cuda_array_interface(out.__cuda_array_interface__)
    with cuda.defer_cleanup():
        if not fixed:
            del out
        with unless(fixed, "use-after-free", line=bug_in(difference)):
            DIFFERENCES["plain"][4, 256](cuda.to_device(SQUARES), alias, 999)
        cuda.synchronize()


@cuda.jit(device=True)
def mirrored(tile, i):
    return tile[63 - i]  # BUG


@cuda.jit
def reverse(data, waits):
    tile = cuda.shared.array(64, float32)
    i = cuda.threadIdx.x
    tile[i] = data[i]
    if waits:
        cuda.syncthreads()
    data[i] = mirrored(tile, i)


@twins
def test_shared_memory_without_barrier(fixed):
    data = cuda.to_device(SQUARES[:64])
    with unless(fixed, "data-race", line=bug_in(mirrored)):
        reverse[1, 64](data, fixed)
    assert not fixed or (data.copy_to_host() == SQUARES[63::-1]).all()


@cuda.jit
def count(total, is_atomic):
    if is_atomic:
        cuda.atomic.add(total, 0, 1)
    else:
        total[0] += cuda.grid(1)  # BUG


@twins
def test_sum_without_atomics(fixed):
    total = cuda.to_device(numpy.zeros(1, numpy.int32))
    with unless(fixed, "data-race", line=bug_in(count)):
        count[4, 64](total, fixed)
    assert not fixed or total[0] == 256


@twins
def test_streams_without_event(fixed):
    first, second = cuda.stream(), cuda.stream()
    x, slope, bend = (cuda.to_device(SQUARES) for _ in range(3))
    cuda.synchronize()
    with unless(fixed, "stream-race"):
        DIFFERENCES["plain"][4, 256, first](x, slope, 999)
        if fixed:
            done = cuda.event()
            done.record(first)
            done.wait(second)
        DIFFERENCES["plain"][4, 256, second](slope, bend, 998)
    cuda.synchronize()
    assert not fixed or (bend.copy_to_host()[:998] == 2).all()


@cuda.jit
def rotate(data, out, waits):
    i = cuda.grid(1)
    data[i] = i
    if waits:
        cuda.cg.this_grid().sync()
    out[i] = data[(i + 32) % 96]  # BUG


@twins
def test_grid_without_barrier(fixed):
    data, out = (cuda.to_device(numpy.zeros(96, numpy.int32)) for _ in range(2))
    with unless(fixed, "data-race", line=bug_in(rotate)):
        rotate[3, 32](data, out, fixed)
    assert not fixed or (out.copy_to_host() == numpy.roll(numpy.arange(96), -32)).all()


CACHED = """
from numba import cuda

@cuda.jit(cache=True)
def mark(out):
    out[cuda.grid(1)] = 1
"""


def test_kernel_from_the_disk_cache(tmp_path, monkeypatch):
    (tmp_path / "cached.py").write_text(CACHED)
    monkeypatch.syspath_prepend(tmp_path)

    def hits_of_new_run():
        sys.modules.pop("cached", None)
        mark = importlib.import_module("cached").mark
        with devsan.expect("out-of-bounds", line=6, count=1):
            mark[1, 32](cuda.device_array(31, numpy.int32))
        return sum(mark.stats.cache_hits.values())

    with monkeypatch.context() as unchecked:
        unchecked.setattr(CUDACache, "_index_key", inspect.unwrap(CUDACache._index_key))
        assert [hits_of_new_run(), hits_of_new_run()] == [0, 1]
    assert [hits_of_new_run(), hits_of_new_run()] == [0, 1]
