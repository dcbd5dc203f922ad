#!/usr/bin/env bash
# A script's frames reach each format, a trace and the suppressions.
set -euo pipefail

: "${DEVSAN_PYTHON:?run this test with ./dev test}"
runfiles=$PWD
# shellcheck source=tests/package/expect.sh
source tests/package/expect.sh
cp "$runfiles"/tests/python/{driver_kernels.py,stacks/script.py} .
run=$runfiles/tree/bin/sanitizer-run
python=$DEVSAN_PYTHON/bin/python
export DEVSAN_OPTIONS='--device cpu'

expect 1 '' "$run" --log-file live.txt --json live.json --sarif live.sarif --html live.html \
  --junit live.xml --record trace --gen-suppressions known "$python" script.py
expect 0 'script.py:16:5: warning: cuDeviceGet.*called from <module> at script.py:20:1' cat live.txt
expect 0 'script.py:22:5: warning: cuDeviceGetCount' cat live.txt
expect 0 'launched here with grid 1 and block 9.*called from launch at script.py:12:5' cat live.txt
expect 1 '' grep -E 'ffi_call|_ctypes|_PyEval|importlib' live.txt live.json live.sarif
expect 0 '"function": "fail_a_call",[^}]*"line": 16,[^}]*"module": "<python>"' cat live.json
expect 0 '"uri": "script.py",[^]]*"startLine": 26' cat live.sarif
expect 0 '# &lt;b&gt;&amp;' cat live.html
expect 0 '# &lt;b&gt;&amp;' cat live.xml

expect 0 '0 errors, 0 warnings' "$run" --suppressions known "$python" script.py
printf '%s\n' script.py:26 'out-of-bounds:caller:^launch$' file:python >rules
expect 0 'unused suppression file:python' "$run" --suppressions rules "$python" script.py

expect 1 'sources/command-[0-9a-f]+.py:26:1: error: [^|]*\| cuda.cuMemFree_v2' \
  "$run" "$python" -Bc "$(cat script.py)"

rm script.py
expect 1 '26 \| cuda.cuMemFree_v2' "$run" --replay trace --json replayed.json
expect 0 '' cmp live.json replayed.json
