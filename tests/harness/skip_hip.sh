#!/usr/bin/env bash
# Stands in for a test of HIP on a machine that lacks its headers.
reason="no HIP headers were found; install ROCm or Debian's libamdhip64-dev"
echo "SKIPPED: $reason"
echo "<testsuites><testsuite name=\"hip\" skipped=\"1\"><testcase name=\"$TEST_TARGET\">
<skipped message=\"$reason\"/></testcase></testsuite></testsuites>" >"$XML_OUTPUT_FILE"
