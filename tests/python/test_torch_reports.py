"""What reports say about PyTorch's and Triton's programs."""

import torch
import triton
import triton.language as tl
from marks import marks

import devsan


@triton.jit
def clear(out, tile: tl.constexpr):
    tl.store(out + tl.arange(0, tile), 0.0)  # at: store


def test_triton_launch():
    clear[(1,)](torch.empty(128, device="cuda"), 128)
    out = torch.empty(100, device="cuda")  # at: made
    with devsan.expect("out-of-bounds") as found:
        clear[(1,)](out, 128)  # at: launched
    (finding,) = found
    assert marks(finding.locations) == ["store"]
    assert marks(finding.host_stack) == ["launched"]
    assert marks(finding.allocated_at) == ["made"]
    for words in "of program (0,0,0)", "400-byte tensor", "grid 1 and 4 warps", "tl.store a mask":
        assert words in finding.report


def test_operators_on_two_lines():
    (torch.zeros(4, device="cuda") + 1).cpu()
    with devsan.expect("uninitialized-read") as found:
        for _ in range(3):
            torch.empty(4, device="cuda") + 1  # at: loop
        torch.nn.functional.gelu(torch.empty(4, device="cuda"))  # at: after
    assert [(marks(one.locations), one.count) for one in found] == [(["loop"], 3), (["after"], 1)]
    assert "use torch.zeros" in found[0].report


def test_backward_has_its_callers_frames():
    class Clear(torch.autograd.Function):
        @staticmethod
        def forward(_context, x):
            return x.clone()

        @staticmethod
        def backward(_context, gradient):
            clear[(1,)](torch.empty(100, device="cuda"), 128)  # at: launched
            return gradient

    x = torch.ones(4, device="cuda", requires_grad=True)
    x.exp().backward(torch.ones(4, device="cuda"))
    with devsan.expect("out-of-bounds") as found:
        Clear.apply(x).sum().backward()  # at: backward
    assert marks(found[0].host_stack) == ["launched", "backward"]
    with devsan.expect("uninitialized-read") as found:
        x.exp().backward(torch.empty(4, device="cuda"))  # at: operator
    assert marks(found[0].locations) == ["operator"]
