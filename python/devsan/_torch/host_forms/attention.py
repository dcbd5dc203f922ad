"""The operators of flash, memory-efficient and cuDNN's attention."""

import math
from typing import Any

import torch
from torch import Tensor

from devsan._torch.host_forms.attention_batch import Batch, swap
from devsan._torch.host_forms.attention_math import Rules
from devsan._torch.host_forms.table import form, refuse
from devsan._torch.signatures import Arguments

# The values of custom_mask_type.
_UNMASKED, _FROM_FIRST, _FROM_LAST = range(3)
# Memory-efficient attention pads the rows of its sums, and those of a bias's gradient.
_SUMS_PADDING, _BIAS_PADDING = 32, 16


def _seed(given: Arguments) -> int:
    """A backward operator is given the one that the forward operator returned."""
    if not given.get("dropout_p"):
        return 0
    if "generator" in given:
        return int(given["generator"].initial_seed())
    return int(given["rng_state" if "rng_state" in given else "philox_seed"].flatten()[0].item())


def _rules(given: Arguments, **more: Any) -> Rules:
    for name in ("return_debug_mask", "q_descale", "k_descale", "v_descale", "grad_logsumexp"):
        if given.get(name) is not None and given[name] is not False:
            refuse(f"attention with {name}", "devsan does not compute it")
    return Rules(given["scale"], dropout=given.get("dropout_p", 0.0), seed=_seed(given), **more)


def _number(value: int | list[int], dtype: torch.dtype = torch.int64) -> Tensor:
    return torch.tensor(value, dtype=dtype, device="cpu")


def _output_like(query: Tensor, value: Tensor) -> Tensor:
    """Its dimensions lie in the query's order."""
    if query.shape[-1] == value.shape[-1]:
        return torch.zeros_like(query)
    order = sorted(range(query.ndim), key=lambda at: query.stride(at) or math.inf, reverse=True)
    shape = (*query.shape[:-1], value.shape[-1])
    return torch.empty_permuted(shape, order, dtype=query.dtype, device="cpu").zero_()


