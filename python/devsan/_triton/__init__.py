"""Adapts Triton, and the part of torch.compile that times its kernels."""
