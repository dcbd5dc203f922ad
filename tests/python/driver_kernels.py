"""Launches small kernels through the driver API, for tests that need no framework."""

import ctypes

STORE_LINE = 7

_PTX = f"""
.version 8.0
.target sm_80
.address_size 64
.file 1 "fill.cu"
.visible .entry _Z4fillPij(.param .u64 out, .param .u32 stride) {{
  .reg .b32 %r<3>;
  .reg .b64 %rd<4>;
  .loc 1 {STORE_LINE} 3
  ld.param.u64 %rd1, [out];
  ld.param.u32 %r1, [stride];
  mov.u32 %r2, %tid.x;
  mul.wide.u32 %rd2, %r2, %r1;
  add.u64 %rd3, %rd1, %rd2;
  st.global.u32 [%rd3], %r1;
  ret;
}}
.visible .entry unknown() {{
  no_such_instruction;
}}
""".encode()

_cuda = ctypes.CDLL("libcuda.so.1")


def _make(function, *arguments):
    made = ctypes.c_void_p()
    assert function(ctypes.byref(made), *arguments) == 0
    return made


assert _cuda.cuInit(0) == 0
assert _cuda.cuCtxSetCurrent(_make(_cuda.cuDevicePrimaryCtxRetain, 0)) == 0
_module = _make(_cuda.cuModuleLoadData, _PTX)
_kernel = _make(_cuda.cuModuleGetFunction, _module, b"_Z4fillPij")
_numbers = _make(_cuda.cuMemAlloc_v2, ctypes.c_size_t(32))


def fill(threads, stride=4):
    """Each thread writes one of 8 numbers. It does not wait for the kernel."""
    values = _numbers, ctypes.c_uint32(stride)
    parameters = (ctypes.c_void_p * 2)(*map(ctypes.addressof, values))
    assert _cuda.cuLaunchKernel(_kernel, 1, 1, 1, threads, 1, 1, 0, None, parameters, None) == 0


def store_equal_values():
    """Draws a warning."""
    fill(2, stride=0)


def do_what_cannot_be_checked():
    kernel = _make(_cuda.cuModuleGetFunction, _module, b"unknown")
    _cuda.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, None, None, None)