def _padded(tensor: Tensor, shape: tuple[int, ...], multiple: int) -> Tensor:
    return tensor.new_zeros((*shape[:-1], -(-shape[-1] // multiple) * multiple))


def _batched(tensor: Tensor) -> Tensor:
    return tensor.unsqueeze(0) if tensor.ndim == 3 else tensor


def _batch_with_starts(tensors: list[Tensor], rules: Rules, given: Arguments) -> Batch:
    query, key, value = map(_batched, tensors)
    batch = Batch(query, key, value, given.get("attn_bias"), rules)
    if tensors[0].ndim == 3:
        batch.query_starts, batch.key_starts = given["cum_seq_q"], given["cum_seq_k"]
    batch.key_counts, batch.pages = given.get("seqused_k"), given.get("block_table")
    return batch


def _flash_batch(given: Arguments) -> Batch:
    tensors = [given[name] for name in ("query", "key", "value")]
    if tensors[0].dtype not in (torch.float16, torch.bfloat16):
        raise RuntimeError("FlashAttention only support fp16 and bf16 data type")
    before, after = (
        None if size is None or size < 0 else size
        for size in (given["window_size_left"], given["window_size_right"])
    )
    after = 0 if given["is_causal"] else after
    slopes = given.get("alibi_slopes")
    rules = _rules(given, before=before, after=after, aligns_ends=True, slopes=slopes)
    return _batch_with_starts(tensors, rules, given)


@form("_flash_attention_forward_no_dropout_inplace")
def _flash_into(out: Tensor, **given: Any) -> Tensor:
    sums = _flash_batch(given).forward(_batched(out), blind_sum=math.inf)
    return sums[0] if out.ndim == 3 else sums


@form("_flash_attention_forward")
def _flash(**given: Any) -> tuple[Tensor, ...]:
    out = _output_like(given["query"], given["value"])
    state, unused = _number([_seed(given), 0], torch.uint64), _number(0, torch.uint64)
    return out, _flash_into(out, **given), state, unused, out.new_empty(0)


@form("_flash_attention_backward")
def _flash_backward(grad_out: Tensor, out: Tensor, logsumexp: Tensor, **given: Any) -> Any:
    batch = _flash_batch(given)
    if out.ndim == 4:
        return tuple(batch.backward(grad_out, out, logsumexp))
    return tuple(each[0] for each in batch.backward(grad_out[None], out[None], logsumexp[None]))


def _efficient_batch(given: Arguments) -> Batch:
    mask_type, window = given["custom_mask_type"], given["window_size"]
    rules = _rules(
        given,
        before=window - 1 if window else None,
        after=None if mask_type == _UNMASKED else 0,
        aligns_ends=mask_type == _FROM_LAST,
    )
    batch = Batch(given["query"], given["key"], given["value"], given["bias"], rules)
    batch.query_starts, batch.key_starts = given["cu_seqlens_q"], given["cu_seqlens_k"]
    batch.key_counts = given.get("seqlen_k")
    return batch


@form("_efficient_attention_forward")
def _efficient(**given: Any) -> tuple[Any, ...]:
    query, key, batch = given["query"], given["key"], _efficient_batch(given)
    out = query.new_zeros((*query.shape[:3], given["value"].shape[3]))
    sums = batch.forward(out)
    if batch.query_starts is None:
        rows, queries, keys = list(sums), query.shape[1], key.shape[1]
    else:
        rows = [sums[0, :, places] for places in batch.sequences()]
        queries, keys = given["max_seqlen_q"], given["max_seqlen_k"] or 0
    padded = _padded(sums, (len(rows), query.shape[2], queries), _SUMS_PADDING).fill_(math.inf)
    for target, row in zip(padded, rows, strict=True):
        target[:, : row.shape[1]] = row
    if not given["compute_log_sumexp"]:
        padded = padded.new_empty((*padded.shape[:2], 0))
    return out, padded, _number(_seed(given)), _number(0), queries, keys


@form("_efficient_attention_backward")
def _efficient_backward(grad_out_: Tensor, out: Tensor, logsumexp: Tensor, **given: Any) -> Any:
    batch, bias, to_bias = _efficient_batch(given), given["bias"], None
    if given["shared_storage_dqdkdv"]:
        refuse("attention with shared_storage_dqdkdv", "devsan stores each result apart")
    if batch.query_starts is None:
        sums = logsumexp[..., : out.shape[1]]
    else:
        sums = logsumexp.new_zeros((1, out.shape[2], out.shape[1]))
        for row, places in zip(logsumexp, batch.sequences(), strict=True):
            sums[0, :, places] = row[:, : places.stop - places.start]
    if given["bias_requires_grad"] and bias is not None:
        to_bias = _padded(bias, bias.shape, _BIAS_PADDING)[..., : bias.shape[-1]]
    return (*(each.contiguous() for each in batch.backward(grad_out_, out, sums, to_bias)), to_bias)


def _from_cudnn(tensor: Tensor) -> Tensor:
    """Its heads come before its places, unless sequences are packed."""
    return swap(tensor) if tensor.ndim == 4 else tensor


def _cudnn_batch(given: Arguments) -> Batch:
    tensors = [_from_cudnn(given[name]) for name in ("query", "key", "value")]
    has_cache = given.get("seqused_k") is not None
    rules = _rules(given, after=0 if given["is_causal"] else None, aligns_ends=has_cache)
    return _batch_with_starts(tensors, rules, given)


@form("_cudnn_attention_forward_no_dropout_inplace")
def _cudnn_into(out: Tensor, **given: Any) -> Tensor:
    sums = _cudnn_batch(given).forward(_batched(_from_cudnn(out)), blind_sum=-math.inf)
    return sums[0] if out.ndim == 3 else sums.unsqueeze(-1)


@form("_cudnn_attention_forward", "_scaled_dot_product_cudnn_attention")
def _cudnn(**given: Any) -> tuple[Any, ...]:
    query, key = given["query"], given["key"]
    out = _output_like(query, given["value"])
    sums = _cudnn_into(out, **given)
    sizes = given.get("max_q", query.shape[2]), given.get("max_k", key.shape[2])
    starts = given.get("cum_seq_q"), given.get("cum_seq_k")
    return out, sums, *starts, *sizes, _number(_seed(given)), _number(0), None


@form("_cudnn_attention_backward", "_scaled_dot_product_cudnn_attention_backward")
def _cudnn_backward(grad_out: Tensor, out: Tensor, logsumexp: Tensor, **given: Any) -> Any:
    batch = _cudnn_batch(given)
    if out.ndim == 3:
        return tuple(each[0] for each in batch.backward(grad_out[None], out[None], logsumexp[None]))
    sums = logsumexp.reshape(out.shape[:3])
    return tuple(map(swap, batch.backward(swap(grad_out), swap(out), sums)))
