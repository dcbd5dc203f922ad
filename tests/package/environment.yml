# What the tests of the package need besides the toolchain. ./dev installs it.
channels:
  - conda-forge
dependencies:
  - cmake=4.4.3
  - ninja=1.13.2
  - openmpi=5.0.11
  - actionlint=1.7.12
  - go-yq=4.53.2
