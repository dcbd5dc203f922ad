"""Draws random numbers on the host, from the seed and offset of a CUDA generator."""

import threading
from collections.abc import Callable
from typing import Any

import torch

from devsan._torch.operands import Operands

# Philox's offsets are multiples of this.
_STEP = 4
_lock = threading.RLock()


def draw(compute: Callable[..., Any], operands: Operands) -> Any:
    arguments = operands.on_host
    generator = arguments.get("generator") or torch.cuda.default_generators[operands.device]
    if generator.device.type != "cuda":
        raise RuntimeError(
            f"Expected a 'cuda' device type for generator but found '{generator.device.type}'"
        )
    with _lock:
        offset = generator.get_offset()
        generator.set_offset(offset + _STEP)
        # The host's generator keeps only the low half of its seed.
        seed = hash((generator.initial_seed(), offset)) % (2**32 - 5)
        if "generator" in operands.signature.names:
            arguments["generator"] = torch.Generator("cpu").manual_seed(seed)
            return compute(**arguments)
        state = torch.default_generator.get_state()
        torch.default_generator.manual_seed(seed)
        try:
            return compute(**arguments)
        finally:
            torch.default_generator.set_state(state)
