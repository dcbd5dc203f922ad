"""Makes PyTorch's tensors objects of their own, and its operators trusted operations."""

from types import ModuleType

from devsan._torch import backward, cudnn, graphs, native, registration


def adapt(torch: ModuleType) -> None:
    if torch.version.cuda is None:
        return
    if native.watch_allocators():
        torch.cuda._lazy_call(lambda: _fit_allocator(torch))
    else:
        torch.cuda._lazy_call(lambda: _refuse(torch))
        return
    graphs.follow_restored_tensors()
    graphs.clear_warm_up_gradients()
    backward.lend_stacks(torch.autograd)
    cudnn.hide()
    # After the second question, PyTorch refuses to use CUDA in a forked child.
    if not (native.checks_framework() and "compute_" in (torch._C._cuda_getArchFlags() or "")):
        native.trust_kernels(b"")
        registration.trust_operators()
        # It launches a kernel that only takes time, and a race is found without that.
        torch._C._cuda_sleep = lambda cycles: None


def _refuse(torch: ModuleType) -> None:
    native.refuse(f"PyTorch {torch.__version__} is not supported; use 2.8 or later".encode())


def _fit_allocator(torch: ModuleType) -> None:
    # On a GPU, mapped memory would count as initialized.
    if not native.maps_memory() and torch._C._cuda_getAllocatorBackend() == "native":
        settings = getattr(torch._C, "_accelerator_setAllocatorSettings", None)
        (settings or torch._C._cuda_cudaCachingAllocator_set_allocator_settings)(
            "expandable_segments:False"
        )
