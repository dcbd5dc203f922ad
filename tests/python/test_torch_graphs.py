"""PyTorch's operators in CUDA graphs."""

import pytest
import torch
from torch_kernels import fill, twice

import devsan


def capture(work, **options):
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, **options):
        return graph, work()


def test_replay_computes_with_new_values():
    x = torch.ones(10, 100, device="cuda")

    def work():
        doubled = twice(x + 1, torch.empty_like(x))
        return (doubled.t() % 7).softmax(0).max(1), x.mul_(2)

    twice(x, x.clone())
    graph, ((values, indices), _) = capture(work)
    assert x.eq(1).all()
    for _ in range(3):
        host = torch.randn(10, 100)
        x.copy_(host)
        graph.replay()
        expected = (2 * (host + 1).t() % 7).softmax(0).max(1)
        torch.testing.assert_close((values.cpu(), indices.cpu()), tuple(expected))
        assert torch.equal(x.cpu(), 2 * host)


def test_training_step():
    def train(device, step):
        torch.manual_seed(0)
        layer, x = torch.nn.Linear(8, 4).to(device), torch.randn(5, 8).to(device)
        optimizer = torch.optim.SGD(layer.parameters(), lr=0.1)

        def work():
            layer(x).square().mean().backward()
            optimizer.step()
            optimizer.zero_grad()

        run = step(work)
        for _ in range(3):
            run()
        return layer.weight.detach().cpu()

    graphed = train("cuda", lambda work: capture(work)[0].replay)
    torch.testing.assert_close(graphed, train("cpu", lambda work: work))


def test_each_replay_draws_new_numbers():
    graph, numbers = capture(lambda: torch.rand(100, device="cuda"))
    graph.replay()
    first = numbers.clone()
    graph.replay()
    assert not torch.equal(first, numbers)


def test_tensor_of_a_graph_has_bounds_and_starts_unwritten():
    fill(torch.empty(10, device="cuda"))
    graph, _ = capture(lambda: fill(torch.empty(10, device="cuda"), 11).sum())
    with devsan.expect("out-of-bounds", count=1):
        graph.replay()

    def work():
        torch.zeros(10, device="cuda")
        return fill(torch.empty(10, device="cuda"), 9).sum()

    graph, _ = capture(work)
    with devsan.expect("uninitialized-read"):
        graph.replay()


def test_input_that_the_capture_made():
    graph, (x, y) = capture(lambda: (x := torch.empty(4, device="cuda"), x + 1))
    x.fill_(2)
    graph.replay()
    assert y.tolist() == [3] * 4


def test_graphs_share_a_pool():
    x = torch.ones(100, device="cuda")
    first, y = capture(lambda: (x + 1) * 2)
    second, z = capture(lambda: (y[:50] + 1).repeat(3) * 2, pool=first.pool())
    for _ in range(2):
        first.replay()
        second.replay()
        assert z.eq(10).all()


def test_bad_index_in_a_replay_is_reported():
    x, index = torch.ones(4, device="cuda"), torch.tensor([1], device="cuda")
    graph, _ = capture(lambda: x[index])
    graph.replay()
    index.fill_(4)
    with devsan.expect("api-error") as found:
        graph.replay()
    assert "index 4 is out of bounds" in found[0].report


def test_compiled_graphs():
    def function(x):
        y = (x @ x).sin()
        torch._dynamo.graph_break()
        return (y @ x).cos()

    compiled = torch.compile(function, mode="reduce-overhead")
    for _ in range(4):
        host = torch.randn(8, 8, requires_grad=True)
        x = host.detach().cuda().requires_grad_()
        torch.compiler.cudagraph_mark_step_begin()
        compiled(x).sum().backward()
        function(host).sum().backward()
        torch.testing.assert_close(x.grad.cpu(), host.grad, atol=1e-3, rtol=1e-3)


def test_graphed_callable():
    layer, x = torch.nn.Linear(4, 4).cuda(), torch.ones(2, 4, device="cuda").requires_grad_()
    graphed = torch.cuda.make_graphed_callables(layer, (x.detach().clone().requires_grad_(),))
    graphed(x).sum().backward()
    torch.testing.assert_close(x.grad[0], layer.weight.sum(0))


# Last, since PyTorch does not recover from a spoiled capture.
def test_wait_in_a_capture_fails():
    x = torch.ones(4, device="cuda")
    with devsan.expect("api-error"), pytest.raises(RuntimeError):
        capture(lambda: x.nonzero())
