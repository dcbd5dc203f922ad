"""Has Triton's autotuner check each configuration once. Times say nothing in a checked run."""

from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

# With equal times the first configuration wins, so every run checks the same code.
MILLISECONDS = 1.0


def run_once(
    call: Callable[[], object],
    *_: object,
    quantiles: Sequence[float] | None = None,
    **__: object,
) -> float | list[float]:
    call()
    return MILLISECONDS if quantiles is None else [MILLISECONDS] * len(quantiles)


def _small_buffer(self: Any) -> Any:
    import torch

    return torch.empty(1, dtype=torch.int, device="cuda")


def adapt(driver: ModuleType) -> None:
    driver.CudaDriver.get_benchmarker = lambda self: run_once
    # A script's own do_bench still measures, but does not clear 256 MB before each repeat.
    driver.CudaDriver.get_empty_cache_for_benchmark = _small_buffer
