# Checks a CMake project's kernels on a runner with no GPU. Copy it to .github/workflows/.
#
# Set the repository variable DEVSAN_PACKAGE_URL to where you keep the output of
# `./dev package devsan.tar.xz`.
name: devsan

on: [push, pull_request]

permissions:
  actions: read  # The upload needs it in a private repository.
  contents: read
  security-events: write

defaults:
  run:
    shell: bash -leo pipefail {0}

jobs:
  check:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4

      - uses: mamba-org/setup-micromamba@v2
        with:
          environment-name: cuda
          create-args: cuda-nvcc=13.0 gxx=13 cmake ninja gtest gmock
          cache-environment: true

      - name: Unpack devsan
        env:
          URL: ${{ vars.DEVSAN_PACKAGE_URL }}
        run: curl --fail --location "$URL" | tar -xJ -C "$RUNNER_TEMP"

      - name: Build
        run: |
          cmake -B build -G Ninja -Ddevsan_ROOT="$RUNNER_TEMP/devsan" -DCMAKE_CUDA_ARCHITECTURES=80
          cmake --build build

      - name: Test
        run: >
          "$RUNNER_TEMP/devsan/bin/sanitizer-run" --device cpu --sarif devsan.sarif
          ctest --test-dir build --output-on-failure

      - if: ${{ !cancelled() && hashFiles('devsan.sarif') != '' }}
        uses: github/codeql-action/upload-sarif@v3
        with:
          sarif_file: devsan.sarif
