"""A tensor is an object of its own, whatever the caching allocator does."""

import gc
import os
import subprocess
import sys
import threading

import pytest
import torch
import torch.nn.functional as F
from torch_kernels import fill, twice
from twins import twins, unless

import devsan


def empty(*sizes):
    return torch.empty(sizes, device="cuda")


@pytest.fixture(autouse=True)
def _idle_device():
    yield
    torch.cuda.synchronize()


@twins
@pytest.mark.parametrize("size", [3, 128, 1000])
def test_pool_overrun(size, fixed):
    out, neighbour = empty(size), torch.zeros(128, device="cuda")
    with unless(fixed, "out-of-bounds", kernel="count_up", count=1):
        fill(out, size if fixed else size + 1)
    assert out.tolist() == list(range(size))
    assert not neighbour.any()


@twins
def test_pool_reuse_is_unwritten(fixed):
    torch.zeros(1000, device="cuda")
    source = torch.zeros(1000, device="cuda") if fixed else empty(1000)
    with unless(fixed, "uninitialized-read", kernel="double"):
        twice(source, empty(1000))


@twins
def test_pool_reuse_without_record_stream(fixed):
    side = torch.cuda.Stream()
    batch = torch.ones(4096, device="cuda")
    side.wait_stream(torch.cuda.current_stream())
    with unless(fixed, "stream-race"):
        with torch.cuda.stream(side):
            result = batch + 1
        if fixed:
            batch.record_stream(side)
        del batch
        following = torch.full((4096,), -1.0, device="cuda")
    torch.cuda.synchronize()
    assert result.eq(2).all() and following.eq(-1).all()


def test_pool_grows_and_shrinks():
    first = fill(empty(1000))
    large = [torch.ones(3 << 20, device="cuda") for _ in range(4)]
    del large[1:]
    torch.cuda.empty_cache()
    assert large[0].sum() == 3 << 20
    with devsan.expect("out-of-bounds", count=1):
        fill(large[0][-10:], 11)
    assert first.sum() == 499500


@twins
@pytest.mark.parametrize("is_reused", [False, True])
@pytest.mark.parametrize("work", [lambda x, out: torch.mul(x, 2, out=out), twice])
def test_pool_graph_replays_freed_tensor(work, is_reused, fixed):
    source, out = torch.ones(1000, device="cuda"), empty(1000)
    work(source, out)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        work(source, out)
    source.fill_(4)
    if not fixed:
        del source
    other = [torch.zeros(1000, device="cuda") for _ in range(8 * is_reused)]
    with unless(fixed, "use-after-free"):
        graph.replay()
    assert not fixed or out.eq(8).all()
    assert not any(each.any() for each in other)


@pytest.mark.skipif("PYTORCH_CUDA_ALLOC_CONF" in os.environ, reason="it is one of those")
@pytest.mark.parametrize("setting", ["expandable_segments:True", "backend:cudaMallocAsync"])
def test_other_configurations(setting):
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-p",
        "no:cacheprovider",
        __file__,
        "-k",
        "test_pool",
    ]
    subprocess.run(command, env={**os.environ, "PYTORCH_CUDA_ALLOC_CONF": setting}, check=True)


@twins
def test_pinned_tensor_has_its_own_size(fixed):
    pinned = torch.empty(1000, pin_memory=True)
    with unless(fixed, "out-of-bounds", count=1):
        fill(pinned, 1000 if fixed else 1001)
    torch.cuda.synchronize()
    assert pinned.cuda(non_blocking=True).sum() == 499500


def test_tensor_of_another_thread():
    made = []
    thread = threading.Thread(target=lambda: made.append(empty(10)))
    thread.start()
    thread.join()
    with devsan.expect("out-of-bounds", count=1):
        fill(made[0], 11)


def test_dropped_tensor_is_freed_at_once():
    before = torch.cuda.memory_allocated()
    gc.disable()
    try:
        torch.cat(tuple(torch.ones(100, device="cuda").sort())).add_(1)
        assert torch.cuda.memory_allocated() == before
    finally:
        gc.enable()


def test_operator_within_an_operator():
    """This mode fills an `out` while its operator resizes it."""
    x = torch.arange(1000.0).cuda()
    torch.use_deterministic_algorithms(True)
    try:
        torch.add(x, x, out=(out := empty(0)))
    finally:
        torch.use_deterministic_algorithms(False)
    assert out.tolist() == list(range(0, 2000, 2))


def test_allocator_keeps_its_statistics():
    before = torch.cuda.memory_allocated()
    tensor = empty(1000)
    assert torch.cuda.memory_allocated() - before == 4096
    assert any(each["address"] <= tensor.data_ptr() for each in torch.cuda.memory_snapshot())


@twins
@pytest.mark.parametrize(
    "compute",
    [torch.sum, torch.exp, lambda x: x @ x, lambda x: x.add_(1), lambda x: x[-1].item()],
)
def test_operator_computes_with_unwritten_part(compute, fixed):
    x = fill(empty(1000), 1000 if fixed else 999)
    with unless(fixed, "uninitialized-read"):
        compute(x)


def test_report_names_the_unwritten_tensor_of_a_list():
    tensors = [torch.ones(7, device="cuda"), empty(9), torch.ones(11, device="cuda")]
    with devsan.expect("uninitialized-read") as found:
        torch._foreach_exp(tensors)
    assert "offset 0 of the 36-byte tensor" in found[0].report


