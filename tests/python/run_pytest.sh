#!/usr/bin/env bash
# run_pytest.sh FILE [PYTEST'S ARGUMENTS]: runs a file's tests under sanitizer-run on each of $DEVICES.
#
# The frameworks' caches start empty, and each later device finds them filled.
set -euo pipefail

: "${DEVSAN_PYTHON:?run this test with ./dev test}"
runfiles=$PWD
file=$1
shift
# shellcheck source=tests/package/expect.sh
source tests/package/expect.sh
export HOME=$scratch TMPDIR=$scratch
export PATH=$runfiles/tree/bin:$DEVSAN_PYTHON/bin:$DEVSAN_TOOLCHAIN/bin:$PATH

status=0
for device in ${DEVICES:-cpu cuda-emulated}; do
  echo "On $device:"
  # Python keeps the bytecode of the packages that it imports, so only their first test compiles them.
  DEVSAN_OPTIONS="--device $device" DEVSAN_TEST_DEVICE=$device sanitizer-run python -m pytest \
    -p no:cacheprovider --rootdir="$runfiles/tests/python" --quiet -ra --durations=5 --durations-min=1 \
    --junit-xml="$device.xml" --junit-prefix="$device" "$runfiles/$file" "$@" || status=$?
done

# .ci/run counts one case a line. A run can also fail outside its tests.
{
  echo '<testsuites>'
  find . -maxdepth 1 -name '*.xml' -exec \
    sed -E 's/<\?xml[^>]*>|<\/?testsuites[^>]*>//g; s/<testcase /\n&/g' {} +
  ((status == 0)) ||
    printf '\n<testsuite name="run"><testcase name="status"><failure message="%d"/></testcase></testsuite>' $status
  printf '\n</testsuites>\n'
} >"$XML_OUTPUT_FILE"
exit $status
