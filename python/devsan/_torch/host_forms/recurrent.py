"""The cells of LSTM and GRU, which serve whole sequences too while cuDNN is off."""

import torch
from torch import Tensor

from devsan._torch.host_forms.precision import as_type_of, wide
from devsan._torch.host_forms.table import form

Results = tuple[Tensor | None, ...]


def _biased(gates: Tensor, bias: Tensor | None) -> Tensor:
    return wide(gates) if bias is None else wide(gates) + bias


def _like(model: Tensor, *results: Tensor | None) -> Results:
    return tuple(each if each is None else as_type_of(model, each.contiguous()) for each in results)


@form("_thnn_fused_lstm_cell")
def _lstm(
    input_gates: Tensor,
    hidden_gates: Tensor,
    cx: Tensor,
    input_bias: Tensor | None,
    hidden_bias: Tensor | None,
) -> Results:
    sums = _biased(input_gates, input_bias) + _biased(hidden_gates, hidden_bias)
    gates = sums.sigmoid()
    admit, keep, cell, emit = gates.chunk(4, 1)
    cell.copy_(sums.chunk(4, 1)[2].tanh())
    cy = keep * cx + admit * cell
    return _like(cx, emit * cy.tanh(), cy, gates)


@form("_thnn_fused_lstm_cell_backward_impl")
def _lstm_backward(
    grad_hy: Tensor | None,
    grad_cy: Tensor | None,
    cx: Tensor,
    cy: Tensor,
    workspace: Tensor,
    has_bias: bool,
) -> Results:
    if grad_hy is None and grad_cy is None:
        return None, None, None
    admit, keep, cell, emit = wide(workspace).chunk(4, 1)
    squashed = wide(cy).tanh()
    to_hy, to_cy = (0 if grad is None else wide(grad) for grad in (grad_hy, grad_cy))
    to_cy = to_cy + to_hy * emit * (1 - squashed.square())
    to_gates = torch.cat(
        [
            to_cy * cell * admit * (1 - admit),
            to_cy * cx * keep * (1 - keep),
            to_cy * admit * (1 - cell.square()),
            to_hy * squashed * emit * (1 - emit),
        ],
        1,
    )
    return _like(cx, to_gates, to_cy * keep, to_gates.sum(0) if has_bias else None)


@form("_thnn_fused_gru_cell")
def _gru(
    input_gates: Tensor,
    hidden_gates: Tensor,
    hx: Tensor,
    input_bias: Tensor | None,
    hidden_bias: Tensor | None,
) -> Results:
    inputs = _biased(input_gates, input_bias).chunk(3, 1)
    hiddens = _biased(hidden_gates, hidden_bias).chunk(3, 1)
    reset, update = ((inputs[gate] + hiddens[gate]).sigmoid() for gate in range(2))
    new = (inputs[2] + reset * hiddens[2]).tanh()
    workspace = torch.cat([reset, update, new, wide(hx), hiddens[2]], 1)
    return _like(hx, new + update * (hx - new), workspace)


@form("_thnn_fused_gru_cell_backward")
def _gru_backward(grad_hy: Tensor, workspace: Tensor, has_bias: bool) -> Results:
    reset, update, new, hx, hidden_new = wide(workspace).chunk(5, 1)
    grad = wide(grad_hy)
    to_update = grad * (hx - new) * update * (1 - update)
    to_new = grad * (1 - update) * (1 - new.square())
    to_reset = to_new * hidden_new * reset * (1 - reset)
    to_gates = [torch.cat([to_reset, to_update, last], 1) for last in (to_new, to_new * reset)]
    to_biases = [each.sum(0) if has_bias else None for each in to_gates]
    return _like(workspace, *to_gates, grad * update, *to_biases)
