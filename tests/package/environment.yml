# What check_examples.sh needs besides the toolchain. ./dev installs it.
channels:
  - conda-forge
dependencies:
  - cmake=4.4.3
  - ninja=1.13.2
