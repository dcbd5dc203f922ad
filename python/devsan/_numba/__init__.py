"""Adapts numba-cuda. Each module here runs while `import numba.cuda` is still under way."""
