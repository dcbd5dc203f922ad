"""Reports quote source that was given as a string."""

import os
import textwrap

import cupy
import pytest
from cuda import core
from marks import marks

import devsan


@pytest.fixture(autouse=True)
def without_pool():
    with cupy.cuda.using_allocator(None):
        yield


def draw(kind, function):
    with devsan.expect(kind) as found:
        function()
    (finding,) = found
    return finding


def run_raw(source, threads):
    cupy.RawKernel(source, "fill")((1,), (threads,), (cupy.empty(8, cupy.int32),))


def test_string_in_the_script():
    source = textwrap.dedent("""
        extern "C" __global__ void fill(int* out) {
          out[threadIdx.x] = 1;  // at: store
        }""")
    run_raw(source, 8)
    finding = draw("out-of-bounds", lambda: run_raw(source, 9))
    assert marks(finding.locations) == ["store"]
    assert finding.locations[0].file.endswith("test_given_source.py")
    assert "tl.store" not in finding.report


def test_generated_string_from_the_disk_cache(monkeypatch):
    source = 'extern "C" __global__ void fill(int* out) {\n\n  out[threadIdx.x] = N;\n}'
    source = source.replace("N", "1234")
    run_raw(source, 8)
    first = draw("out-of-bounds", lambda: run_raw(source, 9))
    ((file, line),) = first.locations
    assert line == 3
    assert "/sources/fill-" in file

    os.remove(file)
    cupy.clear_memo()
    monkeypatch.setattr(cupy.cuda.compiler, "_NVRTCProgram", None)
    second = draw("out-of-bounds", lambda: run_raw(source, 9))
    assert "3 |   out[threadIdx.x] = 1234;" in second.report


def test_elementwise_kernel():
    shift = cupy.ElementwiseKernel("raw T x, int32 by", "T y", "y = x[i + by]", "shift")
    x = cupy.ones(8, cupy.float32)
    shift(x, 0, cupy.empty_like(x))
    finding = draw("out-of-bounds", lambda: shift(x, 1, cupy.empty_like(x)))
    assert "/sources/shift-" in finding.report.splitlines()[0]
    assert "y = x[i + by]" in finding.report.splitlines()[1]


def test_cupys_own_kernel_on_two_lines():
    with devsan.expect("uninitialized-read") as found:
        cupy.empty(8, cupy.float32) + 1  # at: first
        cupy.empty(8, cupy.float32) + 1  # at: second
    assert [marks(one.host_stack) for one in found] == [["first"], ["second"]]


def test_programs_of_one_name():
    device = core.Device()
    device.set_current()
    stream = device.create_stream()
    out = device.allocate(32, stream=stream)

    def run(value, threads):
        source = f'extern "C" __global__ void fill(int* out) {{ out[threadIdx.x] = {value}; }}'
        program = core.Program(source, "c++", core.ProgramOptions(arch=f"sm_{device.arch}"))
        kernel = program.compile("cubin").get_kernel("fill")
        core.launch(stream, core.LaunchConfig(grid=1, block=threads), kernel, out)
        stream.sync()

    run(11, 8)
    with devsan.expect("out-of-bounds") as found:
        run(11, 9)
        run(22, 9)
    assert ["= 11;" in one.report for one in found] == [True, False]
    assert "= 22;" in found[1].report
