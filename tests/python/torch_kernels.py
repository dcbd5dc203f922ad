"""Triton kernels for the tests of PyTorch's tensors."""

import triton
import triton.language as tl


@triton.jit
def count_up(out, count, TILE: tl.constexpr):
    at = tl.arange(0, TILE)
    tl.store(out + at, at, mask=at < count)


@triton.jit
def double(source, out, count, TILE: tl.constexpr):
    at = tl.arange(0, TILE)
    tl.store(out + at, 2 * tl.load(source + at, mask=at < count), mask=at < count)


def fill(out, count=None):
    """Writes 0, 1, 2 and so on to the first `count` elements."""
    count_up[(1,)](out, out.numel() if count is None else count, TILE=1024)
    return out


def twice(source, out):
    double[(1,)](source, out, out.numel(), TILE=1024)
    return out
