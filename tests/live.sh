# shellcheck shell=bash
# For suites that run in a guest: every test must leave tracefs as it found it.
# shellcheck source=tests/lib.sh
. "$(dirname "${BASH_SOURCE[0]}")/lib.sh"
T=/sys/kernel/tracing
FIB=$PROGRAMS/fib
FLOW=$PROGRAMS/flow
SOURCE=$KERNELS/$KERNEL/source
export FIB FLOW SOURCE

tracefs_state() {
  grep -H '' $T/{{k,u}probe_events,current_tracer,tracing_on,max_graph_depth,tracing_thresh,trace_clock} \
    $T/{set_graph_{function,notrace},set_ftrace_pid,stack_max_size,options/{func*,record-tgid}} \
    /proc/sys/kernel/stack_tracer_enabled
  echo $T/instances/* /run/cprobe/*
}

is_as_found() { [[ $(tracefs_state) == "$found" ]]; }

no_janitor_runs() { ! pgrep -x -r D,R,S probe-janitor >/dev/null; }

# So that a test that fails half-way does not fail the next.
clean_up() {
  jobs -p | xargs -r kill 2>/dev/null || true
  wait || true
  # A sanitizer may yet have something to say about one.
  [[ -z ${SANITIZED:-} ]] || eventually no_janitor_runs || true
  echo 0 >$T/events/enable
  echo nop >$T/current_tracer
  : >$T/dynamic_events
  : >$T/set_graph_function
  echo 0 >$T/max_graph_depth
  echo 1 >$T/tracing_on
  [[ ! -e /run/cprobe || -O /run/cprobe ]] || rm -r /run/cprobe
}

before_test() {
  [[ -n ${KERNEL:-} && -d /share ]] || fail "this suite changes the kernel's tracing, so it runs only in a guest"
  found=$(tracefs_state)
  trap clean_up EXIT
}

after_test() { is_as_found || diff <(echo "$found") <(tracefs_state); }

# without_kernel_dwarf "$@": starts the suite again where the kernel's debug package is not to be seen.
without_kernel_dwarf() {
  [[ -e /usr/lib/debug/boot/vmlinux-$(uname -r) && -d /share ]] || return 0
  exec unshare -m bash -c 'mount -t tmpfs none /usr/lib/debug/boot && mount -t tmpfs none /usr/lib/debug/lib && exec bash "$@"' - "$SUITE" "$@"
}

# recorded GROUP COMMAND...: the fields of what the kernel itself records while COMMAND runs.
# COMMAND must exit with $STATUS, or else 0.
recorded() {
  : >$T/trace
  echo 1 >"$T/events/$1/enable"
  ends_with "${STATUS:-0}" "${@:2}" >output
  echo 0 >"$T/events/$1/enable"
  sed '/^#/d; s/^.*[0-9]: \(\w*\): ([^)]*)/\1/' $T/trace
}

# json FILTER COMMAND ARGUMENT...: a recording's JSON, through jq, on one line. It leaves the files
# events.json, output and messages. cprobe must exit with $STATUS, or else 0.
json() {
  rm -f events.json
  if ! exits "${STATUS:-0}" "$2" --json -o events.json "${@:3}" >output 2>messages; then
    note_failure "$(<messages)"
    return 1
  fi
  jq -cr "$1" events.json | paste -sd ' ' && return
  note_failure "jq failed on the output of: cprobe ${*:2}"
  return 1
}

namei_line() { line_of "$SOURCE/fs/namei.c" getname_flags 'result->aname = NULL'; }
