# shellcheck shell=bash
# For suites that place probes: every test must leave tracefs as it found it.
# Those in tests/uprobes and tests/generated* run on this machine's own kernel, or in a guest.
# The others run only in a guest.
# shellcheck source=tests/lib.sh
. "${BASH_SOURCE[0]%/*}/lib.sh"
T=/sys/kernel/tracing
FIB=$PROGRAMS/fib
FLOW=$PROGRAMS/flow
UNREAD=$ROOT/tests/with-parent-stopped
export FIB FLOW UNREAD

if [[ -n ${KERNEL:-} && -e /share/job ]]; then
  # shellcheck source=tests/in_guest.sh
  . "$ROOT/tests/in_guest.sh"
elif [[ $SUITE == "$ROOT"/tests/uprobes/* || $SUITE == "$ROOT"/tests/generated*/* ]]; then
  # shellcheck source=tests/on_host.sh
  . "$ROOT/tests/on_host.sh"
else
  echo "This suite changes the kernel's tracing, so it runs only in a guest: fixtures/boot 6.12 bash $0" >&2
  exit 2
fi

is_as_found() { [[ $(tracefs_state) == "$found" ]]; }

after_test() { is_as_found || diff <(echo "$found") <(tracefs_state); }

# Ends what the test left running. A job that it had stopped must go on in order to end.
end_jobs() {
  local job
  for job in $(jobs -p); do { kill "$job" && kill -CONT "$job"; } 2>/dev/null || true; done
  wait || true
}

# Whether a short run notes its probes' cost depends on how busy the machine is, so that note moves to the file cost.
set_cost_aside() {
  : >cost
  [[ $(<messages) != *'the probes cost'* ]] || sed -i -e '/^Note: the probes cost/ { w cost' -e 'd; }' messages
}

# json FILTER COMMAND ARGUMENT...: a recording's JSON, through jq, on one line. It leaves the files
# events.json, output, messages and cost. cprobe must exit with $STATUS, or else 0.
json() {
  rm -f events.json
  if ! exits "${STATUS:-0}" "$2" --json -o events.json "${@:3}" >output 2>messages; then
    note_failure "$(<messages)"
    return 1
  fi
  set_cost_aside
  jq -cr "$1" events.json | paste -sd ' ' && return
  note_failure "jq failed on the output of: cprobe ${*:2}"
  return 1
}

# report_repeats FILE: the report of run.db is, byte for byte, what its run printed to FILE.
report_repeats() {
  cprobe report run.db -o reported
  [[ -s $1 ]] || fail "the run printed nothing"
  diff "$1" reported
}

# Emulation is slow, so a test to which the kernel makes no difference starts with this.
only_on_the_host() { [[ $KERNEL == host || -n ${IN_PLACE_OF_HOST:-} ]] || skip "it does not depend on the kernel"; }

has_threads() { # process, count
  local threads=("/proc/$1/task"/*)
  ((${#threads[@]} == $2))
}

# start_flow PROGRAM: starts a build of flow.cc as $!, to run for ever, and waits until both of its threads do.
start_flow() {
  "$1" forever &
  eventually has_threads $! 2
}

# stalled CMD...: starts cprobe with its output to a pipe that nobody reads, and waits until it is stuck.
stalled() {
  rm -f pipe
  mkfifo pipe
  exec 4<>pipe
  head -c 65536 /dev/zero >pipe
  "$CPROBE" "$@" >pipe 4<&- &
  tracer=$!
  eventually grep -q pipe_write "/proc/$tracer/wchan"
}

let_go() {
  exec 4<&-
  wait "$tracer"
  is_as_found
}
