"""The Triton kernels that torch.compile builds and launches itself."""

import inspect

import pytest
import torch
import triton
import triton.language as tl
from torch._dynamo.utils import counters

import devsan


def gated_norm(x, gate):
    y = x * torch.nn.functional.silu(gate)
    return y * torch.rsqrt(y.square().mean(-1, keepdim=True) + 1e-6)


def value_and_gradient(function, device):
    torch.manual_seed(0)
    x, gate, slope = (torch.randn(24, 200).to(device) for _ in range(3))
    y = function(x.requires_grad_(), gate)
    (gradient,) = torch.autograd.grad(y, x, slope)
    return torch.stack([y.detach().cpu(), gradient.cpu()])


def test_fused_kernels_and_their_gradients():
    result = value_and_gradient(torch.compile(gated_norm), "cuda")
    torch.testing.assert_close(result, value_and_gradient(gated_norm, "cpu"), atol=1e-4, rtol=0)
    assert devsan.findings() == []


def test_generated_kernel_reads_unwritten_memory_also_from_the_cache():
    def affine(x):
        return 2 * x + 1

    counters.clear()
    for _ in range(2):
        torch.compiler.reset()
        compiled = torch.compile(affine)
        assert compiled(torch.ones(100).cuda()).tolist() == [3] * 100
        with devsan.expect("uninitialized-read") as found:
            compiled(torch.empty(100, device="cuda"))
        assert found[0].kernel_names[0].startswith("triton_poi_")
        assert "tl.load(" in found[0].report
    assert counters["inductor"]["fxgraph_cache_hit"] >= 1


def test_programs_fill_the_same_rows():
    @torch.compile
    def fill(table, rows):
        table[rows] = 1.0

    table = torch.zeros(8, 64).cuda()
    fill(table, (torch.arange(64) % 4).cuda())
    assert table.cpu().sum(1).tolist() == [64] * 4 + [0] * 4
    assert devsan.findings() == []


@triton.jit
def copy_tile(x, out, count):
    at = tl.arange(0, 128)
    tl.store(out + at, tl.load(x + at, mask=at < count), mask=at < count)


@pytest.mark.parametrize("extra", [0, 1])
def test_own_kernel_in_a_compiled_function(extra):
    @torch.compile(fullgraph=True, dynamic=False)
    def copy(x, out):
        copy_tile[(1,)](x, out, 100 + extra)

    x, out = torch.arange(101.0).cuda(), torch.empty(100, device="cuda")
    if extra == 0:
        copy(x, out)
        assert out.tolist() == list(range(100))
        return
    with devsan.expect("out-of-bounds", count=1) as found:
        copy(x, out)
    assert inspect.getsourcelines(copy_tile.fn)[0][-1].strip() in found[0].report
