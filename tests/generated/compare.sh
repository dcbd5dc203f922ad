#!/usr/bin/env bash
# usage: compare.sh SANITIZER_RUN PLAY COUNT [OPTIONS...]
set -euo pipefail
"$1" "${@:4}" "$2" fast 1 "$3"
"$1" "${@:4}" --exact "$2" exact 1 "$3"
