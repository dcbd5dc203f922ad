"""Adds two vectors. The result is right, but the last tile is stored past the end of `out`."""

import torch
import triton
import triton.language as tl


@triton.jit
def add(a, b, out, count, TILE: tl.constexpr):
    at = tl.program_id(0) * TILE + tl.arange(0, TILE)
    total = tl.load(a + at, mask=at < count) + tl.load(b + at, mask=at < count)
    tl.store(out + at, total)  # The mask is missing.


a, b = torch.rand(2, 1000, device="cuda")
out = torch.empty_like(a)
add[(4,)](a, b, out, 1000, TILE=256)
assert torch.equal(out, a + b)
