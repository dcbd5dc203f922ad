"""PyTorch's operators give on "cuda" what a GPU gives, and draw no finding."""

import copy
import math
import sys
from functools import partial

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils._pytree import tree_leaves, tree_map_only
from torch.utils.checkpoint import checkpoint

import devsan

aten = torch.ops.aten
each = pytest.mark.parametrize
narrow_types = each("dtype", [torch.float16, torch.bfloat16])
FUSED = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION]
TOLERANCES = {torch.float32: 1e-4, torch.float16: 4e-3, torch.bfloat16: 3e-2}


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


def randn(*sizes, dtype=torch.float32):
    return torch.randn(sizes).to("cuda", dtype)


def exact(tensor):
    tensor = tensor.detach().cpu()
    return tensor.double() if tensor.is_floating_point() else tensor


def assert_close(got, wanted, dtype=None):
    for one, other in zip(tree_leaves(got), tree_leaves(wanted), strict=True):
        tolerance = TOLERANCES.get(dtype or one.dtype, 1e-4)
        one, other = exact(one).to_dense(), exact(other).to_dense()
        scale = max(other.abs().max().item(), 1)
        torch.testing.assert_close(one, other, rtol=0, atol=tolerance * scale)


def with_grads(function, inputs):
    inputs = [x.detach().requires_grad_(x.is_floating_point()) for x in inputs]
    outs = tree_leaves(function(*inputs))
    grads = [torch.arange(out.numel()).view(out.shape).remainder(5).sub(2).to(out) for out in outs]
    return outs, torch.autograd.grad(outs, [x for x in inputs if x.requires_grad], grads)


def compare(function, *inputs, reference=None):
    """With the CPU in double, forward and backward."""
    got = with_grads(function, inputs)
    assert_close(got, with_grads(reference or function, map(exact, inputs)), inputs[0].dtype)
    return got[0][0]


def compare_module(module, *inputs):
    on_device = copy.deepcopy(module).to(inputs[0])
    module.load_state_dict(on_device.state_dict())
    out = compare(on_device, *inputs, reference=module.double())
    assert_close(on_device.state_dict(), module.state_dict(), inputs[0].dtype)
    return out


def assert_laid_out_as_predicted(function, *inputs):
    """Inductor asserts the layouts that fake tensors predict."""

    def layout(tensor):
        strides = [
            step for step, size in zip(tensor.stride(), tensor.shape, strict=True) if size > 1
        ]
        return tensor.dtype, tuple(tensor.shape), strides

    got = tree_map_only(torch.Tensor, layout, function(*inputs))
    with FakeTensorMode() as mode:
        predicted = function(*tree_map_only(torch.Tensor, mode.from_tensor, inputs))
    assert got == tree_map_only(torch.Tensor, layout, predicted)


