"""Has torch.compile check each candidate kernel once, like Triton's autotuner."""

from collections.abc import Callable
from types import ModuleType

from devsan._triton.autotuner import MILLISECONDS


def _run_once(
    self: object, _callable: Callable[[], object], *_: object, **options: object
) -> float | list[float]:
    _callable()
    return [MILLISECONDS] if options.get("return_mode") == "all" else MILLISECONDS


def adapt(benchmarking: ModuleType) -> None:
    for value in vars(benchmarking).values():
        if isinstance(value, type) and "benchmark_gpu" in vars(value):
            value.benchmark_gpu = _run_once  # type: ignore[attr-defined]
