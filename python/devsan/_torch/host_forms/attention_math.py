"""Attention and its gradients, in float, whichever backend is asked for."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from devsan._torch.host_forms.precision import wide
from devsan._torch.host_forms.table import aten

# How many scores are held at once, unless one head has more.
_MOST_SCORES = 1 << 22


class Rules(NamedTuple):
    scale: float | None
    # How many keys a query sees before and after its own place, if not all.
    before: int | None = None
    after: int | None = None
    aligns_ends: bool = (
        False  # The last query's place is the last key, and not the first's the first.
    )
    slopes: Tensor | None = None  # ALiBi's, for each head.
    dropout: float = 0.0
    seed: int = 0


class Attention:
    """Tensors are (batch, head, place, feature), and `bias` is (batch, head, query, key)."""

    def __init__(
        self, query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None, rules: Rules
    ) -> None:
        self._rules = rules
        self._scale = 1 / math.sqrt(query.shape[3]) if rules.scale is None else rules.scale
        self._shared_heads = key.shape[1], value.shape[1]
        self._query, self._key, self._value = (
            _for_each_head(wide(each), query.shape[1]) for each in (query, key, value)
        )
        self._shape = (*query.shape[:3], key.shape[2])
        self._bias = None if bias is None else wide(_compact(bias))
        self._shift = key.shape[2] - query.shape[2] if rules.aligns_ends else 0
        self._fits_flash = (
            rules.dropout == 0 and value.shape[3] == query.shape[3] and 0 not in self._shape
        )

    def forward(self) -> tuple[Tensor, Tensor]:
        """The output, and the logarithm of each sum of exponentials."""
        query, key, value = self._query, self._key, self._value
        if self._fits_flash:
            is_causal, mask = self._flash_mask()
            out, sums = aten._scaled_dot_product_flash_attention_for_cpu(
                query, key, value, 0.0, is_causal, attn_mask=mask, scale=self._scale
            )
            return out, sums
        out = query.new_empty((*query.shape[:3], value.shape[3]))
        sums = query.new_empty(query.shape[:3])
        for heads, scores, kept in self._scores():
            sums[heads] = scores.logsumexp(-1).nan_to_num(math.nan, math.inf, 0.0)
            out[heads] = ((scores - sums[heads].unsqueeze(-1)).exp() * kept) @ value[heads]
        return out, sums

    def backward(
        self, grad: Tensor, out: Tensor, sums: Tensor, of_bias: bool
    ) -> tuple[Tensor, Tensor, Tensor, Tensor | None]:
        query, key, value = self._query, self._key, self._value
        grad, out = wide(grad).contiguous(), wide(out).contiguous()
        sums = sums.nan_to_num(math.nan, 0.0, 0.0).to(query.dtype)
        to_bias = query.new_empty(self._shape) if of_bias else None
        if self._fits_flash and not of_bias:
            is_causal, mask = self._flash_mask()
            to_query, to_key, to_value = aten._scaled_dot_product_flash_attention_for_cpu_backward(
                grad,
                query,
                key,
                value,
                out,
                sums,
                0.0,
                is_causal,
                attn_mask=mask,
                scale=self._scale,
            )
        else:
            to_query, to_key, to_value = (torch.empty_like(each) for each in (query, key, value))
            means = (grad * out).sum(-1, keepdim=True)
            for heads, scores, kept in self._scores():
                weights = (scores - sums[heads].unsqueeze(-1)).exp()
                to_value[heads] = (weights * kept).mT @ grad[heads]
                to_scores = weights * (grad[heads] @ value[heads].mT * kept - means[heads])
                to_query[heads] = to_scores @ key[heads] * self._scale
                to_key[heads] = to_scores.mT @ query[heads] * self._scale
                if to_bias is not None:
                    to_bias[heads] = to_scores
        to_key, to_value = (
            each.unflatten(1, (heads, each.shape[1] // max(heads, 1))).sum(2)
            for each, heads in zip((to_key, to_value), self._shared_heads, strict=True)
        )
        return to_query, to_key, to_value, to_bias

    def blind_queries(self) -> int:
        """How many of the first queries see no key."""
        queries, keys = self._shape[2:]
        after = self._rules.after
        return queries if keys == 0 else 0 if after is None else max(-self._shift - after, 0)

    def _flash_mask(self) -> tuple[bool, Tensor | None]:
        rules = self._rules
        is_plain = self._bias is None and rules.slopes is None and rules.before is None
        if is_plain and rules.after == 0 and self._shift == 0:
            return True, None
        mask = self._mask()
        return False, None if mask is None else mask.expand(self._shape)

    def _mask(self) -> Tensor | None:
        """All that is added to the scores."""
        rules, mask = self._rules, self._bias
        if rules.before is None and rules.after is None and rules.slopes is None:
            return mask
        queries, keys = (torch.arange(size, device="cpu") for size in self._shape[2:])
        ahead = keys - (queries + self._shift).unsqueeze(1)
        added = self._query.new_zeros(ahead.shape)
        if rules.before is not None:
            added.masked_fill_(ahead < -rules.before, -math.inf)
        if rules.after is not None:
            added.masked_fill_(ahead > rules.after, -math.inf)
        if rules.slopes is not None:
            added = added - rules.slopes[..., None, None] * ahead.abs()
        return added if mask is None else mask + added

    def _scores(self) -> Iterator[tuple[tuple[int, slice], Tensor, Tensor | float]]:
        """For a few heads at a time: their index, their scores and dropout's factors."""
        batches, heads, queries, keys = self._shape
        mask, rate = self._mask(), self._rules.dropout
        generator = torch.Generator("cpu").manual_seed(self._rules.seed)
        step = max(_MOST_SCORES // max(queries * keys, 1), 1)
        for batch in range(batches):
            for first in range(0, heads, step):
                index = (batch, slice(first, first + step))
                scores = self._query[index] @ self._key[index].mT * self._scale
                if mask is not None:
                    scores += mask.expand(self._shape)[index]
                kept: Tensor | float = 1.0
                if rate > 0:
                    kept = torch.empty_like(scores).bernoulli_(1 - rate, generator=generator)
                    kept *= 1 / (1 - rate) if rate < 1 else 0
                yield index, scores, kept


def _for_each_head(tensor: Tensor, heads: int) -> Tensor:
    if tensor.shape[1] == heads:
        return tensor.contiguous()
    if heads % tensor.shape[1] != 0:
        raise RuntimeError("Number of heads in key/value must divide number of heads in query")
    return tensor.repeat_interleave(heads // tensor.shape[1], 1)


def _compact(bias: Tensor) -> Tensor:
    """Undoes the expansion over batches and heads, so that a conversion does not copy it."""
    return bias[tuple(slice(1 if stride == 0 else None) for stride in bias.stride()[:-2])]
