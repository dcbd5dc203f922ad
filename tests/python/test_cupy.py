"""Bugs in kernels that are written for CuPy, which its pools would hide."""

import inspect
import secrets
import threading

import cupy
import cupyx
import numpy
import pytest
from cupy.cuda import compiler
from cupy_kernels import address_of, fill, twice
from twins import twins, unless

import devsan

ALLOCATORS = {
    "default": lambda: cupy.get_default_memory_pool().malloc,
    "own": lambda: cupy.cuda.MemoryPool().malloc,
    "managed": lambda: cupy.cuda.MemoryPool(cupy.cuda.malloc_managed).malloc,
    "async": lambda: cupy.cuda.MemoryAsyncPool().malloc,
    "none": lambda: None,
}


def in_thread(function):
    thread = threading.Thread(target=function)
    thread.start()
    thread.join()


@twins
@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_overrun_within_the_pools_unit(allocator, fixed):
    with cupy.cuda.using_allocator(ALLOCATORS[allocator]()):
        out = cupy.empty(25, cupy.int32)
        with unless(fixed, "out-of-bounds", kernel="fill", count=1) as found:
            fill(out, 25 if fixed else 26)
        assert fixed or "out[i] = i;" in found[0].report
        assert out.tolist() == list(range(25))


@twins
def test_overrun_into_the_next_array_of_a_block(fixed):
    with cupy.cuda.using_allocator(cupy.cuda.MemoryPool().malloc):
        cupy.empty(1 << 16, cupy.int32)
        first = cupy.empty(256, cupy.int32)
        second = cupy.asarray(numpy.full(1024, -1, numpy.int32))
        assert second.data.ptr == first.data.ptr + first.nbytes
        with unless(fixed, "out-of-bounds", count=768):
            fill(first, first.size if fixed else first.nbytes)
        assert (second.get() == -1).all()


@twins
def test_overrun_of_pinned_buffer(fixed):
    host = cupyx.empty_pinned(25, numpy.int32)
    with unless(fixed, "out-of-bounds", count=1):
        fill(cupy.uint64(host.ctypes.data), 25 if fixed else 26)
    cupy.cuda.Device().synchronize()
    assert host.tolist() == list(range(25))


def test_pinned_pool_reuses_buffers_of_another_exact_size():
    pool = cupy.cuda.PinnedMemoryPool()
    address = pool.malloc(100).ptr
    again = pool.malloc(200)
    assert (again.ptr, len(memoryview(again))) == (address, 200)
    fill(cupy.uint64(address), 50)
    cupy.cuda.Device().synchronize()


@twins
def test_reused_memory_is_unwritten(fixed):
    with cupy.cuda.using_allocator(cupy.cuda.MemoryPool().malloc):
        earlier = cupy.empty(100, cupy.int32)
        fill(earlier, 100)
        address = earlier.data.ptr
        del earlier
        later = cupy.empty(100, cupy.int32)
    assert later.data.ptr == address
    fill(later, 100 if fixed else 99)
    with unless(fixed, "uninitialized-read", kernel="twice", count=1):
        twice(later, 100)


@twins
def test_array_that_another_thread_drops(fixed):
    held = []
    in_thread(lambda: held.append(cupy.empty(25, cupy.int32)))
    address = address_of(held[0])
    in_thread(held.copy if fixed else held.clear)
    with unless(fixed, "use-after-free"):
        fill(address, 25)


@twins
def test_array_is_reused_while_another_stream_reads_it(fixed):
    main, side = cupy.cuda.Stream(non_blocking=True), cupy.cuda.Stream(non_blocking=True)
    with main:
        source = cupy.empty(100, cupy.int32)
        fill(source, 100)
        side.wait_event(main.record())
        with side:
            out = twice(source, 100)
        if fixed:
            main.wait_event(side.record())
        del source
        with unless(fixed, "stream-race"):
            fill(cupy.empty(100, cupy.int32), 100)
    cupy.cuda.Device().synchronize()
    assert not fixed or out.tolist() == list(range(0, 200, 2))


@twins
def test_graph_replays_a_dropped_array(fixed):
    source = cupy.empty(25, cupy.int32)
    with cupy.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        fill(source, 25)
        out = twice(twice(source, 25), 25)
        graph = stream.end_capture()
        graph.launch()
        assert out.tolist() == list(range(0, 100, 4))
        if not fixed:
            del source
        with unless(fixed, "use-after-free"):
            graph.launch()
        stream.synchronize()


@twins
def test_elementwise_kernel_indexes_past_a_raw_array(fixed):
    kernel = cupy.ElementwiseKernel("raw T x", "T y", "y = x[i + 1] - x[i]", "difference")
    x = cupy.asarray(numpy.arange(50, dtype=numpy.float32) ** 2)
    y = cupy.empty(49 if fixed else 50, cupy.float32)
    with unless(fixed, "out-of-bounds", kernel="difference", count=1):
        kernel(x, y)
    assert y.get()[:49].tolist() == list(range(1, 99, 2))


@twins
def test_reduction_kernel_sums_an_unwritten_element(fixed):
    kernel = cupy.ReductionKernel("T x", "T y", "x * x", "a + b", "y = a", "0", "squares")
    x = cupy.empty(100, cupy.int32)
    fill(x, 100 if fixed else 99)
    with unless(fixed, "uninitialized-read", kernel="squares"):
        total = kernel(x)
    assert not fixed or int(total) == sum(i * i for i in range(100))


@twins
def test_raw_kernel_lacks_a_barrier(fixed):
    kernel = cupy.RawKernel(
        r"""
        extern "C" __global__ void reverse(int* data) {
          __shared__ int tile[64];
          tile[threadIdx.x] = data[threadIdx.x];
          if (FIXED) __syncthreads();
          data[threadIdx.x] = tile[63 - threadIdx.x];
        }""",
        "reverse",
        options=(f"-DFIXED={fixed:d}",),
    )
    data = cupy.asarray(numpy.arange(64, dtype=numpy.int32))
    with unless(fixed, "data-race", kernel="reverse"):
        kernel((1,), (64,), (data,))
    assert not fixed or data.tolist() == list(range(63, -1, -1))


def test_kernel_from_the_disk_cache(monkeypatch):
    source = 'extern "C" __global__ void mark(int* out) { out[threadIdx.x] = %d; }'
    source %= secrets.randbits(31)
    compiled = []
    compile_program = compiler._NVRTCProgram.compile

    def compile_and_count(program, *arguments, **named):
        compiled.append(source in str(program.src))
        return compile_program(program, *arguments, **named)

    def compilations_of_new_run():
        compiled.clear()
        cupy.clear_memo()
        with devsan.expect("out-of-bounds", kernel="mark", count=1):
            cupy.RawKernel(source, "mark")((1,), (32,), (cupy.empty(31, cupy.int32),))
        return sum(compiled)

    monkeypatch.setattr(compiler._NVRTCProgram, "compile", compile_and_count)
    with monkeypatch.context() as unchecked:
        original = inspect.unwrap(compiler._compile_with_cache_cuda)
        unchecked.setattr(compiler, "_compile_with_cache_cuda", original)
        assert [compilations_of_new_run(), compilations_of_new_run()] == [1, 0]
    assert [compilations_of_new_run(), compilations_of_new_run()] == [1, 0]
