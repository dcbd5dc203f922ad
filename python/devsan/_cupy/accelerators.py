"""Has CuPy use its own kernels for reductions, scans and histograms, in place of CUB's.

CuPy's copy of CUB has PTX only for the newest GPUs, with instructions that we cannot check.
"""

import os
from types import ModuleType


def adapt(accelerator: ModuleType) -> None:
    if "CUPY_ACCELERATORS" in os.environ:
        return
    cub = accelerator.ACCELERATOR_CUB
    for kind in "reduction", "routine":
        chosen = getattr(accelerator, f"get_{kind}_accelerators")()
        getattr(accelerator, f"set_{kind}_accelerators")([one for one in chosen if one != cub])
