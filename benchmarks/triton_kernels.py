"""The kernels of frameworks.py."""

import triton
import triton.language as tl


@triton.jit
def add_one(x, out, count, TILE: tl.constexpr):
    at = tl.program_id(0) * TILE + tl.arange(0, TILE)
    tl.store(out + at, tl.load(x + at, mask=at < count) + 1, mask=at < count)


@triton.jit
def product(a, b, c, m, n, k, TILE: tl.constexpr, DEPTH: tl.constexpr):
    row = tl.program_id(0) * TILE + tl.arange(0, TILE)[:, None]
    column = tl.program_id(1) * TILE + tl.arange(0, TILE)[None, :]
    total = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, k, DEPTH):
        inner = start + tl.arange(0, DEPTH)
        left = tl.load(a + row * k + inner[None, :], (row < m) & (inner[None, :] < k), 0.0)
        right = tl.load(b + inner[:, None] * n + column, (inner[:, None] < k) & (column < n), 0.0)
        total = tl.dot(left, right, total)
    tl.store(c + row * n + column, total, (row < m) & (column < n))
