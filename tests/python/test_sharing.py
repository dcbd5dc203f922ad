"""An array keeps its bounds, its lifetime and its unwritten bytes in another framework."""

import os
import subprocess
import sys

import cupy
import numpy
import pytest
import torch
from cupy_kernels import fill, twice
from numba import cuda
from twins import twins, unless

pytestmark = pytest.mark.filterwarnings("ignore:.*Grid size")

SOURCES = {
    "torch_by_dlpack": lambda n: cupy.from_dlpack(torch.empty(n, dtype=torch.int32, device="cuda")),
    "torch": lambda n: cupy.asarray(torch.empty(n, dtype=torch.int32, device="cuda")),
    "numba": lambda n: cupy.asarray(cuda.device_array(n, numpy.int32)),
}


@cuda.jit
def number(out):
    out[cuda.threadIdx.x] = cuda.threadIdx.x


@twins
@pytest.mark.parametrize("source", SOURCES)
def test_cupy_overruns_anothers_array(source, fixed):
    out = SOURCES[source](25)
    with unless(fixed, "out-of-bounds", count=1):
        fill(out, 25 if fixed else 26)
    assert out.tolist() == list(range(25))


@twins
def test_numba_leaves_part_of_cupys_array_unwritten(fixed):
    shared = cupy.empty(25, cupy.int32)
    number[1, 25 if fixed else 24](shared)
    with unless(fixed, "uninitialized-read", kernel="twice", count=1):
        twice(shared, 25)


@twins
def test_torch_computes_with_cupys_array(fixed):
    shared = cupy.empty(25, cupy.int32)
    fill(shared, 25 if fixed else 24)
    tensor = torch.from_dlpack(shared)
    del shared
    with unless(fixed, "uninitialized-read"):
        total = tensor.sum()
    assert not fixed or total.item() == sum(range(25))


def test_torch_learns_about_the_device_from_nvml():
    assert torch.cuda._device_count_nvml() == cupy.cuda.runtime.getDeviceCount()
    assert torch.cuda._raw_device_uuid_nvml() == [f"GPU-{torch.cuda.get_device_properties(0).uuid}"]
    assert torch.cuda.clock_rate() * 1000 == cupy.cuda.Device().attributes["ClockRate"]


def test_child_can_use_the_device_after_torch_has_looked_for_one():
    script = """
import os, torch
assert torch.cuda.is_available() and torch.cuda.device_count() == 1
if os.fork() == 0:
    print(torch.ones(3, device="cuda").sum().item())
else:
    os.wait()
"""
    variables = os.environ | {"PYTORCH_NVML_BASED_CUDA_CHECK": "1"}
    assert subprocess.check_output([sys.executable, "-c", script], env=variables) == b"3.0\n"


def test_profiler_goes_on_without_the_devices_times():
    with torch.autograd.profiler.profile(use_device="cuda", use_kineto=True) as profile:
        assert torch.ones(3, device="cuda").sum().item() == 3
    assert "aten::sum" in {event.name for event in profile.function_events}
