# shellcheck shell=bash
# A suite is a file of test_* functions that sources this one and ends with `run_tests "$@"`.
# Each test runs in a process and a folder of its own, and fails at its first failing command,
# even one inside $(...) or a pipeline.
ROOT=$(cd "${BASH_SOURCE[0]%/*}/.." && pwd)
# Each test reads this file anew, and in a guest every process that it can spare counts.
if [[ $0 == /* && $0 != */.* ]]; then SUITE=$0; else SUITE=$(realpath "$0"); fi
CPROBE=${CPROBE:-$ROOT/build/cprobe}
PROGRAMS=$ROOT/build/programs
CASES=$PROGRAMS/cases
LIBC=/lib/x86_64-linux-gnu/libc.so.6
export ROOT CPROBE PROGRAMS CASES LIBC DEBUGINFOD_URLS=
# GLib's own allocator would hide blocks from the sanitizers, and its complaints would only be printed.
export G_SLICE=always-malloc G_DEBUG=fatal-criticals
# shellcheck source=fixtures/kernels.sh
[[ -n ${KERNELS:-} ]] || . "$ROOT/fixtures/kernels.sh"

# A status is lost in `same "$(command)" ...`, so failures are also noted in a file, which fails the test.
FAILURES=${FAILURES:-/dev/null}
note_failure() { if [[ $FAILURES == /dev/null ]]; then echo "$*" >&2; else echo "$*" >>"$FAILURES"; fi; }
nothing_failed() { [[ ! -s $FAILURES ]]; }

fail() { echo "$*" >&2 && return 1; }
skip() { echo "$*" && exit 77; }
same() { [[ ! -s $FAILURES && $1 == "$2" ]] || fail "expected: $2"$'\n'"     got: $1"; }
has() { [[ ! -s $FAILURES && -n $2 && $1 == *"$2"* ]] || fail "expected to find: $2"$'\n'"in: $1"; }
lacks() { [[ ! -s $FAILURES && $1 != *"$2"* ]] || fail "expected not to find: $2"$'\n'"in: $1"; }

# matching GREP-ARGUMENT...: grep, for where finding nothing is no failure.
matching() { grep "$@" || (($? == 1)); }

# ends_with STATUS COMMAND...: runs COMMAND, which must end with STATUS.
ends_with() {
  local actual=0
  "${@:2}" || actual=$?
  ((actual == $1)) && return
  note_failure "status $actual, not $1, from: ${*:2}"
  return 1
}

# The in-process engine records only a command, and has none of the features that need BPF.
suits_engine() { # arguments
  local word
  [[ $ENGINE == in-process ]] || return 0
  for word; do
    [[ $word != -- ]] || return 0
    [[ ! $word =~ ^(-p|-a|--inside|--times|--deref|--max-overhead)$ ]] || break
  done
  return 1
}

# exits STATUS ARGUMENT...: the same for cprobe.
# With $ENGINE, a recording uses that one, unless its own arguments say otherwise.
exits() {
  if [[ -n ${ENGINE:-} && ${2:-} =~ ^(trace|calls|leaks|lines)$ ]] && suits_engine "$@"; then set -- "${@:1:2}" --engine "$ENGINE" "${@:3}"; fi
  ends_with "$1" "$CPROBE" "${@:2}"
}
cprobe() { exits 0 "$@"; }

# For a test whose helpers run $CPROBE themselves: from here on, each of their recordings uses $ENGINE.
pass_engine_on() {
  [[ -n ${ENGINE:-} ]] || return 0
  # shellcheck disable=SC2016 # for the script
  printf '#!/bin/sh\ncommand=$1\nshift\nexec %q "$command" --engine %q "$@"\n' "$CPROBE" "$ENGINE" >with-engine
  chmod +x with-engine
  CPROBE=$PWD/with-engine
}

# refuses STATUS TEXT ARGUMENT...: cprobe exits with STATUS, and says TEXT on stderr.
refuses() {
  local said
  said=$(exits "$1" "${@:3}" 2>&1 >/dev/null) || fail "$said" || return
  has "$said" "$2"
}

# eventually COMMAND...: waits for it to succeed.
eventually() {
  local deadline=$((SECONDS + ${PATIENCE:-90}))
  until "$@"; do
    nothing_failed && ((SECONDS < deadline)) || fail "never came true: $*" || return
    sleep 0.1
  done
}

# builds PROGRAM: the path of each build of a fixture program.
builds() { find "$PROGRAMS/$1" -type f ! -name '*.*' | sort | grep .; }

# line_of FILE FUNCTION TEXT: the line in a function that holds TEXT, counted from the function's own.
line_of() {
  awk -v name="$2(" -v text="$3" '!start && /^[a-zA-Z]/ && index($0, name) && !/;$/ { start = NR }
    start && index($0, text) { print NR - start; exit }' "$1" | grep .
}

# sample SEED COUNT: the same lines of the input each time.
sample() { shuf -n "$2" --random-source=<(seq "$1" 7 99999999 | gzip -1); }

# A command that each test is started through.
ISOLATION=()
before_test() { :; }
after_test() { :; }

note_failed_command() { # status, command
  # A writer whose reader has had enough dies of SIGPIPE, which is no fault.
  (($1 == 141)) || ! nothing_failed || note_failure "status $1 at ${BASH_SOURCE[1]##*/}:${BASH_LINENO[0]}: $2"
}

run_one_test() { # function
  set -Eeuo pipefail
  shopt -s inherit_errexit
  trap 'note_failed_command $? "$BASH_COMMAND"' ERR
  before_test
  "$1"
  after_test
}

# run_in_folder FOLDER FUNCTION: runs a test, and prints its output, then what else counts against it.
run_in_folder() {
  local status=0 evidence
  # Reports go to files, so that they count whatever process makes them and whatever its status.
  local reporting=log_path=$1.sanitizer:print_stacktrace=1
  (cd "$1" && FAILURES=$1.failures ASAN_OPTIONS=$reporting UBSAN_OPTIONS=$reporting \
    timeout -k 10 "${TEST_SECONDS:-600}" "${ISOLATION[@]}" bash "$SUITE" "$2") >"$1.log" 2>&1 </dev/null || status=$?
  if ((status == 0)) && [[ ! -s $1.failures ]] && ! compgen -G "$1.sanitizer.*" >/dev/null; then return 0; fi
  tail -n 30 "$1.log"
  ((status != 124)) || echo "timed out"
  ((status != 141)) || echo "ended by SIGPIPE"
  for evidence in "$1.failures" "$1".sanitizer.*; do
    [[ -s $evidence ]] || continue
    head -n 40 "$evidence"
    status=1
  done
  return "$status"
}

run_tests() {
  local name status folder label start said
  if (($#)); then
    run_one_test "$1"
    exit
  fi
  for name in $(compgen -A function test_); do
    [[ $name =~ ${ONLY:-.} ]] || continue
    folder=$(mktemp -d) status=0 start=$SECONDS
    said=$(run_in_folder "$folder" "$name") || status=$?
    label="${SUITE#"$ROOT"/tests/} ${name#test_}${KERNEL:+ on $KERNEL}${ENGINE:+ with $ENGINE}${SANITIZED:+, sanitized} ($((SECONDS - start))s)"
    case $status in
      0) echo "ok $label" ;;
      77) echo "skip $label: ${said##*$'\n'}" ;;
      *) printf 'FAIL %s\n%s\n' "$label" "$(cut -c 1-400 <<<"$said" | sed 's/^/    /')" ;;
    esac
    rm -rf "$folder" "$folder".*
  done
}
