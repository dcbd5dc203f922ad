"""NVML agrees with the driver API about the virtual devices. So does CUDA_VISIBLE_DEVICES."""

import ctypes
import os
import subprocess
import sys
import uuid

import pynvml
import pytest

cuda = ctypes.CDLL("libcuda.so.1")

NO_DEVICE = 100


def ask(function, kind, *arguments):
    answer = kind()
    assert function(ctypes.byref(answer), *arguments) == 0
    return answer


def attribute(number):
    return ask(cuda.cuDeviceGetAttribute, ctypes.c_int, number, 0).value


def run(script, **variables):
    command = [sys.executable, "-c", "import ctypes; cuda = ctypes.CDLL('libcuda.so.1')\n" + script]
    return subprocess.check_output(command, env=os.environ | variables, text=True).split()


@pytest.fixture
def device():
    assert cuda.cuInit(0) == 0
    assert cuda.cuCtxSetCurrent(ask(cuda.cuDevicePrimaryCtxRetain, ctypes.c_void_p, 0)) == 0
    pynvml.nvmlInit()
    yield pynvml.nvmlDeviceGetHandleByIndex(0)
    pynvml.nvmlShutdown()


def test_identity(device):
    assert pynvml.nvmlDeviceGetCount() == ask(cuda.cuDeviceGetCount, ctypes.c_int).value
    name = ask(cuda.cuDeviceGetName, ctypes.c_char * 96, 96, 0).value.decode()
    assert pynvml.nvmlDeviceGetName(device) == name
    text = f"GPU-{uuid.UUID(bytes=ask(cuda.cuDeviceGetUuid_v2, ctypes.c_char * 16, 0).raw)}"
    assert pynvml.nvmlDeviceGetUUID(device) == text
    bus_id = ask(cuda.cuDeviceGetPCIBusId, ctypes.c_char * 16, 16, 0).value.decode()
    assert pynvml.nvmlDeviceGetPciInfo(device).busId == "0000" + bus_id
    found = pynvml.nvmlDeviceGetHandleByUUID(text), pynvml.nvmlDeviceGetHandleByPciBusId(bus_id)
    found += (pynvml.nvmlDeviceGetHandleByUUID(text.removeprefix("GPU-")),)
    assert [pynvml.nvmlDeviceGetIndex(one) for one in found] == [0, 0, 0]


def test_properties(device):
    assert pynvml.nvmlDeviceGetCudaComputeCapability(device) == (attribute(75), attribute(76))
    assert pynvml.nvmlDeviceGetArchitecture(device) == pynvml.NVML_DEVICE_ARCH_AMPERE
    assert pynvml.nvmlDeviceGetMaxClockInfo(device, pynvml.NVML_CLOCK_SM) * 1000 == attribute(13)
    version = ask(cuda.cuDriverGetVersion, ctypes.c_int).value
    assert pynvml.nvmlSystemGetCudaDriverVersion_v2() == version


def test_use(device):
    memory = ask(cuda.cuMemAlloc_v2, ctypes.c_uint64, ctypes.c_size_t(64 << 20))
    assert cuda.cuMemcpyHtoD_v2(memory, b"copy", ctypes.c_size_t(4)) == 0
    assert cuda.cuCtxSynchronize() == 0
    total = ctypes.c_size_t()
    free = ask(cuda.cuMemGetInfo_v2, ctypes.c_size_t, ctypes.byref(total))
    for version in None, pynvml.nvmlMemory_v2:
        info = pynvml.nvmlDeviceGetMemoryInfo(device, version)
        assert (info.total, info.free) == (total.value, free.value)
        assert info.used == info.total - info.free >= 64 << 20
    [process] = pynvml.nvmlDeviceGetComputeRunningProcesses(device)
    assert (process.pid, process.usedGpuMemory) == (os.getpid(), info.used)
    assert pynvml.nvmlDeviceGetUtilizationRates(device).gpu == 0
    assert cuda.cuMemFree_v2(memory) == 0


def test_failures_have_nvmls_statuses(device):
    with pytest.raises(pynvml.NVMLError_NotSupported):
        pynvml.nvmlDeviceGetFanSpeed(device)
    with pytest.raises(pynvml.NVMLError_InvalidArgument):
        pynvml.nvmlDeviceGetHandleByIndex(pynvml.nvmlDeviceGetCount())
    with pytest.raises(pynvml.NVMLError_InvalidArgument):
        pynvml.nvmlDeviceGetName(None)
    with pytest.raises(pynvml.NVMLError_NotFound):
        pynvml.nvmlDeviceGetHandleByUUID("GPU-7")
    nvml = ctypes.CDLL("libnvidia-ml.so.1")
    assert nvml.nvmlDeviceGetName(device, b"", 1) == pynvml.NVML_ERROR_INSUFFICIENT_SIZE
    pynvml.nvmlShutdown()
    assert nvml.nvmlDeviceGetCount_v2(None) == pynvml.NVML_ERROR_UNINITIALIZED
    pynvml.nvmlInit()


def test_child_can_use_the_device_after_its_parent_has_asked():
    script = """
import os, pynvml
pynvml.nvmlInit()
device = pynvml.nvmlDeviceGetHandleByIndex(0)
pynvml.nvmlDeviceGetCudaComputeCapability(device)
assert pynvml.nvmlDeviceGetMemoryInfo(device).used == 0
assert pynvml.nvmlDeviceGetComputeRunningProcesses(device) == []
if os.fork() == 0:
    print(cuda.cuInit(0))
else:
    os.wait()
"""
    assert run(script) == ["0"]


@pytest.mark.parametrize(
    ("visible", "count"), [("0", 1), ("0,7", 1), ("GPU-01", 1), ("", 0), ("7,0", 0), ("0,0", 0)]
)
def test_visible_devices(visible, count):
    script = """
count = ctypes.c_int(-1)
status = cuda.cuInit(0)
cuda.cuDeviceGetCount(ctypes.byref(count))
print(status, count.value)
"""
    status = 0 if count else NO_DEVICE
    assert run(script, CUDA_VISIBLE_DEVICES=visible) == [str(status), str(count)]
