"""Draws findings in a function, a forked child, a kernel and the script's own body."""

import ctypes
import os

cuda = ctypes.CDLL("libcuda.so.1")


def launch():
    import driver_kernels

    driver_kernels.fill(9)


def fail_a_call():
    cuda.cuDeviceGet(None, 99)


cuda.cuInit(0)
fail_a_call()
if os.fork() == 0:
    cuda.cuDeviceGetCount(None)
    os._exit(0)
os.wait()
launch()
cuda.cuMemFree_v2(ctypes.c_void_p(1))  # <b>&
