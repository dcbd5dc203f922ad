"""What `./dev bench python` runs under sanitizer-run. Each mode prints its figures on one line."""

import statistics
import sys
import time
from collections.abc import Callable

import torch


def median_seconds(work: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


def one_kernel() -> None:
    from triton_kernels import add_one

    x, out = torch.arange(1000.0), torch.empty(1000, device="cuda")
    add_one[(4,)](x.cuda(), out, 1000, TILE=256)
    assert torch.equal(out.cpu(), x + 1)


def first_product() -> None:
    """Seconds for the first launch, once Triton has compiled the kernel."""
    from triton_kernels import product

    size = 256
    a, b = torch.randint(-3, 4, (2, size, size)).float()
    c = torch.empty(size, size, device="cuda")
    arguments = (a.half().cuda(), b.half().cuda(), c, size, size, size)
    product.warmup(*arguments, TILE=128, DEPTH=32, grid=(2, 2))
    start = time.perf_counter()
    product[(2, 2)](*arguments, TILE=128, DEPTH=32)
    torch.cuda.synchronize()
    print(time.perf_counter() - start)
    assert torch.equal(c.cpu(), a @ b)


def small_operator() -> None:
    """Seconds for one sum of small tensors, on the CPU and on "cuda"."""
    count = 1000

    def seconds(device: str) -> float:
        x = torch.ones(64).to(device)

        def work() -> None:
            for _ in range(count):
                result = x + x
            result.cpu()

        return median_seconds(work, 11) / count

    print(seconds("cpu"), seconds("cuda"))


@torch.no_grad()
def forward_pass() -> None:
    """Seconds for an encoder of MiniLM's size, on the CPU and on "cuda"."""
    layer = torch.nn.TransformerEncoderLayer(384, 12, 1536, activation="gelu", batch_first=True)
    model = torch.nn.TransformerEncoder(layer, 6).eval()
    tokens = torch.randn(8, 64, 384)

    def measure(device: str) -> tuple[float, torch.Tensor]:
        model.to(device)
        placed = tokens.to(device)
        return median_seconds(lambda: model(placed).cpu(), 11), model(placed).cpu()

    (on_cpu, wanted), (on_cuda, result) = measure("cpu"), measure("cuda")
    torch.testing.assert_close(result, wanted, atol=1e-3, rtol=0)
    print(on_cpu, on_cuda)


if __name__ == "__main__":
    globals()[sys.argv[1]]()
