"""Adapts CuPy. Each module here runs while `import cupy` is still under way."""
