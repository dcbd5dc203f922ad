"""Triton's kernels: each fault beside its correct twin, and what the compiler does on its own."""

import inspect

import pytest
import torch
import triton
import triton.language as tl

import devsan


def place_of(kernel, text):
    """Where `text` stands in the kernel's source, as a report gives it."""
    lines, first = inspect.getsourcelines(kernel.fn)
    [(line, column)] = [(first + i, at.index(text) + 1) for i, at in enumerate(lines) if text in at]
    return f"test_triton.py:{line}:{column}"


def assert_points_at(finding, kernel, text):
    assert place_of(kernel, text) in finding.report


def counting(count, dtype=torch.float32):
    return torch.arange(count, dtype=dtype).cuda()


def empty(*shape, dtype=torch.float32):
    return torch.empty(shape, dtype=dtype, device="cuda")


@triton.jit
def double(x, out, count, LOADS: tl.constexpr, STORES: tl.constexpr):
    at = tl.program_id(0) * 256 + tl.arange(0, 256)
    value = 2 * tl.load(x + at, mask=at < count + LOADS, other=0.0)
    tl.store(out + at, value, mask=at < count + STORES)


def test_masked_tail():
    out = empty(1000)
    double[(4,)](counting(1000), out, 1000, LOADS=0, STORES=0)
    assert torch.equal(out.cpu(), 2 * torch.arange(1000.0))


def test_store_past_the_end():
    with devsan.expect("out-of-bounds", kernel="double", count=24) as found:
        double[(4,)](counting(1000), empty(1000), 1000, LOADS=0, STORES=24)
    assert_points_at(found[0], double, "tl.store")


def test_load_past_the_end():
    with devsan.expect("out-of-bounds", kernel="double", count=1) as found:
        double[(4,)](counting(1000), empty(1000), 1000, LOADS=1, STORES=0)
    assert_points_at(found[0], double, "tl.load")


def test_lines_although_they_are_disabled(monkeypatch):
    monkeypatch.setenv("TRITON_DISABLE_LINE_INFO", "1")
    monkeypatch.setenv("TRITON_STORE_BINARY_ONLY", "1")
    with devsan.expect("out-of-bounds", count=2) as found:
        double[(4,)](counting(1000), empty(1000), 1000, LOADS=2, STORES=0)
    assert_points_at(found[0], double, "tl.load")


def test_kernel_from_the_disk_cache(monkeypatch):
    double.warmup(torch.float32, torch.float32, 1000, LOADS=1, STORES=0, grid=(4,))
    hits = []
    monkeypatch.setattr(
        triton.knobs.compilation, "listener", lambda cache_hit, **_: hits.append(cache_hit)
    )
    with devsan.expect("out-of-bounds", count=1) as found:
        triton.jit(double.fn)[(4,)](counting(1000), empty(1000), 1000, LOADS=1, STORES=0)
    assert hits == [True]
    assert_points_at(found[0], double, "tl.load")


@triton.jit
def fetch(pointers):
    return tl.load(pointers)


@triton.jit
def accumulate(step, totals):
    at = tl.program_id(0) * 256 + tl.arange(0, 256)
    before = fetch(totals + at)
    tl.store(totals + at, before + tl.load(step + at))


def test_accumulates_into_zeros():
    totals = torch.zeros(1024).cuda()
    for _ in range(3):
        accumulate[(4,)](counting(1024), totals)
    assert torch.equal(totals.cpu(), 3 * torch.arange(1024.0))


def test_accumulates_into_memory_that_was_zeros():
    step = counting(1024)
    scratch = torch.zeros(1024).cuda()
    del scratch
    with devsan.expect("uninitialized-read", kernel="accumulate") as found:
        accumulate[(4,)](step, empty(1024))
    assert_points_at(found[0], fetch, "tl.load")
    assert_points_at(found[0], accumulate, "fetch(")


@triton.jit
def add_rows(x, total, ATOMIC: tl.constexpr):
    part = tl.sum(tl.load(x + tl.program_id(0) * 256 + tl.arange(0, 256)))
    if ATOMIC:
        tl.atomic_add(total, part)
    else:
        tl.store(total, tl.load(total) + part)


