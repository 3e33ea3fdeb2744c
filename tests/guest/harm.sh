#!/usr/bin/env bash
# Files that change during a run, and readers that stop reading.
# shellcheck source=tests/live.sh
. "$(dirname "$0")/../live.sh"
BUILDS=$CASES/rewritten

overwrites() { # the arguments that name the probe
  cprobe trace -o shown "$@" -- sh -c "./v; cp $BUILDS/second v; ./v" >output 2>messages
  same "$(<output)" "$("$BUILDS/first" && "$BUILDS/second")"
  same "$(wc -l <shown)" 1
  has "$(<messages)" "$PWD/v was opened for writing, so its probes were taken off"
}

test_probes_come_off_before_a_program_is_overwritten() {
  cp "$BUILDS/first" v
  overwrites -x ./v 'step n'
  cp "$BUILDS/first" v
  cprobe -x ./v 'step n'
  overwrites -e probe_v:step
  cprobe -d step
}

test_other_files_keep_their_probes() {
  cp "$BUILDS/first" v
  same "$(json .event trace -x ./v step -x "$FIB" fib -- sh -c "cp $BUILDS/second v; ./v; $FIB 1")" probe_fib:fib
}

test_a_file_that_is_open_for_writing_draws_a_warning() {
  cp "$BUILDS/first" v
  has "$(cprobe trace -x ./v step -- true 2>&1 3>>v)" "is open for writing"
}

test_a_file_that_shrinks_during_a_run() {
  for victim in stripped stripped.debug; do
    cp "$BUILDS"/stripped{,.debug} .
    # Events are shown a moment after they happen, and by then the file is empty.
    same "$(json '[.stack[:2][].function]' trace -g -x ./stripped step -- sh -c \
      "./stripped; : >$victim")" '["step","main"]'
  done
}

has_no_probes() { [[ -z $(<$T/uprobe_events) ]]; }
has_no_tracer() { [[ $(<$T/current_tracer) == nop && $(echo $T/instances/*) == *'*' ]]; }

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

test_probes_come_off_while_the_output_is_stuck() {
  "$FLOW" forever &
  target=$!
  set -m
  stalled trace -x "$FLOW" leaf -p $target --duration 3
  PATIENCE=20 eventually has_no_probes
  let_go
  stalled trace -x "$FLOW" leaf -p $target
  kill -INT "$tracer"
  PATIENCE=20 eventually has_no_probes
  let_go
}

test_the_graph_tracer_comes_off_while_the_output_is_stuck() {
  while sleep 0.2; do :; done &
  set -m
  stalled graph do_nanosleep --depth 1 -p $!
  kill -INT "$tracer"
  PATIENCE=20 eventually has_no_tracer
  let_go
}

run_tests "$@"
