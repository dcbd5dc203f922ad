# shellcheck shell=bash
# Shared by the scripts in this folder. It moves into a new folder outside the checkout.

scratch=$(mktemp -d)
trap 'chmod -R u+w "$scratch" && rm -rf "$scratch"' EXIT
cd "$scratch" || exit
export DEVSAN_CACHE_DIR=$scratch/cache

# expect STATUS PATTERN COMMAND...: it must end with STATUS, and print something that matches.
expect() {
  local want=$1 pattern=$2 status=0 output
  shift 2
  output=$(timeout 300 "$@" 2>&1) || status=$?
  if [[ $status != "$want" || ! $output =~ $pattern ]]; then
    printf '%s\n' "$output" "FAILED: $*" "It gave status $status. Expected: $want, and '$pattern'."
    exit 1
  fi
  echo "ok: $*"
}