def test_programs_add_atomically():
    total = torch.zeros(1).cuda()
    add_rows[(4,)](counting(1024), total, ATOMIC=True)
    assert total.item() == sum(range(1024))


def test_programs_add_without_an_atomic():
    with devsan.expect("data-race", kernel="add_rows") as found:
        add_rows[(4,)](counting(1024), torch.zeros(1).cuda(), ATOMIC=False)
    assert all(finding.is_error and "different programs" in finding.report for finding in found)


@triton.jit
def normalize_in_place(x, SIZE: tl.constexpr):
    at = tl.program_id(0) * SIZE + tl.arange(0, SIZE)
    values = tl.load(x + at)
    tl.store(x + at, values / tl.sum(values), mask=values > 0)


@pytest.mark.parametrize("size", [1, 8, 32])
def test_update_in_place_with_more_threads_than_elements(size):
    host = torch.arange(1.0, 2 * size + 1).view(2, size)
    x = host.cuda()
    normalize_in_place[(2,)](x, SIZE=size)
    torch.testing.assert_close(x.cpu(), host / host.sum(1, keepdim=True))


@triton.jit
def take_ticket(counter, out, WAITS: tl.constexpr):
    ticket = tl.load(counter)
    if WAITS:
        tl.debug_barrier()
    tl.store(counter, ticket + 1)
    tl.store(out + tl.arange(0, 128), ticket)


def test_all_threads_read_before_one_stores():
    out = empty(128)
    take_ticket[(1,)](torch.full((1,), 7.0).cuda(), out, WAITS=True)
    assert out.tolist() == [7] * 128


def test_one_thread_stores_what_others_still_need():
    with devsan.expect("data-race", kernel="take_ticket") as found:
        take_ticket[(1,)](torch.full((1,), 7.0).cuda(), empty(128), WAITS=False)
    assert all("tl.debug_barrier()" in finding.report for finding in found)


@triton.jit
def scatter(out, places, values):
    at = tl.arange(0, 128)
    tl.store(out + tl.load(places + at), tl.load(values + at))


def test_one_program_stores_one_value_twice():
    out = empty(64)
    scatter[(1,)](out, (torch.arange(128) % 64).cuda(), torch.ones(128).cuda())
    assert devsan.findings() == []
    assert out.tolist() == [1] * 64


def test_one_program_stores_two_values():
    with devsan.expect("data-race") as found:
        scatter[(1,)](empty(64), (torch.arange(128) % 64).cuda(), counting(128))
    assert found[0].is_error


def test_two_programs_store_one_value():
    with devsan.expect("data-race") as found:
        scatter[(2,)](empty(128), torch.arange(128).cuda(), counting(128))
    assert not found[0].is_error


@triton.autotune([triton.Config({"TILE": 128}), triton.Config({"TILE": 512})], key=["count"])
@triton.jit
def scale(x, y, count, MASKED: tl.constexpr, TILE: tl.constexpr):
    at = tl.program_id(0) * TILE + tl.arange(0, TILE)
    tl.store(y + at, 3 * tl.load(x + at, mask=at < count), mask=(at < count) | (not MASKED))


def run_scale(count, masked):
    tiles, out = [], empty(count)

    def grid(meta):
        tiles.append(meta["TILE"])
        return (triton.cdiv(count, meta["TILE"]),)

    scale[grid](counting(count), out, count, MASKED=masked)
    assert torch.equal(out.cpu(), 3 * torch.arange(float(count)))
    return tiles


def test_autotuner_runs_each_configuration_once():
    assert run_scale(1000, masked=True) == [128, 512, 128]


def test_fault_in_a_configuration_that_is_not_chosen():
    with devsan.expect("out-of-bounds", kernel="scale"):
        run_scale(640, masked=False)
    assert scale.best_config.kwargs == {"TILE": 128}


def test_own_benchmark_needs_no_large_buffer():
    x, out = counting(1000), empty(1000)
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.max_memory_allocated()
    triton.testing.do_bench(lambda: double[(4,)](x, out, 1000, LOADS=0, STORES=0), 1, 1)
    assert torch.cuda.max_memory_allocated() - before < 1 << 20
