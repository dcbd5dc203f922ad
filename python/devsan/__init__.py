"""A memory and race sanitizer for GPU kernels."""