ROWS = torch.arange(32)
# Each gives the written part of a 32 x 32 tensor whose last row is unwritten, and then more.
MOVES = {
    "slice": (lambda x: x[:31], lambda x: x[1:]),
    "clone": (lambda x: x.clone()[:31], lambda x: x.clone()),
    "transpose": (lambda x: x.t().contiguous()[:, :31], lambda x: x.t().contiguous()[:, 1:]),
    "convert": (lambda x: x.half()[:31], lambda x: x.half()),
    "cat": (lambda x: torch.cat([x, x], 1)[:31], lambda x: torch.cat([x[:31], x])),
    "flip": (lambda x: x.flip(0)[1:], lambda x: x.flip(0)[:31]),
    "pad": (lambda x: F.pad(x, (1, 1))[:, 0], lambda x: x.repeat(2, 1)[-1]),
    "index": (lambda x: x[[0, 30]], lambda x: x[[0, -1]]),
    "index_select": (
        lambda x: x.index_select(0, ROWS[:31].cuda()),
        lambda x: x.index_select(1, ROWS[:31].cuda()),
    ),
    "gather": (
        lambda x: x.gather(0, ROWS[None].cuda() % 31),
        lambda x: x.gather(0, ROWS[None].cuda()),
    ),
    "where": (
        lambda x: torch.where(ROWS[:, None].cuda() < 31, x, 0),
        lambda x: torch.where(ROWS[:, None].cuda() > 0, x, 0),
    ),
    "masked_fill": (
        lambda x: x.masked_fill(ROWS[:, None].cuda() == 31, 5),
        lambda x: x.masked_fill_(ROWS.cuda() == 31, 5),
    ),
    "mask": (lambda x: x[ROWS.cuda() < 31], lambda x: x[ROWS.cuda() > 0]),
    "triu": (lambda x: x.triu(1), lambda x: x.triu()),
    "index_put": (
        lambda x: x.index_put_((ROWS[31:].cuda(),), x[0].clone()),
        lambda x: x.index_put_((ROWS[:1].cuda(),), x[31].clone())[:31],
    ),
    "scatter": (
        lambda x: x.scatter_(0, torch.full((1, 32), 31).cuda(), 1.0),
        lambda x: x.scatter_(0, torch.full((1, 31), 31).cuda(), 1.0),
    ),
    "index_add": (
        lambda x: x.index_add_(0, ROWS[:2].cuda(), x[2:4].clone())[:31],
        lambda x: x.index_add(0, ROWS[31:].cuda(), x[:1]),
    ),
}


@pytest.mark.parametrize("name", MOVES)
def test_moves_are_silent_and_keep_what_is_unwritten(name):
    written, more = (move(fill(empty(32, 32), 31 * 32)) for move in MOVES[name])
    written.sum()
    assert devsan.findings() == []
    with devsan.expect("uninitialized-read"):
        more.sum()


def lower_triangle():
    rows, columns = torch.tril_indices(3, 3, device="cuda")
    return empty(3, 3).index_put_((rows, columns), (rows == columns) + 0.1)


@twins
@pytest.mark.parametrize(
    "read",
    [
        lambda x, upper: torch.linalg.cholesky_ex(x, upper=upper),
        lambda x, upper: torch.linalg.eigh(x, "LU"[upper]),
        lambda x, upper: torch.linalg.solve_triangular(x, x[2:].t(), upper=upper),
        lambda x, upper: torch.triangular_solve(x[2:].t(), x, upper),
        lambda x, upper: F.embedding_bag(ROWS[None, 2 - upper : 3].cuda(), x),
        lambda x, upper: F.nll_loss(x, torch.tensor([1, 1, 0]).cuda(), ignore_index=1 + upper),
    ],
)
def test_operator_reads_only_a_part(read, fixed):
    x = lower_triangle()
    with unless(fixed, "uninitialized-read"):
        read(x, not fixed)


@twins
def test_product_with_beta_zero_reads_nothing(fixed):
    ones = torch.ones(4, 4, device="cuda")
    with unless(fixed, "uninitialized-read"):
        torch.addmm(empty(4, 4), ones, ones, beta=0 if fixed else 1).sum()


@twins
@pytest.mark.parametrize("kernel_is_first", [False, True])
def test_operator_races_with_kernel(kernel_is_first, fixed):
    x, side = torch.zeros(1000, device="cuda"), torch.cuda.Stream()
    first, second = (fill, torch.sum) if kernel_is_first else (torch.sum, fill)
    with unless(fixed, "stream-race"):
        first(x)
        if fixed:
            side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            second(x)
    torch.cuda.synchronize()


@twins
@pytest.mark.parametrize(
    "touch",
    [
        lambda x, row: x[:, row].sum(),
        lambda x, row: x.t()[[row]],
        lambda x, row: x.index_fill_(1, ROWS.cuda()[row], 1),
        lambda x, row: x.gather(1, torch.full((4, 1), row, device="cuda")),
    ],
)
def test_streams_share_a_tensor(touch, fixed):
    x, side = torch.zeros(4, 4, device="cuda"), torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with unless(fixed, "stream-race"):
        touch(x, 1)
        with torch.cuda.stream(side):
            x[:, 2 if fixed else 1] = 3
    torch.cuda.synchronize()


@pytest.mark.parametrize(
    "wait", [torch.nonzero, torch.histc, lambda x: x[0].item(), lambda x: x[x > 0]]
)
def test_operators_that_wait_give_order(wait):
    x = torch.ones(8, device="cuda")
    wait(x)
    with torch.cuda.stream(torch.cuda.Stream()):
        assert x.add_(1).sum() == 16
