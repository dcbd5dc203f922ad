"""Splits a batch for attention into its sequences, if they differ in length."""

import itertools
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from devsan._torch.host_forms.attention_math import Attention, Rules


class Batch:
    """Tensors are (batch, place, head, feature). Sequences that are packed make one batch."""

    def __init__(
        self, query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None, rules: Rules
    ) -> None:
        self._query, self._key, self._value = query, key, value
        self._bias, self._rules = bias, rules
        self.query_starts: Tensor | None = None
        self.key_starts: Tensor | None = None
        self.key_counts: Tensor | None = None
        self.pages: Tensor | None = None  # For each sequence, those of `key` that it has.

    def sequences(self) -> list[slice]:
        starts = [] if self.query_starts is None else self.query_starts.tolist()
        return list(itertools.starmap(slice, itertools.pairwise(starts)))

    def _parts(self) -> Iterator[tuple[Any, Any, Attention]]:
        """Each part's index among the queries and among the keys."""
        if self.query_starts is None and self.key_counts is None and self.pages is None:
            every = (slice(None), slice(None))
            yield every, every, self._attention(every, every, self._bias, self._rules)
            return
        packed = [(slice(1), places) for places in self.sequences()]
        whole = [(slice(at, at + 1), slice(None)) for at in range(len(self._query))]
        for number, queries in enumerate(whole if self.query_starts is None else packed):
            keys = self._keys_of(number, queries[0])
            slopes = self._rules.slopes
            rules = self._rules._replace(
                seed=self._rules.seed + number,
                slopes=slopes if slopes is None or slopes.ndim == 1 else slopes[number],
            )
            bias = None if self._bias is None else self._bias[queries[0], :, queries[1], keys[1]]
            yield queries, keys, self._attention(queries, keys, bias, rules)

    def _keys_of(self, number: int, batch: slice) -> tuple[Any, Any]:
        start, end = 0, self._key.shape[1]
        if self.key_starts is not None:
            start, end = self.key_starts[number : number + 2].tolist()
        if self.key_counts is not None:
            end = start + int(self.key_counts[number])
        if self.pages is None:
            return batch, slice(start, end)
        places, size = torch.arange(end - start, device="cpu").unsqueeze(0), self._key.shape[1]
        return self.pages[number][places // size].long(), places % size

    def _attention(self, queries: Any, keys: Any, bias: Tensor | None, rules: Rules) -> Attention:
        query, key, value = self._query[queries], self._key[keys], self._value[keys]
        return Attention(swap(query), swap(key), swap(value), bias, rules)

    def forward(self, out: Tensor, blind_sum: float = 0.0) -> Tensor:
        """Fills `out`, and gives the logarithms of the sums as (batch, head, place)."""
        batches, places, heads, _ = self._query.shape
        sums = out.new_zeros((batches, heads, places), dtype=torch.float32)
        for queries, _, attention in self._parts():
            result, part_sums = attention.forward()
            part_sums[..., : attention.blind_queries()] = blind_sum
            out[queries], swap(sums)[queries] = swap(result), swap(part_sums)
        return sums

    def backward(
        self, grad: Tensor, out: Tensor, sums: Tensor, to_bias: Tensor | None = None
    ) -> list[Tensor]:
        grads = [torch.zeros_like(each) for each in (self._query, self._key, self._value)]
        for queries, keys, attention in self._parts():
            its_grad, its_out, its_sums = (swap(each[queries]) for each in (grad, out, swap(sums)))
            *parts, bias_part = attention.backward(its_grad, its_out, its_sums, to_bias is not None)
            for whole, index, part in zip(grads, (queries, keys, keys), parts, strict=True):
                whole[index] = swap(part)
            if to_bias is not None:
                to_bias[queries[0], :, queries[1], keys[1]] = bias_part
        return grads


def swap(tensor: Tensor) -> Tensor:
    """Exchanges heads and places."""
    return tensor.transpose(1, 2)
