# shellcheck shell=bash
# A suite is a file of test_* functions that sources this one and ends with `run_tests "$@"`.
# Each test runs in a process and a folder of its own, and fails at its first failing command.
ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
SUITE=$(realpath "$0")
CPROBE=${CPROBE:-$ROOT/build/cprobe}
PROGRAMS=$ROOT/build/programs
CASES=$PROGRAMS/cases
LIBC=/lib/x86_64-linux-gnu/libc.so.6
export ROOT CPROBE PROGRAMS CASES LIBC DEBUGINFOD_URLS=
# shellcheck source=fixtures/kernels.sh
[[ -n ${KERNELS:-} ]] || . "$ROOT/fixtures/kernels.sh"

cprobe() { "$CPROBE" "$@"; }
fail() { echo "$*" >&2 && return 1; }
skip() { echo "$*" && exit 77; }
same() { [[ $1 == "$2" ]] || fail "expected: $2"$'\n'"     got: $1"; }
has() { [[ $1 == *"$2"* ]] || fail "expected to find: $2"$'\n'"in: $1"; }
lacks() { [[ $1 != *"$2"* ]] || fail "expected not to find: $2"$'\n'"in: $1"; }

# refuses STATUS TEXT ARGUMENT...: cprobe exits with STATUS, and says TEXT on stderr.
refuses() {
  local status=0 said
  said=$(timeout 100 "$CPROBE" "${@:3}" 2>&1 >/dev/null) || status=$?
  has "$said" "$2"
  same "$status" "$1"
}

# eventually COMMAND...: waits for it to succeed.
eventually() {
  local deadline=$((SECONDS + 90))
  until "$@"; do
    ((SECONDS < deadline)) || fail "never came true: $*" || return
    sleep 0.1
  done
}

# builds PROGRAM: the path of each build of a fixture program.
builds() { find "$PROGRAMS/$1" -type f ! -name '*.*' | sort; }

# line_of FILE FUNCTION TEXT: the line in a function that holds TEXT, counted from the function's own.
line_of() {
  awk -v name="$2(" -v text="$3" '!start && /^[a-zA-Z]/ && index($0, name) && !/;$/ { start = NR }
    start && index($0, text) { print NR - start; exit }' "$1"
}

# sample SEED COUNT: the same lines of the input each time.
sample() { shuf -n "$2" --random-source=<(seq "$1" 7 99999999 | gzip -1); }

before_test() { :; }
after_test() { :; }

run_tests() {
  local name output status folder label start
  if (($#)); then
    set -euo pipefail
    shopt -s inherit_errexit
    before_test
    "$1"
    after_test
    exit
  fi
  for name in $(compgen -A function test_); do
    [[ $name =~ ${ONLY:-.} ]] || continue
    folder=$(mktemp -d) status=0 start=$SECONDS
    (cd "$folder" && timeout 400 bash "$SUITE" "$name") >"$folder.log" 2>&1 </dev/null || status=$?
    output=$(<"$folder.log")
    rm -rf "$folder" "$folder.log"
    label="${SUITE#"$ROOT"/tests/} ${name#test_}${KERNEL:+ on $KERNEL} ($((SECONDS - start))s)"
    case $status in
      0) echo "ok $label" ;;
      77) echo "skip $label: ${output##*$'\n'}" ;;
      *) echo "FAIL $label" && tail -n 30 <<<"$output" | cut -c 1-400 | sed 's/^/    /' ;;
    esac
  done
}
