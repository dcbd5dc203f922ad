#!/usr/bin/env bash
# lint.sh lint|format [FILES]: what ./dev lint and ./dev format run.
set -euo pipefail

mode=$1
shift
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
files=()
for file in "$@"; do files+=("$(realpath -e --relative-to="$root" "$file")"); done
cd "$root"
mapfile -d '' files < <(
  find "${files[@]:-.}" -name '.git' -prune -o -type f -print0 | sed -z 's|^\./||' | sort -z
)

sources=() compiled=() builds=() scripts=() pages=() python=()
for file in "${files[@]}"; do
  case $file in
    *.cc | *.cu) sources+=("$file") compiled+=("$file") ;;
    *.h | *.cuh) sources+=("$file") ;;
    *.bazel | *.bzl | *.BUILD | WORKSPACE | */WORKSPACE) builds+=("$file") ;;
    *.sh | dev | .ci/run) scripts+=("$file") ;;
    *.py) python+=("$file") ;;
    *.md) pages+=("$file") ;;
  esac
done

ruff=$DEVSAN_PYTHON_TOOLS/bin/ruff
status=0
# Runs a command over the files in the array named $1, on all cores.
over() {
  local -n list=$1
  shift
  [[ ${#list[@]} == 0 ]] || printf '%s\0' "${list[@]}" | xargs -0 -P "$(nproc)" "$@" || status=1
}

if [[ $mode == format ]]; then
  over sources clang-format -i
  over builds buildifier -lint=off
  over python "$ruff" check --quiet --no-cache --fix-only --select=I
  over python "$ruff" format --quiet --no-cache
  exit $status
fi

over sources clang-format --dry-run --Werror
over builds buildifier -mode=check -lint=warn \
  -warnings=-native-cc-binary,-native-cc-common,-native-cc-info,-native-cc-library,-native-cc-test,-native-sh-binary,-native-sh-test
over scripts shellcheck --external-sources
over python "$ruff" check --quiet --no-cache
over python "$ruff" format --quiet --no-cache --diff
[[ " ${python[*]}" != *' python/'* ]] || "$DEVSAN_PYTHON_TOOLS/bin/mypy" || status=1
over pages docs/check_links.sh
tools/check_layers.sh || status=1
[[ ${#compiled[@]} == 0 ]] || tools/tidy.sh "${compiled[@]}" || status=1
exit $status
