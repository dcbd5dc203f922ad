"""Makes `import devsan` work, and adapts each framework when the program imports it.

libdevsan.so runs this at the start of every Python process, so it imports nothing new.
"""

import sys
from _frozen_importlib_external import PathFinder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType

FOLDER: str  # It holds the package. libdevsan.so sets it.

# Once a module on the left has run, `adapt(module)` of the one on the right is called.
ADAPTERS: "dict[str, str]" = {
    # PyTorch
    "torch": "devsan._torch",
    # Triton
    "triton.runtime.cache": "devsan._triton.cache",
    "triton.backends.nvidia.compiler": "devsan._triton.compiler",
    "triton.backends.nvidia.driver": "devsan._triton.autotuner",
    "torch._inductor.runtime.benchmarking": "devsan._triton.inductor",
    # CuPy, Numba and cuda.core
    "cupy._core._accelerator": "devsan._cupy.accelerators",
    "cupy.cuda.compiler": "devsan._cupy.compiler",
    "cupy.cuda.cub": "devsan._cupy.prebuilt",
    "cupy.cuda.memory": "devsan._cupy.device_pools",
    "cupy.cuda.pinned_memory": "devsan._cupy.pinned_pools",
    "cupy.cuda.thrust": "devsan._cupy.prebuilt",
    "cupy.random._generator_api": "devsan._cupy.prebuilt",
    "numba.cuda.compiler": "devsan._numba.lines",
    "numba.cuda.cudadrv.driver": "devsan._numba.frees",
    "numba.cuda.dispatcher": "devsan._numba.cache",
    # PyTorch's extensions
    "torch.utils.cpp_extension": "devsan._torch_extensions",
    # pytest
    "_pytest.config": "devsan._testing.autoload",
    # Source that is given as a string
    "cupy": "devsan._given_source",
}


class AdaptingLoader:
    """Stands in for a module's loader until the module runs."""

    def __init__(self, spec: "ModuleSpec") -> None:
        self._spec = spec
        self._loader = spec.loader

    def __getattr__(self, name: str) -> object:
        return getattr(self._loader, name)

    def exec_module(self, module: "ModuleType") -> None:
        assert self._loader is not None
        self._spec.loader = module.__loader__ = self._loader
        self._loader.exec_module(module)
        __import__(ADAPTERS[self._spec.name], fromlist=["adapt"]).adapt(module)


class Finder:
    """Comes before Python's own finders."""

    @classmethod
    def find_spec(
        cls, name: str, path: "Sequence[str] | None" = None, target: "ModuleType | None" = None
    ) -> "ModuleSpec | None":
        if name == "devsan":
            return PathFinder.find_spec(name, [FOLDER])  # noqa: F821
        if name not in ADAPTERS:
            return None
        for finder in sys.meta_path[sys.meta_path.index(cls) + 1 :]:
            spec = finder.find_spec(name, path, target)
            if spec is not None:
                if spec.loader is not None:
                    spec.loader = AdaptingLoader(spec)  # type: ignore[assignment]
                return spec
        return None


sys.meta_path.insert(0, Finder)
