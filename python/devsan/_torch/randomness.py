"""Draws random numbers on the host, from the seed and offset of a CUDA generator."""

import hashlib
import threading
from collections.abc import Callable
from typing import Any

import torch

from devsan._torch.operands import Operands
from devsan._torch.signatures import Arguments, Signature

# Philox's offsets are multiples of this.
_STEP = 4
_WORD = 2**32
_lock = threading.Lock()


def host_seed(seed: int, offset: int) -> int:
    """The host's generator keeps 32 bits. Under one seed, no two of 2**32 draws share them."""
    laps, word = divmod(offset // _STEP, _WORD)
    key = hashlib.blake2s(f"{seed} {laps}".encode(), digest_size=12).digest()
    for at in range(0, len(key), 4):  # Each step can be undone.
        word = (word ^ int.from_bytes(key[at : at + 4], "little")) * 0x85EBCA6B % _WORD
        word ^= word >> 15
    return word


def _draws(signature: Signature, given: Arguments) -> bool:
    """Some operators are marked as random, yet leave the generator as it is."""
    if "dropout_p" in signature.names:
        return bool(given.get("dropout_p")) and not signature.name.endswith("backward")
    if signature.name == "native_dropout":
        return given["train"] is not False
    if "training" in signature.names:
        return bool(given.get("training"))
    return "generator" in signature.names


def draw(compute: Callable[..., Any], operands: Operands) -> Any:
    """The forms of operators that take no generator get one all the same."""
    arguments = operands.on_host
    generator = arguments.pop("generator", None) or torch.cuda.default_generators[operands.device]
    if generator.device.type != "cuda":
        raise RuntimeError(
            f"Expected a 'cuda' device type for generator but found '{generator.device.type}'"
        )
    if _draws(operands.signature, arguments):
        with _lock:
            offset = generator.get_offset()
            generator.set_offset(offset + _STEP)
        seed = host_seed(generator.initial_seed(), offset)
        arguments["generator"] = torch.Generator("cpu").manual_seed(seed)
    return compute(**arguments)
