#!/usr/bin/env bash
# Runs assertions.cu in each way that a user can, and looks at what fails.
set -euo pipefail

runfiles=$PWD
# shellcheck source=tests/package/expect.sh
source tests/package/expect.sh
PATH=$runfiles/tree/bin:$PATH
export DEVSAN_OPTIONS='--device cpu'
# Some of these runs fail on purpose, and must not write this test's own results.
unset XML_OUTPUT_FILE
instrumented=$runfiles/tests/gtest/assertions.clang-O0
plain=$runfiles/tests/gtest/assertions.nvcc

# Expected findings fail neither a test nor the process.
passed='PASSED  ] 8 tests.*0 errors, 0 warnings'
expect 0 "$passed" "$instrumented" --gtest_filter='-Unwanted.*'
expect 0 "$passed" sanitizer-run "$plain" --gtest_filter='-Unwanted.*'

# Nor a replay, which fails for the others.
expect 1 '1 FAILED TEST.*1 error' \
  sanitizer-run --record run.trace "$plain" --gtest_filter='Assertions.*:Unwanted.InAnAssertion'
expect 1 'out-of-bounds.*1 error, 0 warnings' sanitizer-run --replay run.trace

# One bug fails one test, once.
expect 1 'Overrun\(\) draws no finding.*out-of-bounds.*1 FAILED TEST.*1 error' \
  "$instrumented" --gtest_filter='Unwanted.InAnAssertion' --gtest_output=xml:results.xml
expect 0 '^1$' grep -c '<failure' results.xml
expect 1 'during this test.*FAILED  ] Unwanted.BeforeAnAssertion.*OK ] Bystander' \
  "$instrumented" --gtest_filter='Unwanted.BeforeAnAssertion:Bystander.*' --gtest_output=xml:results.xml
expect 0 '^1$' grep -c '<failure' results.xml

# A suppressed race still explains an uninitialized read.
race=("$plain" --gtest_filter=Unwanted.StreamRace)
expect 1 'stream-race.*1 FAILED TEST' sanitizer-run "${race[@]}"
echo 'stream-race:*' >races.supp
expect 0 'PASSED  ] 1 test.*0 errors' sanitizer-run --suppressions races.supp "${race[@]}"

expect 1 'devsan is not checking this program.*2 FAILED TESTS' \
  "$plain" --gtest_filter='Assertions.PassOnCorrectKernels:Bystander.*'
