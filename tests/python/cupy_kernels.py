"""Two kernels that the tests of CuPy share."""

import cupy

_MODULE = cupy.RawModule(
    code=r"""
extern "C" __global__ void fill(int* out, int count) {
  for (int i = threadIdx.x; i < count; i += blockDim.x) out[i] = i;
}
extern "C" __global__ void twice(const int* in, int* out, int count) {
  for (int i = threadIdx.x; i < count; i += blockDim.x) out[i] = 2 * in[i];
}
"""
)


def _launch(name, *pointers, count):
    _MODULE.get_function(name)((1,), (32,), (*pointers, cupy.int32(count)))


def fill(out, count):
    _launch("fill", out, count=count)


def twice(source, count):
    out = cupy.empty(count, cupy.int32)
    _launch("twice", source, out, count=count)
    return out


def address_of(array):
    """A kernel's argument that does not keep the array alive."""
    return cupy.uint64(array.data.ptr)
