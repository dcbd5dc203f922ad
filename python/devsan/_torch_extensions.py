"""Gives PTX and line information to the extensions that torch.utils.cpp_extension builds.

Flags are only added, so what `pip install` builds under devsan also serves without it.
"""

import functools
import re
from typing import Any

# -arch=sm_NN includes PTX already. With -arch=native, the cubin's own copy serves.
_VIRTUAL_ARCHITECTURE = re.compile(r'(?:arch|architecture)[= ]"?(compute_\d+[af]?)')
_LINK_TIME_OPTIMIZATION = re.compile(r"(?:^| )(?:-d?lto|--lto|--dlink-time-opt)\b|\blto_\d")


def missing_flags(flags: list[str]) -> list[str]:
    """What nvcc needs besides `flags`."""
    line = " ".join(flags)
    words = set(line.split())
    missing = []
    if not _LINK_TIME_OPTIMIZATION.search(line):  # Its device link takes no PTX.
        names = sorted(set(_VIRTUAL_ARCHITECTURE.findall(line)))
        missing += [f"-gencode=arch={name},code={name}" for name in names]
    if words.isdisjoint(("-G", "--device-debug")):
        missing += ["-lineinfo"]
    # Lines for the host's stacks. It would lower any level that the build asks for.
    if not re.search(r"(?:^|[ =,'\"])(?:-g(?:gdb|dwarf\S*)?[1-3]?|--debug)(?:$|[ ,'\"])", line):
        missing += ["-Xcompiler=-g1"]
    return [flag for flag in missing if flag not in words]


def adapt(cpp_extension: Any) -> None:
    """Covers load, load_inline and BuildExtension, with ninja or without."""
    architecture_flags = cpp_extension._get_cuda_arch_flags
    build_directory = cpp_extension._get_build_directory
    # Newer versions import Cython when BuildExtension is first asked for.
    command = vars(cpp_extension).get("_BUILD_EXTENSION_CLASS") or cpp_extension.BuildExtension
    finalize_options = command.finalize_options

    # Every command line of nvcc includes this function's answer to the user's own flags.
    @functools.wraps(architecture_flags)
    def flags_for_devsan(cflags: list[str] | None = None) -> list[str]:
        chosen: list[str] = architecture_flags(cflags)
        return chosen + missing_flags([*(cflags or []), *chosen])

    # In one folder, runs with and without devsan would rebuild each other's work. Some packages
    # also load whatever library they find in it.
    @functools.wraps(build_directory)
    def own_directory(name: str, verbose: bool) -> Any:
        return build_directory(f"{name}.devsan", verbose)

    # Only ninja notices new flags. Without it, setuptools would keep an earlier build.
    @functools.wraps(finalize_options)
    def finalize_and_force(self: Any) -> None:
        finalize_options(self)
        self.force = True

    cpp_extension._get_cuda_arch_flags = flags_for_devsan
    cpp_extension._get_build_directory = own_directory
    command.finalize_options = finalize_and_force
