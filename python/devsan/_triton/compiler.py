"""Has Triton build cubins that devsan can check, whichever launcher or cache they pass through."""

import os
from types import ModuleType
from typing import Any

from devsan._triton.cubin import with_ptx


def adapt(compiler: ModuleType) -> None:
    backend = compiler.CUDABackend
    parse_options, make_cubin = backend.parse_options, backend.make_cubin

    # Each compilation starts here, so a script can have changed the settings at any time before.
    def parse_checkable_options(self: Any, *arguments: Any) -> Any:
        if compiler.knobs.compilation.disable_line_info:
            compiler.knobs.compilation.disable_line_info = False
        # tl.dot then uses mma.sync in place of wgmma and tcgen05, which cannot be checked.
        os.environ.setdefault("DISABLE_MMA_V3", "1")
        os.environ.setdefault("DISABLE_MMA_V5", "1")
        return parse_options(self, *arguments)

    def make_cubin_with_ptx(self: Any, ptx: str, *arguments: Any) -> bytes:
        return with_ptx(make_cubin(self, ptx, *arguments), ptx)

    backend.parse_options = parse_checkable_options
    backend.make_cubin = make_cubin_with_ptx
