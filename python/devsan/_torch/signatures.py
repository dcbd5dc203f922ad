"""What an operator does with each of its tensors. Its schema says most of that."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from devsan._torch import native
from devsan._torch.native import MOVE, READ, UPDATE, WRITE

Arguments = dict[str, Any]

_RUNNING = ("running_mean", "running_var")

# In place, these set every element and read none.
_OVERWRITERS = {
    *("copy_", "fill_", "zero_", "bernoulli_", "cauchy_", "exponential_", "geometric_"),
    *("log_normal_", "normal_", "random_", "uniform_"),
    *("_philox_normal_", "_philox_randint_", "_philox_uniform_"),
}

# These only move, select or mask the named arguments, so unwritten elements stay unwritten.
_MOVERS = {
    **dict.fromkeys(
        (
            *("channel_shuffle", "flip", "gather", "im2col", "index", "index_select", "roll"),
            *("masked_select", "split_with_sizes_copy", "take", "tril", "triu"),
            *(f"{kind}_pad{rank}d" for kind in ("reflection", "replication") for rank in "123"),
            *(f"upsample_nearest{rank}d" for rank in "123"),
            *(f"_upsample_nearest_exact{rank}d" for rank in "123"),
        ),
        ("self",),
    ),
    **dict.fromkeys(("cat", "_chunk_cat"), ("tensors",)),
    **dict.fromkeys(("index_copy", "masked_scatter", "put"), ("self", "source")),
    **dict.fromkeys(("index_fill", "masked_fill"), ("self", "value")),
    **dict.fromkeys(("index_add", "index_reduce", "scatter_add", "scatter_reduce"), ("self",)),
    "_index_put_impl": ("self", "values"),
    "copy": ("src",),
    "fill": ("value",),
    "scatter": ("self", "src"),
    "where": ("self", "other"),
}


def _has_cache(given: Arguments) -> bool:
    return any(given.get(name) is not None for name in ("block_table", "seqlen_k", "seqused_k"))


# Arguments of which the operator may read nothing, or only a triangle.
_UNREAD: dict[str, dict[str, Callable[[Arguments], bool]]] = {
    **{
        name: {"self": lambda given: bool(given.get("beta", 1) == 0)}
        for name in ("addbmm", "addmm", "_addmm_activation", "addmv", "addr", "baddbmm")
    },
    "convolution_backward": {
        "input": lambda given: not given["output_mask"][1],
        "weight": lambda given: not given["output_mask"][0],
    },
    **{
        f"_{backend}_attention_forward{variant}": dict.fromkeys(("key", "value"), _has_cache)
        for backend in ("cudnn", "efficient", "flash")
        for variant in ("", "_no_dropout_inplace")
    },
    **{
        f"_{backend}_attention_backward": {
            **dict.fromkeys(("philox_seed", "rng_state"), lambda given: not given["dropout_p"]),
            **dict.fromkeys(("philox_offset", "unused"), bool),
        }
        for backend in ("cudnn", "efficient", "flash", "scaled_dot_product_cudnn")
    },
    "_fused_sgd": {"momentum_buffer_list": lambda given: bool(given["is_first_step"])},
    "_grouped_mm": dict.fromkeys(("self", "mat2"), lambda given: given.get("offs") is not None),
    # selections.py says which part of these is read.
    **{f"_embedding_bag{way}": {"weight": bool} for way in ("", "_forward_only")},
    "nll_loss_forward": {"self": bool},
    "nll_loss_backward": {"self": bool},
    "_cholesky_solve_helper": {"A": bool},
    "_linalg_eigh": {"A": bool},
    "cholesky_inverse": {"self": bool},
    "linalg_cholesky_ex": {"self": bool},
    "linalg_solve_triangular": {"self": bool},
    "triangular_solve": {"A": bool},
}

# Arguments that only some calls change.
_UNCHANGED: dict[str, dict[str, Callable[[Arguments], bool]]] = {
    **{
        name: dict.fromkeys(_RUNNING, lambda given: not given["training"])
        for name in ("cudnn_batch_norm", "native_batch_norm", "_native_batch_norm_legit")
    },
    **{
        f"_fused_{name}": {"grads": lambda given: given.get("grad_scale") is None}
        for name in ("adagrad", "adam", "adamw", "sgd")
    },
}

# Where the schema does not say how an argument is changed.
_USES = {
    **{
        name: dict.fromkeys(_RUNNING, UPDATE)
        for name in (
            *("batch_norm_gather_stats", "batch_norm_gather_stats_with_counts"),
            *("batch_norm_update_stats", "cudnn_batch_norm", "native_batch_norm"),
        )
    },
    **{
        f"_{name}_attention_forward_no_dropout_inplace": {"out": WRITE}
        for name in ("cudnn", "flash")
    },
    **{name: {"values": WRITE, "indices": WRITE} for name in ("_cummax_helper", "_cummin_helper")},
    "rrelu_with_noise": {"noise": WRITE},
}

# On a GPU these wait for their stream, besides those whose results decide a shape or a value.
_WAITERS = {"_linalg_eigh", "_linalg_eigvals", "_linalg_svd", "linalg_eig", "linalg_eigvals"}

# Tensors with these names may lie on the host.
_ON_EITHER_SIDE = {
    *("indices", "targets", "input_lengths", "target_lengths", "lr", "scalars", "state_steps"),
    *("philox_seed", "philox_offset", "rng_state", "unused"),
}


class Parameter(NamedTuple):
    name: str
    kept_name: int
    use: int  # At the start.
    last_use: int  # As it is checked.
    is_out: bool
    may_be_on_host: bool


class Signature:
    def __init__(self, operator: Any) -> None:
        schema = operator._schema
        self.name: str = schema.name.removeprefix("aten::")
        self.family = self.name.rstrip("_")  # Its in-place form shares it.
        self.kept_name: int = native.keep_name(schema.name.encode())
        self.names: list[str] = [argument.name for argument in schema.arguments]
        self.moved: tuple[str, ...] = _MOVERS.get(self.family, ())
        self._unread = _UNREAD.get(self.family, {})
        self._unchanged = _UNCHANGED.get(self.family, {})
        self._parameters = [
            self._describe(argument)
            for argument in schema.arguments
            if "Tensor" in str(argument.type)
        ]
        self.returned = [_returned_argument(schema, result) for result in schema.returns]
        self.has_outs = any(each.is_out for each in self._parameters)
        is_pointwise = self.name == "copy_" or torch.Tag.pointwise in operator.tags
        self.writes_pointwise = is_pointwise and any(self.returned)
        self.is_random = torch.Tag.nondeterministic_seeded in operator.tags
        self.takes_numbers: bool = torch._C._should_allow_numbers_as_tensors(self.name)
        self._waits = self.name in _WAITERS or any(
            tag in operator.tags
            for tag in (torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape)
        )

    def _describe(self, argument: Any) -> Parameter:
        name = argument.name
        changes, fills = is_changed(argument), is_out(argument)
        if fills or (changes and name == "self" and self.name in _OVERWRITERS):
            use = last_use = WRITE
        elif name in self.moved:
            use, last_use = MOVE, WRITE if changes else MOVE
        else:
            use = last_use = _USES.get(self.family, {}).get(name, UPDATE if changes else READ)
        kept_name = native.keep_name(name.encode())
        return Parameter(name, kept_name, use, last_use, fills, name in _ON_EITHER_SIDE)

    def parameters(self, given: Arguments) -> list[Parameter]:
        """Those that are tensors, or lists of them."""
        if not (self._unread or self._unchanged):
            return self._parameters
        return [self._as_called(each, given) for each in self._parameters]

    def unread(self, given: Arguments) -> list[str]:
        return [name for name, is_unread in self._unread.items() if is_unread(given)]

    def _as_called(self, parameter: Parameter, given: Arguments) -> Parameter:
        name = parameter.name
        if name in self._unread and self._unread[name](given):
            use = MOVE if parameter.use == READ else WRITE
            return parameter._replace(use=use, last_use=use)
        if name in self._unchanged and self._unchanged[name](given):
            return parameter._replace(use=READ, last_use=READ)
        return parameter

    def gather(self, given: Arguments, results: Any, place: Callable[[Tensor], Tensor]) -> Any:
        """What the operator returns: its own arguments, and each new result after `place`."""
        returned = self.returned
        if len(returned) == 1:
            return given[returned[0]] if returned[0] else map_tensors(place, results)
        values = [
            given[name] if name else map_tensors(place, results[index])
            for index, name in enumerate(returned)
        ]
        return tuple(values) or None

    def waits(self, given: Arguments) -> bool:
        if "indices" in given and self.family in ("index", "_index_put_impl"):
            return _indexing_waits(given)
        if self.family == "histc":  # It fetches the range, unless that is given.
            return bool(given.get("min", 0) == given.get("max", 0))
        return self._waits and given.get("output_size") is None


def _indexing_waits(given: Arguments) -> bool:
    """A GPU waits to count what a mask selects, or for indices to be copied to it."""
    indices = [index for index in given["indices"] if index is not None]
    values = given.get("values")
    is_number = values is not None and values.numel() == 1 and not values.is_cuda
    if is_number and len(indices) == 1 and is_mask(indices[0]) and not given.get("accumulate"):
        return False  # It becomes masked_fill_.
    return any(is_mask(index) or not index.is_cuda for index in indices)


def map_tensors(function: Callable[[Tensor], Tensor], value: Any) -> Any:
    """Makes no cycle of references, which would keep a tensor from being freed on time."""
    if isinstance(value, Tensor):
        return function(value)
    return [map_tensors(function, item) for item in value] if isinstance(value, list) else value


def is_changed(argument: Any) -> bool:
    return bool(argument.alias_info is not None and argument.alias_info.is_write)


def is_out(argument: Any) -> bool:
    return is_changed(argument) and bool(argument.kwarg_only)


def is_mask(index: Tensor | None) -> bool:
    return index is not None and index.dtype in (torch.bool, torch.uint8)


def _returned_argument(schema: Any, result: Any) -> str | None:
    if result.alias_info is None:
        return None
    aliases = result.alias_info.before_set
    return next(
        str(argument.name)
        for argument in schema.arguments
        if argument.alias_info is not None and argument.alias_info.before_set == aliases
    )
