"""Kernels that cuda.core compiles, links and launches."""

import ctypes

import numpy
import pytest
from cuda import core
from twins import twins, unless

pytestmark = pytest.mark.filterwarnings("ignore:The CUDA driver version is older")

STORE = "__device__ void store(int* out, int i) {\n  out[i] = i;\n}\n"
FILL = """
__device__ void store(int* out, int i);
extern "C" __global__ void fill(int* out) { store(out, threadIdx.x); }
"""


@pytest.fixture(scope="module")
def device():
    device = core.Device()
    device.set_current()
    return device


def build(device, route):
    arch = f"sm_{device.arch}"

    def compile_to(kind, source, **options):
        return core.Program(source, "c++", core.ProgramOptions(arch=arch, **options)).compile(kind)

    if route in ("cubin", "ptx"):
        return compile_to(route, STORE + FILL)
    lto = {"link_time_optimization": True} if route == "lto" else {}
    parts = [
        compile_to("ltoir" if lto else "ptx", source, relocatable_device_code=True, **lto)
        for source in (STORE, FILL)
    ]
    return core.Linker(*parts, options=core.LinkerOptions(arch=arch, **lto)).link("cubin")


def fill(stream, kernel, buffer, count):
    core.launch(stream, core.LaunchConfig(grid=1, block=count), kernel, buffer)


def download(buffer, stream):
    host = core.LegacyPinnedMemoryResource().allocate(buffer.size)
    buffer.copy_to(host, stream=stream)
    stream.sync()
    return numpy.frombuffer(ctypes.string_at(int(host.handle), host.size), numpy.int32).tolist()


@twins
@pytest.mark.parametrize("route", ["cubin", "ptx", "linked", "lto"])
def test_overrun_of_buffer(device, route, fixed):
    kernel = build(device, route).get_kernel("fill")
    stream = device.create_stream()
    buffer = device.allocate(100, stream=stream)
    with unless(fixed, "out-of-bounds", kernel="fill", count=1) as found:
        fill(stream, kernel, buffer, 25 if fixed else 26)
    assert fixed or "out[i] = i;" in found[0].report
    assert download(buffer, stream) == list(range(25))
    device.sync()


@twins
def test_graph_replays_a_closed_buffer(device, fixed):
    kernel = build(device, "cubin").get_kernel("fill")
    stream = device.create_stream()
    buffer = device.allocate(100, stream=stream)
    builder = device.create_graph_builder().begin_building()
    fill(builder, kernel, int(buffer.handle), 25)
    graph = builder.end_building().complete()
    graph.launch(stream)
    assert download(buffer, stream) == list(range(25))
    if not fixed:
        buffer.close(stream)
    with unless(fixed, "use-after-free", kernel="fill"):
        graph.launch(stream)
    stream.sync()
