#!/usr/bin/env bash
# Runs pytest in each way that a user can, and looks at what fails.
set -euo pipefail

: "${DEVSAN_PYTHON:?run this test with ./dev test}"
runfiles=$PWD
# shellcheck source=tests/package/expect.sh
source tests/package/expect.sh
cp "$runfiles"/tests/python/{driver_kernels.py,plugin/*.py} .
tree=$(dirname "$(dirname "$(realpath "$runfiles/tree/bin/sanitizer-run")")")
run=$tree/bin/sanitizer-run
package=$tree/lib/devsan/python
python=$DEVSAN_PYTHON/bin/python
export DEVSAN_OPTIONS='--device cpu' COLUMNS=200

# Each test of outcomes.py ends as its name says, and each failure holds the report.
check_outcomes() {
  expect 1 '8 failed, 5 passed, 1 skipped, 1 xfailed, 2 errors' "$@" outcomes.py --junit-xml=outcomes.xml
  expect 0 '' "$python" check_outcomes.py outcomes.xml
}
check_outcomes "$run" "$python" -m pytest
check_outcomes "$run" "$DEVSAN_PYTHON/bin/pytest" -n 2
check_outcomes "$run" "$DEVSAN_PYTHON_TOOLS/bin/python" -I -m pytest

clean=(outcomes.py -k 'next_test or expected_PASSED')
overrun=outcomes.py::test_overrun_FAILED
warning=outcomes.py::test_warning_PASSED
expect 0 '2 passed.*0 errors, 0 warnings' "$run" "$python" -m pytest "${clean[@]}"
expect 0 '1 passed.*0 errors, 1 warning' "$run" "$python" -m pytest $warning
expect 1 'devsan found an error.*data-race.*1 failed' "$run" --warnings-as-errors "$python" -m pytest $warning
expect 125 '1 failed' "$run" "$python" -m pytest outcomes.py::test_gap_FAILED
expect 0 '1 passed' "$run" --allow-unchecked "$python" -m pytest outcomes.py::test_gap_FAILED
expect 1 '1 passed.*1 error' "$run" "$python" -m pytest -p no:devsan $overrun
expect 125 '1 passed.*never used a device' "$run" "$python" -m pytest without_device.py -k nothing

# However the plugin is named, it is loaded once.
mkdir -p installed/devsan-1.dist-info
cp -r "$package/devsan" installed
printf 'Name: devsan\nVersion: 1\n' >installed/devsan-1.dist-info/METADATA
printf '[pytest11]\ndevsan = devsan.pytest_plugin\n' >installed/devsan-1.dist-info/entry_points.txt
printf 'devsan/__init__.py,,\ndevsan/pytest_plugin.py,,\n' >installed/devsan-1.dist-info/RECORD
installed=(env "PYTHONPATH=$scratch/installed")
found='devsan found an error.*1 failed in.*summary: 1 error'
expect 1 "$found" "$run" "$python" -m pytest -W error --devsan -p devsan.pytest_plugin $overrun
expect 1 "$found" "${installed[@]}" "$run" "$python" -m pytest -W error $overrun

# --devsan finds sanitizer-run beside the package, or else on PATH.
expect 1 "$found" env "PYTHONPATH=$package" "$python" -m pytest -p devsan.pytest_plugin --devsan $overrun
expect 4 'needs sanitizer-run on PATH' "${installed[@]}" "$python" -m pytest --devsan $overrun
installed+=("PATH=$tree/bin:$PATH")
expect 0 '2 passed.*0 errors' "${installed[@]}" "$DEVSAN_PYTHON/bin/pytest" --devsan "${clean[@]}"
expect 0 "$found.*pytest gave 1" "${installed[@]}" "$python" -c \
  "import pytest; print('pytest gave', int(pytest.main(['--devsan', '$overrun'])))"

# Unchecked, the installed plugin leaves tests alone, and devsan's own assertions fail.
expect 1 '(devsan is not checking this program.*){2}2 failed, 1 passed' \
  "${installed[@]}" "$python" -m pytest without_device.py

# A script needs no pytest. Its findings stay on the list, and fail the run, unless they are expected.
expect 1 "\[\].*\['out-of-bounds', 'data-race'\].*1 error, 1 warning" "$run" "$python" script.py
