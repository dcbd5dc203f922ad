"""Correct Triton kernels that lean on shared memory and on order. They draw not even a warning."""

import os

import pytest
import torch
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget

import devsan

large = pytest.mark.skipif(
    os.getenv("DEVSAN_TEST_DEVICE", "cpu") != "cpu",
    reason="the stand-in driver is slow to compile it with its checks",
)


@pytest.fixture(autouse=True)
def no_findings():
    torch.manual_seed(0)
    yield
    assert devsan.findings() == []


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


def test_product_with_ragged_edges():
    m, n, k = 100, 80, 144
    a, b = torch.randint(-3, 4, (m, k)).float(), torch.randint(-3, 4, (k, n)).float()
    c = torch.empty(m, n, device="cuda")
    product[(2, 2)](a.half().cuda(), b.half().cuda(), c, m, n, k, TILE=64, DEPTH=32, num_stages=3)
    assert torch.equal(c.cpu(), a @ b)


@pytest.mark.parametrize("architecture", [90, 100])
def test_product_avoids_instructions_that_cannot_be_checked(architecture):
    types = ["*fp16", "*fp16", "*fp32", "i32", "i32", "i32", "constexpr", "constexpr"]
    source = triton.compiler.ASTSource(
        product, dict(zip(product.arg_names, types, strict=True)), {"TILE": 64, "DEPTH": 16}
    )
    ptx = triton.compile(source, GPUTarget("cuda", architecture, 32)).asm["ptx"]
    assert "mma.sync" in ptx
    assert "wgmma" not in ptx and "tcgen05" not in ptx


@triton.jit
def rearrange(x, sums, ordered, counts, turned):
    at = tl.arange(0, 256)
    values = tl.load(x + at)
    tl.store(sums + at, tl.cumsum(values, 0))
    tl.store(ordered + at, tl.sort(values))
    tl.store(counts + tl.arange(0, 32), tl.histogram(values, 32))
    square = tl.arange(0, 16)[:, None] * 16 + tl.arange(0, 16)[None, :]
    tl.store(turned + square, tl.trans(tl.load(x + square)))


@large
def test_scan_sort_histogram_and_transposition():
    x = torch.randint(0, 32, (256,), dtype=torch.int32)
    wanted = [x.cumsum(0), x.sort().values, x.bincount(minlength=32), x.view(16, 16).t().flatten()]
    results = [torch.empty(len(each), dtype=torch.int32, device="cuda") for each in wanted]
    rearrange[(1,)](x.cuda(), *results)
    assert [each.tolist() for each in results] == [each.tolist() for each in wanted]


@triton.jit
def sum_of_squares(x, out):
    values = tl.load(x + tl.program_id(0) * 64 + tl.arange(0, 64))
    tl.store(out + tl.program_id(0), tl.sum(values * values))


def test_threads_round_their_copies_of_a_sum_differently():
    x, out = torch.randn(16, 64), torch.empty(16, device="cuda")
    sum_of_squares[(16,)](x.cuda(), out, enable_fp_fusion=True)
    torch.testing.assert_close(out.cpu(), x.square().sum(1))


@triton.jit
def add_under_lock(x, totals, lock, ORDER: tl.constexpr):
    column = tl.arange(0, 256)
    part = tl.load(x + tl.program_id(0) * 256 + column)
    while tl.atomic_cas(lock, 0, 1, sem=ORDER) == 1:
        pass
    tl.store(totals + column, tl.load(totals + column) + part)
    tl.debug_barrier()
    tl.atomic_xchg(lock, 0, sem=ORDER)


def sum_under_lock(x, order):
    totals, lock = (torch.zeros(n, dtype=torch.int32).cuda() for n in (256, 1))
    add_under_lock[(4,)](x.cuda(), totals, lock, ORDER=order)
    return totals


def test_spin_lock():
    x = torch.randint(0, 32, (4, 256), dtype=torch.int32)
    assert sum_under_lock(x, "acq_rel").tolist() == x.sum(0).tolist()
    with devsan.expect("data-race", kernel="add_under_lock"):
        sum_under_lock(x, "relaxed")


@triton.jit
def attend(q, k, v, out, length, TILE: tl.constexpr, WIDTH: tl.constexpr):
    tile = tl.arange(0, TILE)[:, None] * WIDTH + tl.arange(0, WIDTH)[None, :]
    queries = tl.load(q + tl.program_id(0) * TILE * WIDTH + tile)
    top, weight = tl.full((TILE,), -1e30, tl.float32), tl.zeros((TILE,), tl.float32)
    total = tl.zeros((TILE, WIDTH), tl.float32)
    for start in range(0, length, TILE):
        scores = tl.dot(queries, tl.trans(tl.load(k + start * WIDTH + tile))) / 8
        higher = tl.maximum(top, tl.max(scores, 1))
        raised, fade = tl.exp(scores - higher[:, None]), tl.exp(top - higher)
        values = tl.load(v + start * WIDTH + tile)
        total = tl.dot(raised.to(tl.float16), values, total * fade[:, None])
        top, weight = higher, weight * fade + tl.sum(raised, 1)
    tl.store(out + tl.program_id(0) * TILE * WIDTH + tile, total / weight[:, None])


@large
def test_attention_with_over_48_kib_of_shared_memory():
    q, k, v = torch.randn(3, 128, 64).half()
    out = torch.empty(128, 64, device="cuda")
    kernel = attend[(2,)](q.cuda(), k.cuda(), v.cuda(), out, 128, TILE=64, WIDTH=64, num_stages=4)
    assert kernel.metadata.shared > 48 << 10
    wanted = (q.float() @ k.float().t() / 8).softmax(1) @ v.float()
    torch.testing.assert_close(out.cpu(), wanted, atol=1e-2, rtol=0)


@triton.jit
def scale_rows_in_place(rows, logarithms):
    at = tl.program_id(0) * 32 + tl.arange(0, 32)
    row = tl.load(rows + at)
    total = tl.sum(row, 0)
    tl.store(rows + at, row / total)
    tl.store(logarithms + tl.program_id(0), tl.log(total))


def test_update_in_place_with_a_function_that_branches():
    rows, logarithms = torch.ones(4, 32).cuda(), torch.empty(4, device="cuda")
    scale_rows_in_place[(4,)](rows, logarithms)
    assert rows.eq(1 / 32).all() and logarithms.exp().round().eq(32).all()
    assert devsan.findings() == []
