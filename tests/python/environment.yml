# The Python of the tests and of lint, and what installs its packages. ./dev installs it.
channels:
  - conda-forge
dependencies:
  - python=3.12.15
  - uv=0.12.21