def attend(query, key, value, bias=0, scale=None, visible=None):
    key, value = (x.repeat_interleave(query.shape[-3] // x.shape[-3], -3) for x in (key, value))
    scores = query @ key.mT * (scale or query.shape[-1] ** -0.5) + bias
    return (scores if visible is None else scores.where(visible, -math.inf)).softmax(-1) @ value


def heads(places, count=4, features=16, dtype=torch.float16):
    return randn(2, places, count, features, dtype=dtype).transpose(1, 2)


def test_attention_shorter_than_a_tile():
    compare(F.scaled_dot_product_attention, *randn(3, 1, 2, 64, 64, dtype=torch.float16))


@each("backend", [*FUSED, SDPBackend.MATH])
@each("options", [{}, {"is_causal": True}, {"scale": 0.5}])
def test_attention(backend, options):
    with sdpa_kernel([backend, SDPBackend.MATH], set_priority=True):
        function = partial(F.scaled_dot_product_attention, **options)
        out = compare(function, heads(20), heads(20), heads(20))
    assert backend == SDPBackend.MATH or "ScaledDotProduct" in out.grad_fn.name()


def test_attention_with_shared_heads():
    function = partial(F.scaled_dot_product_attention, enable_gqa=True)
    compare(function, heads(5), heads(9, 2), heads(9, 2), reference=attend)


@each("is_causal", [False, True])
def test_cudnn_attention(is_causal):
    bias = None if is_causal else randn(2, 1, 6, 9).half()

    def function(*inputs):
        return aten._scaled_dot_product_cudnn_attention(*inputs, bias, True, 0.0, is_causal)[0]

    given = {"is_causal": True} if is_causal else {"attn_mask": exact(bias)}
    reference = partial(F.scaled_dot_product_attention, **given)
    compare(function, heads(6), heads(9), heads(9), reference=reference)


def test_attention_with_a_mask():
    visible = torch.rand(2, 1, 6, 16) > 0.3

    def function(*inputs):
        return F.scaled_dot_product_attention(*inputs, visible.to(inputs[0].device))

    compare(function, heads(6), heads(16), heads(16), reference=partial(attend, visible=visible))


@each("features", [16, 24])
def test_gradient_of_a_bias(features):
    inputs = [heads(5), heads(7), heads(7, features=features), randn(4, 5, 7)]
    with sdpa_kernel(SDPBackend.EFFICIENT_ATTENTION):
        compare(F.scaled_dot_product_attention, *(x.float() for x in inputs), reference=attend)


@each("backend", FUSED)
def test_attention_drops_the_same_weights_both_ways(backend):
    query, key = heads(16), heads(16)
    identity = torch.eye(16, device="cuda").half().repeat(2, 4, 1, 1)

    def function(*inputs):
        torch.manual_seed(1)
        with sdpa_kernel(backend):
            return F.scaled_dot_product_attention(*inputs, dropout_p=0.25)

    kept = function(query, key, identity).cpu() != 0
    assert 0.7 < kept.double().mean() < 0.8

    def reference(query, key, value):
        return (attend(query, key, exact(identity)) * kept / 0.75) @ value

    compare(function, query, key, heads(16), reference=reference)


def test_packed_sequences_with_a_window():
    query_starts, key_starts = [0, 3, 8], [0, 6, 11]
    visible = torch.zeros(8, 11, dtype=torch.bool)
    visible[:3, :6] = torch.ones(3, 6).tril(3).triu(1)
    visible[3:, 6:] = torch.ones(5, 5).tril().triu(-2)
    starts = torch.tensor([query_starts, key_starts], dtype=torch.int32, device="cuda")
    window = {"window_size_left": 2, "window_size_right": 0}

    def function(*inputs):
        return aten._flash_attention_forward(*inputs, *starts, 5, 6, 0.0, True, False, **window)[0]

    def reference(*inputs):
        return attend(*(x.transpose(0, 1) for x in inputs), visible=visible).transpose(0, 1)

    compare(function, *(randn(n, 2, 16).half() for n in (8, 11, 11)), reference=reference)


def test_attention_over_pages_with_slopes():
    query, pages, slopes = randn(2, 2, 8).half(), randn(3, 256, 2, 8).half(), randn(2).abs() / 50
    numbers = torch.tensor([0, 2, 0, 300, 2, 0], dtype=torch.int32, device="cuda")
    more = {"seqused_k": numbers[3:4], "block_table": numbers[None, 4:], "alibi_slopes": slopes}
    if "block_table" not in str(aten._flash_attention_forward.default._schema):
        pytest.skip("this PyTorch has no pages")
    out, *_ = aten._flash_attention_forward(
        query, pages, pages, numbers[:2], numbers[2:4], 2, 300, 0, False, False, **more
    )
    keys = exact(pages)[[2, 0]].flatten(0, 1)[:300].transpose(0, 1)
    bias = -exact(slopes).view(2, 1, 1) * (torch.arange(300) - torch.tensor([[298], [299]])).abs()
    assert_close(out.transpose(0, 1), attend(exact(query).transpose(0, 1), keys, keys, bias))


def test_attention_reads_only_the_filled_part_of_a_cache():
    query, filled = randn(1, 2, 16).half(), randn(5, 2, 16).half()
    cache = torch.empty(32, 2, 16, dtype=torch.float16, device="cuda")
    cache[:5] = filled
    numbers = torch.tensor([0, 1, 0, 32, 5], dtype=torch.int32, device="cuda")
    out, *_ = aten._flash_attention_forward(
        query, cache, cache, numbers[:2], numbers[2:4], 1, 32, 0, True, False, seqused_k=numbers[4:]
    )
    wanted = attend(*(exact(x).transpose(0, 1) for x in (query, filled, filled)))
    assert_close(out.transpose(0, 1), wanted)


@each(
    "operator",
    [
        aten._scaled_dot_product_flash_attention,
        lambda *inputs: aten._scaled_dot_product_efficient_attention(*inputs, None, True),
        lambda *inputs: aten._scaled_dot_product_cudnn_attention(*inputs, None, True),
    ],
)
def test_layouts_of_attention(operator):
    inputs = heads(5).contiguous(), heads(9), heads(9)
    assert_laid_out_as_predicted(lambda *inputs: operator(*inputs)[:2], *inputs)


@each("is_padded", [False, True])
def test_fast_path_of_an_encoder(is_padded):
    layer = nn.TransformerEncoderLayer(16, 2, 32, batch_first=True)
    encoder, x = nn.TransformerEncoder(layer, 2).eval(), torch.randn(3, 6, 16)
    mask = torch.arange(6) >= torch.tensor([[6], [2], [4]]) if is_padded else None
    with torch.inference_mode():
        wanted = encoder(x, src_key_padding_mask=mask), layer.eval().self_attn(x, x, x, mask)
        x, mask = tree_map_only(torch.Tensor, torch.Tensor.cuda, (x, mask))
        got = encoder.cuda()(x, src_key_padding_mask=mask), layer.cuda().self_attn(x, x, x, mask)
    assert_close(got, wanted)


@narrow_types
@each(
    "make",
    [
        lambda: nn.Linear(8, 5),
        lambda: nn.LayerNorm(8),
        lambda: nn.RMSNorm((6, 8), eps=1e-5),
        lambda: nn.GroupNorm(2, 4),
        lambda: nn.BatchNorm2d(4),
        lambda: nn.BatchNorm2d(4).eval(),
        lambda: nn.Conv2d(4, 4, 3, groups=4),
        lambda: nn.ConvTranspose2d(4, 2, 3, stride=2, output_padding=1),
        lambda: nn.AvgPool3d(2),
        lambda: nn.LogSigmoid(),
        lambda: nn.utils.parametrizations.weight_norm(nn.Linear(8, 5)),
    ],
)
def test_layers_in_narrow_types(make, dtype):
    assert compare_module(make(), randn(2, 4, 6, 8, dtype=dtype)).dtype == dtype


@each("function", [F.softmax, F.log_softmax])
def test_softmax_of_half_in_float(function):
    x = randn(3, 9).half()
    out = compare(partial(function, dim=1, dtype=torch.float32), x)
    assert_close(out, function(exact(x), 1))


@each(
    "function",
    [
        lambda x, w: aten.native_layer_norm(x, [4], w, w, 1e-5),
        lambda x, w: aten.native_batch_norm(x, w, w, w.clone(), w.clone(), True, 0.1, 1e-5),
        lambda x, w: aten.native_batch_norm(x, w, w, w, w, False, 0.1, 1e-5),
        lambda x, w: aten.cudnn_batch_norm(x, *[w.float()] * 4, False, 0.1, 1e-5),
        lambda x, w: aten.log_sigmoid_forward(x),
        lambda x, w: aten.native_dropout(x, 0.5, True),
        lambda x, w: F.conv2d(x, x),
        lambda x, w: F.pad(x, [1] * 4, "replicate"),
        lambda x, w: F.interpolate(x[:, :3], scale_factor=2),
        lambda x, w: torch.nonzero_static(x, size=3),
        lambda x, w: F.conv1d(x[0], x[0]),
        lambda x, w: aten.convolution_backward(
            x, x, x[:, :, :1, :1], [4], [1, 1], [0, 0], [1, 1], False, [0, 0], 1, [True] * 3
        ),
        lambda x, w: torch.fft.rfftn(x.float()),
        lambda x, w: torch.linalg.svd(x.float()),
    ],
)
def test_layouts(function):
    x = randn(4, 4, 4, 4).half().contiguous(memory_format=torch.channels_last)
    assert_laid_out_as_predicted(function, x, randn(4).half().abs())


def test_a_convolution_keeps_channels_last_unless_cudnn_is_off():
    x = randn(2, 4, 6, 6).contiguous(memory_format=torch.channels_last)
    assert compare_module(nn.Conv2d(4, 3, 3), x).stride(1) == 1
    with torch.backends.cudnn.flags(enabled=False):
        assert F.conv2d(x, x[:, :, :3, :3]).is_contiguous()
    assert torch.backends.cudnn.is_available() and torch.backends.cudnn.version() >= 90000


@narrow_types
def test_products_with_a_wider_result(dtype):
    a, b, c = randn(3, 8, 8, dtype=dtype)
    wanted = exact(a) @ exact(b)
    assert_close(torch.mm(a, b, torch.float32), wanted)
    assert_close(torch.bmm(a[None], b[None], torch.float32)[0], wanted)
    out = torch.empty(8, 8, device="cuda")
    assert_close(torch.addmm(c, a, b, torch.float32, beta=2, out=out), wanted + 2 * exact(c))


def test_a_product_overwrites_what_it_multiplies_by_zero():
    x = randn(4, 4)
    assert_close(torch.empty_like(x).addmm_(x, x, beta=0) + 1, x @ x + 1)


def test_errors_of_a_gpu():
    x = randn(4, 4)
    with pytest.raises(RuntimeError, match="\"addmm_cuda\" not implemented for 'Long'"):
        x.long() @ x.long()
    with pytest.raises(RuntimeError, match="same dtype"):
        x.half() @ x
    with pytest.raises(RuntimeError, match="expected scalar type"):
        F.layer_norm(x.half(), [4], x[0])
    with pytest.raises(RuntimeError, match="Half"):
        torch.linalg.cholesky(x.half())


def test_a_product_of_float8():
    a, b = randn(2, 16, 32).to(torch.float8_e4m3fn)
    rows, columns = randn(16, 1).abs(), randn(1, 16).abs()
    got = torch._scaled_mm(a, b.T, rows, columns, out_dtype=torch.bfloat16)
    assert_close(got, exact(a) @ exact(b).T * exact(rows) * exact(columns))


def test_many_small_terms_add_up_in_float():
    weight = randn(2, 4, dtype=torch.bfloat16).requires_grad_()
    F.embedding(torch.zeros(1024, dtype=torch.long, device="cuda"), weight).sum().backward()
    assert weight.grad[0].tolist() == [1024] * 4


@each("options", [{"foreach": True}, {"fused": True}])
@each("optimizer", [torch.optim.AdamW, partial(torch.optim.SGD, momentum=0.9)])
def test_training_with_autocast(optimizer, options):
    model = nn.Sequential(nn.Linear(8, 8), nn.LayerNorm(8), nn.GELU(), nn.Linear(8, 3))
    x, labels = torch.randn(6, 8), torch.randint(3, (6,))

    def train(device, **options):
        trained = copy.deepcopy(model).to(device)
        steps = optimizer(trained.parameters(), lr=0.01, **options)
        scaler = torch.amp.GradScaler(init_scale=64, enabled=device == "cuda")
        for _ in range(3):
            steps.zero_grad()
            with torch.autocast("cuda"):
                loss = F.cross_entropy(trained(x.to(device)), labels.to(device))
            scaler.scale(loss).backward()
            scaler.step(steps)
            scaler.update()
        return loss

    assert_close(train("cuda", **options), train("cpu"), torch.float16)


@each("kind", [nn.LSTM, nn.GRU, nn.RNN])
@each("bias", [False, True])
def test_recurrent_layers(kind, bias):
    compare_module(kind(3, 4, 2, bias=bias, bidirectional=True), randn(5, 2, 3))


def test_steps_of_a_synchronized_norm():
    x, grad, weight, bias = randn(6, 3, 4), randn(6, 3, 4), randn(3), randn(3)
    running = [torch.zeros(3, device="cuda"), torch.ones(3, device="cuda")]
    wanted_running = [exact(each) for each in running]
    inputs = [exact(each).requires_grad_() for each in (x, weight, bias)]
    wanted = F.batch_norm(inputs[0], *wanted_running, *inputs[1:], training=True)

    counts = torch.tensor([8, 16], dtype=torch.int32, device="cuda")
    parts = [torch.batch_norm_stats(part, 1e-5) for part in x.split([2, 4])]
    stats = torch.batch_norm_gather_stats_with_counts(
        x, *map(torch.stack, zip(*parts, strict=True)), *running, 0.1, 1e-5, counts.float()
    )
    *sums, to_weight, to_bias = torch.batch_norm_backward_reduce(
        grad, x, *stats, weight, True, True, True
    )
    to_x = torch.batch_norm_backward_elemt(grad, x, *stats, weight, *sums, counts)
    assert_close(torch.batch_norm_elemt(x, weight, bias, *stats, 1e-5), wanted)
    assert_close(running, wanted_running)
    assert_close((to_x, to_weight, to_bias), torch.autograd.grad(wanted, inputs, exact(grad)))


def test_sampling_and_ctc():
    sample = partial(F.grid_sample, align_corners=True)
    compare(sample, randn(1, 2, 4, 4), randn(1, 3, 3, 2))
    targets = torch.tensor([[1, 2], [3, 3]])
    compare(lambda x: F.ctc_loss(x.log_softmax(2), targets, [6, 5], [2, 2]), randn(6, 2, 4))


@each("mode", ["sum", "mean", "max"])
def test_bags_of_embeddings(mode):
    indices, offsets = (torch.tensor(x, device="cuda") for x in ([1, 0, 2, 2, 3], [0, 2, 2]))

    def function(weight, indices, offsets):
        return F.embedding_bag(indices, weight, offsets, mode=mode, padding_idx=0)

    compare(function, randn(4, 3), indices, offsets)


@each("layout", [torch.sparse_coo, torch.sparse_csr])
def test_sparse_tensors(layout):
    dense, other = randn(5, 6).relu(), randn(6, 3)
    sparse = dense.to_sparse(layout=layout)
    assert sparse.is_cuda and sparse.layout == layout
    assert_close((sparse.to_dense(), sparse + sparse), (dense, 2 * dense))
    assert_close(torch.sparse.mm(sparse, other), dense @ other)
    assert_close(sparse @ other[:, 0], dense @ other[:, 0])


def test_sparse_gradients():
    table = nn.Embedding(5, 2, sparse=True, device="cuda")
    wanted = table.weight.detach() - torch.tensor([[0], [2], [0], [1], [0]], device="cuda")
    table(torch.tensor([1, 3, 1], device="cuda")).sum().backward()
    torch.optim.SGD(table.parameters(), lr=1).step()
    assert_close(table.weight, wanted)


def test_a_quantized_tensor_is_refused_by_name(monkeypatch):
    monkeypatch.setattr("devsan._torch.native.refuse", sys.exit)
    with pytest.raises(SystemExit, match="aten::quantize_per_tensor is not supported"):
        torch.quantize_per_tensor(randn(2), 1, 0, torch.qint8)


def test_a_list_may_span_the_host_and_the_device():
    tensors = [torch.ones(2, device=device) for device in ("cpu", "cuda")]
    torch._foreach_mul_(tensors, 3)
    assert [tensor.tolist() for tensor in tensors] == [[3, 3]] * 2


def test_a_number_is_added_in_float():
    x = torch.tensor([0.1, -60000], dtype=torch.float16)
    for number in (-0.1, 1e5):
        assert torch.equal((x.cuda() + number).cpu(), (x.float() + number).half())


def test_ldexp():
    exponents = torch.arange(4, device="cuda", dtype=torch.int32)
    assert torch.ldexp(torch.ones(4, device="cuda"), exponents).tolist() == [1, 2, 4, 8]


def test_a_graph_gives_the_same_results_and_layouts():
    x = randn(2, 8, 8, 8).half().contiguous(memory_format=torch.channels_last)

    def work():
        masked = x.clone()
        masked[x < 0] = 0
        attended = F.scaled_dot_product_attention(*[x.contiguous()] * 3, dropout_p=0.5)
        return masked, attended, F.conv2d(x, x[:, :, :3, :3]), F.logsigmoid(x), F.dropout(x)

    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        got = work()
    torch.manual_seed(1)
    graph.replay()
    torch.cuda.synchronize()
    torch.manual_seed(1)
    torch.testing.assert_close(got, work(), check_stride=True)


def draws():
    ones = torch.ones(64, device="cuda")
    return torch.cat([torch.randn_like(ones), F.dropout(ones), torch.randperm(64, device="cuda")])


def test_random_numbers_follow_the_cuda_generator_alone():
    state, on_cpu = torch.cuda.get_rng_state(), torch.get_rng_state()
    first, second = draws(), draws()
    assert torch.equal(torch.get_rng_state(), on_cpu) and not torch.equal(first, second)
    torch.cuda.set_rng_state(state)
    torch.rand(3)
    F.scaled_dot_product_attention(*torch.ones(3, 1, 1, 8, 8, device="cuda"))
    assert torch.equal(draws(), first)
    torch.manual_seed(2**32)
    assert not torch.equal(draws(), first)


def test_a_generator_of_ones_own():
    state = torch.cuda.get_rng_state()
    one, other = (torch.Generator("cuda").manual_seed(5) for _ in range(2))
    assert torch.equal(*(torch.rand(9, device="cuda", generator=each) for each in (one, other)))
    assert torch.equal(torch.cuda.get_rng_state(), state)
    with pytest.raises(RuntimeError, match="Expected a 'cuda' device type for generator"):
        torch.rand(9, device="cuda", generator=torch.Generator())


def test_no_two_draws_share_a_seed():
    from devsan._torch.randomness import host_seed

    # Seeds that were drawn at random would collide two or three times.
    assert len({host_seed(0, 4 * draw) for draw in range(150_000)}) == 150_000


def test_a_checkpoint_drops_the_same_elements_again():
    x = randn(256).requires_grad_()
    out = checkpoint(F.dropout, x, use_reentrant=False)
    out.sum().backward()
    assert torch.equal(x.grad, 2.0 * (out != 0))


@each("training", [False, True])
def test_only_training_changes_running_statistics(training):
    x, running = randn(4, 3), torch.ones(2, 3, device="cuda")
    torch.cuda.synchronize()

    def on_two_streams():
        for stream in (torch.cuda.Stream(), torch.cuda.Stream()):
            with torch.cuda.stream(stream):
                F.batch_norm(x, *running, training=training)
        torch.cuda.synchronize()

    if training:
        with devsan.expect("stream-race"):
            on_two_streams()
    else:
        on_two_streams()


def test_cudnn_can_be_chosen_for_attention():
    x = torch.randn(1, 2, 16, 64).half()
    with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.CUDNN_ATTENTION):
        got = torch.nn.functional.scaled_dot_product_attention(*[x.cuda()] * 3)
    wanted = torch.nn.functional.scaled_dot_product_attention(*[x.float()] * 3)
    torch.testing.assert_close(got.cpu().float(), wanted, atol=1e-2, rtol=0)
    assert "CuDNN" in torch.__config__.show()


def test_least_squares():
    a, b = torch.randn(2, 6, 3), torch.randn(2, 6, 2)
    got = [result.cpu() for result in torch.linalg.lstsq(a.cuda(), b.cuda())]
    torch.testing.assert_close(got, list(torch.linalg.lstsq(a, b, driver="gels")))


def test_result_may_not_partly_overlap_an_input():
    x = torch.arange(8.0).cuda()
    for write in lambda: torch.add(x[:-1], 1, out=x[1:]), lambda: x[1:].mul_(x[:-1]):
        with pytest.raises(RuntimeError, match="single memory location"):
            write()
    x[:4].add_(x[4:]).mul_(x[:4])
    x[::2].copy_(x[1::2])
    assert x.tolist() == [36, 36, 100, 100, 5, 5, 7, 7]
