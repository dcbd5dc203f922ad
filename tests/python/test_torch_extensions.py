"""Extensions that torch.utils.cpp_extension builds, with flags that keep no PTX and no lines."""

import ctypes
import os
import subprocess
import sys
from pathlib import Path

import pytest
import setuptools
import torch
from torch.utils import cpp_extension

import devsan
from devsan._torch_extensions import missing_flags

KERNEL = """#include <cuda_runtime.h>
__global__ void fill_squares(float* out, int last) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i <= last) out[i] = float(i) * i;
}
extern "C" void launch(float* out, int last, cudaStream_t stream) {
  fill_squares<<<last / 256 + 1, 256, 0, stream>>>(out, last);
}
"""
BINDING = """#include <ATen/core/Tensor.h>
#include <c10/cuda/CUDAStream.h>
#include <torch/library.h>
extern "C" void launch(float* out, int last, cudaStream_t stream);
void Squares(at::Tensor out, int64_t last) {
  launch(out.data_ptr<float>(), last, c10::cuda::getCurrentCUDAStream());
}
TORCH_LIBRARY(cases, library) { library.def("squares(Tensor(a!) out, int last) -> ()", Squares); }
"""


@pytest.fixture(scope="module", autouse=True)
def _build_settings():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TORCH_CUDA_ARCH_LIST", "8.0")
        patch.setenv("CUDA_INC_PATH", f"{cpp_extension.CUDA_HOME}/targets/x86_64-linux/include")
        yield


def check_twins(squares, source):
    out = torch.empty(1000, device="cuda")
    squares(out, 999)
    assert torch.equal(out.cpu(), torch.arange(1000.0) ** 2)
    assert devsan.findings() == []

    # The extra element lies in the bytes by which the caching allocator rounds the tensor up.
    with devsan.expect("out-of-bounds", kernel="fill_squares", line=4, count=1) as found:
        squares(out, 1000)
    report = found[0].report
    assert f"{source}:4:3: error" in report  # A cubin's copy of the PTX has no columns.
    assert "if (i <= last) out[i] = float(i) * i;" in report
    assert f"{source}:7" in report  # The launch.


def test_load_inline():
    library = cpp_extension.load_inline(
        "squares", BINDING, KERNEL, is_python_module=False, no_implicit_headers=True
    )
    check_twins(torch.ops.cases.squares, "cuda.cu")
    unchecked = Path(cpp_extension._get_build_directory.__wrapped__("squares", False))
    assert not Path(library).is_relative_to(unchecked)


@pytest.mark.skipif(os.getenv("DEVSAN_TEST_DEVICE", "cpu") != "cpu", reason="builds are alike")
def test_setup_py_replaces_a_build_that_cannot_be_checked(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("squares.cu").write_text(KERNEL)

    def build():
        flags = {"cxx": [], "nvcc": ["-gencode", "arch=compute_80,code=sm_80"]}
        extension = cpp_extension.CUDAExtension("ahead", ["squares.cu"], extra_compile_args=flags)
        extension.libraries = ["cudart"]  # The first check below then needs no PyTorch.
        setuptools.setup(
            name="ahead",
            ext_modules=[extension],
            cmdclass={"build_ext": cpp_extension.BuildExtension.with_options(use_ninja=False)},
            script_args=["build_ext", "--build-lib=."],
        )
        return next(tmp_path.glob("ahead*.so"))

    with monkeypatch.context() as without_devsan:
        own_flags = cpp_extension._get_cuda_arch_flags.__wrapped__
        without_devsan.setattr(cpp_extension, "_get_cuda_arch_flags", own_flags)
        library = build()
    script = f"import ctypes; ctypes.CDLL('{library}').launch(None, 0, None)"
    run = subprocess.run(["sanitizer-run", sys.executable, "-c", script], stderr=subprocess.PIPE)
    assert run.returncode == 125
    assert b"under sanitizer-run (a PyTorch extension)" in b" ".join(run.stderr.split())

    launch = ctypes.CDLL(build()).launch
    check_twins(lambda out, last: launch(ctypes.c_void_p(out.data_ptr()), last, None), "squares.cu")


def ptx(number):
    return f"-gencode=arch=compute_{number},code=compute_{number}"


LINES = ["-lineinfo", "-Xcompiler=-g1"]


@pytest.mark.parametrize(
    ("flags", "missing"),
    [
        (["-arch=sm_80", "-Xcompiler", "-march=native"], LINES),
        (["-arch", "compute_86", "-code", "sm_86"], [ptx(86), *LINES]),
        (["--gpu-architecture=compute_100f", "--gpu-code=sm_100"], [ptx("100f"), *LINES]),
        (["-gencode arch=compute_90a,code=sm_90a", ptx(80)], [ptx("90a"), *LINES]),
        (["-gencode=arch=compute_80,code=lto_80"], LINES),
        (["-dlink", "-dlto", "-gencode=arch=compute_80,code=sm_80"], LINES),
        (["-g", "-G"], []),
        (["-lineinfo", "-Xcompiler=-O2,-g3"], []),
    ],
)
def test_only_missing_flags_are_added(flags, missing):
    assert missing_flags(flags) == missing
